"""How one axis follows its commands: truncation, limits, latency and a first-order lag."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.settings.declare import setting

MAX_DELAY = 2.0  # s, of the latency and of the lag
AT_REST = (0.0, 0.0)
_INSTANT = 1e9  # an acceleration that stands for "no limit"


@dataclass(frozen=True)
class Response:
    """One axis, in the order that a command meets its parts. Speeds are in the command's unit."""

    resolution: float = setting(0.0, "Commands are truncated to multiples of this.", range=(0, 1))
    deadband: float = setting(0.0, "Smaller commands do nothing.", range=(0, 1e3))
    max_speed: float = setting(inf, "Positive commands are clamped to this.", range=(0, inf))
    max_reverse: float = setting(inf, "Negative commands are clamped to this.", range=(0, inf))
    max_acceleration: float = setting(inf, "Away from zero, per second.", range=(1e-3, inf))
    max_deceleration: float = setting(inf, "Towards zero, per second.", range=(1e-3, inf))
    latency: float = setting(0.0, "Dead time.", "s", (0, MAX_DELAY))
    lag: float = setting(0.0, "Time constant of the first-order lag.", "s", (0, MAX_DELAY))

    def target(self, command: Floats) -> Floats:
        """The speed that a command settles at."""
        if self.resolution:
            command = np.trunc(command * (1 / self.resolution)) * self.resolution
        command = np.where(np.abs(command) < self.deadband, 0.0, command)
        return np.minimum(np.maximum(command, -self.max_reverse), self.max_speed)


class Trajectory:
    """The exact response to held commands, at any time.

    After each command a ramp heads for its target at the acceleration limit, and the speed trails
    that ramp by a gap that the lag closes. `start` is the ramp and the gap at the first command.
    """

    def __init__(
        self,
        response: Response,
        time: Floats,
        command: Floats,
        start: Sequence[float] = AT_REST,
    ) -> None:
        target = response.target(command)
        ramp, gap = start
        up = min(response.max_acceleration, _INSTANT)
        down = min(response.max_deceleration, _INSTANT)
        held = np.maximum(time[1:] - time[:-1], 1e-6)

        self._time, self._latency, self._lag = time, response.latency, max(response.lag, 1e-6)
        self._ramp = _ramp_starts(ramp, target, held, up, down)
        step = target - self._ramp
        self._slope = np.copysign(np.where(step * self._ramp < 0, down, up), step)
        self._ramp_time = step / self._slope
        _, opened = self._since(np.arange(len(held)), held)
        self._gap = _recurrence(gap, np.exp(-held / self._lag), opened)

    def at(self, time: Floats) -> Floats:
        """The speed at times of any shape."""
        time = time - self._latency
        index = latest(self._time, time)
        elapsed = np.maximum(time - self._time[index], 0.0)
        ramped, opened = self._since(index, elapsed)
        gap = self._gap[index] * np.exp(-elapsed / self._lag) + opened
        return self._ramp[index] + ramped - gap

    def state(self, index: int) -> tuple[float, float]:
        """The `start` of a trajectory that takes over at this command."""
        return self._ramp[index], self._gap[index]

    def _since(self, index: Ints, elapsed: Floats) -> tuple[Floats, Floats]:
        """How far the ramp has gone since a command, and the gap that this has opened."""
        slope, lag = self._slope[index], self._lag
        ramping = np.minimum(elapsed, self._ramp_time[index])
        opened = -slope * lag * np.expm1(-ramping / lag) * np.exp((ramping - elapsed) / lag)
        return slope * ramping, opened


def latest(times: Floats, time: Floats) -> Ints:
    """The index of the last of `times` at or before each `time`; 0 before the first."""
    return np.maximum(times.searchsorted(time, side="right") - 1, 0)


def _ramp_starts(speed: float, target: Floats, held: Floats, up: float, down: float) -> Floats:
    """Where the ramp is as each command arrives: at the last target, unless it fell behind."""
    starts = np.concatenate([[speed], target[:-1]])
    caught_up = 0
    for k in np.flatnonzero(np.abs(starts[1:] - starts[:-1]) > min(up, down) * held).tolist():
        if k < caught_up:
            continue
        speed = starts.item(k)
        for caught_up in range(k + 1, len(starts)):
            step = starts.item(caught_up) - speed
            reach = (down if step * speed < 0 else up) * held.item(caught_up - 1)
            if -reach <= step <= reach:
                break
            starts[caught_up] = speed = speed + (reach if step > 0 else -reach)
    return starts


def _recurrence(first: float, decay: Floats, added: Floats) -> Floats:
    """x[k + 1] = decay[k] x[k] + added[k], by doubling until the past has decayed away."""
    x, decay, span = np.concatenate([[first], added]), np.concatenate([[0.0], decay]), 1
    while decay.max() > 1e-13:
        x[span:] += decay[span:] * x[:-span]
        decay[span:] = decay[span:] * decay[:-span]
        span *= 2
    return x
