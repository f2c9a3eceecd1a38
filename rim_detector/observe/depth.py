"""A few statistics of a depth image or point cloud, from a coarse grid of its points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.errors import RimError
from rim_detector.observe.geometry import is_fixed

NAMES = ("depth_valid", "depth_near", "depth_median", "depth_plane")

_ROWS, _COLUMNS = 12, 16
_POINTS = _ROWS * _COLUMNS
_ENCODINGS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}  # REP 118
_FIELD_TYPES = {7: "f4", 8: "f8"}  # PointField.FLOAT32 and FLOAT64
_FAR = 1000.0  # m
_ON_PLANE = 0.03  # m
_TRIPLES = np.random.RandomState(0).randint(_POINTS, size=(3, 32))
# Any pinhole keeps planes flat, so a typical one stands in for the camera's own.
_V, _U = np.mgrid[-0.4 : 0.4 : _ROWS * 1j, -0.55 : 0.55 : _COLUMNS * 1j].reshape(2, -1)
_RAYS = np.array([_U, _V, np.ones(_POINTS), np.ones(_POINTS)], np.float32)


def read_depth(message: Any) -> Floats:
    """Rows of x, y, z and depth, for a fixed number of points."""
    if not message.height * message.width:
        return np.zeros((4, _POINTS), np.float32)
    if not hasattr(message, "fields"):
        if message.encoding not in _ENCODINGS:
            raise RimError(f"the encoding is {message.encoding}, not 16UC1 or 32FC1")
        kind, unit = _ENCODINGS[message.encoding]
        depth = _sample(message, kind, 0, (message.step, np.dtype(kind).itemsize))
        return _RAYS * (depth * unit)
    frame = message.header.frame_id
    if is_fixed(frame) or frame.rsplit("/", 1)[-1] == "odom":
        raise RimError(f"the cloud is in the frame {frame}, not a sensor's; set topics.depth")
    fields = {f.name: f for f in message.fields if f.datatype in _FIELD_TYPES}
    if not fields.keys() >= set("xyz"):
        raise RimError("the cloud has no floating-point x, y and z")
    strides = message.row_step, message.point_step
    x, y, z = (
        _sample(message, _FIELD_TYPES[fields[axis].datatype], fields[axis].offset, strides)
        for axis in "xyz"
    )
    optical = "optical" in frame  # then z points ahead (REP 103)
    return np.array([x, y, z, z if optical else np.hypot(np.hypot(x, y), z)])


def _sample(message: Any, kind: str, offset: int, strides: tuple[int, int]) -> Floats:
    """One number of each grid point, through a view that honours padding and byte order."""
    shape, order = (message.height, message.width), ">" if message.is_bigendian else "<"
    last = offset + (shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1]
    if last + np.dtype(kind).itemsize > memoryview(message.data).nbytes:
        raise RimError("the data is shorter than its height and width say")
    view: Floats = np.ndarray(shape, order + kind, message.data, offset, strides)
    values = view[_grid(*shape)]
    return np.where(np.abs(values) < 1e6, values, np.nan).astype(np.float32)


@lru_cache(maxsize=4)
def _grid(height: int, width: int) -> tuple[Ints, Ints]:
    if height == 1:  # an unordered cloud
        return np.zeros(_POINTS, int), np.linspace(0, width - 1, _POINTS).astype(int)
    rows = (np.arange(_ROWS) + 0.5) * height / _ROWS
    columns = (np.arange(_COLUMNS) + 0.5) * width / _COLUMNS
    return rows.astype(int).repeat(_COLUMNS), np.tile(columns.astype(int), _ROWS)


def depth_features(readings: Sequence[Floats]) -> Floats:
    """For each reading: the share of valid points, their 5th and 50th percentile of depth, and
    the share of them on the best of a fixed set of planes through three points (RANSAC)."""
    grid = np.array(readings)
    valid = (grid[:, 3] > 0) & (grid[:, 3] < _FAR)
    grid = np.where(valid[:, None], grid, np.nan)
    count = valid.sum(axis=1)
    ranks = (count[:, None] * [0.05, 0.5]).astype(int)
    near_and_median = np.take_along_axis(np.sort(grid[:, 3]), ranks, axis=1)

    points = grid[:, :3].transpose(0, 2, 1)
    valid_first = np.argsort(~valid, axis=1, kind="stable")
    image = np.arange(len(grid))[:, None]
    a, b, c = points[image, valid_first[image, _TRIPLES[:, None] * count[:, None] // _POINTS]]
    normal = np.cross(b - a, c - a)
    distance = np.abs(normal @ grid[:, :3] - (normal * a).sum(axis=2, keepdims=True))
    limit = _ON_PLANE * np.linalg.norm(normal, axis=2, keepdims=True)
    on_plane = (distance < limit).sum(axis=2).max(axis=1) / np.where(count, count, np.nan)
    return np.column_stack([count / _POINTS, near_and_median, on_plane])
