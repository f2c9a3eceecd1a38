"""What the nominal model reads and what it returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rim_detector.arrays import Bools, Floats

AXES = ("vx", "vy", "wz")
VX, VY, WZ = range(3)
UNITS = ("m/s", "m/s", "rad/s")
STILL = np.array([0.005, 0.005, 0.02])  # per axis: anything slower is standing still
STALL, LOCALISATION_JUMP, ODOMETRY_JUMP = "stall", "localisation_jump", "odometry_jump"
GOAL_ABORTED, RECOVERY = "goal_aborted", "recovery"
# Channels that are no residuals: how the odometry's own pose moves, and how the localised one does.
POSE_RATES, MAP_RATES = ("pose_vx", "pose_wz"), ("map_vx", "map_wz")


@dataclass(frozen=True, eq=False)
class MotionLog:
    """m commands and n odometry samples on one clock. Each set of times rises."""

    command_time: Floats  # (m,) s
    command: Floats  # (m, 3) in AXES, as sent
    time: Floats  # (n,) s
    twist: Floats  # (n, 3) in AXES, from odometry, in the body frame
    usable: Bools  # (n,) False while paused, replayed, or with the command unknown
    # Other views of the motion at `time`, NaN where missing: "gyro_wz", "loc_vx", "loc_wz",
    # "wheel_<joint>" in the driver's own unit, POSE_RATES, MAP_RATES, and those of `effort`.
    channels: dict[str, Floats] = field(default_factory=dict)

    def reading(self, name: str) -> Floats:
        """An axis of the odometry or a channel, (n,), NaN where missing."""
        if name in AXES:
            return self.twist[:, AXES.index(name)]
        return self.channels.get(name, np.full(len(self.time), np.nan))


@dataclass(frozen=True, eq=False)
class Prediction:
    """The model's k residuals at each of a log's n odometry samples. All numbers are finite."""

    command: Floats  # (n, 3) delayed to line up with the motion that it caused
    predicted: Floats  # (n, k)
    residual: Floats  # (n, k)
    variance: Floats  # (n, k) long-run, as in Observations.covariance
    valid: (
        Bools  # (n, k) False when unusable, parked, stalled, a spike, or too far from calibration
    )
    spikes: int  # samples
    uncovered: int  # samples of motion that the calibration did not cover, judged or not
    stalled: int  # samples in which the whole base ignored its commands
    stall: Floats  # (n,) the event STALL, as in Observations.events


def moving(twist: Floats) -> Bools:
    """Which rows of (n, 3) are not standing still."""
    return np.any(np.abs(twist) > STILL, axis=1)


def sharp_turn(commanded: Floats) -> float:
    """The yaw rate beyond which this robot is turning, and not just steering on a straight."""
    return 0.2 * float(np.quantile(np.abs(commanded), 0.95)) + STILL[WZ]
