"""What it takes to move: the torque of the wheels, or the power of the battery.

A stiff speed control hides drag, a slope or a load from the speed, but not from this. The model is
a balance of power. It uses the measured motion, so a base that is merely late or slow fits it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.motion import STILL, VX, WZ, MotionLog
from rim_detector.model.source import ANY, SIZE, WHEEL, Noise
from rim_detector.model.trailing import Trailing
from rim_detector.settings.declare import setting

TORQUE, POWER = "drive_effort", "battery_power"
EFFORT_UNITS = {TORQUE: "N·m", POWER: "W"}
JOINT_EFFORT = "effort_"  # with a joint's name, a channel
_WINDOW = 0.2  # s over which speeds are differenced
_MAX_READING = 1e6


@dataclass(frozen=True)
class Terms:
    """A number for each thing that torque depends on. Power depends on each times the speed."""

    friction: float = setting(0.0, "1 in any motion.", range=ANY)
    speed: float = setting(0.0, "The wheels' mean speed, m/s.", range=ANY)
    turning: float = setting(0.0, "The share of that which turns the base.", range=ANY)
    scrub: float = setting(0.0, "The square of that share.", range=ANY)
    acceleration: float = setting(0.0, "Along the path, m/s².", range=ANY)
    turn_acceleration: float = setting(0.0, "Of the turn, at the wheels, m/s².", range=ANY)
    steering: float = setting(0.0, "The size of any change of the turn, m/s².", range=ANY)


FRICTION, SPEED, TURNING, SCRUB, ACCELERATION, TURN_ACCELERATION, STEERING = range(7)


@dataclass(frozen=True)
class Effort:
    """residual = scale × reading − gain · terms − idle"""

    name: str = setting(TORQUE, "The residual.", choices=tuple(EFFORT_UNITS))
    signed: tuple[str, ...] = setting((), "Joints whose effort has a sign. Empty: sizes are used.")
    scale: float = setting(1.0, "-1 for a battery whose current has the wrong sign.", range=ANY)
    arm: float = setting(0.25, "From the middle of the base to a wheel.", "m", (1e-3, 100))
    lag: float = setting(0.0, "The reading is a mean over this long.", "s", (0, 10))
    gain: Terms = field(default_factory=Terms)
    idle: float = setting(0.0, "Power that does not depend on the motion.", range=ANY)
    least: Terms = field(default_factory=Terms)  # motion is judged from here
    most: Terms = field(default_factory=Terms)  # to here
    usual: float = setting(0.0, "The median in motion.", range=ANY)
    gain_sd: float = setting(0.0, "Relative wander that is normal.", range=(0, 1))
    noise: Noise = field(default_factory=Noise)
    drift: float = setting(0.0, "SD of slow wander that is normal.", range=SIZE)


@dataclass(frozen=True, eq=False)
class Balance:
    """Both sides of the model at n samples. All numbers are finite."""

    reading: Floats  # (n,)
    design: Floats  # (n, 8) what the gains and `idle` are multiplied by
    asked: Floats  # (n, 7) the terms of the expected motion, which has no noise
    known: Bools


def along_motion(efforts: Sequence[Floats], speeds: Sequence[Floats]) -> Floats:
    """The wheels' mean effort, positive where it drives them, and weighted by their speeds."""
    power, size = np.sum(np.multiply(efforts, speeds), axis=0), np.abs(speeds).sum(axis=0)
    return power / (size + 1e-12)


class EffortPredictor:
    """Takes a run in pieces, with a result that does not depend on where they are cut."""

    def __init__(self, effort: Effort, rate: float) -> None:
        self._effort = effort
        self._mean, self._before = Trailing(_WINDOW, rate, 2), Trailing(_WINDOW, rate, 7)
        self._lagged, self._judged = Trailing(effort.lag, rate, 8), Trailing(effort.lag, rate, 1)
        self._coefficients = np.array([*astuple(effort.gain), effort.idle])
        self._least, self._most = np.array([astuple(effort.least), astuple(effort.most)])

    def step(self, log: MotionLog, expected: Floats) -> tuple[Floats, Floats, Bools]:
        """The prediction, the residual and whether that is evidence, at this expected twist."""
        balance = self.balance(log, expected)
        predicted = balance.design @ self._coefficients
        valid = balance.known & self.throughout(
            (balance.asked >= self._least) & (balance.asked <= self._most)
        )
        return predicted, (balance.reading - predicted) * balance.known, valid

    def throughout(self, conditions: Bools) -> Bools:
        """Where all columns have been true for as long as a reading remembers."""
        return self._judged.means((~conditions).sum(axis=1, keepdims=True))[:, 0] == 0

    def balance(self, log: MotionLog, expected: Floats) -> Balance:
        effort = self._effort
        values = np.column_stack([effort.scale * self._reading(log), log.twist])
        present = np.abs(values).max(axis=1) < _MAX_READING
        values = np.where(present[:, None], values, 0.0)
        reading, missing = self._mean.means(np.column_stack([values[:, 0], ~present])).T
        now = np.column_stack([log.time, values[:, 1:], expected])
        before = self._before.delayed(np.where(present[:, None], now, np.nan))
        seconds = log.time - before[:, 0]
        missing += ~((seconds > 0) & (seconds < 1 + _WINDOW))
        seconds = np.where(missing > 0, np.inf, seconds)[:, None]
        before = np.nan_to_num(before)
        terms, asked = (
            _terms(before[:, axes], now[:, axes], seconds, effort.arm)
            for axes in (slice(1, 4), slice(4, 7))
        )
        terms[:, STEERING] = asked[:, STEERING]  # the size of noise would not average out
        if effort.name == POWER:
            terms *= terms[:, [SPEED]]
        design = self._lagged.means(np.column_stack([terms, missing]))
        known, design[:, -1] = design[:, -1] < 1e-9, effort.name == POWER
        return Balance(reading, design, asked, known)

    def _reading(self, log: MotionLog) -> Floats:
        if not (joints := self._effort.signed):
            return log.reading(self._effort.name)
        efforts, speeds = (
            [log.reading(kind + one) for one in joints] for kind in (JOINT_EFFORT, WHEEL)
        )
        return along_motion(efforts, speeds)


def _terms(before: Floats, after: Floats, seconds: Floats, arm: float) -> Floats:
    """The fields of Terms, (n, 7), between two twists."""
    at_wheels = np.array([1.0, 1.0, arm])
    twist, change = (before + after) / 2 * at_wheels, (after - before) / seconds * at_wheels
    turn = np.abs(twist[:, WZ])
    speed = np.maximum(np.maximum(np.linalg.norm(twist[:, :WZ], axis=1), turn), STILL[VX])
    share, work = turn / speed, twist * change / speed[:, None]
    inertia = work[:, :WZ].sum(axis=1), work[:, WZ], np.abs(change[:, WZ])
    return np.column_stack([np.ones(len(speed)), speed, share, share**2, *inertia])
