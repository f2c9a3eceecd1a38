"""Which columns of a table are the residuals, the features and the time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.offline.table import Table

_ANGLES = ("yaw", "heading", "theta")
FEW_ROWS = 32  # too few to show their noise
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
) -> Roles:
    """`differences` pairs measured columns with predicted ones. What is not given is worked out."""
    notes = list(table.notes)
    pairs = [(table.name(measured), table.name(predicted)) for measured, predicted in differences]
    shifts = {name: table.columns[name] for name in map(table.name, residuals)}
    shifts |= {first: table.columns[first] - table.columns[second] for first, second in pairs}
    for name, values in shifts.items():
        if np.isinf(values).any():
            row = np.isinf(values).argmax() + 1
            raise RimError(f"residual {name!r} is infinite in data row {row}: clear that cell")
    residual = np.column_stack(list(shifts.values()))

    names = list(dict.fromkeys(map(table.name, features)))
    if not names:
        taken = {*shifts, *(predicted for _, predicted in pairs if not _is_command(predicted))}
        if time and not time_is_feature:
            taken.add(table.name(time))
        names = _less_sources(
            table, [one for one in table.columns if one not in taken], shifts, notes
        )
    names.sort(key=str.casefold)  # so that the order of the columns does not matter
    if not names:
        raise RimError("no column of numbers is left to be a feature")
    if both := set(names) & set(shifts):
        raise RimError(f"column {min(both)!r} cannot be both a residual and a feature")

    turning = [name for name in names if name.lower() in _ANGLES and _wraps(table.columns[name])]
    turning = [table.name(name) for name in angles] or turning
    time, times = _order(table, time, residual, notes)
    models = {first: table.columns[second] for first, second in pairs}
    none = np.zeros(len(table))
    predicted = np.column_stack([models.get(name, none) for name in shifts]) if pairs else None
    context = table.values(names)
    roles = Roles(names, context, list(shifts), residual, predicted, turning, time, times, notes)
    if skipped := len(table) - roles.rows:
        notes.append(f"Skipped {skipped:,} of {len(table):,} rows, which lack a residual or time.")
    if roles.rows < FEW_ROWS:
        notes.append("So few rows could show only a huge RIM.")
    return roles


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


def _rises(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool(len(steps) > 0.9 * len(values) and steps.min() >= 0 and steps.max() > 0)


def _order(
    table: Table, time: str | None, residual: Floats, notes: list[str]
) -> tuple[str | None, Floats | None]:
    """The time's column and values. Taking a series for independent rows raises false alarms."""
    if time is not None:
        return table.name(time), table.columns[table.name(time)]
    known = residual[~np.isnan(residual).any(axis=1)]
    if len(known) < FEW_ROWS:
        return None, None
    if (name := table.time_name()) and _rises(table.columns[name]):
        notes.append(f"Took column {name!r} for the time.")
        return name, table.columns[name]
    signs = np.sign(known - np.median(known, axis=0))
    if (signs[1:] * signs[:-1]).mean(axis=0).max() > max(3 / np.sqrt(len(known)), 0.02):
        notes.append("Neighbouring rows have similar residuals, so they count as a time series.")
        return None, np.arange(len(table), dtype=float)
    return None, None
