"""Visits to a region, and what they say about whether its fault is still there."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rim_detector.arrays import Bools, Ints
from rim_detector.track.finding import Pass
from rim_detector.track.scene import Scene
from rim_detector.track.signature import Signature

_GAP = 2  # blocks outside that do not end a pass
_MIN_INFORMATION = 4.0  # a pass that only grazes the region says nothing
_LONG_PASS = 30  # blocks that count as one more visit
_MIN_GONE_BLOCKS = 10
_GONE_Z = 4.0
_GONE_CHANCE = 0.05


def runs(rows: Bools) -> list[Ints]:
    """The blocks of each visit."""
    index = np.flatnonzero(rows)
    return np.split(index, np.flatnonzero(np.diff(index) > _GAP + 1) + 1) if len(index) else []


def passes(scene: Scene, signature: Signature, rows: Bools) -> list[Pass]:
    time = scene.blocks.time
    return [
        Pass(float(time[run[0]]), float(time[run[-1]]), float(signature.s1[run].sum() / s2))
        for run in runs(rows)
        if (s2 := signature.s2[run].sum()) >= _MIN_INFORMATION
    ]


def gone_since(
    scene: Scene, signature: Signature, visits: Bools, earlier: Sequence[Pass]
) -> float | None:
    """When the fault ended, if the visits since show beyond doubt that it did."""
    index = np.flatnonzero(visits)
    if len(index) < _MIN_GONE_BLOCKS:
        return None
    against = np.cumsum(-signature.support[index[::-1]])
    healthy = index[-1 - int(np.argmax(against)) :]
    information = signature.s2[healthy].sum()
    if len(healthy) < _MIN_GONE_BLOCKS or against.max() <= _GONE_Z * math.sqrt(information):
        return None

    end = float(scene.blocks.time[healthy[0]])
    after = visits & (scene.blocks.time >= end)
    misses = max(len(passes(scene, signature, after)), len(healthy) // _LONG_PASS)
    # A fault that has come and gone before needs more healthy passes in a row.
    before = [one.strength < 0.5 for one in earlier if one.end < end]
    miss_rate = (sum(before) + 0.2) / (len(before) + 1)
    return end if misses >= 2 and miss_rate**misses < _GONE_CHANCE else None


def is_fringe(rows: Bools, core: Bools) -> bool:
    """Whether most visits to `rows` run straight into or out of `core`, without overlapping it."""
    if (rows & core).sum() > 0.2 * rows.sum():
        return False
    touching = [core[max(run[0] - _GAP, 0) : run[-1] + _GAP + 1].any() for run in runs(rows)]
    return bool(sum(touching) > 0.7 * len(touching))
