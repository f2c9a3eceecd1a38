"""Finds a twist or a gyro whose scale disagrees with the rest, and corrects for it."""

from __future__ import annotations

import numpy as np

from rim_detector.model.checks import Checks
from rim_detector.model.estimate import ONE, regress, within
from rim_detector.model.motion import VX, WZ
from rim_detector.model.views import Views

TWIST_SCALE = 0.05
GYRO_SCALE = 0.03
_DEGREES = 180 / np.pi


def check_twist(views: Views, checks: Checks) -> Views:
    """Returns the views with the odometry's twist or its pose, whichever the rest agree with."""
    own = views.gains("odometry", "pose")
    ratios = {VX: own.speed, WZ: own.turn}
    wrong = [axis for axis in ratios if checks.fails("twist_scale", ratios[axis] - 1, TWIST_SCALE)]
    wrong = [axis for axis in wrong if abs(ratios[axis][0]) > 1e-4]
    if not wrong:
        return views
    factors, blamed = np.ones(3), "pose"
    for axis in wrong:
        ratio = ratios[axis][0]
        others = (views.command, views.localisation, views.gyro)
        gains = [regress(views.odometry[:, axis], other[:, [axis]])[0, 0] for other in others]
        if any(abs(abs(gain / ratio) - 1) < abs(abs(gain) - 1) for gain in gains) or ratio < 0:
            factors[axis], blamed = 1 / ratio, "twist"
    words = {VX: "speed", WZ: "yaw rate"}
    parts = " and ".join(f"{ratios[axis][0]:.3g} of the {words[axis]}" for axis in wrong)
    checks.report(
        "twist_scale",
        f"the odometry's twist shows {parts} of its own pose",
        f"The {blamed} is the likelier to be wrong. Check its units and time step in the driver.",
    )
    return views.mapped("odometry", np.diag(factors[::2]))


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
