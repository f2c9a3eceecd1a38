"""The motion that a calibration saw, beyond which its model is only a guess."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from math import inf

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.drive import Expected
from rim_detector.model.motion import STILL, VX, VY, WZ
from rim_detector.model.source import SIZE
from rim_detector.settings.declare import setting

_SEEN = 0.5  # s that a speed must have lasted in all
_HELD_FOR_GOOD = 5.0  # s of silence after which a base is taken to have no timeout

SPEED_AXES = [VX, VX, VY, WZ]  # of the first fields of Coverage

# The margins, for each field of Coverage: a factor, and an addition. Beyond the first factors
# motion is reported as not covered, and beyond the second it is not judged at all.
_FACTOR = np.array([1.25, 1.25, 1.25, 1.25, 2.0, 2.0, 1.25])
_FURTHEST = np.array([2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 1.25])
_ADDED = np.array([*(5 * STILL[SPEED_AXES]), 0.1, 0.3, 0.15])


@dataclass(frozen=True)
class Coverage:
    forward: float = setting(0.0, "Fastest forward speed.", "m/s", SIZE)
    reverse: float = setting(0.0, "Fastest reverse speed.", "m/s", SIZE)
    sideways: float = setting(0.0, "Fastest sideways speed.", "m/s", SIZE)
    turn: float = setting(0.0, "Fastest turn, either way.", "rad/s", SIZE)
    speed_change: float = setting(0.0, "Most abrupt change of speed.", "m/s", SIZE)
    turn_change: float = setting(0.0, "Most abrupt change of yaw rate.", "rad/s", SIZE)
    silence: float = setting(inf, "Longest that a command to move was held.", "s", (0, inf))

    @staticmethod
    def of(expected: Expected, rows: Bools, rate: float, times_out: bool) -> Coverage:
        demands = _demands(expected)[rows]
        lasted = np.quantile(demands[:, :-1], max(1 - _SEEN * rate / len(demands), 0), axis=0)
        silence = float(demands[:, -1].max())
        known = times_out or silence > _HELD_FOR_GOOD
        return Coverage(*np.append(np.maximum(lasted, 0), inf if known else silence).tolist())

    def bounds(self) -> Floats:
        return _FACTOR * astuple(self) + _ADDED

    def furthest(self) -> Floats:
        return _FURTHEST * astuple(self) + _ADDED


def covered(expected: Expected, bounds: Floats) -> Bools:
    return np.all(_demands(expected) <= bounds, axis=1)


def speeds(twist: Floats) -> Floats:
    """Forward, in reverse, sideways and turning, (n, 4)."""
    return np.column_stack([twist[:, VX], -twist[:, VX], np.abs(twist[:, [VY, WZ]])])


def _demands(expected: Expected) -> Floats:
    """What each sample asks of the base, in the order of Coverage's fields."""
    change = expected.change
    changes = np.hypot(change[:, VX], change[:, VY]), change[:, WZ]
    return np.column_stack([speeds(expected.twist), *changes, expected.silence])
