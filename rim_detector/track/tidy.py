"""Plainer shapes for a fitted region, since data along a path leave most of its shape open."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.region import Region
from rim_detector.track.extent import bounds, interval
from rim_detector.track.finding import PLACE

_HALF_WIDTHS = (0.5, 0.3, 0.2)  # m: the next pass will not follow the same line
_MARGIN = 0.05  # of the half width


def plainer_shapes(region: Region, points: Floats) -> Iterator[Region]:
    """Alternatives to a region whose faulty blocks are `points`, the most wanted first."""
    if region.features == PLACE and len(points) >= 3:
        center, axes, radii = enclosing_ellipse(points)
        for half_width in _HALF_WIDTHS:
            padded = np.maximum(radii + _MARGIN * half_width, half_width) * 1.001
            yield place(center, (axes * padded**2) @ axes.T)
    elif len(region.features) == 1 and not region.angular[0]:
        (name,), (low, high) = region.features, bounds(region, 0)
        ends = [(low, math.inf), (-math.inf, high)]
        if name.startswith("cmd_"):  # any left turn, any reversing
            ends = [(0.0, math.inf), (-math.inf, 0.0), *ends]
        yield from (interval(name, *pair) for pair in ends if not np.isinf(pair).all())


def widened(region: Region) -> Region:
    """No sliver: one could fit between two passes along the same corridor."""
    if region.features != PLACE:
        return region
    squares, axes = np.linalg.eigh(region.shape)
    if squares[0] >= _HALF_WIDTHS[-1] ** 2:
        return region
    return replace(region, shape=(axes * np.maximum(squares, _HALF_WIDTHS[-1] ** 2)) @ axes.T)


def place(center: Floats, shape: Floats) -> Region:
    return Region(PLACE, center, shape, np.zeros(2, int), np.zeros(2, bool))


def enclosing_ellipse(points: Floats) -> tuple[Floats, Floats, Floats]:
    """Centre, axes and radii of nearly the smallest ellipse round points (Titterington, 1976)."""
    share = np.full(len(points), 1 / len(points))
    floor = 1e-6 * points.var(axis=0).sum() + 1e-12  # points on one line have no width
    for _ in range(60):
        center = share @ points
        offset = points - center
        variances, axes = np.linalg.eigh((offset.T * share) @ offset)
        variances = variances + floor
        distance = (offset @ axes) ** 2 @ (1 / variances)
        share = share * (distance + 1e-9)
        share /= share.sum()
    return center, axes, np.sqrt(variances * max(distance.max(), 1.0))
