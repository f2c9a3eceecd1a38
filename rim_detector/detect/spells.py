"""When a fault started and ended, and whether it comes and goes."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Floats, best_path, stretches
from rim_detector.detect.cost import SWITCH, net, time_cost
from rim_detector.detect.extent import Extent
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.window import ResidualWindow
from rim_detector.region import Region


def best_spell(window: ResidualWindow, matched: MatchedFilter, region: Region) -> Extent:
    """A region, with a start and an end of its fault where they are worth their cost."""
    if not window.in_order:
        return Extent(region)
    visits = np.flatnonzero(Extent(region).inside(window))
    s1, s2 = (np.concatenate([[0.0], np.cumsum(s[visits])]) for s in (matched.s1, matched.s2))
    n = len(visits)

    def best_start(stop: int) -> int:
        return int(np.argmax(anomaly(s1[stop] - s1[: stop + 1], s2[stop] - s2[: stop + 1])))

    def score(span: tuple[int, int]) -> float:
        start, stop = span
        value = anomaly(s1[stop] - s1[start], s2[stop] - s2[start])
        return net(value, time_cost((start > 0) + (stop < n)))

    gain = s1 - s2 / 2
    peak = int(np.argmax(gain - np.minimum.accumulate(gain)))  # end of the likeliest stretch
    first_stop = int(np.argmax(anomaly(s1, s2)))
    start, stop = max(
        [(0, n), (best_start(n), n), (0, first_stop), (best_start(peak), peak)], key=score
    )
    since = just_after(window, visits[start] - 1) if 0 < start < n else -math.inf
    until = just_after(window, visits[stop - 1]) if 0 < stop < n else math.inf
    return Extent(region, ((since, until),))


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
