"""Finds a twist or a gyro whose scale disagrees with the rest, and corrects for it."""

from __future__ import annotations

import numpy as np

from rim_detector.model.motion import VX, WZ
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import ONE, regress, within
from rim_detector.model.standing.views import Views

TWIST_SCALE = 0.05
GYRO_SCALE = 0.03
_DEGREES = 180 / np.pi


def check_twist(views: Views, checks: Checks) -> Views:
    """Returns the views with the odometry's pose for its twist, unless the pose is what is wrong.

    The pose is what drifts, and a controller does not smooth it as it does the twist.
    """
    own = views.gains("odometry", "pose")
    parts, blamed = [], "twist"
    for axis, ratio, words in ((VX, own.speed, "speed"), (WZ, own.turn, "yaw rate")):
        wrong = checks.fails("twist_scale", ratio - 1, TWIST_SCALE)
        if wrong:
            parts.append(f"{ratio[0]:.3g} of the {words}")
        if wrong and _twist_is_right(views, axis, ratio[0]):
            blamed = "pose"
        elif np.isfinite(ratio[0]):
            views = views.with_pose(axis, ratio[0])
    if parts:
        checks.report(
            "twist_scale",
            f"the odometry's twist shows {' and '.join(parts)} of its own pose",
            f"The {blamed} is the likelier to be wrong. Check its units and its time step.",
        )
    return views


def _twist_is_right(views: Views, axis: int, ratio: float) -> bool:
    """Whether every other view is nearer to the twist than to the pose."""
    others = (views.command, views.localisation, views.gyro)
    gains = np.array([regress(views.odometry[:, axis], one[:, [axis]])[0, 0] for one in others])
    gains = gains[np.isfinite(gains)]
    return bool(len(gains) and (np.abs(gains - 1) < np.abs(gains / ratio - 1)).all())


def check_gyro(views: Views, checks: Checks) -> Views:
    """A heading on the map has no error of scale. Returns the views with a gyro that has none."""
    gain = views.gains("gyro", "localisation").turn
    on_odometry = views.gains("gyro", "odometry").turn
    reference = "localisation's"
    # No wheel separation is that far off, so a unit needs no third view.
    if np.isnan(gain[0]) and not 0.2 < abs(on_odometry[0]) < 5:
        gain, reference = on_odometry, "the odometry's"
    if not checks.fails("gyro_scale", gain - 1, GYRO_SCALE) or gain[0] < 1e-4:
        return views
    advice = "Check the range and the unit that its driver assumes."
    if abs(gain[0] / _DEGREES - 1) < 0.2:
        advice = "It gives degrees per second. Publish radians per second."
    undo = np.diag([1, 1 / gain[0]])
    if within(on_odometry - ONE, GYRO_SCALE / 3):
        advice += " The odometry agrees with it, and may take its heading from it."
        views = views.mapped("odometry", undo)
    checks.report("gyro_scale", f"the gyro reads {gain[0]:.3g} of {reference} yaw rate", advice)
    return views.mapped("gyro", undo)
