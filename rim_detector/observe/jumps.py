"""Tells a pose that jumps from one that moves, or that is put right in the ordinary way."""

from __future__ import annotations

import cmath
import math
from enum import Enum

from rim_detector.observe.geometry import IDENTITY, Pose, Twist, length

JUMP = 0.5  # m or rad in one step, after which earlier places may not apply
_AT_ORIGIN = 0.15  # m and rad; laps pass their start too, but seldom so exactly
_LEAP = 0.1, 0.15  # m and rad that the odometry's pose may stray from its twist in one step
_ACCELERATION = 5.0, 15.0  # m/s² and rad/s² that a base may reach
_JITTER = 0.1  # s by which a sample may be mistimed
LEAST_JUMP = 0.2  # m or rad: a smaller correction is never a jump
DRIFT = 0.15  # of the motion since the last correction
_SCATTER = 4.0  # mean corrections; normal errors go beyond once in 10⁵ in the plane
_AVERAGED = 200  # corrections
_UPDATE = 0.25  # m between AMCL's updates


def is_reset(step: Pose, pose: Pose) -> bool:
    """Whether the odometry has started again from its origin."""
    return size(pose) < _AT_ORIGIN and length(step.position) > JUMP


def size(step: Pose) -> float:
    """In m or rad, whichever is more."""
    position, heading = step
    return max(math.hypot(position.real, position.imag), abs(cmath.phase(heading)))


def driven(twist: Twist, seconds: float) -> Pose:
    """The step that a twist makes."""
    half = cmath.rect(1, twist[2] * seconds / 2)
    return Pose(complex(*twist[:2]) * seconds * half, half * half)


def is_leap(step: Pose, twist: Twist, seconds: float) -> bool:
    """Whether no base that had this twist could have made the step."""
    if not size(step) > _LEAP[0]:
        return False
    miss, leeway = driven(twist, seconds).to(step), max(1.5 * seconds, _JITTER)
    misses = length(miss.position), abs(cmath.phase(miss.heading))
    speeds = math.hypot(*twist[:2]), abs(twist[2])
    return any(
        off > least + speed * leeway + acceleration * seconds**2
        for off, least, speed, acceleration in zip(
            misses, _LEAP, speeds, _ACCELERATION, strict=True
        )
    )


class CorrectionKind(Enum):
    MOTION = "motion"  # that the odometry missed
    UNCLEAR = "unclear"  # a jump, or the start of heavy slip
    JUMP = "jump"


class Corrections:
    """Judges each change of the localiser's mind by the motion since the one before."""

    def __init__(self) -> None:
        self._position, self._heading = _Axis(), _Axis()
        self._step = IDENTITY
        self._distance = self._turn = self._turning = 0.0

    def move(self, step: Pose) -> None:
        turn = cmath.phase(step.heading)
        self._step = self._step.compose(step)
        self._distance += length(step.position)
        self._turn += turn
        self._turning += abs(turn)

    def judge(self, correction: Pose, unfixed: float) -> CorrectionKind:
        """`unfixed` is the distance since the last fix, which may only have repeated itself."""
        ahead, distance = -self._step.inverse().position, self._distance
        share = 1.0
        if not self._position.count and distance > (most := max(unfixed, _UPDATE)):
            share = most / distance  # it has never needed a correction, so nothing has built up
        turn, turning = cmath.phase(correction.heading), self._turning + distance
        verdicts = {
            self._position.judge(correction.position, share * ahead, share * distance),
            self._heading.judge(turn, share * self._turn, share * turning),
        }
        self._step, self._distance, self._turn, self._turning = IDENTITY, 0.0, 0.0, 0.0
        verdict = next(one for one in reversed(CorrectionKind) if one in verdicts)
        if verdict is CorrectionKind.MOTION:
            self._position.learn(length(correction.position))
            self._heading.learn(abs(turn))
        return verdict


class _Axis:
    """Corrections of the position, or of the heading."""

    def __init__(self) -> None:
        self.count = 0
        self._mean = 0.0
        self._last = 0j

    def judge(self, correction: complex, moved: complex, path: float) -> CorrectionKind:
        amount, last, self._last = abs(correction), self._last, correction
        limit = max(LEAST_JUMP + DRIFT * path, _SCATTER * self._mean)
        steady = abs(correction - last) < min(limit, 0.7 * amount)
        if amount < limit or steady:
            return CorrectionKind.MOTION
        # Slip takes back some of what the wheels have counted, and at most all.
        if abs(correction + moved / 2) < 0.55 * abs(moved):
            return CorrectionKind.UNCLEAR
        self._last = 0j
        return CorrectionKind.JUMP

    def learn(self, amount: float) -> None:
        self.count += 1
        # The first few, while the localiser settles, must not set the scale alone.
        self._mean += (amount - self._mean) / min(self.count + 5, _AVERAGED)
