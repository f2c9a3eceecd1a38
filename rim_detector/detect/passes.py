"""Visits to a region, and what they say about whether its fault has changed or gone."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.rim import Pass
from rim_detector.detect.window import ResidualWindow

_MIN_INFORMATION = 4.0  # a pass that only grazes the region says nothing
_LONG_PASS = 30  # blocks that count as one more visit
_MIN_GONE_BLOCKS = 10
_GONE_Z = 4.0
_GONE_CHANCE = 0.05
_NEXT_TO_NOTHING = 0.25  # of the shift
_CHANGE_NATS = 15.0
_CHANGE_SHARE = 0.2  # of the shift


def passes(window: ResidualWindow, matched: MatchedFilter, rows: Bools) -> list[Pass]:
    time = window.blocks.time
    return [
        Pass(float(time[run[0]]), float(time[run[-1]]), float(matched.s1[run].sum() / s2))
        for run in window.visits(rows)
        if (s2 := matched.s2[run].sum()) >= _MIN_INFORMATION
    ]


def gone_since(
    window: ResidualWindow, matched: MatchedFilter, visits: Bools, earlier: Sequence[Pass]
) -> float | None:
    """When the fault ended, if the visits since show beyond doubt that it did."""
    index = np.flatnonzero(visits)
    if len(index) < _MIN_GONE_BLOCKS:
        return None
    against = np.cumsum(-matched.log_ratio[index[::-1]])
    healthy = index[-1 - int(np.argmax(against)) :]
    information = matched.s2[healthy].sum()
    if len(healthy) < _MIN_GONE_BLOCKS or against.max() <= _GONE_Z * math.sqrt(information):
        return None
    if abs(matched.strength(healthy)) > _NEXT_TO_NOTHING + 1 / math.sqrt(information):
        return None  # weaker without a load, say, or reversed on the way back

    end = float(window.blocks.time[healthy[0]])
    after = visits & (window.blocks.time >= end)
    misses = max(len(passes(window, matched, after)), len(healthy) // _LONG_PASS)
    # A fault that has come and gone before needs more healthy passes in a row.
    before = [one.strength < 0.5 for one in earlier if one.end < end]
    miss_rate = (sum(before) + 0.2) / (len(before) + 1)
    return end if misses >= 2 and miss_rate**misses < _GONE_CHANCE else None


def changed_since(window: ResidualWindow, matched: MatchedFilter, rows: Bools) -> float | None:
    """When the fault took another size, if two or more passes since all differ from all before."""
    stays = [
        stay
        for visit in window.visits(rows)
        for stay in np.array_split(visit, len(visit) // _LONG_PASS or 1)
        if matched.s2[stay].sum() >= _MIN_INFORMATION
    ]
    if len(stays) < 4:
        return None
    s1, s2 = (np.array([s[stay].sum() for stay in stays]) for s in (matched.s1, matched.s2))
    before1, before2 = np.cumsum(s1)[1:-2], np.cumsum(s2)[1:-2]
    gain = anomaly(before1, before2) + anomaly(s1.sum() - before1, s2.sum() - before2)
    split = 2 + int(gain.argmax())
    old, new = np.split(s1 / s2, [split])
    apart = max(new.min() - old.max(), old.min() - new.max())
    # A size of next to nothing is a start or an end, and no change of size.
    clear = (
        gain.max() - anomaly(s1.sum(), s2.sum()) > _CHANGE_NATS
        and min(*old, *new) > _NEXT_TO_NOTHING
    )
    return float(window.blocks.time[stays[split][0]]) if clear and apart > _CHANGE_SHARE else None
