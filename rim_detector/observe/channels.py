"""Sensors that see the motion apart from the odometry. Each channel can become a residual."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import Any

from rim_detector.arrays import Floats
from rim_detector.model.source import WHEEL
from rim_detector.observe.clock import GAP, Pacer, stamp_of
from rim_detector.observe.commands import MAX_VALUE
from rim_detector.observe.series import Series
from rim_detector.settings.observe import ObserveSettings

MAX_WHEELS = 8
_MIN_INTERVAL = 0.004  # s between the readings that are kept
_DRIVE_WHEEL = re.compile(r"(?!.*(steer|cast[eo]r|drop|suspension)).*wheel", re.IGNORECASE)


class Channels:
    def __init__(self, settings: ObserveSettings) -> None:
        self._named_wheels = settings.wheels
        self._series: dict[str, Series] = defaultdict(Series)
        self._pacers: dict[str, Pacer] = defaultdict(Pacer)
        self._angles: dict[str, tuple[float, float]] = {}  # each wheel's last time and position

    def add_imu(self, message: Any, now: float) -> None:
        if message.angular_velocity_covariance[0] != -1:  # which means "no gyro"
            time = self._pacers["gyro_wz"].time(stamp_of(message), now)
            self._add("gyro_wz", time, message.angular_velocity.z)

    def add_joints(self, message: Any, now: float) -> None:
        for index, joint in enumerate(message.name):
            if not self._is_wheel(joint):
                continue
            name = WHEEL + joint
            time = self._pacers[name].time(stamp_of(message), now)
            speed, angle = _entry(message.velocity, index), _entry(message.position, index)
            then, before = self._angles.get(joint, (-math.inf, math.nan))
            if math.isnan(speed) and _MIN_INTERVAL < time - then < GAP:
                speed = math.remainder(angle - before, math.tau) / (time - then)
            self._angles[joint] = time, angle
            self._add(name, time, speed)

    def at(self, times: Floats) -> dict[str, Floats]:
        return {name: series.interpolated(times) for name, series in self._series.items()}

    def _add(self, name: str, time: float, value: float) -> None:
        if abs(value) < MAX_VALUE and time >= self._series[name].last_time + _MIN_INTERVAL:
            self._series[name].add(time, value)

    def _is_wheel(self, joint: str) -> bool:
        if joint in self._angles:
            return True
        wanted = joint in self._named_wheels if self._named_wheels else _DRIVE_WHEEL.match(joint)
        return bool(wanted) and len(self._angles) < MAX_WHEELS


def _entry(values: Any, index: int) -> float:
    """JointState's arrays may be empty."""
    return float(values[index]) if index < len(values) else math.nan
