"""Sensors that see the motion apart from the odometry. Each channel can become a residual."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.effort import JOINT_EFFORT, POWER, TORQUE, along_motion
from rim_detector.model.source import WHEEL
from rim_detector.observe.clock import GAP, Dejitter, stamp_of
from rim_detector.observe.commands import MAX_VALUE
from rim_detector.observe.mounts import Mounts
from rim_detector.observe.readings import Readings
from rim_detector.settings.observe import ObserveSettings

MAX_WHEELS = 8
_MIN_INTERVAL = 0.004  # s between the readings that are kept
_BATTERY_AGE = 2.5  # s for which a battery's reading stands
_DRIVE_WHEEL = re.compile(r"(?!.*(steer|cast[eo]r|drop|suspension)).*wheel", re.IGNORECASE)


class Channels:
    def __init__(self, settings: ObserveSettings, mounts: Mounts) -> None:
        self._mounts = mounts
        self._imu = self._joints = self._too_many = False  # whether any such has come
        self._named_wheels = settings.wheels
        self._series: dict[str, Readings] = defaultdict(Readings)
        self._power = Readings()
        self._dejitters: dict[str, Dejitter] = defaultdict(Dejitter)
        self._angles: dict[str, tuple[float, float]] = {}  # each wheel's last time and position

    def add_imu(self, message: Any, now: float) -> None:
        self._imu = True
        if message.angular_velocity_covariance[0] != -1:  # which means "no gyro"
            time = self._dejitters["gyro_wz"].time(stamp_of(message), now)
            rate, up = message.angular_velocity, self._mounts.rotation("imu", message)[2]
            # A gyro with one axis may leave the others NaN.
            parts = zip(up, (rate.x, rate.y, rate.z), strict=True)
            self._add("gyro_wz", time, sum(share * part for share, part in parts if share))

    def add_joints(self, message: Any, now: float) -> None:
        self._joints = True
        for index, joint in enumerate(message.name):
            if not self._is_wheel(joint):
                continue
            name = WHEEL + joint
            time = self._dejitters[name].time(stamp_of(message), now)
            speed, angle = _entry(message.velocity, index), _entry(message.position, index)
            then, before = self._angles.get(joint, (-math.inf, math.nan))
            if (
                math.isnan(speed)
                and math.isfinite(angle - before)
                and _MIN_INTERVAL < time - then < GAP
            ):
                speed = math.remainder(angle - before, math.tau) / (time - then)
            self._angles[joint] = time, angle
            self._add(name, time, speed)
            self._add(JOINT_EFFORT + joint, time, _entry(getattr(message, "effort", ()), index))

    def add_battery(self, message: Any, now: float) -> None:
        """Power, since the current for the same work rises as the voltage falls."""
        # The current is negative while discharging, and NaN if it is not measured.
        factors: list[Any] = [getattr(message, name, None) for name in ("current", "voltage")]
        if all(isinstance(one, Real) for one in factors):
            power = -math.prod(factors)
            if 0 < abs(power) < MAX_VALUE and now >= self._power.last_time + _MIN_INTERVAL:
                self._power.add(now, power)

    def at(self, times: Floats) -> dict[str, Floats]:
        channels = {name: series.interpolated(times) for name, series in self._series.items()}
        joints = [j for j in self._angles if {WHEEL + j, JOINT_EFFORT + j} <= channels.keys()]
        if joints:  # by size, which holds whatever the driver's signs are
            sizes = ([abs(channels[kind + j]) for j in joints] for kind in (JOINT_EFFORT, WHEEL))
            channels[TORQUE] = along_motion(*sizes)
        readings, index = self._power.latest(times, _BATTERY_AGE)
        if readings:
            channels[POWER] = np.array([*readings, math.nan])[index]
        return channels

    def notes(self) -> list[str]:
        """Sensors that publish, yet give no channel."""
        notes = []
        if self._imu and "gyro_wz" not in self._series:
            notes.append("the IMU gives no yaw rate, so it is not used")
        if self._too_many:
            notes.append(f"only the first {MAX_WHEELS} wheels are used")
        elif self._joints and not (self._angles or self._named_wheels):
            notes.append("no joint is named like a drive wheel; set observe.wheels")
        elif self._joints and (absent := set(self._named_wheels) - self._angles.keys()):
            notes.append(f"the joint states lack the wheels {', '.join(sorted(absent))}")
        if empty := [joint for joint in self._angles if WHEEL + joint not in self._series]:
            notes.append(f"the joint states give no speed for {', '.join(empty)}")
        return notes

    def _add(self, name: str, time: float, value: float) -> None:
        if abs(value) < MAX_VALUE and time >= self._series[name].last_time + _MIN_INTERVAL:
            self._series[name].add(time, value)

    def _is_wheel(self, joint: str) -> bool:
        if joint in self._angles:
            return True
        wanted = is_wheel(joint, self._named_wheels)
        self._too_many |= wanted and len(self._angles) == MAX_WHEELS
        return wanted and len(self._angles) < MAX_WHEELS


def is_wheel(joint: str, named: Collection[str]) -> bool:
    return joint in named if named else bool(_DRIVE_WHEEL.match(joint))


def _entry(values: Any, index: int) -> float:
    """JointState's arrays may be empty."""
    return float(values[index]) if index < len(values) else math.nan
