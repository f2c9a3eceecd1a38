"""When a fault started and ended, and whether it comes and goes."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Floats, best_path, stretches
from rim_detector.detect.cost import SWITCH, time_cost
from rim_detector.detect.extent import Extent
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.window import ResidualWindow
from rim_detector.jit import kernel
from rim_detector.region import Region

_COSTS = np.array([time_cost(switches) for switches in range(3)])
_anomaly = kernel(anomaly)


def best_spell(window: ResidualWindow, matched: MatchedFilter, region: Region) -> Extent:
    """A region, with a start and an end of its fault where they are worth their cost."""
    if not window.in_order:
        return Extent(region)
    visits = np.flatnonzero(Extent(region).inside(window))
    n, (start, stop) = len(visits), _best_span(matched.s1[visits], matched.s2[visits], _COSTS)
    since = just_after(window, visits[start] - 1) if 0 < start < n else -math.inf
    until = just_after(window, visits[stop - 1]) if 0 < stop < n else math.inf
    return Extent(region, ((since, until),))


@kernel
def _best_span(s1: Floats, s2: Floats, costs: Floats) -> tuple[int, int]:
    """Of all blocks, their best tail, their best head and their likeliest stretch."""
    n, sums = len(s1), np.zeros((len(s1) + 1, 2))
    peak, head, lowest, rise = 0, 0, 0.0, 0.0
    for i in range(1, n + 1):
        sums[i, 0], sums[i, 1] = sums[i - 1, 0] + s1[i - 1], sums[i - 1, 1] + s2[i - 1]
        gain = sums[i, 0] - sums[i, 1] / 2
        lowest = min(lowest, gain)
        if gain - lowest > rise:
            peak, rise = i, gain - lowest
        if _anomaly(sums[i, 0], sums[i, 1]) > _anomaly(sums[head, 0], sums[head, 1]):
            head = i
    best, most = (0, n), -np.inf
    for latest, stop in ((0, n), (n, n), (0, head), (peak, peak)):
        start, value = 0, -1.0
        for i in range(latest + 1):
            one = _anomaly(sums[stop, 0] - sums[i, 0], sums[stop, 1] - sums[i, 1])
            if one > value:
                start, value = i, one
        switches = (1 if start else 0) + (1 if stop < n else 0)
        score = value * (1 - costs[switches, 0]) - costs[switches, 1]
        if score > most:
            best, most = (start, stop), score
    return best


def keep_onset(
    window: ResidualWindow, matched: MatchedFilter, extent: Extent, since: float
) -> Extent:
    """A known start stays while the blocks before it deny the shift, however few they become."""
    before = extent.inside(window) & (window.blocks.time < since)
    denied = matched.log_ratio[before].sum() < -2 * SWITCH and matched.strength(before) < 0.25
    if denied and extent.since == -math.inf and len(extent.spells) == 1 and since < extent.until:
        return Extent(extent.region, ((since, extent.until),))
    return extent


def on_and_off(window: ResidualWindow, matched: MatchedFilter) -> Extent | None:
    """The spells of a fault that no feature explains, by Viterbi's algorithm."""
    # A switch must also outweigh a few blocks, or every pulse of a command would be a spell.
    switch = SWITCH + window.gap * float(np.median(matched.s2)) / 2
    evidence: Floats = np.concatenate([[switch], matched.log_ratio, [switch]])
    spells = tuple(
        (
            just_after(window, start - 1) if start else -math.inf,
            just_after(window, stop - 1) if stop < len(window) else math.inf,
        )
        for start, stop in stretches(best_path(evidence, switch)[1:-1])
    )
    return Extent(Region.everywhere(), spells) if spells else None


def just_after(window: ResidualWindow, block: int) -> float:
    """The blocks between this one and the next in memory may have been forgotten."""
    time = window.blocks.time
    return float(
        min(time[block : block + 2].mean(), time[block] + (window.schema.block or math.inf))
    )
