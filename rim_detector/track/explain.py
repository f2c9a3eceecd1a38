"""Which features explain a shift. Among near equals, the ones that a planner can use win."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.region import Region
from rim_detector.search import Evidence, Search
from rim_detector.track.blocks import BLOCK
from rim_detector.track.extent import Extent, interval
from rim_detector.track.finding import PLACE
from rim_detector.track.scene import Scene
from rim_detector.track.signature import Signature, anomaly
from rim_detector.track.tidy import (
    enclosing,
    ends_near_zero,
    groups,
    place,
    plainer_shapes,
    widened,
)

# What naming a cause costs: a share of the anomaly, for misfit, plus nats, for chance.
_COSTS = {
    "cmd_vx": (0.015, 3.0),
    "cmd_vy": (0.015, 3.0),
    "cmd_wz": (0.015, 3.0),
    "x": (0.01, 2.0),
    "y": (0.01, 2.0),
    "battery_voltage": (0.03, 4.0),
    "yaw": (0.07, 8.0),
}
_FEATURE_COST = (0.03, 11.0)  # any other
_STAND_IN_COST = (0.12, 0.0)  # on a robot, rays and the like can single out almost any place
_STRIP_COST = (0.5, 0.0)  # x without y runs across the whole map, which is no place
_SECOND_CAUSE_COST = (0.15, 4.0)
_WINDOW_COSTS = ((0.0, 0.0), (0.12, 7.0), (0.13, 10.0))  # by its ends; time fits any one event
_SEARCHED_SETS = 4
_TIDY_SHARE = 0.97
_ZERO_SHARE = 0.88
_LEFT_OUT = 1.0  # nats for each block of a faulty pass that an ellipse misses
_RIVAL_SHARE = 0.9
_MAX_RIVALS = 3


@dataclass(frozen=True, eq=False)
class Explanation:
    extent: Extent
    rows: Bools
    anomaly: float
    score: float  # the anomaly less the cost of its causes
    rivals: tuple[tuple[str, ...], ...] = ()


def explain(
    scene: Scene, signature: Signature, known: Sequence[Extent], seed: int, whole: bool
) -> Explanation:
    """The best account of the fault seen in the `known` extents, and its rival feature sets.

    The first extent's region stays unless another is clearly better. Unless the scene holds the
    `whole` of its evidence, it is not tightened either: the robot may only have stayed away.
    """
    seen = np.any([extent.rows(scene) for extent in known], axis=0)
    support = np.where(seen, np.maximum(signature.support, 0), 0)
    since = min(extent.since for extent in known)
    starts = [extent.region for extent in known]
    regions = [*starts, Region.everywhere()]
    for onset in dict.fromkeys([-math.inf, since]):
        regions += _fits(scene, signature, onset, signature.clearest(seen), starts, seed)
    if scene.motion:
        regions = [widened(region) for region in regions]
    incumbent, *options = (with_window(scene, signature, region) for region in regions)
    # Another fault with the same signature is not this one.
    options = [one for one in options if support[one.rows].sum() >= support.sum() / 2]
    options.sort(key=lambda one: -one.score)

    best = incumbent
    if options and options[0].score > incumbent.score + 0.5 + 0.002 * incumbent.anomaly:
        best = options[0]
    if not best.extent.published.features:
        best = _where_it_can_show(scene, signature, best)
    if whole or best is not incumbent:
        best = _tidied(scene, signature, best, support)

    chosen = set(best.extent.published.features)
    close = [one for one in options if one.anomaly >= _RIVAL_SHARE * best.anomaly]
    if best.extent.is_episode or not best.extent.window_ends:  # then time may be doing the work
        close = [one for one in close if one.extent.is_episode or not one.extent.window_ends]
    sets = dict.fromkeys(one.extent.published.features for one in close)
    rivals = [features for features in sets if features and not (chosen and chosen <= {*features})]
    return replace(best, rivals=tuple(rivals[:_MAX_RIVALS]) if chosen else ())


def with_window(scene: Scene, signature: Signature, region: Region) -> Explanation:
    """A region, with the start and end of its fault where they earn their place."""
    visits = np.flatnonzero(Extent(region).visits(scene))
    s1, s2 = (np.concatenate([[0.0], np.cumsum(s[visits])]) for s in (signature.s1, signature.s2))
    n = len(visits)

    def best_start(stop: int) -> int:
        return int(np.argmax(anomaly(s1[stop] - s1[: stop + 1], s2[stop] - s2[: stop + 1])))

    def best_stop(start: int) -> int:
        return start + int(np.argmax(anomaly(s1[start:] - s1[start], s2[start:] - s2[start])))

    def value(span: tuple[int, int]) -> float:
        return float(anomaly(s1[span[1]] - s1[span[0]], s2[span[1]] - s2[span[0]]))

    gain = s1 - s2 / 2
    peak = int(np.argmax(gain - np.minimum.accumulate(gain)))  # end of the likeliest stretch
    spans = [(0, n), (best_start(n), n), (0, best_stop(0)), (best_start(peak), peak)]
    scores = [_score(scene, value((a, b)), region.features, (a > 0) + (b < n)) for a, b in spans]
    start, stop = spans[int(np.argmax(scores))]

    time = scene.blocks.time

    def just_after(block: int) -> float:
        """The blocks between this one and the next in memory may have been forgotten."""
        return min(time[block : block + 2].mean(), time[block] + BLOCK)

    since = just_after(visits[start] - 1) if 0 < start < n else -math.inf
    until = just_after(visits[stop - 1]) if 0 < stop < n else math.inf
    rows = np.zeros(len(time), bool)
    rows[visits[start:stop]] = True
    extent = Extent(region, float(since), float(until))
    return Explanation(extent, rows, value((start, stop)), max(scores))


def _cost(scene: Scene, features: tuple[str, ...], window_ends: int = 0) -> Floats:
    causes = len(features) - (features[:2] == PLACE)
    # Beside another cause, a draining battery is only a clock.
    clock = "battery_voltage" in features and causes > 1
    costs = [_WINDOW_COSTS[max(window_ends, clock)], *[_SECOND_CAUSE_COST] * (causes - 1)]
    for name in features:
        costs.append(_COSTS.get(name, _FEATURE_COST))
        if scene.motion and name not in _COSTS:
            costs.append(_STAND_IN_COST)
    if features[:2] != PLACE and {*PLACE} <= {*scene.names} and {*PLACE} & {*features}:
        costs.append(_STRIP_COST)
    return np.sum(costs, axis=0)


def _score(scene: Scene, value: float, features: tuple[str, ...], window_ends: int) -> float:
    return float(value - _cost(scene, features, window_ends) @ (value, 1.0))


def _fits(
    scene: Scene, signature: Signature, since: float, faulty: Bools, starts: list[Region], seed: int
) -> Iterator[Region]:
    """The best region in each preferred feature set, and in the sets that FS-RIM picks."""
    rows = scene.blocks.time > since
    context = scene.blocks.context[rows]
    varies = np.fmax.reduce(context, axis=0) > np.fmin.reduce(context, axis=0)
    usable = {name for name, ok in zip(scene.names, varies, strict=True) if ok} - {"time"}
    columns = [column for column, name in enumerate(scene.names) if name in usable]
    if not columns:
        return
    names = tuple(scene.names[column] for column in columns)
    evidence = Evidence(signature.s1[rows, None], signature.s2[rows, None, None])
    search = Search(context[:, columns], names, evidence, scene.schema.angles, seed)

    yield from (search.fit((name,)).region for name in _COSTS if name in usable - {*PLACE})
    points = place(np.zeros(2), np.eye(2)).project(scene.blocks.context[faulty], scene.names)
    points = points[np.isfinite(points).all(axis=1)]
    starts = [region for region in starts if region.features == PLACE]
    if len(points) >= 3:
        starts.append(enclosing(points))
        yield starts[-1]
    if has_place := usable.issuperset(PLACE):
        yield search.fit(PLACE, starts).region

    scale = signature.anomaly(faulty)
    costs = np.array([_COSTS[name] if name in PLACE else _cost(scene, (name,)) for name in names])
    for fit in search.fs_rim(penalty=costs @ (scale, 1.0))[:_SEARCHED_SETS]:
        features = fit.region.features
        rest = tuple(name for name in features if name not in PLACE)
        if not has_place or rest == features or features[:2] == PLACE:
            yield fit.region
        elif rest:
            yield search.fit(PLACE + rest[:2], [fit.region]).region


def _where_it_can_show(scene: Scene, signature: Signature, everywhere: Explanation) -> Explanation:
    """A robot that has only ever turned left under-turns when turning left, not everywhere."""
    for name in ("cmd_wz", "cmd_vy", "cmd_vx"):
        for side in (interval(name, 0.0, math.inf), interval(name, -math.inf, 0.0)):
            rows = Extent(side).rows(scene)
            if rows.mean() < 0.7 and signature.s2[rows].sum() > _TIDY_SHARE * signature.s2.sum():
                return replace(everywhere, extent=Extent(side), rows=rows)
    return everywhere


def _tidied(scene: Scene, signature: Signature, best: Explanation, known: Floats) -> Explanation:
    """The first plainer shape that fits about as well as any, and as the fitted one."""
    region, time = best.extent.region, scene.blocks.time
    points = region.project(scene.blocks.context, scene.names)
    support = signature.support * (time > best.extent.since) * (time < best.extent.until)
    faulty, needed = signature.clearest(best.rows), _TIDY_SHARE * best.anomaly
    if ends_near_zero(region, points):  # blocks there mix both signs, and blur the bound
        needed = _ZERO_SHARE * best.anomaly
    if region.features == PLACE:
        if not scene.motion or faulty.sum() < 3:
            return best
        # One long ellipse may reach two places. The other is left to become a RIM of its own.
        group = max(groups(points, faulty, support * best.rows), key=lambda rows: known[rows].sum())
        if (faulty & ~group).any():
            support[~group], faulty, needed = np.minimum(support[~group], 0), faulty & group, 0.0
    options, values = [], []
    for shape in plainer_shapes(region, points, support, faulty):
        extent = replace(best.extent, region=shape)
        rows = extent.rows(scene)
        options.append(replace(best, extent=extent, rows=rows, anomaly=signature.anomaly(rows)))
        values.append(options[-1].anomaly)
    if region.features == PLACE:
        left_out = [_LEFT_OUT * np.count_nonzero(faulty & ~one.rows) for one in (best, *options)]
        values = np.subtract(values, left_out[1:]).tolist()
        needed = max([needed - left_out[0], *values])
    return next((one for one, v in zip(options, values, strict=True) if v >= needed - 2), best)
