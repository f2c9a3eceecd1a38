"""Which pools are searched, and in what order.

A sample of all robots comes first for each site, and finds what is faint. Then every block is
searched in a batch of its own robot's runs, which finds what is rare, new, or on one robot alone.
Each wave of searches leaves out what the earlier ones have found.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.blocks import BLOCK
from rim_detector.fleet import showings
from rim_detector.fleet.evidence import Segment
from rim_detector.fleet.pool import Pool
from rim_detector.fleet.search import Finding, search, surroundings
from rim_detector.fleet.stretches import SiteKey, Stretch, centred, in_cells, load, positions
from rim_detector.settings.detect import DetectSettings

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
ALPHA = 0.05  # the chance of any false RIM in a fleet, half for sites and half for robots
_BATCH = 16_000  # blocks
_TILE = 2.0  # m
# The latest share of a site's stretches, and the blocks for each tile. Plain places are drawn from
# a small sample, since that takes time in proportion to its size.
_SAMPLES = ((1.0, 200), (1.0, 1000), (0.15, 500))
_PER_SITE = 600_000  # blocks in a sample
_ZONE = 40  # tiles that are searched at once
_SLOT = 20.0  # s that are sampled together, so that passes stay whole
_LEAST = 20  # blocks


@dataclass(frozen=True)
class _Task:
    known: tuple[Finding, ...]
    alpha: float
    settings: DetectSettings


def batches(stretches: Sequence[Stretch]) -> list[list[Stretch]]:
    """Stretches that follow each other, of one robot and one site."""

    def key(one: Stretch) -> tuple[str, SiteKey]:
        return one.robot, one.site or ("", "")

    result = []
    for _, same in groupby(sorted(stretches, key=key), key):
        own = [*same]
        ends = np.cumsum([*map(len, own)])
        number = (ends - 1) * (ends[-1] // _BATCH + 1) // ends[-1]
        result += [[own[i] for i in np.flatnonzero(number == n)] for n in np.unique(number)]
    return result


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
            if one.extent.is_episode or not any(one.repeats(other) for other in found):
                found.append(one)

    for site, seconds in cells.items():
        own = [one for one in stretches if one.site == site]
        for latest, per_tile in _SAMPLES:
            some = own[int((1 - latest) * len(own)) :]
            if len({one.run for one in some}) > 1:
                zones = _zones(some, seconds * (1, 1, latest), per_tile, map)
                alpha = ALPHA / 2 / len(_SAMPLES) / len(cells) / (len(zones) or 1)
                task = _Task(tuple(found), alpha, settings)
                keep(one for new in map(partial(_search_zone, task), zones) for one in new)

    waiting, size, unexplained = batches(stretches), 4, []
    alpha = ALPHA / 2 / (len(waiting) or 1)
    waiting.sort(key=lambda batch: zlib.crc32(repr(batch[0].run).encode()))  # early and late alike
    while waiting:
        wave, waiting, size = waiting[:size], waiting[size:], 4 * size
        results = [*map(partial(_search_batch, _Task(tuple(found), alpha, settings)), wave)]
        keep(one for new, _ in results for one in new)
        unexplained += [(b[-1].start, b[0].robot, r[1]) for b, r in zip(wave, results, strict=True)]
    return found, {robot: share for _, robot, share in sorted(unexplained)}


def _zones(
    stretches: Sequence[Stretch], cells: Floats, per_tile: int, map: Map
) -> list[list[Segment]]:
    """A sample that thins only the busy floor, in zones that overlap."""
    tiles = in_cells(cells[:, :2], cells[:, 2] / BLOCK, _TILE)
    if not len(tiles):
        return []
    tiles[:, 2] = min(per_tile, _PER_SITE / len(tiles)) / tiles[:, 2]
    groups = batches(stretches)
    taken = (part for parts in map(partial(_sample, tiles), groups) for part in parts)
    parts = dict(zip((one for group in groups for one in group), taken, strict=True))
    zones = []
    for low, high in _boxes(tiles[:, :2]):
        inside = ((parts[one], positions(parts[one])) for one in stretches)
        zones.append([_only(part, np.all((xy > low) & (xy < high), 1)) for part, xy in inside])
    return [[part for part in zone if len(part.blocks)] for zone in zones]


def _boxes(centres: Floats) -> Iterator[tuple[Floats, Floats]]:
    if len(centres) <= _ZONE:
        yield centres.min(axis=0) - 1.5 * _TILE, centres.max(axis=0) + 1.5 * _TILE
        return
    order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
    for half in np.array_split(centres[order], 2):
        yield from _boxes(half)


def _sample(tiles: Floats, batch: list[Stretch]) -> list[Segment]:
    """`tiles` holds x, y and the share to take."""
    tree, parts = cKDTree(tiles[:, :2]), []
    for stretch, segment in zip(batch, load(batch), strict=True):
        slot = np.unique(segment.blocks.time // _SLOT, return_inverse=True)[1]
        rng = np.random.default_rng(zlib.crc32(repr((stretch.run, stretch.start)).encode()))
        draw, points = rng.random(slot.max() + 1)[slot], positions(segment)
        taken = np.isfinite(points).all(axis=1) & (draw < tiles[:, 2].max())
        taken[taken] = draw[taken] < tiles[tree.query(points[taken])[1], 2]
        part = _only(centred(stretch, segment) if taken.any() else segment, taken)
        parts.append(replace(part, model=None))
    return parts


def _only(segment: Segment, rows: Bools) -> Segment:
    return replace(segment, blocks=segment.blocks[rows])


def _search_zone(task: _Task, parts: list[Segment]) -> list[Finding]:
    if sum(len(one.blocks) for one in parts) < _LEAST:
        return []
    # The errors of each run's own model average out, so a fainter shift can be told from them.
    exact = [replace(one, schema=replace(one.schema, gain_sd=())) for one in parts]
    names = ("min_shift", "min_shift_linear", "min_shift_angular", "min_shift_other")
    halved: dict[str, Any] = {name: getattr(task.settings, name) / 2 for name in names}
    found, _ = _search(task, Pool.of(exact, replace(task.settings, **halved)), parts[0].site)
    return [one for one in found if one.rim.is_place]


def _search_batch(task: _Task, batch: list[Stretch]) -> tuple[list[Finding], float]:
    if sum(map(len, batch)) < _LEAST:
        return [], 0.0
    pool = Pool.of([*map(centred, batch, load(batch))], task.settings)
    found, unexplained = _search(task, pool, batch[0].site)
    robot = batch[0].robot
    return [replace(one, robot=robot * one.extent.is_episode) for one in found], unexplained


def _search(task: _Task, pool: Pool, site: SiteKey | None) -> tuple[list[Finding], float]:
    """A known place is left out altogether, and any other RIM in the runs that show it."""
    window, known = pool.window, [one for one in task.known if one.applies(site)]
    others, rest = [one for one in known if not one.rim.is_place], np.ones(len(window), bool)
    for one in known:
        if one.rim.is_place:
            rest &= ~surroundings(window, one.region)
    shown = showings.shown(pool, others, showings.sums(pool, others, site))
    for one, rows in zip(others, shown, strict=True):
        window.blocks.erase(rows, one.rim.kind)
    if rest.sum() < _LEAST:
        return [], 0.0
    window = replace(window, blocks=window.blocks[rest], _known={})
    return search(window, task.alpha, task.settings.seed)
