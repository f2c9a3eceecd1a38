"""Which pools are searched, and in what order.

A sample of all robots comes first for each site. Then every block is searched in a batch of its own
robot's runs, which finds what is rare, new, or on one robot alone. Last the sample is scanned for
what is faint. Each wave of searches leaves out what the earlier ones have found.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.blocks import BLOCK
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet import showings
from rim_detector.fleet.evidence import Segment
from rim_detector.fleet.finding import Finding
from rim_detector.fleet.pool import FineWindow, Pool
from rim_detector.fleet.search import faint_places, search
from rim_detector.fleet.stretches import (
    Map,
    SiteKey,
    Stretch,
    batches,
    centred,
    in_batches,
    in_cells,
    load,
    positions,
)
from rim_detector.settings.detect import DetectSettings

ALPHA = 0.05  # the chance of any false RIM in a fleet
_OF_SITES, _OF_ROBOTS, _OF_SCANS = 0.3, 0.3, 0.4  # their shares of it
_TILE = 2.0  # m
# The latest share of a site's stretches, and the blocks for each tile. Plain places are drawn from
# a small sample, since that takes time in proportion to its size.
_SAMPLES = ((1.0, 200), (1.0, 1000), (0.15, 500))
_PER_SITE = 600_000  # blocks in a sample
_ZONE = 40  # tiles that are searched at once
_SLOT = 40  # blocks that are sampled together, so that passes stay whole
_LEAST = 20  # blocks


@dataclass(frozen=True)
class _Task:
    known: tuple[Finding, ...]
    alpha: float
    settings: DetectSettings


Search = Callable[[_Task, list[Segment]], list[Finding]]


def discover(
    stretches: Sequence[Stretch],
    cells: Mapping[SiteKey, Floats],
    settings: DetectSettings,
    map: Map,
) -> tuple[list[Finding], dict[str, float]]:
    """The RIMs, and the share of each robot's latest motion that none of them explains."""
    found: list[Finding] = []

    def keep(new: Iterable[Finding]) -> None:
        for one in sorted(new, key=lambda one: -one.rim.anomaly):
            for index, old in enumerate(found):
                if joined := old.absorbing(one):
                    found[index] = joined
                    break
            else:
                found.append(one)

    def in_zones(function: Search, samples: list[list[list[Segment]]], share: float) -> None:
        for zones in samples:
            alpha = share * ALPHA / len(cells) / len(samples) / len(zones)
            task = _Task(tuple(found), alpha, settings)
            keep(one for new in map(partial(function, task), zones) for one in new)

    size, unexplained, alpha = 4, [], _OF_ROBOTS * ALPHA / (len(batches(stretches)) or 1)
    for site in (*cells, None):
        own = [one for one in stretches if (one.site if one.site in cells else None) == site]
        samples = [*_samples(own, cells[site], map)] if site else []
        in_zones(_search_zone, samples, _OF_SITES)
        # Early and late runs alike.
        waiting = sorted(batches(own), key=lambda batch: zlib.crc32(repr(batch[0].run).encode()))
        while waiting:
            wave, waiting, size = waiting[:size], waiting[size:], 4 * size
            task = _Task(tuple(found), alpha, settings)
            new, shares = zip(*map(partial(_search_batch, task), wave), strict=True)
            keep(one for some in new for one in some)
            unexplained += [(b[-1].start, b[0].robot, s) for b, s in zip(wave, shares, strict=True)]
        in_zones(_scan_zone, samples[1:], _OF_SCANS)
    return found, {robot: share for _, robot, share in sorted(unexplained)}


def _samples(
    stretches: Sequence[Stretch], cells: Floats, map: Map
) -> Iterator[list[list[Segment]]]:
    """Each of `_SAMPLES`, in zones that overlap. Only the busy floor is thinned."""
    tiles = in_cells(cells[:, :2], cells[:, 2] / BLOCK, _TILE)
    quotas = [min(blocks, _PER_SITE / len(tiles)) / latest for latest, blocks in _SAMPLES]
    firsts = [stretches[int((1 - latest) * len(stretches))].start for latest, _ in _SAMPLES]
    parts = [*filter(None, in_batches(map, partial(_sample, tiles, quotas, firsts), stretches))]
    for number, first in enumerate(firsts):
        if len({one.run for one in stretches if one.start >= first}) > 1:
            sample = [_only(part, rows[number]) for part, rows in parts]
            yield [[*_within(sample, *box)] for box in _boxes(tiles[:, :2])]


