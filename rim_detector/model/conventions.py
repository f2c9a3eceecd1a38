"""What the usual names and units of a wheeled robot say about features and residuals."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rim_detector.model.effort import POWER, TORQUE
from rim_detector.model.motion import AXES, UNITS, VX, WZ
from rim_detector.model.source import AGAINST_ODOMETRY, WHEEL
from rim_detector.prior import Cost, FeaturePrior, ResidualPrior
from rim_detector.region import IN_FRAME, PLACE
from rim_detector.settings.detect import DetectSettings

_COMMAND_WORDS = {
    "cmd_vx": ("reversing", "driving forward", "driving either way"),
    "cmd_vy": ("moving right", "moving left", "moving sideways"),
    "cmd_wz": ("turning right", "turning left", "turning either way"),
}
# A planner can act on a place or a command. Rays and the like can single out almost any place.
_COSTS = {
    **dict.fromkeys(_COMMAND_WORDS, Cost(0.015, 2.0)),
    **dict.fromkeys(PLACE, Cost(0.01, 3.0)),
    "battery_voltage": Cost(0.01, 3.0),
    "yaw": Cost(0.05, 8.0),
    "pitch": Cost(0.02, 6.0),
    "vibration": Cost(0.6, 9.0),  # it mostly measures the error itself
}
_OTHER = Cost(0.1, 9.0)
# A controller steers against a veer, which then also looks like a huge loss of gain.
_LIKELY_YAW_GAIN = 0.3

EFFORT_WORDS = {
    TORQUE: ("needs {} less torque", "needs {} more torque"),
    POWER: ("draws {} less power", "draws {} more power"),
}
_GAIN_WORDS = {
    **EFFORT_WORDS,
    "vx": ("{} slower than commanded", "{} faster than commanded"),
    "vy": ("{} slower sideways than commanded", "{} faster sideways than commanded"),
    "wz": ("under-turns by {}", "over-turns by {}"),
    "loc_vx": (
        "covers {} less ground than its wheels report",
        "covers {} more ground than its wheels report",
    ),
    "loc_wz": (
        "turns {} less on the map than its wheels report",
        "turns {} more on the map than its wheels report",
    ),
    "gyro_wz": ("turns {} less than its wheels report", "turns {} more than its wheels report"),
}
_OFFSET_WORDS = {
    **EFFORT_WORDS,
    "vy": ("slides right by {}", "slides left by {}"),
    "wz": ("veers right by {}", "veers left by {}"),
    "loc_wz": ("veers right of its odometry by {}", "veers left of its odometry by {}"),
    "gyro_wz": ("veers right of its wheels by {}", "veers left of its wheels by {}"),
}
# One bad wheel gives a yaw rate in proportion to the speed, and the reverse.
_CROSS = {"vx": "wz", "vy": "vx", "wz": "vx"}
# Wheels, gyro and map often repeat what the odometry says.
_RANKS = {"gyro_wz": 1, "loc_vx": 1, "loc_wz": 2}
_UNITS = {
    **dict(zip(_COMMAND_WORDS, UNITS, strict=True)),
    **dict.fromkeys(PLACE, "m"),
    "pitch": "rad",
    "vibration": "m/s²",
}


def feature_prior(features: Sequence[str], clock: str = "time") -> FeaturePrior:
    """The preference for place and commands, as far as these features have their usual names."""
    place = PLACE if {*PLACE} <= {*features} else ()
    costs = {
        name: cost
        for name, cost in _COSTS.items()
        if name in features and (place or name not in PLACE)
    }
    return FeaturePrior(
        costs,
        other=_OTHER if costs else FeaturePrior.other,
        place=place,
        signed=tuple(name for name in _COMMAND_WORDS if name in features),
        clock=clock if clock in features else "",
        monotonic=tuple(name for name in ("battery_voltage",) if name in features),
        in_frame=IN_FRAME,
        words=_COMMAND_WORDS,
        units=_UNITS,
    )


def residual_priors(
    residuals: Sequence[str], units: Sequence[str], settings: DetectSettings
) -> tuple[ResidualPrior, ...]:
    floors = {UNITS[VX]: settings.min_shift_linear, UNITS[WZ]: settings.min_shift_angular}

    def prior(name: str, unit: str) -> ResidualPrior:
        axis = name.rsplit("_", 1)[-1]
        cross, speed = _CROSS.get(axis, ""), AXES[VX]
        return ResidualPrior(
            unit,
            floors.get(unit, settings.min_shift_other),
            reference=speed if unit == UNITS[VX] and speed in residuals else "",
            cross=cross if cross in residuals else "",
            likely_gain=_LIKELY_YAW_GAIN if axis == AXES[WZ] else math.inf,
            rank=3 if name.startswith(WHEEL) else _RANKS.get(name, 0),
            sways=name in AGAINST_ODOMETRY,  # a robot on ice slides now this way, now that
            scales=name in _GAIN_WORDS or name.startswith(WHEEL),
            lags=name not in EFFORT_WORDS,  # which is predicted from the measured motion
            gain_words=_GAIN_WORDS.get(name, ()),
            offset_words=_OFFSET_WORDS.get(name, ()),
        )

    return tuple(map(prior, residuals, units or [""] * len(residuals)))


def is_motion(units: Sequence[str]) -> bool:
    return not {*UNITS}.isdisjoint(units)
