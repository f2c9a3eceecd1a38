"""Looks back along a stream of samples, with results that do not depend on how it is cut."""

from __future__ import annotations

from math import inf

import numpy as np

from rim_detector.arrays import Bools, Floats


class Trailing:
    """The last `seconds` of a stream of rows, which are zero before it starts."""

    def __init__(self, seconds: float, rate: float, columns: int) -> None:
        self._rows: Floats = np.zeros((max(round(seconds * rate), 1), columns))

    def means(self, rows: Floats) -> Floats:
        """Over the window that ends with each row."""
        total = np.cumsum(self._extended(rows), axis=0)
        return (total[len(self._rows) :] - total[: len(rows)]) / len(self._rows)

    def delayed(self, rows: Floats) -> Floats:
        """The row one window before each."""
        return self._extended(rows)[: len(rows)]

    def _extended(self, rows: Floats) -> Floats:
        joined = np.concatenate([self._rows, rows])
        self._rows = joined[len(rows) :].copy()
        return joined


class Highest:
    """The highest value so far in each column of a stream of rows."""

    def __init__(self, start: Floats) -> None:
        self._highest = start[None]

    def of(self, rows: Floats) -> Floats:
        highest = np.maximum.accumulate(np.concatenate([self._highest, rows]), axis=0)
        self._highest = highest[-1:].copy()
        return highest[1:]


class Since:
    """The time since each column of a stream of rows was last true."""

    def __init__(self, columns: int) -> None:
        self._last = Highest(np.full(columns, -inf))

    def of(self, time: Floats, rows: Bools) -> Floats:
        return time[:, None] - self._last.of(np.where(rows, time[:, None], -inf))
