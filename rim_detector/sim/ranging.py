"""What the laser and the depth camera see from the robot's true poses."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from rim_detector.arrays import Bools, Floats
from rim_detector.jit import kernel
from rim_detector.sim.floor import CELL, walls

SCAN_BEARINGS = np.radians(np.arange(-179, 180, 2))
# The fields of LaserScan and Image that say how to read the numbers.
SCAN_LAYOUT = {
    "angle_min": float(SCAN_BEARINGS[0]),
    "angle_max": float(SCAN_BEARINGS[-1]),
    "angle_increment": math.tau / len(SCAN_BEARINGS),
    "range_min": 0.1,
    "range_max": 8.0,
}
_DEPTH_SHAPE = _HEIGHT, _WIDTH = 12, 16
DEPTH_LAYOUT = {
    "height": _HEIGHT,
    "width": _WIDTH,
    "encoding": "16UC1",
    "is_bigendian": 0,
    "step": 2 * _WIDTH,
}
_SCAN_SD = 0.01  # m
_DEPTH_RANGE = (0.3, 6.0)  # m
_DEPTH_SD = 0.01  # of the depth
_FOCAL_LENGTH = 14.0  # pixels
_CAMERA_HEIGHT = 0.5  # m


@kernel
def _cast(occupied: Bools, poses: Floats, bearings: Floats, ranges: Floats) -> None:
    """The grid traversal of Amanatides and Woo. The grid's border must be occupied."""
    cos, sin = np.cos(bearings), np.sin(bearings)
    for i in range(len(poses)):
        x, y = poses[i, 0] / CELL, poses[i, 1] / CELL
        if not (0 <= x < occupied.shape[1] and 0 <= y < occupied.shape[0]):
            continue
        cos_yaw, sin_yaw = math.cos(poses[i, 2]), math.sin(poses[i, 2])
        for ray in range(len(bearings)):
            dx = cos_yaw * cos[ray] - sin_yaw * sin[ray]
            dy = sin_yaw * cos[ray] + cos_yaw * sin[ray]
            column, row, travelled = int(x), int(y), 0.0
            across, up = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
            next_column = across * (column + 1 - x if dx > 0 else x - column)
            next_row = up * (row + 1 - y if dy > 0 else y - row)
            while not occupied[row, column]:
                if next_column < next_row:
                    travelled = next_column
                    next_column += across
                    column += 1 if dx > 0 else -1
                else:
                    travelled = next_row
                    next_row += up
                    row += 1 if dy > 0 else -1
            ranges[i, ray] = travelled * CELL


_WALLS = walls()


def distances(poses: Floats, bearings: Floats) -> Floats:
    """(poses, bearings) metres to the first wall; 0 from inside one."""
    ranges = np.zeros((len(poses), len(bearings)), np.float32)
    _cast(_WALLS, np.ascontiguousarray(poses), np.ascontiguousarray(bearings), ranges)
    return ranges


def scans(poses: Floats, rng: np.random.Generator) -> Floats:
    """Ranges at `SCAN_BEARINGS`, with REP 117's infinities for too near and no return."""
    ranges = distances(poses, SCAN_BEARINGS)
    ranges += _SCAN_SD * rng.standard_normal(ranges.shape, np.float32)
    ranges[ranges > SCAN_LAYOUT["range_max"]] = np.inf
    ranges[ranges < SCAN_LAYOUT["range_min"]] = -np.inf
    return ranges


def depth_images(poses: Floats, rng: np.random.Generator) -> NDArray[np.uint16]:
    """A level pinhole camera's view of walls and floor, in REP 118's millimetres with 0 invalid."""
    down, right = ((np.arange(size) - (size - 1) / 2) / _FOCAL_LENGTH for size in _DEPTH_SHAPE)
    bearings = -np.arctan(right)
    wall = distances(poses, bearings) * np.cos(bearings)
    ground = np.where(down > 0, _CAMERA_HEIGHT / down, np.inf)
    depth = np.minimum(wall[:, None, :], ground[None, :, None])
    depth *= 1 + _DEPTH_SD * rng.standard_normal(depth.shape, np.float32)
    depth[(depth < _DEPTH_RANGE[0]) | (depth > _DEPTH_RANGE[1])] = 0
    return (depth * 1000).astype("<u2")
