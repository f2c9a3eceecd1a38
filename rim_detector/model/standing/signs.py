"""Finds a sign or a side that is wrong, and undoes it, so that smaller errors can be measured.

A wiring is a 2 × 2 matrix on the speed and the yaw rate times the arm. The robot moves by that of
its motors, and its odometry adds that of the encoders.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import exceeds
from rim_detector.model.standing.views import Gains, Views

_ARM_ERROR = 0.02


class _Wiring(NamedTuple):
    matrix: tuple[tuple[int, int], tuple[int, int]]
    of_encoders: str
    of_motors: str


_SOUND = _Wiring(((1, 0), (0, 1)), "", "")
_WIRINGS = (
    _SOUND,
    _Wiring(
        ((1, 0), (0, -1)),
        "the odometry turns the wrong way",
        "the left and right motors are swapped",
    ),
    _Wiring(((-1, 0), (0, -1)), "both encoders count backwards", "both motors run backwards"),
    _Wiring(
        ((-1, 0), (0, 1)),
        "the odometry's forward speed has the wrong sign",
        "the motors are swapped and run backwards",
    ),
    _Wiring(((0, 1), (1, 0)), "the left encoder counts backwards", "the left motor runs backwards"),
    _Wiring(
        ((0, -1), (-1, 0)), "the right encoder counts backwards", "the right motor runs backwards"
    ),
)
WIRING_ADVICE = {
    "gyro_sign": "Publish the IMU's mounting on /tf_static, or correct the sign in its driver.",
    "encoder_reversed": "Swap that encoder's two channels, or invert it in the driver.",
    "odometry_sign": "Check the encoders' sides and signs. Left turns and forward are positive.",
    "motors_swapped": "Check the motors' leads, and which joint the controller has on each side.",
}


class _Hypothesis(NamedTuple):
    """In the order of how likely each part is to be wrong, the least likely first."""

    motors: _Wiring
    encoders: _Wiring
    gyro: int
    yaw: int  # of the odometry, on top of a reversed encoder

    @property
    def counting(self) -> Floats:
        return np.diag([1, self.yaw]) @ self.encoders.matrix

    def faults(self) -> list[tuple[str, str]]:
        motors, encoders, found = self.motors, self.encoders, []
        if motors != _SOUND:
            hidden = ", which the odometry hides" if encoders == motors else ""
            found.append(("motors_swapped", motors.of_motors + hidden))
        if encoders not in (_SOUND, motors):
            cause = "odometry_sign" if encoders.matrix[0][0] else "encoder_reversed"
            found.append((cause, encoders.of_encoders))
        if self.yaw < 0:
            found.append(("odometry_sign", _WIRINGS[1].of_encoders))
        if self.gyro < 0:
            found.append(("gyro_sign", "the gyro's yaw rate has the wrong sign"))
        return found

    def predicts(self) -> Floats:
        """The wirings from the command to the odometry and localisation, and to the gyro."""
        motion = np.array(self.motors.matrix)
        return np.vstack([self.counting @ motion, motion, self.gyro * motion[1]])


def check_signs(views: Views, checks: Checks) -> Views | None:
    """Report the fewest faults that explain which views agree.

    Returns the views without them, or None if the faults cannot be undone.
    """
    gains = [views.gains(view, "command") for view in ("odometry", "localisation", "gyro")]
    arm, known = views.arm()
    seen = np.delete(np.vstack([_wiring(one, arm) for one in gains]), 4, axis=0)
    unseen = np.isnan(seen)

    possible = [
        one
        for one in map(_Hypothesis._make, product(_WIRINGS, _WIRINGS, (1, -1), (1, -1)))
        if (one.yaw > 0 or not one.encoders.matrix[0][0])
        and (unseen | (one.predicts() == seen)).all()
    ]
    if not possible:
        return None
    fewest = min(len(one.faults()) for one in possible)
    best, *rivals = (one for one in possible if len(one.faults()) == fewest)
    # Without a witness, a robot that agrees with itself may still be wired in a mirror.
    odometry, localisation, gyro = (not unseen[row].any() for row in (1, 3, 4))
    for cause in WIRING_ADVICE:
        checks.record(cause, odometry and (gyro or (localisation and cause != "gyro_sign")))

    for cause, description in best.faults():
        advice = WIRING_ADVICE[cause]
        others = [one for rival in rivals for one in rival.faults() if one not in best.faults()]
        if others and any((cause, description) not in rival.faults() for rival in rivals):
            description = f"either {description}, or {others[0][1]}"
            witness = "Localisation" if gyro or best.predicts()[1, 1] > 0 else "A gyro"
            advice = f"{witness} would tell which, and so would watching it drive. {advice}"
        checks.report(cause, description, advice)

    if 0 in (best.motors.matrix[0][0], best.encoders.matrix[0][0]):
        # Undoing a reversed wheel takes the arm, whose error then shows in every gain.
        if rivals or not known:
            return None
        checks.margin = _ARM_ERROR
    units = np.array([[1, arm], [1 / arm, 1]])
    views = views.mapped("command", units * best.motors.matrix)
    views = views.mapped("odometry", units * best.counting.T)  # the transpose undoes a wiring
    return views.mapped("gyro", np.diag([1.0, best.gyro]))


def _is_crossed(gains: Gains, arm: float) -> bool:
    """Whether driving ahead makes it spin and turning does not, as with one wheel reversed."""
    return exceeds(gains.veer, 0.0) and abs(gains.veer[0]) * arm > 2 * abs(gains.turn[0])


def _wiring(gains: Gains, arm: float) -> Floats:
    """The nearest one, with NaN in a row that was not seen clearly."""

    def sign(gain: Floats) -> float:
        return float(np.sign(gain[0])) if exceeds(gain, 0.0) else np.nan

    if _is_crossed(gains, arm):
        rows = np.array([[0, sign(gains.surge)], [sign(gains.veer), 0]])
    else:
        rows = np.array([[sign(gains.speed), 0], [0, sign(gains.turn)]])
    return rows + 0 * rows.sum(axis=1, keepdims=True)
