"""Features that no setting names, so each gets its column with its first value."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.observe.readings import Readings

_MAX_GROUPS = 1024


class LateFeatures:
    """Columns are only ever added, at the end. Names that are `taken` get none."""

    def __init__(self, taken: Collection[str]) -> None:
        self._taken = {*taken}
        self._since: dict[str, float] = {}
        self._groups: dict[tuple[int, tuple[str, ...], float], Readings] = {}

    def add(
        self,
        names: tuple[str, ...],
        values: Sequence[float] | Floats,
        now: float,
        rank: int = 0,
        max_age: float = math.inf,
    ) -> None:
        """Where several sources have a fresh value of a feature, the lowest `rank` gives it."""
        if (key := (rank, names, max_age)) not in self._groups:
            if len(self._groups) == _MAX_GROUPS:
                return
            self._groups[key] = Readings()
            for name in names:
                if name not in self._taken:
                    self._since[name] = min(now, self._since.get(name, now))
        self._groups[key].add(now, values)

    def at(self, times: Floats) -> tuple[tuple[str, ...], Floats]:
        known = (name for name, since in self._since.items() if since <= times[-1])
        columns = {name: column for column, name in enumerate(known)}
        table = np.full((len(times), len(columns) + 1), np.nan)  # the last is for all others
        for (_, names, max_age), series in sorted(self._groups.items(), key=lambda one: one[0][0]):
            readings, index = series.latest(times, max_age)
            values = np.array([*readings, [math.nan] * len(names)])[index]
            places = [columns.get(name, -1) for name in names]
            table[:, places] = np.where(np.isfinite(table[:, places]), table[:, places], values)
        table[np.isinf(table)] = np.nan
        return tuple(columns), table[:, :-1]

    def forget(self, before: float) -> None:
        for series in self._groups.values():
            series.forget(before)
