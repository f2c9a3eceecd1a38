"""The recent readings of one source, looked up at the odometry's times."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.observations import MAX_BATCH_ROWS
from rim_detector.observe.clock import LOOKAHEAD, MAX_DELAY

_FRESH = 0.02  # s for which a reading stands without the next one


class Readings:
    """Readings in time order. A look-up forgets what later ones cannot need, unless it keeps."""

    def __init__(self) -> None:
        self.last_time = -math.inf
        self._times: deque[float] = deque(maxlen=MAX_BATCH_ROWS)
        self._values: deque[Any] = deque(maxlen=MAX_BATCH_ROWS)

    def add(self, time: float, value: Any) -> None:
        self.last_time = max(time, self.last_time)
        self._times.append(self.last_time)
        self._values.append(value)

    def forget(self, before: float) -> None:
        """Drop all but the last reading up to this time."""
        while len(self._times) > 1 and self._times[1] <= before:
            self._times.popleft()
            self._values.popleft()

    def latest(self, times: Floats, max_age: float, keep: bool = False) -> tuple[list[Any], Ints]:
        """Some readings, and the index of the latest one at each time: -1 if none is fresh."""
        known, values = self._read(times, keep)
        index = np.searchsorted(known, times, side="right") - 1
        if values:
            index[times - known[index] > max_age] = -1
        return values[: index.max() + 1], index

    def interpolated(self, times: Floats) -> Any:
        """Numbers, real or complex, between the readings around each time. NaN if none is near."""
        known, readings = self._read(times)
        if not readings:
            return np.full(len(times), np.nan)
        values = np.array(readings)
        after = np.searchsorted(known, times, side="right")
        before, after = np.maximum(after - 1, 0), np.minimum(after, len(known) - 1)
        age, wait = times - known[before], known[after] - times
        between = (wait > 0) & (wait < LOOKAHEAD) & (age > 0) & (age < MAX_DELAY)
        weight = np.divide(age, age + wait, out=np.zeros(len(times)), where=between)
        result = values[before] + weight * (values[after] - values[before])
        return np.where(between | ((age >= 0) & (age < _FRESH)), result, np.nan)

    def _read(self, times: Floats, keep: bool = False) -> tuple[Floats, list[Any]]:
        known, values = np.array(self._times), list(self._values)
        if not keep:
            self.forget(times[-1])
        return known, values
