"""Means over short stretches of time, which tame noise that alternates or is correlated."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats


class Blocks:
    """The chosen samples, grouped into stretches of `width` seconds."""

    def __init__(self, time: Floats, rows: Bools, width: float) -> None:
        self._rows = rows
        _, self._starts, self.count = np.unique(
            time[rows] // width, return_index=True, return_counts=True
        )
        self.time = self.mean(time)

    def __len__(self) -> int:
        return len(self.count)

    def mean(self, values: Floats) -> Floats:
        """Of (n,) or (n, k) values, one for each sample, chosen or not."""
        return (np.add.reduceat(values[self._rows], self._starts).T / self.count).T

    def spread(self, chosen: Bools) -> Bools:
        """The samples of these blocks."""
        rows = self._rows.copy()
        rows[self._rows] = np.repeat(chosen, self.count)
        return rows


def window_sum(values: Floats | Bools, reach: int) -> Floats:
    """The sum of each value and the `reach` on either side of it."""
    total = np.concatenate([[0.0], np.cumsum(values)])
    index = np.arange(len(values))
    return total[np.minimum(index + reach + 1, len(values))] - total[np.maximum(index - reach, 0)]


def running_median(values: Floats, reach: int) -> Floats:
    padded = np.pad(values, reach, mode="reflect")
    return np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), axis=1)


def weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order][total.searchsorted(total[-1] / 2)])


def robust_sd(values: Floats) -> float:
    """About zero, from the median size."""
    return 1.4826 * float(np.median(np.abs(values)))
