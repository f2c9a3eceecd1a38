"""Poses in the plane."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

Twist = tuple[float, float, float]  # vx, vy and wz

_FIXED_FRAMES = ("map", "world", "earth", "utm")


class Pose(NamedTuple):
    """A rigid motion as two complex numbers: x + iy, and exp(i yaw). NaN when unknown."""

    position: complex
    heading: complex

    def compose(self, step: Pose) -> Pose:
        """Where `step`, given in this pose's frame, leads."""
        position, heading = self
        return _pose((position + heading * step.position, heading * step.heading))

    def inverse(self) -> Pose:
        back = self.heading.conjugate()
        return _pose((-back * self.position, back))

    def to(self, other: Pose) -> Pose:
        """The step from here to `other`."""
        back = self.heading.conjugate()
        return _pose((back * (other.position - self.position), back * other.heading))

    @property
    def known(self) -> bool:
        return cmath.isfinite(self.position + self.heading)


# Each odometry sample makes a dozen poses, and a named tuple's own constructor is twice as slow.
_pose: Callable[[tuple[complex, complex]], Pose] = partial(tuple.__new__, Pose)

IDENTITY = Pose(0j, 1 + 0j)
UNKNOWN = Pose(complex(cmath.nan, cmath.nan), complex(cmath.nan, cmath.nan))


def length(z: complex) -> float:
    """abs(z) raises for a huge number, and for NaN after any underflow in `math`."""
    return math.hypot(z.real, z.imag)


def planar(point: Any, q: Any) -> Pose:
    """A point and a quaternion, of any length, seen from above."""
    ahead = complex(q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z, 2 * (q.w * q.z + q.x * q.y))
    position, norm = complex(point.x, point.y), length(ahead)
    if not (math.hypot(point.x, point.y) < 1e9 and norm < math.inf):
        return UNKNOWN
    if not (ahead or position):  # all zeros: the driver has not filled it in
        return UNKNOWN
    return _pose((position, ahead / norm if ahead else 1 + 0j))


def is_fixed(frame: str) -> bool:
    return frame.rsplit("/", 1)[-1] in _FIXED_FRAMES


def frame_name(frame_id: str) -> str:
    return frame_id.lstrip("/")  # ROS 1 allowed a leading slash
