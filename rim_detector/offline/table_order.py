"""How a table's rows depend on each other. Taking them for independent raises false alarms."""

from __future__ import annotations

from collections.abc import Container

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.episodes import differ_widely, episode_column
from rim_detector.errors import RimError
from rim_detector.offline.table import Table

FEW_ROWS = 32  # too few to show their noise


def find_time(table: Table, residual: Floats, notes: list[str]) -> str | None:
    name = table.time_name()
    if name is None or _judged(residual).sum() < FEW_ROWS or not _rises(table.columns[name]):
        return None
    notes.append(f"Took column {name!r} for the time.")
    return name


def row_order(residual: Floats, groups: Ints | None, notes: list[str]) -> Floats | None:
    """The rows' numbers, if neighbouring rows, or episodes, have similar residuals."""
    known, what = residual[_judged(residual)], "rows"
    if groups is not None:
        _, first, labels = np.unique(groups[_judged(residual)], True, True)
        means = np.array([np.bincount(labels, one) / np.bincount(labels) for one in known.T]).T
        known, what = means[first.argsort()], "episodes"
    if len(known) < FEW_ROWS:
        return None
    signs = np.sign(known - np.median(known, axis=0))
    signs -= signs.mean(axis=0)  # most of a column may be one value
    alike = (signs[1:] * signs[:-1]).mean(axis=0)
    if (alike > max(3 / np.sqrt(len(known)), 0.02) * signs.var(axis=0)).any():
        notes.append(f"Neighbouring {what} have similar residuals, so they count as a time series.")
        return np.arange(len(residual), dtype=float)
    return None


def find_group(
    table: Table, residual: Floats, excluded: Container[str | None], notes: list[str]
) -> str | None:
    """The column that plainly names or numbers the episodes, by the rule of `find_rims`."""
    rows = _judged(residual)
    names = sorted(one for one in (*table.texts, *table.columns) if one not in excluded)
    while names and rows.any():
        columns = np.array([_labels(table, name)[rows] for name in names])
        for name, column in zip(names, columns, strict=True):
            if name in table.texts and np.isnan(column).mean() < 0.1:
                np.nan_to_num(column, copy=False, nan=-1)
        if (found := episode_column(columns.T)) is None:
            break
        name, labels = names.pop(found), np.unique(columns[found], return_inverse=True)[1]
        if differ_widely(labels, residual[rows]):
            notes.append(f"Took column {name!r} for the episodes, whose rows are not independent.")
            return name
    return None


def episodes(table: Table, name: str, notes: list[str]) -> Ints:
    labels = _labels(table, name)
    if blank := np.isnan(labels).sum():
        notes.append(f"Column {name!r} is blank in {blank:,} rows, which count as one episode.")
    values, groups = np.unique(np.nan_to_num(labels, nan=-np.inf), return_inverse=True)
    if len(values) < 2:
        raise RimError(f"column {name!r} is the same in every row, so it tells no episodes apart")
    return groups


def _labels(table: Table, name: str) -> Floats:
    return table.texts[name].index if name in table.texts else table.columns[name]


def _judged(residual: Floats) -> Bools:
    return np.isfinite(residual.sum(axis=1))


def _rises(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool(len(steps) > 0.9 * len(values) and steps.min() >= 0 and steps.max() > 0)
