"""H1, H2 and H3 (FS-RIM, equations 9 to 11) for all features at once, from one histogram."""

from __future__ import annotations

from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.evidence import PRIOR_ROWS


@kernel
def merit(s1: Any, s2: Any) -> float:
    """The anomaly of scalar sums, shrunk by `PRIOR_ROWS`, in single precision."""
    return np.float32(0.5) * s1 * s1 / (s2 + np.float32(PRIOR_ROWS))


@kernel
def histogram(codes: Ints, scalar: Floats, inside: Bools, sums: Floats) -> None:
    """Write `sums[0 or 1, b, f]`: s1 or s2 over the rows inside whose feature f is below bin b."""
    s1, s2 = sums[0], sums[1]
    bins, d = s1.shape
    for b in range(bins):
        for f in range(d):
            s1[b, f] = s2[b, f] = 0
    for i in range(len(codes)):
        if inside[i]:
            row_s1, row_s2 = scalar[0, i], scalar[1, i]
            for f in range(d):
                above = np.uint64(codes[i, f]) + np.uint64(1)
                s1[above, f] += row_s1
                s2[above, f] += row_s2
    for b in range(1, bins):
        for f in range(d):
            s1[b, f] += s1[b - 1, f]
            s2[b, f] += s2[b - 1, f]


@kernel
def conditional_range(sums: Floats, step: int, out: Floats) -> None:
    """H3: for each feature, the merit of its best range among the rows of the histogram.

    Ranges end on every `step`-th bin.
    """
    s1, s2 = sums[0], sums[1]
    for f in range(len(out)):
        out[f] = 0
    for high in range(step, len(s1) - 1, step):  # the last bin holds the missing values
        for low in range(0, high, step):
            for f in range(len(out)):
                value = merit(s1[high, f] - s1[low, f], s2[high, f] - s2[low, f])
                out[f] = np.maximum(value, out[f])  # max() becomes a slow masked store


@kernel
def best_range(sums: Floats, f: int) -> tuple[int, int]:
    """The bins [low, high) that give feature f its H3."""
    best, best_low, best_high = -1.0, 0, 1
    for high in range(1, sums.shape[1] - 1):
        for low in range(high):
            value = merit(sums[0, high, f] - sums[0, low, f], sums[1, high, f] - sums[1, low, f])
            if value > best:
                best, best_low, best_high = value, low, high
    return best_low, best_high


@kernel
def rate_edges(heuristic: int, sums: Floats, step: int, single: Floats, out: Floats) -> float:
    """Write a heuristic for adding each feature to the histogram's region; return its own merit.

    `single[f]` is feature f's best range over all rows, and the merit of that.
    """
    own = merit(sums[0, -1, 0], sums[1, -1, 0])
    if heuristic == 3:
        conditional_range(sums, step, out)
        return own
    for f in range(len(out)):
        if heuristic == 1:  # anomaly sum
            out[f] = own + single[f, 2]
        else:  # region intersection
            low, high = int(single[f, 0]), int(single[f, 1])
            out[f] = merit(sums[0, high, f] - sums[0, low, f], sums[1, high, f] - sums[1, low, f])
    return own
