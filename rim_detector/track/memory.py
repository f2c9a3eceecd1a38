"""The rolling buffer of blocks, which also holds on to the evidence of each RIM."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.track.blocks import Blocks

KEPT_PER_RIM = 200  # blocks
_MARGIN = 10  # healthy blocks either side of a visit, which show where the region ends


def trimmed(blocks: Blocks, capacity: int, rims: Iterable[Bools]) -> Blocks:
    """The newest `capacity` blocks, and the older ones that the RIMs still need."""
    keep = np.arange(len(blocks)) >= len(blocks) - capacity
    if keep.all():
        return blocks
    for rows in rims:
        near = np.convolve(_newest(rows, KEPT_PER_RIM), np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN]
        # After a long stay inside, only old blocks show that it has an outside at all.
        keep |= (near > 0) | _newest(~rows, capacity // 3)
    return blocks[keep]


def _newest(rows: Bools, count: int) -> Bools:
    return rows & (np.cumsum(rows[::-1])[::-1] <= count)
