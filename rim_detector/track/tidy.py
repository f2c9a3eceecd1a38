"""Plainer shapes for a fitted region, since data along a path leave most of its shape open."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.region import Region
from rim_detector.track.extent import bounds, interval
from rim_detector.track.finding import PLACE

_MIN_HALF_WIDTH = 0.2  # m
_APART, _FAR_APART = 2.0, 5.0  # m between separate places
_HEALTHY = 10.0  # nats
_HALF_WIDTH = 0.5  # m: the next pass will not follow the same line


def plainer_shapes(region: Region, points: Floats, support: Floats, faulty: Bools) -> list[Region]:
    """Alternatives to a region, the most wanted first.

    `points` are all blocks in its features, and `support` their log likelihood ratios.
    """
    if region.features == PLACE and faulty.sum() >= 3:
        tight = widened(enclosing(points[faulty]))
        blends = (widened(_blend(tight, region, share)) for share in (0.7, 0.9, 0.97))
        return [*_along_path(points, support, faulty), tight, *blends]
    if len(region.features) != 1 or region.angular[0]:
        return []
    (name,), (low, high) = region.features, bounds(region, 0)
    ends = [(low, math.inf), (-math.inf, high)]
    if name.startswith("cmd_"):  # any left turn, any reversing
        ends = [(0.0, math.inf), (-math.inf, 0.0), *ends]
    return [interval(name, *pair) for pair in ends if not np.isinf(pair).all()]


def ends_near_zero(region: Region, points: Floats) -> bool:
    """Whether it is a range of one command, with a bound that is 0 for practical purposes."""
    if len(region.features) != 1 or not region.features[0].startswith("cmd_"):
        return False
    return bool(np.abs(bounds(region, 0)).min() < 0.04 * np.fmax.reduce(np.abs(points[:, 0])))


def groups(points: Floats, faulty: Bools, support: Floats) -> list[Bools]:
    """The floor, cut where faulty positions lie far apart or have healthy floor between them."""
    along = points @ np.linalg.eigh(np.cov(points[faulty].T))[1][:, -1]
    stride = np.median(np.linalg.norm(np.diff(points[faulty], axis=0), axis=1))
    cuts = [
        (low + high) / 2
        for low, high in pairwise(np.sort(along[faulty]).tolist())
        if high - low > max(_APART, 5 * stride)
        and (high - low > _FAR_APART or support[(along > low) & (along < high)].sum() < -_HEALTHY)
    ]
    part = np.searchsorted(cuts, along)
    return [part == index for index in range(len(cuts) + 1)]


def _along_path(points: Floats, support: Floats, faulty: Bools) -> Iterator[Region]:
    """Ellipses that end where the fault does. The smallest one round a corridor overshoots."""
    mean = points[faulty].mean(axis=0)
    axes = np.linalg.eigh(np.cov(points[faulty].T))[1]
    across, along = ((points - mean) @ axes).T
    middle, spread = (across[faulty].max() + across[faulty].min()) / 2, np.ptp(across[faulty]) / 2
    length = np.ptp(along[faulty]) / 2
    for least, factor in ((_HALF_WIDTH, 3.0), (_HALF_WIDTH, 2.0), (_MIN_HALF_WIDTH, 1.5)):
        width = max(least, min(factor * spread, max(length, spread)))
        near = np.flatnonzero((np.abs(across - middle) < width) & (np.abs(along) < 2 * length + 1))
        near = near[np.argsort(along[near])]
        gain = np.concatenate([[0.0], np.cumsum(support[near])])
        stop = int(np.argmax(gain - np.minimum.accumulate(gain)))
        start = int(np.argmin(gain[: stop + 1]))
        if start == stop:
            continue
        # Each end lies halfway to the next block, if there is one close by.
        edges = np.concatenate([[-np.inf], along[near], [np.inf]])
        low = max(edges[start : start + 2].mean(), edges[start + 1] - _MIN_HALF_WIDTH)
        high = min(edges[stop : stop + 2].mean(), edges[stop] + _MIN_HALF_WIDTH)
        off_line = np.mean((across[near[start:stop]] - middle) ** 2) / width**2
        radii = np.array([width, (high - low) / 2 / math.sqrt(1 - min(off_line, 0.5))])
        yield widened(place(mean + axes @ (middle, (low + high) / 2), (axes * radii**2) @ axes.T))


def _blend(first: Region, second: Region, share: float) -> Region:
    """An ellipse round what two have in common, with `share` of the second's quadratic form."""
    one, two = (1 - share) * np.linalg.inv(first.shape), share * np.linalg.inv(second.shape)
    shape, step = np.linalg.inv(one + two), second.center - first.center
    room = max(1 - step @ one @ shape @ two @ step, 1e-6)
    return place(first.center + shape @ two @ step, shape * room)


def widened(region: Region) -> Region:
    """No sliver: one could fit between two passes along the same corridor."""
    if region.features != PLACE:
        return region
    squares, axes = np.linalg.eigh(region.shape)
    if squares[0] >= _MIN_HALF_WIDTH**2:
        return region
    return replace(region, shape=(axes * np.maximum(squares, _MIN_HALF_WIDTH**2)) @ axes.T)


def place(center: Floats, shape: Floats) -> Region:
    return Region(PLACE, center, shape, np.zeros(2, int), np.zeros(2, bool))


def enclosing(points: Floats) -> Region:
    """Nearly the smallest ellipse round positions, by Titterington's multiplicative steps."""
    share = np.full(len(points), 1 / len(points))
    floor = 1e-6 * points.var(axis=0).sum() + 1e-12  # points on one line have no width
    for _ in range(25):
        center = share @ points
        offset = points - center
        variances, axes = np.linalg.eigh((offset.T * share) @ offset)
        variances = variances + floor
        distance = (offset @ axes) ** 2 @ (1 / variances)
        share = share * (distance + 1e-9)
        share /= share.sum()
    return place(center, (axes * variances) @ axes.T * 1.02 * max(distance.max(), 1.0))
