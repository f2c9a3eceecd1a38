"""Standing faults: where the command, odometry, wheels, gyro and localisation disagree."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.check_scales import check_gyro, check_twist
from rim_detector.model.check_signs import check_signs
from rim_detector.model.check_wheels import WheelCheck
from rim_detector.model.checks import Checks
from rim_detector.model.drive import Drive
from rim_detector.model.estimate import exceeds
from rim_detector.model.fit_dynamics import USUAL
from rim_detector.model.motion import VX, VY, WZ, MotionLog
from rim_detector.model.views import Views

_VEER = 0.05  # rad/m, from which it would distort the fit of the dynamics
_SINGULAR = 0.5


def check_gains(
    log: MotionLog, command: Floats, rows: Bools, base: str, echoed: list[int], checks: Checks
) -> None:
    """Each check undoes what it finds, so that one fault does not also show as the next."""
    views = Views.of(log, command, rows)
    views = _from_wheels(views, echoed) if echoed else check_twist(views, checks)
    views = check_signs(views, checks)
    views = check_gyro(views, checks)
    WheelCheck(views, checks, base, echoed).run()


def unmixed(log: MotionLog, rows: Bools) -> MotionLog | None:
    """With each axis of the odometry following its own command alone, as the dynamics assume.

    A weak or reversed wheel makes the yaw rate follow the commanded speed too. A dead one leaves
    both axes showing the same, and gives None.
    """
    command = Drive(USUAL, log.command_time, log.command).expect(log.time).twist
    gains = Views.of(log, command, rows).gains("odometry", "command")
    if not exceeds(gains.veer, _VEER):
        return log
    matrix = np.array(gains)[:, 0].reshape(2, 2)
    matrix = np.where(np.isnan(matrix), np.eye(2), matrix)
    if abs(np.linalg.det(matrix)) < _SINGULAR * abs(matrix[0, 1] * matrix[1, 0]):
        return None
    twist = log.twist.copy()
    twist[:, ::2] = twist[:, ::2] @ np.linalg.pinv(matrix).T
    return replace(log, twist=twist)


def _from_wheels(views: Views, echoed: list[int]) -> Views:
    """With the wheels' twist for the echo. Their unit is unknown, but the same for all."""
    odometry, gains = views.odometry.copy(), views.wheel_gains("command")
    odometry[:, echoed] = views.command[:, echoed]
    if len(gains) > 1:
        table = np.nan_to_num(np.array([*gains.values()])[:, [VX, VY, WZ]])
        sizes = np.where(np.abs(table[:, VX]) > 1e-9, table[:, VX], np.inf)
        rims = np.column_stack([views.wheels[name] for name in gains]) * np.sign(sizes)
        twist = rims / np.abs(table[:, VX]).mean() @ np.linalg.pinv(table / sizes[:, None]).T
        odometry[:, echoed] = twist[:, echoed]
    return replace(views, odometry=odometry, brief=None)
