"""The place of a robot that has no odometry to carry it between fixes."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.observe.clock import GAP
from rim_detector.observe.geometry import frame_name, is_fixed, planar
from rim_detector.observe.localisation import Frame
from rim_detector.observe.readings import Readings
from rim_detector.settings import Settings


class LonePose:
    def __init__(self, settings: Settings, epoch: int) -> None:
        self.frame = Frame(epoch=epoch)
        self._named, self._map_name = bool(settings.topics.pose), settings.observe.map_name
        self._series = Readings()

    def add(self, message: Any, now: float) -> None:
        body, name = getattr(message.pose, "pose", message.pose), message.header.frame_id
        position, heading = planar(body.position, body.orientation)
        if (fixed := is_fixed(name := frame_name(name))) or self._named:
            map_id = self._map_name or f"frame:{name}" if fixed else ""
            self.frame = Frame(name, self.frame.epoch, map_id)
            self._series.add(now, (position.real, position.imag, cmath.phase(heading)))

    def at(self, times: Floats) -> Floats:
        """x, y and yaw."""
        poses, index = self._series.latest(times, GAP)
        return np.array([*poses, [np.nan] * 3])[index]
