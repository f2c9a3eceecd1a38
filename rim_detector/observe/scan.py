"""Laser ranges at even bearings, whatever the number of rays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.errors import RimError
from rim_detector.observe.mounts import UPRIGHT, Matrix

MAX_RAYS = 20_000
_FAR = 1000.0  # m, for drivers that state no range


class Scan(NamedTuple):
    ranges: Floats
    limits: tuple[float, float]  # m: the least and the greatest range
    layout: tuple[int, float, float, int, Matrix]  # the arguments of `_bins`


def read_scan(scan: Any, bins: int, mount: Matrix = UPRIGHT) -> Scan:
    if not 0 < len(scan.ranges) <= MAX_RAYS:
        raise RimError(f"a scan must have 1 to {MAX_RAYS} rays")
    layout = len(scan.ranges), scan.angle_min, scan.angle_increment, bins, mount
    _bins(*layout)  # refuses it now, while the message can be counted as malformed
    near = max(1e-3, scan.range_min)
    far = scan.range_max if near < scan.range_max < _FAR else _FAR
    return Scan(np.array(scan.ranges, np.float32), (near, far), layout)


def scan_features(scans: Sequence[Scan]) -> Floats:
    """The nearest range around each of the base's bearings: straight ahead, then anticlockwise."""
    parts = []
    for ((near, far), layout), alike in groupby(scans, lambda scan: (scan.limits, scan.layout)):
        order, starts, filled = _bins(*layout)
        ranges = np.array([scan.ranges for scan in alike])[:, order]
        # REP 117: -inf is too close, +inf is no return, and NaN is an error, which some spell 0.
        ranges[(ranges < near) & (ranges > -np.inf)] = np.nan
        nearest = np.full((len(ranges), layout[3]), np.nan, np.float32)
        nearest[:, filled] = np.minimum(np.maximum(np.fmin.reduceat(ranges, starts, 1), near), far)
        parts.append(nearest)
    return np.vstack(parts)


@lru_cache(maxsize=16)
def _bins(
    rays: int, first: float, step: float, bins: int, mount: Matrix
) -> tuple[Ints, Ints, Ints]:
    """The rays sorted by bin, where each bin starts among them, and which bins those are."""
    if not abs(first) + abs(step) < 100:
        raise RimError("the scan's angles are NaN or out of range")
    bearings = first + step * np.arange(rays)
    level = np.arange(rays)
    if mount != UPRIGHT:
        x, y, z = np.array(mount)[:, :2] @ [np.cos(bearings), np.sin(bearings)]
        bearings, level = np.arctan2(y, x), np.flatnonzero(np.abs(z) < np.hypot(x, y))
    if not len(level):
        raise RimError("no ray of the scan is within 45° of level")
    bin_of = np.rint(bearings * bins / (2 * np.pi)).astype(int) % bins
    order = level[np.argsort(bin_of[level], kind="stable")]
    filled, starts = np.unique(bin_of[order], return_index=True)
    return order, starts, filled