def _within(parts: Iterable[Segment], low: Floats, high: Floats) -> Iterator[Segment]:
    for part in parts:
        x, y = ((positions(part) > low) & (positions(part) < high)).T
        if (rows := x & y).any():
            yield _only(part, rows)


def _boxes(centres: Floats) -> Iterator[tuple[Floats, Floats]]:
    if len(centres) <= _ZONE:
        yield centres.min(axis=0) - 1.5 * _TILE, centres.max(axis=0) + 1.5 * _TILE
        return
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    for half in np.array_split(centres[order], 2):
        yield from _boxes(half)


def _sample(
    tiles: Floats, quotas: list[float], firsts: list[float], batch: list[Stretch]
) -> list[tuple[Segment, Bools] | None]:
    """Of each stretch, the blocks that any sample takes, and (samples, n) which take them."""
    tree, parts = cKDTree(tiles[:, :2]), list[tuple[Segment, Bools] | None]()

    def traffic(points: Floats) -> Floats:
        return tiles[tree.query(points)[1], 2]

    for stretch in batch:
        rng = np.random.default_rng(zlib.crc32(repr((stretch.run, stretch.start)).encode()))
        draw = np.repeat(rng.random(len(stretch) // _SLOT + 1), _SLOT)[: len(stretch)]
        quota = np.multiply(quotas, np.less_equal(firsts, stretch.start))[:, None]
        # Most short runs of a long history need not be read.
        wanted = draw * traffic(stretch.cells[:, :2]).min(initial=np.inf) < quota.max()
        if not wanted.any():
            parts.append(None)
            continue
        (segment,) = load([stretch])
        points, taken = positions(segment), np.zeros((len(quota), len(draw)), bool)
        rows = wanted & np.isfinite(points).all(axis=1)
        taken[:, rows] = draw[rows] * traffic(points[rows]) < quota
        rows = np.asarray(taken.any(axis=0))
        part = _only(centred(stretch, segment) if rows.any() else segment, rows)
        parts.append((replace(part, model=None), taken[:, rows]))
    return parts


def _only(segment: Segment, rows: Bools) -> Segment:
    return replace(segment, blocks=segment.blocks[rows])


def _search_zone(task: _Task, parts: list[Segment]) -> list[Finding]:
    if not (window := _unexplained(task, parts)):
        return []
    window = FineWindow.of(window, runs=len(parts))
    found, _ = search(window, task.alpha, task.settings.seed)
    return [one for one in found if one.rim.is_place and window.matters(one.rim)]


def _scan_zone(task: _Task, parts: list[Segment]) -> list[Finding]:
    if not (window := _unexplained(task, parts)):
        return []
    known = [one.region for one in task.known if one.rim.is_place and one.site == parts[0].site]
    return [*faint_places(FineWindow.of(window, len(parts)), known, task.alpha, task.settings.seed)]


def _search_batch(task: _Task, batch: list[Stretch]) -> tuple[list[Finding], float]:
    if not (window := _unexplained(task, [*map(centred, batch, load(batch))])):
        return [], 0.0
    found, unexplained = search(window, task.alpha, task.settings.seed)
    robot = batch[0].robot
    return [replace(one, robot=robot * one.extent.is_episode) for one in found], unexplained


def _unexplained(task: _Task, parts: list[Segment]) -> ResidualWindow | None:
    """A known place is left out altogether, and any other RIM for its own kind."""
    if sum(len(one.blocks) for one in parts) < _LEAST:
        return None
    pool, site = Pool.of(parts, task.settings), parts[0].site
    window, known = pool.window, [one for one in task.known if one.applies(site)]
    rest, totals = np.ones(len(window), bool), showings.sums(pool, known, site)
    for one, rows in zip(known, [*showings.taken(pool, known, totals)], strict=True):
        if one.rim.is_place:
            rest &= ~rows
        else:
            window.blocks.erase(rows, one.rim.kind)
    return replace(window, blocks=window.blocks[rest], cache={}) if rest.sum() >= _LEAST else None
