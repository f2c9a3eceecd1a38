"""Velocity commands of any type, and when they can be trusted."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.observations import MAX_BATCH_ROWS
from rim_detector.observe.geometry import Twist
from rim_detector.settings.observe import ObserveSettings

MAX_VALUE = 1e6
_INTERVALS = 4  # usual intervals after which a command is overdue
_BUNCHED = 0.005  # s within which commands count as one


def checked(vx: float, vy: float, wz: float) -> Twist:
    if not abs(vx) + abs(vy) + abs(wz) < MAX_VALUE:
        raise RimError("a velocity is NaN or out of range")
    return vx, vy, wz


class Commands:
    """Commands at the times they were received, as the base sees them."""

    def __init__(self, settings: ObserveSettings) -> None:
        self._settings = settings
        self._waiting: deque[tuple[float, ...]] = deque(maxlen=MAX_BATCH_ROWS)
        self._intervals: deque[float] = deque(maxlen=9)
        self._last_time = -math.inf
        self._in_force: Floats = np.array([[-math.inf, -math.inf, np.nan, np.nan, np.nan]])

    def add(self, velocity: Twist, now: float) -> None:
        time = max(now, self._last_time + 1e-6)
        if _BUNCHED < time - self._last_time < math.inf:
            self._intervals.append(time - self._last_time)
        count = len(self._intervals)
        # Their median. The first silence says nothing about what is usual.
        usual = sorted(self._intervals)[(count - 1) // 2] if count > 1 else 0.0
        expiry = time + max(self._settings.command_hold, _INTERVALS * usual)
        self._waiting.append((time, expiry, *velocity))
        self._last_time = time

    def take(self, times: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The new commands up to the last of `times`, as times and velocities; then the command
        in force at each time, NaN before the first, and the time when it expires."""
        new = []
        while self._waiting and self._waiting[0][0] <= times[-1]:
            new.append(self._waiting.popleft())
        table = np.vstack([self._in_force, np.reshape(new, (-1, 5))])
        self._in_force = table[-1:]
        held = table[np.searchsorted(table[:, 0], times, side="right") - 1]
        return table[1:, 0], table[1:, 2:], held[:, 2:], held[:, 1]

    def read(self, message: Any) -> Twist:
        body = getattr(message, "twist", None) or getattr(message, "drive", message)
        if hasattr(body, "steering_angle"):  # the bicycle model
            checked(body.speed, 0.0, body.steering_angle)
            curvature = math.tan(body.steering_angle) / self._settings.wheelbase
            return checked(body.speed, 0.0, body.speed * curvature)
        return checked(body.linear.x, body.linear.y, body.angular.z)
