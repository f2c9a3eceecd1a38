"""Ellipses over the floor on which a fault was met.

Data along a path leave most of an ellipse open, and planners take it literally. So a place is
drawn round its faulty blocks, and cut in two if it would reach far from them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from rim_detector.arrays import Bools, Floats, Ints, wrap
from rim_detector.detect.window import ResidualWindow
from rim_detector.jit import kernel, packed
from rim_detector.prior import FeaturePrior
from rim_detector.region import Region

# In lanes:
_THINNEST = 0.4  # half-width; a sliver could fit between two passes along one corridor
_LINK = 3.0  # between the cells of one place
_REACH = 3.0  # from any point of a place to the nearest faulty block

_LEAST = 8.0  # nats in a place
_COVERED = 0.8  # of a cluster's evidence, by one ellipse
_LEFT_OUT = 1.0  # nats for each faulty block that an ellipse misses
_PROBES = np.array([r * np.exp(2j * np.pi * a / 12) for r in (0.3, 0.65, 1) for a in range(12)])


def clusters(window: ResidualWindow, log_ratio: Floats) -> list[Ints]:
    """The faulty blocks, in groups that lie together. All passes over a cell have their say."""
    known = np.flatnonzero(np.isfinite(window.positions).all(axis=1) & (log_ratio != 0))
    if len(known) < 3:
        return []
    points, evidence = window.positions[known], log_ratio[known]
    stride = np.median(np.linalg.norm(np.diff(points, axis=0), axis=1))
    size = max(window.prior.lane, stride)
    cells, cell = np.unique(np.floor(points / size) @ [1, 1j], return_inverse=True)
    total = np.bincount(cell, evidence)
    # A stop shows no slowness, so a cell that says nothing either way joins its neighbours.
    open_cells = np.flatnonzero(total > 0)
    centres = np.column_stack([cells.real, cells.imag])[open_cells]
    pairs = cKDTree(centres).query_pairs(_LINK + 1e-6, output_type="ndarray")
    graph = coo_matrix((np.ones(len(pairs)), pairs.T), shape=(len(centres),) * 2)
    labels = np.full(len(cells), -1)
    labels[open_cells] = connected_components(graph, directed=False)[1]
    strong = np.flatnonzero(np.bincount(labels[open_cells], total[open_cells]) > _LEAST)
    return [known[(labels[cell] == label) & (evidence > 0)] for label in strong]


def cover(window: ResidualWindow, log_ratio: Floats, faulty: Ints) -> list[Region]:
    """One ellipse over a cluster, or several if one would not fit it."""
    prior, own = window.prior, window.positions[faulty]
    margin = np.ptp(own, axis=0).max() / 2 + _REACH * prior.lane
    near = (
        (window.positions > own.min(0) - margin) & (window.positions < own.max(0) + margin)
    ).all(1)
    points, evidence = window.positions[near], log_ratio[near]
    marked = np.zeros(len(window), bool)
    marked[faulty] = True
    marked = marked[near]

    def value(shape: Region) -> float:
        inside = shape.radius_squared(points) < 1
        return float(evidence[inside].sum() - _LEFT_OUT * np.count_nonzero(marked & ~inside))

    shapes = [
        *_along_path(prior, points, evidence, marked),
        ellipse(prior, *enclosing(packed(own))),
    ]
    shapes = [shape for shape in shapes if is_compact(prior, shape, own)]
    values = [value(shape) for shape in shapes]
    best = max(values, default=-math.inf)
    whole = [shape for shape, v in zip(shapes, values, strict=True) if v >= best - 2][:1]
    small = np.ptp(own, axis=0).max() < 2 * _REACH * prior.lane or len(own) < 6
    if small or best > _COVERED * log_ratio[faulty].sum():
        return whole
    halves = [half for half in _halves(own, faulty) if log_ratio[half].sum() > _LEAST]
    parts = [shape for half in halves for shape in cover(window, log_ratio, half)]
    inside = np.any([shape.radius_squared(points) < 1 for shape in parts], axis=0)
    better = parts and evidence[inside].sum() * _COVERED > best + _LEAST
    return parts if better else whole


def near(window: ResidualWindow, rows: Bools) -> Bools:
    """The blocks within a lane of any of these."""
    points, lane = window.positions, window.prior.lane
    known = np.isfinite(points.sum(axis=1))
    distance, _ = cKDTree(points[known & rows]).query(points[known], distance_upper_bound=lane)
    known[known] = distance < lane
    return known


def both_ways(window: ResidualWindow, evidence: Floats) -> list[Region]:
    """Two halves of all headings, round the line along which the `evidence` was driven over."""
    yaw = window.columns(window.pose[2:])[:, 0]
    line = np.angle(np.nansum(evidence * np.exp(2j * yaw))) / 2
    ends = [wrap(line + turn) + np.array([-0.5, 0.5]) * math.pi for turn in (0, math.pi)]
    return [
        replace(Region.interval(window.pose[2], *one), angular=np.array([True])) for one in ends
    ]


def is_compact(prior: FeaturePrior, place: Region, met: Floats) -> bool:
    """Whether all of a place lies near the positions where its fault was `met`."""
    axes = np.linalg.cholesky(place.shape[:2, :2])
    probes = place.center[:2] + np.column_stack([_PROBES.real, _PROBES.imag]) @ axes.T
    apart = np.linalg.norm(probes[:, None] - met[:: len(met) // 400 + 1], axis=2)
    return bool(apart.min(axis=1, initial=np.inf).max() < _REACH * prior.lane)


def ellipse(prior: FeaturePrior, center: Floats, shape: Floats) -> Region:
    squares, axes = np.linalg.eigh(shape)
    shape = (axes * np.maximum(squares, (_THINNEST * prior.lane) ** 2)) @ axes.T
    return Region(prior.place, center, shape, np.zeros(2, int), np.zeros(2, bool))


def _axes(points: Floats) -> Floats:
    """Across and along, as columns."""
    offset = points - points.mean(axis=0)
    return np.linalg.eigh(offset.T @ offset)[1]


def _halves(points: Floats, index: Ints) -> tuple[Ints, Ints]:
    """The cut that leaves the least area, which for an L is at its corner."""
    order = np.argsort(points @ _axes(points)[:, 1])

    x, y = (points[order] - points.mean(axis=0)).T
    moments = np.cumsum([np.ones(len(x)), x, y, x * x, x * y, y * y], axis=1)
    floor = 1e-3 * points.var(axis=0).sum()  # one line has no width

    def area(sums: Floats) -> Floats:
        x, y, xx, xy, yy = sums[1:] / sums[0]
        return np.sqrt((xx - x * x + floor) * (yy - y * y + floor) - (xy - x * y) ** 2)

    cuts = np.arange(len(x) // 5 + 1, len(x) - len(x) // 5)
    head = moments[:, cuts - 1]
    cut = cuts[np.argmin(area(head) + area(moments[:, -1:] - head))]
    return index[order[:cut]], index[order[cut:]]


def _along_path(
    prior: FeaturePrior, points: Floats, evidence: Floats, faulty: Bools
) -> Iterator[Region]:
    """Ellipses that end where the fault does. The smallest one round a corridor overshoots."""
    mean, axes, thinnest = (
        points[faulty].mean(axis=0),
        _axes(points[faulty]),
        _THINNEST * prior.lane,
    )
    across, along = ((points - mean) @ axes).T
    middle, spread = (across[faulty].max() + across[faulty].min()) / 2, np.ptp(across[faulty]) / 2
    length = np.ptp(along[faulty]) / 2
    beside = (along > along[faulty].min() - prior.lane) & (along < along[faulty].max() + prior.lane)
    for least, factor in ((prior.lane, 3.0), (prior.lane, 2.0), (thinnest, 1.5)):
        width = max(least, min(factor * spread, max(length, spread)))
        near = np.flatnonzero((np.abs(across - middle) < width) & beside)
        near = near[np.argsort(along[near])]
        gain = np.concatenate([[0.0], np.cumsum(evidence[near])])
        stop = int(np.argmax(gain - np.minimum.accumulate(gain)))
        start = int(np.argmin(gain[: stop + 1]))
        if start == stop:
            continue
        # Each end lies halfway to the next block, if there is one close by.
        edges = np.concatenate([[-np.inf], along[near], [np.inf]])
        low = max(edges[start : start + 2].mean(), edges[start + 1] - thinnest)
        high = min(edges[stop : stop + 2].mean(), edges[stop] + thinnest)
        off_line = np.mean((across[near[start:stop]] - middle) ** 2) / width**2
        radii = np.array([width, (high - low) / 2 / math.sqrt(1 - min(off_line, 0.5))])
        yield ellipse(prior, mean + axes @ (middle, (low + high) / 2), (axes * radii**2) @ axes.T)


@kernel
def enclosing(points: Floats) -> tuple[Floats, Floats]:
    """Nearly the smallest ellipse round positions, by Titterington's multiplicative steps."""
    n, center, shape = len(points), np.zeros(2), np.zeros((2, 2))
    share, floor = np.full(n, 1 / n), 0.0
    for _ in range(15):
        x = y = xx = xy = yy = total = 0.0
        for i in range(n):
            x, y, total = x + share[i] * points[i, 0], y + share[i] * points[i, 1], total + share[i]
        x, y, farthest = x / total, y / total, 1.0
        for i in range(n):
            dx, dy, weight = points[i, 0] - x, points[i, 1] - y, share[i] / total
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        floor = floor or 1e-6 * (xx + yy) + 1e-12  # one line has no width
        xx, yy = xx + floor, yy + floor
        for i in range(n):
            dx, dy = points[i, 0] - x, points[i, 1] - y
            distance = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)
            share[i] *= (distance + 1e-9) / total
            farthest = max(farthest, distance)
        center[0], center[1], scale = x, y, 1.02 * farthest
        shape[0, 0], shape[1, 1] = scale * xx, scale * yy
        shape[0, 1] = shape[1, 0] = scale * xy
    return center, shape
