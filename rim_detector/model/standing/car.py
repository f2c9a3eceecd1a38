"""A car has no sides: its curvature has a gain and an offset."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import sd
from rim_detector.model.standing.geometry import GEOMETRY, covers, or_the_gyro
from rim_detector.model.standing.layout import Layout
from rim_detector.model.standing.views import Gains
from rim_detector.model.standing.wheels import SPEED_SCALE, TURN_SCALE, check_scales, steering

STEERING_OFFSET = 0.05  # 1/m


def check_car(drive: Gains, ground: Gains, layout: Layout, checks: Checks) -> None:
    check_scales({"speed": (drive.speed, SPEED_SCALE)}, layout, checks)
    gain, offset = _curvature(drive)
    scaled = checks.fails("command_scale", gain - 1, TURN_SCALE)
    if checks.fails("command_scale", offset, STEERING_OFFSET) or scaled:
        checks.report(
            "command_scale",
            f"the steering has {steering(gain, offset)}",
            "Divide the servo's gain by that gain, and trim it against the offset.",
        )

    if checks.fails("wheel_radius", ground.speed - 1, GEOMETRY):
        advice = f"Multiply the wheel radius by {ground.speed[0]:.4f} ± {sd(ground.speed):.4f}."
        checks.report("wheel_radius", covers(ground.speed), advice)
    gain, offset = _curvature(ground)
    scaled = checks.fails("wheel_separation", gain - 1, GEOMETRY)
    if checks.fails("unequal_wheels", offset, STEERING_OFFSET) or scaled:
        what = f"against its odometry, the car's curvature has {steering(gain, offset)}"
        what, advice = or_the_gyro(what, layout)
        advice += "Correct the wheelbase, or the steering gain and offset, in the odometry."
        checks.report("wheel_separation" if scaled else "unequal_wheels", what, advice)


def _curvature(gains: Gains) -> tuple[Floats, Floats]:
    speed = np.nan_to_num(gains.speed, nan=1.0)
    return gains.turn / speed, gains.veer / speed
