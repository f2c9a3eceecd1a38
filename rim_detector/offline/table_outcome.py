"""A column of successes and failures, as 1 and 0."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.errors import RimError
from rim_detector.offline.table import Table

_YES, _NO = "1 1.0 true t yes y on", "0 0.0 false f no n off"
_GOOD = "success succeeded successful pass passed ok okay good hit"
_BAD = "failure fail failed unsuccessful nok ng bad miss missed error aborted"
_WORDS = dict.fromkeys(f"{_YES} {_GOOD}".split(), 1.0) | dict.fromkeys(f"{_NO} {_BAD}".split(), 0.0)


def read_outcome(table: Table, name: str, predicted: str | None, notes: list[str]) -> Floats:
    """`predicted` is the column of their probability. An outcome that lacks it is missing."""
    chance = None
    if predicted:
        chance = table.columns[predicted]
        odd = (chance < 0) | (chance > 1)
        _refuse(odd, chance, predicted, "but a probability lies from 0 to 1")
    outcome = _known(table, name)
    if name in table.texts:
        outcome = _counted(table, name, outcome, chance, notes)
    elif outcome is None:
        outcome = table.columns[name]
        odd = ~(np.isin(outcome, (0, 1)) | np.isnan(outcome))
        _refuse(odd, outcome, name, "but an outcome is 0 or 1; for amounts, use --residual")
    if chance is None:
        return outcome
    if _fits_reversed(outcome, chance):
        notes.append(f"Column {predicted!r} fits better as the probability of the other outcome.")
    return np.where(np.isnan(chance), np.nan, outcome)


def outcome_name(table: Table, name: str, outcome: Floats) -> str:
    """For sentences, where "result happens" would not say which result."""
    ones = _ones(table, name, outcome)
    return f"{name} = {' or '.join(ones)}" if ones else name


def restates(table: Table, name: str, outcome: Floats) -> bool:
    """Whether a column is the outcome in other words, or is filled in only for one outcome."""
    views = [_known(table, name), table.texts[name].filled if name in table.texts else None]
    rows = ~np.isnan(outcome)
    same = [np.abs(view - outcome)[rows] for view in views if view is not None]
    return len(np.unique(outcome[rows])) == 2 and any(np.ptp(one) == 0 for one in same)


def _known(table: Table, name: str) -> Floats | None:
    """The column, if all of it is 0, 1 or words for them."""
    if labels := table.texts.get(name):
        numbers = [_WORDS.get(value.casefold(), np.nan) for value in labels.values]
        return None if np.isnan(numbers).any() else labels.mapped(numbers)
    values = table.columns[name]
    return values if np.isin(values[~np.isnan(values)], (0, 1)).all() else None


def _counted(
    table: Table, name: str, known: Floats | None, chance: Floats | None, notes: list[str]
) -> Floats:
    """Of two other words, 1 is the one that the probability fits, or else the rarer."""
    labels, outcome = table.texts[name], known
    if outcome is None:
        if len(labels.values) != 2:
            shown = ", ".join(repr(value[:40]) for value in labels.values[:6])
            more = ", ..." * (len(labels.values) > 6)
            raise RimError(
                f"an outcome has two values, but column {name!r} has {len(labels.values):,}:"
                f" {shown}{more}"
            )
        outcome = labels.index
        if np.nanmean(outcome) > 0.5 if chance is None else _fits_reversed(outcome, chance):
            outcome = 1 - outcome
    if ones := _ones(table, name, outcome):
        notes.append(f"Counted the rows in which {name!r} is {' or '.join(map(repr, ones))}.")
    return outcome


def _ones(table: Table, name: str, outcome: Floats) -> list[str]:
    """The words that count as 1, unless they all just say yes."""
    if not (labels := table.texts.get(name)):
        return []
    ones = [labels.values[int(one)] for one in np.unique(labels.index[outcome == 1])]
    return [] if {one.casefold() for one in ones} <= {*_YES.split()} else ones


def _fits_reversed(outcome: Floats, chance: Floats) -> bool:
    """By the Brier score."""
    return bool(np.nansum((outcome - 0.5) * (chance - 0.5)) < 0)


def _refuse(odd: Bools, values: Floats, name: str, why: str) -> None:
    if odd.any():
        row = odd.argmax()
        raise RimError(f"column {name!r} has {values[row]:g} in data row {row + 1}, {why}")
