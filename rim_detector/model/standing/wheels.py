"""Finds a wheel that is misread or falls short, and a base that misses its commands.

Either wheel makes the odometry veer from the command. The robot itself veers only with the second.
"""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.drive import OMNIDIRECTIONAL
from rim_detector.model.motion import VY
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import regress, sd
from rim_detector.model.standing.geometry import GEOMETRY
from rim_detector.model.standing.layout import SIDES, Layout
from rim_detector.model.standing.signs import WIRING_ADVICE
from rim_detector.model.standing.views import Gains, Views

WEAK_WHEEL = 0.03  # between the two sides
SPEED_SCALE, TURN_SCALE = 0.1, 0.2
_DEAD = 0.25  # share of the other side's travel below which a wheel's count tells no size


def check_encoders(views: Views, layout: Layout, checks: Checks) -> Views | None:
    """Returns the views with a misreading undone, or None if an encoder hardly counts at all."""
    drive, moved = views.gains("odometry", "command"), views.gains(layout.ground, "command")
    true_veer = _true_veer(views, layout)
    counted = layout.sides(drive.speed, drive.veer)[:, 0]
    dead, false_veer = counted.min() < _DEAD * counted.max(), drive.veer - true_veer
    if not dead:  # the noise of the real motion cancels in this
        ground = views.gains(layout.ground, "odometry")
        false_veer = -ground.veer / np.nan_to_num(ground.turn, nan=1.0) * drive.speed
    misread = abs(true_veer[0]) < abs(false_veer[0]) / 2
    if not checks.fails("encoder", misread * 2 * layout.arm * false_veer, GEOMETRY):
        return views

    # The other side agrees with the ground, or else with its command.
    sides = layout.sides(drive.speed, false_veer)[:, 0]
    side = 1 - int(np.nanmin(np.abs([sides - 1, sides / moved.speed[0] - 1]), axis=0).argmin())
    share = max(sides[side] / sides[1 - side], 0)
    if dead and layout.paired:  # its wheels all count, and add up to nothing
        what = f"one {SIDES[side]} encoder counts backwards"
        checks.report("encoder_reversed", what, WIRING_ADVICE["encoder_reversed"])
        return None
    checks.report(
        "encoder",
        f"{layout.owner(side)} encoder reads {abs(share - 1):.1%} {'low' if share < 1 else 'high'},"
        f" and the robot moves as commanded{layout.odd_joint(side)}",
        "Check its counts per turn, its coupling and its cable.",
    )
    if dead or not share:
        return None
    arm = (sides[1] - sides[0]) / (2 * false_veer[0])
    wheels = np.array([[1, -arm], [1, arm]])
    undo = np.diag(np.where(np.arange(2) == side, 1 / share, 1.0))
    return views.mapped("odometry", np.linalg.solve(wheels, undo @ wheels))


def check_drive(views: Views, drive: Gains, layout: Layout, checks: Checks) -> None:
    speed, turn, as_car = drive.speed, drive.turn, ""
    if layout.may_be_car and np.isfinite(turn + drive.veer + speed)[0]:
        as_car = f" If it is a car, its steering has {steering(turn / speed, drive.veer / speed)}."
    if checks.fails("weak_wheel", 2 * layout.arm * drive.veer / speed, WEAK_WHEEL):
        sides, side = layout.sides(speed, drive.veer), int(drive.veer[0] < 0)
        speed, turn = sides[1 - side], turn * sides[1 - side] / speed
        share = max(sides[side, 0] / speed[0], 0)
        if share < _DEAD and layout.paired:
            what = f"one {SIDES[side]} motor runs backwards"
            checks.report("motors_swapped", what, WIRING_ADVICE["motors_swapped"])
            return
        what = f"{layout.owner(side)} wheel reaches {share:.2f} of the other's speed on a straight"
        advice = "Check its motor, its gearbox and its speed control, and look for drag."
        if np.isnan(_true_veer(views, layout)[0]):
            what = f"either {what}, or its encoder reads that much"
            advice = f"A gyro would tell which. {advice}"
        checks.report("weak_wheel", what + layout.odd_joint(side), advice + as_car)
        if share < _DEAD:
            return

    gains = {"speed": (speed, SPEED_SCALE), "yaw rate": (turn, TURN_SCALE)}
    if layout.base == OMNIDIRECTIONAL:
        sideways = regress(views.odometry[:, VY], views.command, np.eye(3)[VY])[VY]
        gains["sideways speed"] = sideways, SPEED_SCALE
    check_scales(gains, layout, checks, as_car)


def check_scales(
    gains: dict[str, tuple[Floats, float]], layout: Layout, checks: Checks, remark: str = ""
) -> None:
    """`gains` are the odometry's on the command, each with its threshold."""
    if sum(checks.fails("command_scale", gain - 1, most) for gain, most in gains.values()):
        known = {name: gain[0] for name, (gain, _) in gains.items() if np.isfinite(gain[0])}
        parts = [f"{gain:.2f} of its commanded {name}" for name, gain in known.items()]
        what = f"the base reaches {' and '.join(parts)}"
        advice = "Check the gear ratio, the units and the speed control in its driver."
        if not layout.localised:
            what = f"either {what}, or its odometry reads that much"
            advice = f"Localisation would tell which. {advice}"
        checks.report("command_scale", what, advice + remark)


def steering(gain: Floats, offset: Floats) -> str:
    return (
        f"a gain of {gain[0]:.3f} ± {sd(gain):.3f} and an offset of"
        f" {offset[0]:+.3f} ± {sd(offset):.3f} 1/m to the left"
    )


def _true_veer(views: Views, layout: Layout) -> Floats:
    veer = views.gains(layout.ground, "command").veer
    return views.gains("gyro", "command").veer if np.isnan(veer[0]) else veer
