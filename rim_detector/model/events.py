"""What a wheeled robot's events, swings and delays are put down to."""

from __future__ import annotations

from rim_detector.model.motion import (
    GOAL_ABORTED,
    LOCALISATION_JUMP,
    ODOMETRY_JUMP,
    RECOVERY,
    STALL,
)
from rim_detector.observations import Attribution
from rim_detector.prior import SWAY

_NAVIGATION = "Look at the costmap there, for a passage too narrow or an obstacle that is not real."

OF_EVENTS = {
    STALL: Attribution(
        "stuck",
        "the base stalls",
        "At a place, look for a threshold, or a sensor that stops the base. Under certain commands,"
        " look for a deadband or a safety limit, and keep the controller clear of it.",
    ),
    ODOMETRY_JUMP: Attribution(
        None,
        "the odometry's pose jumps",
        "Look in the base's driver for an encoder count that wraps or resets.",
    ),
    LOCALISATION_JUMP: Attribution(
        "localisation",
        "localisation jumps",
        "Look for a map that is out of date, or walls that are featureless or repeat.",
    ),
    RECOVERY: Attribution(None, "navigation needs recoveries", _NAVIGATION),
    GOAL_ABORTED: Attribution(None, "navigation goals are aborted", _NAVIGATION),
}
# Among people, a robot stops often. Nothing but a restart should move its odometry.
TOLERATED = {ODOMETRY_JUMP: 2.0, LOCALISATION_JUMP: 20.0}
OF_MOTION = {
    "spread": Attribution(
        "vibration", "", "Look for rough ground, a speed loop that oscillates, or stick-slip."
    ),
    SWAY: Attribution(
        None, "", "Look for a slippery or rough floor, and trust the odometry less there."
    ),
    "delay": Attribution(
        "latency", "", "Look at the link that carries the commands, and at the computer's load."
    ),
}
