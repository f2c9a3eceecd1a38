"""The base's pitch and vibration, from an IMU."""

from __future__ import annotations

import math
from typing import Any

from rim_detector.observe.mounts import Matrix

_SMOOTHING = 0.5  # s
_GRAVITY = 5.0, 15.0  # m/s²; outside, the driver has removed it, or uses another unit
_MAX_FORCE = 1e3  # m/s²
_MAX_ACCELERATION = 5.0  # m/s² of the base; more is a spike in the odometry


class Inertial:
    """Pitch is in rad, and positive nose down (REP 103). Vibration is the SD of the vertical
    acceleration, m/s²."""

    NAMES = ("pitch", "vibration")

    def __init__(self) -> None:
        self._seconds = 0.0  # that the means cover
        self._feels = False  # a simulated IMU may give gravity alone
        self._ahead = self._up = self._variance = self._speed = 0.0

    def read(self, message: Any, mount: Matrix, speed: float, step: float) -> tuple[float, float]:
        """`speed` is the odometry's, and `step` the time since the last reading."""
        pitch, force = _pitch(message, mount[0]), _force(message)
        if force is None or step > _SMOOTHING:
            self._seconds, self._variance, self._speed = 0.0, 0.0, speed
        if force is None:
            return pitch, math.nan
        (x, y, z), (ax, ay, az), (ux, uy, uz) = force, mount[0], mount[2]
        ahead, up = ax * x + ay * y + az * z, ux * x + uy * y + uz * z
        if not self._seconds:
            self._seconds, self._ahead, self._up = 1e-9, ahead, up
            return pitch, math.nan

        self._seconds += step
        weight = step / min(self._seconds + step, _SMOOTHING + step)
        # Speeding up feels like a climb, so the odometry's acceleration is taken out.
        most = _MAX_ACCELERATION * _SMOOTHING
        change = weight * max(-most, min(speed - self._speed, most))
        self._speed += change
        self._feels |= ahead != self._ahead
        self._ahead += weight * (ahead - self._ahead)
        self._variance += weight * ((1 - weight) * (up - self._up) ** 2 - self._variance)
        self._up += weight * (up - self._up)
        if self._seconds < _SMOOTHING:
            return pitch, math.nan
        if math.isnan(pitch) and _GRAVITY[0] < self._up < _GRAVITY[1]:
            pitch = math.atan2(self._feels * change / step - self._ahead, self._up)
        return pitch, math.sqrt(self._variance)


def _pitch(message: Any, ahead: tuple[float, ...]) -> float:
    """From the orientation. `ahead` is the base's x axis in the IMU's frame."""
    try:
        if message.orientation_covariance[0] == -1:  # which means "not measured"
            return math.nan
        q = message.orientation
        x, y, z, w = q.x, q.y, q.z, q.w
    except AttributeError:
        return math.nan
    # Many drivers without one leave the default, which is no turn at all.
    if not ((x or y or z) and 1e-6 < (norm := x * x + y * y + z * z + w * w) < 1e6):
        return math.nan
    rise = 2 * (ahead[0] * (x * z - w * y) + ahead[1] * (y * z + w * x))
    rise += ahead[2] * (w * w - x * x - y * y + z * z)
    return -math.asin(max(-1.0, min(rise / norm, 1.0)))


def _force(message: Any) -> tuple[float, float, float] | None:
    try:
        if message.linear_acceleration_covariance[0] == -1:
            return None
        a = message.linear_acceleration
        return (a.x, a.y, a.z) if 0 < math.hypot(a.x, a.y, a.z) < _MAX_FORCE else None
    except AttributeError:
        return None
