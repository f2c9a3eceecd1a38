"""Which columns of a table are the residuals or outcome, the features, time and group."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.errors import RimError
from rim_detector.offline.table import Table
from rim_detector.offline.table_order import FEW_ROWS, episodes, find_group, find_time, row_order
from rim_detector.offline.table_outcome import outcome_name, read_outcome, restates
from rim_detector.region import category_code

__all__ = ["FEW_ROWS", "Roles", "assign_roles"]

_ANGLES = ("yaw", "heading", "theta")
_PROBE = 24  # rows on which one column is compared with the difference of two others


@dataclass(frozen=True, eq=False)
class Roles:
    """A table as `find_rims` takes it."""

    features: list[str]
    context: Floats  # (n, d)
    residuals: list[str]
    residual: Floats  # (n, k)
    predicted: Floats | None  # (n, k) 0 for a residual that came without its prediction
    angles: list[str]
    time: str | None  # its column
    times: Floats | None  # (n,) None if the rows are independent
    notes: list[str]
    # The values of each feature that is text. `context` holds their `category_code`.
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    outcome: bool = False  # then `residual` holds 0 or 1, and `predicted` the probability of 1
    groups: Ints | None = None  # (n,) each row's episode

    @property
    def rows(self) -> int:
        """Those that can be judged."""
        known = ~np.isnan(self.residual).any(axis=1)
        return int((known if self.times is None else known & ~np.isnan(self.times)).sum())


def assign_roles(
    table: Table,
    residuals: Sequence[str],
    differences: Sequence[tuple[str, str]] = (),
    features: Sequence[str] = (),
    time: str | None = None,
    angles: Sequence[str] = (),
    time_is_feature: bool = True,
    outcome: tuple[str, str | None] | None = None,
    group: str | None = None,
) -> Roles:
    """What is not given is worked out.

    `differences` pairs measured columns with predicted ones. `outcome`, instead of those and of
    `residuals`, pairs a column of outcomes with that of their probability, if there is one.
    """
    notes = list(table.notes)
    if outcome:
        judged, models = _outcome(table, *outcome, notes)
    else:
        judged, models = _residuals(table, residuals, differences)
    residual = errors = np.column_stack(list(judged.values()))
    predicted = None
    if models:
        none = np.zeros(len(table))
        columns = [table.columns[models[name]] if name in models else none for name in judged]
        predicted = np.column_stack(columns)
        errors = residual - predicted if outcome else residual

    names = list(dict.fromkeys(map(table.find, features)))
    time = table.name(time) if time else find_time(table, residual, notes)
    group = group and table.find(group)
    what = "the outcome" if outcome else "a residual"
    claims = {what: {*judged}, "the group": {group} if group else set(), "a feature": {*names}}
    for one, other in combinations(claims, 2):
        if both := claims[one] & claims[other]:
            raise RimError(f"column {min(both)!r} cannot be both {one} and {other}")
    taken = {*judged, *(name for name in models.values() if not _is_command(name)), group}
    if not group:
        asked = {*names} & {*table.texts}
        group = find_group(table, errors, {*taken, *models.values(), time, *asked}, notes)
        taken |= {group} & {*table.texts}
    groups = episodes(table, group, notes) if group else None
    times = table.columns[time] if time else row_order(errors, groups, notes)

    if not names:
        taken |= set() if time_is_feature else {time}
        names = _default_features(table, taken, judged, bool(outcome), notes)
    names.sort(key=str.casefold)  # so that the order of the columns does not matter
    context, categories = _context(table, names)
    numeric = [name for name in names if name not in categories]
    turning = [name for name in numeric if name.lower() in _ANGLES and _wraps(table.columns[name])]
    roles = Roles(
        features=names,
        context=context,
        residuals=[outcome_name(table, *one) for one in judged.items()] if outcome else [*judged],
        residual=residual,
        predicted=predicted,
        angles=[table.name(name) for name in angles] or turning,
        time=time,
        times=times,
        notes=notes,
        categories=categories,
        outcome=bool(outcome),
        groups=groups,
    )
    if skipped := len(table) - roles.rows:
        what += ", its probability" * bool(outcome and models)
        notes.append(f"Skipped {skipped:,} of {len(table):,} rows, which lack {what} or time.")
    if roles.rows < FEW_ROWS:
        notes.append("So few rows could show only a huge RIM.")
    return roles


def _residuals(
    table: Table, residuals: Sequence[str], differences: Sequence[tuple[str, str]]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """By name, their values and the columns of their predictions."""
    models = {table.name(measured): table.name(predicted) for measured, predicted in differences}
    judged = {name: table.columns[name] for name in map(table.name, residuals)}
    judged |= {name: table.columns[name] - table.columns[model] for name, model in models.items()}
    for name, values in judged.items():
        if np.isinf(values).any():
            row = np.isinf(values).argmax() + 1
            raise RimError(f"residual {name!r} is infinite in data row {row}: clear that cell")
    return judged, models


def _outcome(
    table: Table, typed: str, probability: str | None, notes: list[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    name, model = table.find(typed), probability and table.name(probability)
    return {name: read_outcome(table, name, model, notes)}, {name: model} if model else {}


def _default_features(
    table: Table,
    taken: Container[str | None],
    judged: dict[str, Floats],
    outcome: bool,
    notes: list[str],
) -> list[str]:
    names = [name for name in table.columns if name not in taken]
    if not outcome:
        names = _less_sources(table, names, judged, notes)
    texts = {name: one.no_category() for name, one in table.texts.items() if name not in taken}
    reasons = dict.fromkeys(names) | texts
    for judged_name, values in judged.items() if outcome else ():
        for name in reasons:
            if restates(table, name, values):
                reasons[name] = f"only restates {judged_name!r}"
    notes += [f"Left out column {name!r}, which {why}." for name, why in reasons.items() if why]
    if all(reasons.values()):
        raise RimError("no column is left to be a feature")
    return [name for name, why in reasons.items() if not why]


def _context(table: Table, names: list[str]) -> tuple[Floats, dict[str, tuple[str, ...]]]:
    """With text as its `category_code`, and the values of each column of text."""
    texts = {name: table.texts[name] for name in names if name in table.texts}
    columns = dict(table.columns)
    for name, labels in texts.items():
        if why := labels.no_category():
            raise RimError(f"column {name!r} cannot be a feature: it {why}")
        columns[name] = labels.mapped([category_code(value) for value in labels.values])
    context = np.array([columns[name] for name in names]).T
    return context, {name: labels.values for name, labels in texts.items()}


def _is_command(name: str) -> bool:
    """A command says what the robot is doing, so it is a feature even if it is the prediction."""
    return name.lower().startswith("cmd")


def _less_sources(
    table: Table, names: list[str], shifts: dict[str, Floats], notes: list[str]
) -> list[str]:
    for residual, values in shifts.items():
        while found := [one for one in _sources(table, names, values) if not _is_command(one)]:
            names = [name for name in names if name not in found]
            notes += [f"Left out column {one!r}, which makes up {residual!r}." for one in found]
    return names


def _sources(table: Table, names: Sequence[str], residual: Floats) -> list[str]:
    """Columns that equal the residual, or whose difference does. They would explain any noise."""
    rows = np.flatnonzero(np.abs(residual) > 0)
    rows = rows[:: len(rows) // _PROBE + 1]
    if len(rows) < _PROBE // 2:
        return []
    probe = np.array([np.zeros(len(rows)), *(table.columns[name][rows] for name in names)])
    rounding = 0.05 * np.median(np.abs(residual[rows]))
    with np.errstate(invalid="ignore"):
        for i, first in enumerate(probe):
            matches = (np.abs(first - probe - residual[rows]) <= rounding).mean(axis=1) > 0.9
            if matches.any():
                return [names[j - 1] for j in (i, matches.argmax()) if j]
    return []


def _wraps(values: Floats) -> bool:
    """Whether these look like radians that go all the way round."""
    return bool(1.5 * np.pi < np.nanmax(values) - np.nanmin(values) < 2.01 * np.pi)
