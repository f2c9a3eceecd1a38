"""The motion that a whole base is expected to make under a stream of commands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.motion import STILL, VX, WZ, MotionLog, moving
from rim_detector.model.response import AT_REST, Response, Trajectory, latest
from rim_detector.settings.declare import setting

DIFFERENTIAL, OMNIDIRECTIONAL, CAR = BASES = ("differential", "omnidirectional", "car")
MEMORY = 1.5  # s for which a base may still show what happened before
_MAX_COMMAND = 1e3

# A change of speed is measured against these moments (s from now), with these weights. The nearest
# ones cover an error in the latency, and the older ones a base that rings or settles late.
_MOMENTS = np.array([0.0, 0.15, -0.25, -0.5, -1.0, -MEMORY])[:, None]
_WEIGHTS = np.array([0.0, 1.0, 1.0, 0.6, 0.25, 0.08])[:, None]


@dataclass(frozen=True)
class Dynamics:
    """How a base follows commands, up to a gain. A car's `wz` responds in curvature, wz / vx."""

    base: str = setting(DIFFERENTIAL, "The kind of base.", choices=BASES)
    timeout: float = setting(inf, "Silence after which the base stops.", "s", (0.01, inf))
    vx: Response = field(default_factory=Response)
    vy: Response = field(default_factory=Response)
    wz: Response = field(default_factory=Response)

    @property
    def responses(self) -> tuple[Response, Response, Response]:
        return self.vx, self.vy, self.wz

    def inputs(self, time: Floats, command: Floats) -> tuple[Floats, Floats]:
        """Times, and what each axis responds to."""
        time, command = self.with_stops(time, command)
        if self.base == CAR:
            speed = np.where(np.abs(command[:, VX]) > STILL[VX], command[:, VX], inf)
            command = np.column_stack([command[:, :WZ], command[:, WZ] / speed])
        return time, command

    def with_stops(self, time: Floats, command: Floats) -> tuple[Floats, Floats]:
        """The commands, with a stop wherever they time out."""
        if self.timeout == inf:
            return time, command
        after = np.flatnonzero(np.append(time[1:], inf) - time > self.timeout)
        stops = time[after] + self.timeout
        return np.insert(time, after + 1, stops), np.insert(command, after + 1, 0.0, axis=0)


@dataclass(frozen=True, eq=False)
class Expected:
    """The expected motion at n times."""

    twist: Floats  # (n, 3)
    change: Floats  # (n, 3) how much the twist has just changed or is about to
    silence: Floats  # (n,) s for which a command to move has lately gone unrepeated


class Drive:
    """A base under at least one command."""

    def __init__(
        self,
        dynamics: Dynamics,
        time: Floats,
        command: Floats,
        start: Sequence[Sequence[float]] = (AT_REST,) * 3,
    ) -> None:
        self._dynamics = dynamics
        self._time, self._command = dynamics.with_stops(time, command)
        _, inputs = dynamics.inputs(time, command)
        self._axes = [
            Trajectory(response, self._time, inputs[:, axis], start[axis])
            for axis, response in enumerate(dynamics.responses)
        ]

    def expect(self, time: Floats) -> Expected:
        # Looking further ahead than the latency would need commands that are not yet sent.
        speeds = np.array(
            [
                axis.at(time + np.minimum(_MOMENTS, response.latency))
                for axis, response in zip(self._axes, self._dynamics.responses, strict=True)
            ]
        )
        if self._dynamics.base == CAR:
            speeds[WZ] *= speeds[VX]
        change = (_WEIGHTS * np.abs(speeds - speeds[:, :1])).max(axis=1)
        moments = time + np.minimum(_MOMENTS, 0.0)
        index = latest(self._time, moments)
        silence = (moments - self._time[index]) * moving(self._command)[index]
        return Expected(speeds[:, 0].T, change.T, silence.max(axis=0))

    def cause(self, time: Floats) -> Floats:
        """The commands, (n, 3), that have just begun to show in the motion at these times."""
        delays = [response.latency + response.lag / 2 for response in self._dynamics.responses]
        index = latest(self._time, time[:, None] - delays)
        return np.take_along_axis(self._command, index, axis=0)

    def state(self, time: float) -> list[Sequence[float]]:
        """The `start` of a drive that takes over at the first command with this time."""
        return [axis.state(int(self._time.searchsorted(time))) for axis in self._axes]


def commands(log: MotionLog) -> tuple[Floats, Floats]:
    """A log's commands and their times, with numbers that a base could act on."""
    finite = np.isfinite(log.command).all(axis=1)
    return log.command_time[finite], log.command[finite].clip(-_MAX_COMMAND, _MAX_COMMAND)


def settled(time: Floats, usable: Bools, since: float) -> Bools:
    """Which samples come late enough after `since`, and after any that was not usable."""
    return time > np.maximum.accumulate(np.where(usable, since, np.maximum(time, since))) + MEMORY
