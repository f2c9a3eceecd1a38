"""How each sensor is turned against the base, from static transforms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.observe.geometry import frame_name
from rim_detector.observe.odometry import Odometry

MAX_FRAMES = 10_000

Matrix = tuple[tuple[float, ...], ...]  # turns a sensor's vectors into the base's
UPRIGHT: Matrix = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class Mounts:
    def __init__(self, odometry: Odometry) -> None:
        self.odometry = odometry
        self._links: dict[str, tuple[str, tuple[float, ...]]] = {}  # child: parent and quaternion
        self._found: dict[str, tuple[tuple[str, str], Matrix | None]] = {}  # by role

    def add(self, message: Any, now: float) -> None:
        """Each publisher sends its own part of the tree."""
        refused = []
        for link in message.transforms:
            child, q = frame_name(link.child_frame_id), link.transform.rotation
            room = child in self._links or len(self._links) < MAX_FRAMES
            if room and 1e-6 < math.hypot(q.x, q.y, q.z, q.w) < 1e6:
                self._links[child] = frame_name(link.header.frame_id), (q.x, q.y, q.z, q.w)
            else:
                refused.append(child)
        self._found.clear()
        if refused:
            raise RimError(f"{refused[0]} has no valid rotation, or is over {MAX_FRAMES} frames")

    def rotation(self, role: str, message: Any) -> Matrix:
        """From the message's frame to the base's. A sensor with no known mount is upright."""
        frames = frame_name(message.header.frame_id), self.odometry.base_frame or "base_link"
        if role not in self._found or self._found[role][0] != frames:
            self._found[role] = frames, self._between(*frames)
        return self._found[role][1] or UPRIGHT

    def notes(self) -> list[str]:
        return [
            f"no static transform leads from {base} to the {role}'s frame {frame!r};"
            " it is taken to be upright and to face ahead"
            for role, ((frame, base), matrix) in self._found.items()
            if matrix is None and self._links
        ]

    def _between(self, frame: str, base: str) -> Matrix | None:
        (root, sensor), (base_root, body) = self._to_root(frame), self._to_root(base)
        if root != base_root:
            return None
        return tuple(map(tuple, np.round(body.T @ sensor, 12).tolist()))

    def _to_root(self, frame: str) -> tuple[str, Floats]:
        rotation: Floats = np.eye(3)
        seen = set()
        while frame in self._links and frame not in seen:  # a faulty tree may hold a loop
            seen.add(frame)
            frame, quaternion = self._links[frame]
            rotation = _rotation_matrix(quaternion) @ rotation
        return frame, rotation


def _rotation_matrix(quaternion: tuple[float, ...]) -> Floats:
    """By the Euler-Rodrigues formula, since importing scipy's would double a node's start."""
    x, y, z, w = np.divide(quaternion, math.hypot(*quaternion))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross
