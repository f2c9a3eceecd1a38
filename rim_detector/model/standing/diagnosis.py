"""Standing faults: where the command, odometry, wheels, gyro and localisation disagree."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.drive import CAR, Drive, Dynamics
from rim_detector.model.motion import VX, VY, WZ, MotionLog
from rim_detector.model.standing.car import check_car
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import UNKNOWN, exceeds
from rim_detector.model.standing.geometry import check_geometry
from rim_detector.model.standing.layout import Layout
from rim_detector.model.standing.scales import check_gyro, check_twist
from rim_detector.model.standing.signs import check_signs
from rim_detector.model.standing.views import Gains, Views
from rim_detector.model.standing.wheels import check_drive, check_encoders

_VEER = 0.05  # rad/m, from which it would distort the fit of the dynamics
_SINGULAR = 0.5
_SPEED_NOISE = 0.05  # of the speed; more is a fault that comes and goes, as with each turn


@np.errstate(divide="ignore", invalid="ignore")  # a gain of zero leaves others unknown
def check_gains(
    log: MotionLog, command: Floats, rows: Bools, base: str, echoed: list[int], checks: Checks
) -> None:
    """Each check undoes what it finds, so that one fault does not also show as the next."""
    views = Views.of(log, command, rows)
    views = _from_wheels(views, echoed) if echoed else check_twist(views, checks)
    if not (wired := check_signs(views, checks)):
        return
    views = check_gyro(wired, checks)
    layout = Layout(views, base)
    if not (counted := views if base == CAR else check_encoders(views, layout, checks)):
        return
    drive, ground = _drive_and_ground(counted, layout, echoed)
    if base == CAR:
        check_car(drive, ground, layout, checks)
    else:
        check_drive(counted, drive, layout, checks)
        check_geometry(ground, layout, checks)


def unmixed(log: MotionLog, rough: Dynamics, rows: Bools) -> MotionLog | None:
    """With each axis of the odometry following its own command alone, as the dynamics assume.

    A weak or reversed wheel makes the yaw rate follow the commanded speed too. A dead one leaves
    both axes showing the same, and gives None.
    """
    command = Drive(rough, log.command_time, log.command).expect(log.time).twist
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


def _drive_and_ground(views: Views, layout: Layout, echoed: list[int]) -> tuple[Gains, Gains]:
    """The gains from the command to the odometry, and from that to the motion over the ground."""
    drive, ground = views.gains("odometry", "command"), views.gains(layout.ground, "odometry")
    if views.brief:
        drive = drive._replace(speed=views.brief.gains("odometry", "command", _SPEED_NOISE).speed)
    if not echoed:
        return drive, ground
    # An echo has no gain of its own, so the ground shows the drive's.
    moved = views.gains(layout.ground, "command")
    hidden = {"speed": VX in echoed, "turn": WZ in echoed, "veer": not layout.arm_known}
    names = [name for name, is_hidden in hidden.items() if is_hidden]
    drive = drive._replace(**{name: getattr(moved, name) for name in names})
    return drive, ground._replace(**dict.fromkeys(names, UNKNOWN))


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
