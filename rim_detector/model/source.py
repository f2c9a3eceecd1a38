"""One residual: a reading, what it is compared with, and how noisy the difference is."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import hypot, sqrt

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.drive import Expected
from rim_detector.model.motion import AXES, VX, VY, WZ
from rim_detector.settings.declare import setting

WHEEL = "wheel_"
# These are compared with the odometry, and so see slip. The others are compared with the command.
AGAINST_ODOMETRY = ("gyro_wz", "loc_vx", "loc_wz")
ANY, SIZE = (-1e9, 1e9), (0, 1e9)


@dataclass(frozen=True)
class Gain:
    """The reading per unit of each axis."""

    vx: float = setting(0.0, "Per m/s forward.", range=ANY)
    vy: float = setting(0.0, "Per m/s to the left.", range=ANY)
    wz: float = setting(0.0, "Per rad/s.", range=ANY)


@dataclass(frozen=True)
class Noise:
    """Parts, added in squares, of the SD of a residual's mean over one second of many."""

    constant: float = setting(1e-3, "At any speed.", range=(1e-9, 1e9))
    per_speed: float = setting(0.0, "Per m/s.", range=SIZE)
    per_turn: float = setting(0.0, "Per rad/s.", range=SIZE)
    per_speed_change: float = setting(0.0, "Per m/s of recent change.", range=SIZE)
    per_turn_change: float = setting(0.0, "Per rad/s of recent change.", range=SIZE)

    def at(self, speed: float) -> float:
        """On a steady straight."""
        return hypot(self.constant, self.per_speed * speed)


@dataclass(frozen=True)
class Source:
    """residual = scale × reading − gain · twist − bias"""

    scale: float = setting(1.0, "From the driver's unit to m/s or rad/s.", range=ANY)
    gain: Gain = field(default_factory=Gain)
    bias: float = setting(0.0, "Added to the reading while moving.", range=ANY)
    gain_sd: float = setting(0.0, "Relative standard error of the gain.", range=(0, 1))
    noise: Noise = field(default_factory=Noise)
    drift: float = setting(0.0, "SD of slow wander that the noise does not explain.", range=SIZE)
    spike: float = setting(6.0, "A lone sample this many SDs off is a spike.", range=(1, 1e9))

    def stray(self, speed: float, seconds: float) -> float:
        """The most that noise and drift move a mean over these seconds, at a steady speed."""
        return 4 * hypot(self.noise.at(speed) / sqrt(seconds), self.drift / 2)


def axis_of(name: str) -> int:
    """The axis whose unit a residual has. Wheels are scaled to forward speed."""
    return VX if name.startswith(WHEEL) else AXES.index(name[-2:])


def against_odometry(name: str, yaw_echoes: bool) -> bool:
    """An echo has no lag, so a gyro is then compared with the modelled motion instead."""
    return name in AGAINST_ODOMETRY and not (yaw_echoes and name == "gyro_wz")


def is_source(name: str) -> bool:
    return name in AXES or name in AGAINST_ODOMETRY or name.startswith(WHEEL)


def noise_terms(expected: Expected) -> Floats:
    """What the squares of the fields of Noise are multiplied by, (n, 5)."""
    twist, change = expected.twist**2, expected.change**2
    speed, speed_change = twist[:, VX] + twist[:, VY], change[:, VX] + change[:, VY]
    return np.column_stack([np.ones(len(twist)), speed, twist[:, WZ], speed_change, change[:, WZ]])
