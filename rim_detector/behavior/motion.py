"""Features of a robot's motion that do not depend on where it drives, from any odometry rate."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.jit import kernel
from rim_detector.model.motion import AXES, moving

NAMES = tuple(axis + kind for kind in ("", "_error", "_jerk") for axis in AXES)
PERIOD = 0.2  # s between samples
_TICKS = 4  # per period
_TICK = PERIOD / _TICKS
_DELAYS = 13  # ticks searched for the delay between command and motion
_MEMORY = 1200  # ticks over which that delay is judged
_JERK_TIME = 2.0  # s over which its size is averaged
_GAP = 1.0  # s without a reading, after which the past says nothing


class MotionFeatures:
    """Means over each period of the measured twist, its error from the command, and its jerk.

    The command is first delayed by whatever has lately fitted best. So the features are the same
    whether or not a motion model has already lined it up. Standing still gives no samples.
    """

    def __init__(self, extras: int = 0) -> None:
        self._pending: Floats = np.empty((0, 7 + extras))  # the last readings, as `add` takes them
        self._commands = np.zeros((_DELAYS, 3))  # newest first
        self._misfit = np.zeros((_DELAYS, 3))
        self._period: int | None = None  # the next one to be made
        self._twists = np.zeros((2, 3))  # of the last two periods
        self._jerk = np.zeros(3)

    def add(self, readings: Floats) -> Floats:
        """From rows of time, command, twist and extras, to rows of time, `NAMES` and extras.

        The result does not depend on how the readings are cut into calls.
        """
        known = ~np.isnan(readings[:, [0, 1, 3, 4, 6]]).any(axis=1)  # vy may be missing
        rows = np.vstack([self._pending, readings[known]])
        steps = np.diff(rows[:, 0])
        first, *later = np.split(rows, np.flatnonzero((steps < 0) | (steps > _GAP)) + 1)
        parts = [self._extend(first)]
        for stretch in later:
            self._period = None
            parts.append(self._extend(stretch))
        return np.vstack(parts)

    def forget_delay(self) -> None:
        self._misfit[:] = 0

    def _extend(self, rows: Floats) -> Floats:
        """The whole periods in an unbroken stretch of readings."""
        self._pending, nothing = rows, np.empty((0, rows.shape[1] + 3))
        if len(rows) < 4:
            return nothing
        # A median of three removes single-sample spikes.
        time, values = rows[1:-1, 0], np.median([rows[:-2], rows[1:-1], rows[2:]], axis=0)[:, 1:]
        if self._period is None:
            self._period = int(np.ceil(time[0] / PERIOD))
            self._commands[:], self._twists[:] = np.nan_to_num(values[0, :6]).reshape(2, 3)
        periods = int(time[-1] // PERIOD) - self._period
        if periods < 1:
            return nothing
        edges = (self._period * _TICKS + np.arange(periods * _TICKS + 1)) * _TICK
        self._period += periods
        self._pending = rows[max(np.searchsorted(time, edges[-1]) - 1, 0) :]

        ticks = _means(edges, time, values)
        ticks[:, :3] = _align(np.nan_to_num(ticks[:, :6]), self._commands, self._misfit)
        means = ticks.reshape(periods, _TICKS, -1).mean(axis=1)
        command, twist, extras = np.hsplit(means, [3, 6])
        twists = np.vstack([self._twists, np.nan_to_num(twist)])
        self._twists = twists[-2:]
        jerk = _smooth(np.abs(np.diff(twists, 2, axis=0)) / PERIOD**2, self._jerk)
        jerk[np.isnan(twist)] = np.nan
        table = np.column_stack([edges[_TICKS::_TICKS], twist, twist - command, jerk, extras])
        return table[moving(command) | moving(twist)]


def _means(edges: Floats, time: Floats, values: Floats) -> Floats:
    """Means between edges. A reading stands for the time since the one before."""
    steps = np.diff(time, prepend=time[0])[:, None]
    totals = np.cumsum(np.hstack([np.nan_to_num(values), ~np.isnan(values)]) * steps, axis=0)
    area, seen = np.hsplit(np.diff([np.interp(edges, time, one) for one in totals.T]).T, 2)
    # Rounded, since the sums' last digits depend on where a batch began, and could break a tie.
    return (area / np.where(seen > 1e-6, seen, np.nan)).round(7)


@kernel
def _smooth(values: Floats, level: Floats) -> Floats:
    """An exponential average that carries on from `level`, in place."""
    for t in range(len(values)):
        for axis in range(3):
            level[axis] += (values[t, axis] - level[axis]) * PERIOD / _JERK_TIME
            values[t, axis] = level[axis]
    return values


@kernel
def _align(ticks: Floats, commands: Floats, misfit: Floats) -> Floats:
    """For each row of command and twist, the earlier command that has been matching best."""
    delayed = np.empty((len(ticks), 3))
    for t in range(len(ticks)):
        for axis in range(3):
            best = _DELAYS - 1
            for delay in range(_DELAYS - 1, -1, -1):
                commands[delay, axis] = commands[delay - 1, axis] if delay else ticks[t, axis]
                error = abs(ticks[t, 3 + axis] - commands[delay, axis])
                misfit[delay, axis] += error - misfit[delay, axis] / _MEMORY
                if misfit[delay, axis] <= misfit[best, axis]:
                    best = delay
            delayed[t, axis] = commands[best, axis]
    return delayed
