"""Compares the odometry with the motion over the ground, which gives the wheels' true sizes."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.fault import MULTIPLIERS
from rim_detector.model.drive import DIFFERENTIAL
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import ONE, exceeds, sd
from rim_detector.model.standing.layout import SIDES, Layout
from rim_detector.model.standing.views import Gains

GEOMETRY = 0.01  # of a radius or the separation, or between the two radii
_SKID = " On a skid-steer base the effective separation depends on the floor."


def check_geometry(ground: Gains, layout: Layout, checks: Checks) -> None:
    """Sizes are true over configured. The mean radius is the gain in speed, and that over the
    separation is the gain in turns. The radii differ by the veer times the true separation."""
    radius, turn = ground.speed, ground.turn
    difference = 2 * layout.arm * np.nan_to_num(radius / turn, nan=1.0) * ground.veer
    unequal, veers = checks.fails("unequal_wheels", difference, GEOMETRY), exceeds(difference, 0.0)
    if np.isnan(radius[0]):  # the radii are as near to their settings as the turns allow
        spread = veers * np.nan_to_num(np.abs(difference)) / 2
        radius = np.nan_to_num(turn, nan=1.0).clip(1 - spread, 1 + spread)
    elif not (veers or exceeds(radius - 1, 0.0)):
        radius = ONE  # its error would only add to the separation's
    separation, radii = radius / turn, np.array([radius, radius])
    if veers:
        radii = layout.sides(radius, ground.veer * np.nan_to_num(separation, nan=1.0))
    # One wheel of the wrong size is not also a wrong radius.
    common = np.clip(1.0, radii.min(axis=0), radii.max(axis=0)) if unequal else ground.speed

    found: list[tuple[str, str, str, Floats]] = []
    if layout.localised and checks.fails("wheel_radius", common - 1, GEOMETRY):
        found.append(("wheel_radius", covers(ground.speed), "", np.array([ONE, common, common])))
    if unequal:
        smaller, share = int(difference[0] < 0), radii[:, 0].min() / radii[:, 0].max()
        what = (
            f"{layout.owner(smaller)} wheel is {1 - share:.1%} smaller than the other, so the robot"
            f" veers {SIDES[smaller]} of its odometry by {abs(ground.veer[0]):.2g} rad/m"
        )
        own = radii / (common if found else 1.0)
        found.append(("unequal_wheels", what, "Check the tyres first. ", np.array([ONE, *own])))
    if checks.fails("wheel_separation", separation - 1, GEOMETRY):
        what = f"the robot turns {turn[0]:.3f} of what its wheels report"
        factors = np.array([separation, ONE, ONE])
        found.append(("wheel_separation", *or_the_gyro(what, layout), factors))

    # The first fix also takes what is clear, yet too small to be a fault of its own.
    rest = np.array([separation, *radii]) / np.prod([one[3] for one in found], axis=0)
    rest = np.array([one if exceeds(one - 1, 1e-9) else ONE for one in rest])
    for cause, what, advice, factors in found:
        how, fix = _fix(cause, factors * rest, layout)
        checks.report(cause, what, advice + how, fix)
        rest = np.ones_like(rest)


def covers(speed: Floats) -> str:
    return f"the robot covers {speed[0]:.3f} of the distance that its odometry reports"


def or_the_gyro(what: str, layout: Layout) -> tuple[str, str]:
    """A description of wrong turns, and the start of its advice."""
    if layout.localised:
        return what, ""
    advice = "Localisation would tell which, and check the wheel radius too. "
    return f"either {what}, or the gyro's scale is wrong", advice


def _fix(cause: str, factors: Floats, layout: Layout) -> tuple[str, dict[str, float]]:
    if cause == "unequal_wheels" and not layout.arm_known:
        return "Record the joint states to get the multipliers.", {}
    plain = layout.base == DIFFERENTIAL
    names = MULTIPLIERS if plain else ("the separation", "the left radius", "the right radius")
    parts = ", ".join(
        f"{name} by {one[0]:.4f} ± {sd(one):.4f}"
        for name, one in zip(names, factors, strict=True)
        if abs(one[0] - 1) > 1e-9
    )
    if not plain:
        return f"In the base's kinematics, multiply {parts}.", {}
    skid = _SKID if cause == "wheel_separation" and factors[0, 0] > 1 else ""
    fix = dict(zip(MULTIPLIERS, factors[:, 0].round(4).tolist(), strict=True))
    return f"In diff_drive_controller, multiply {parts}.{skid}", fix
