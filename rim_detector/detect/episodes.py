"""Rows of a table that are not independent: copies, and episodes with an error of their own."""

from __future__ import annotations

from functools import partial

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.noise import Draw, flipped, shuffled
from rim_detector.detect.series import MIN_ROWS, Bands, Series

_FEWEST = 8  # episodes that a column plainly numbers
_MANY = 30  # distinct rows or episodes
_PROBED = 2000  # rows


def distinct_rows(context: Floats, residuals: Floats) -> Bools:
    """False for copies. Repeated trials are none: their residuals differ as others do."""
    keep = np.ones(len(context), bool)
    if len(np.unique(residuals[:, 0])) == len(residuals):
        return keep
    same_context, same_residual = _labels(context), _labels(residuals)
    _, first, same = np.unique(same_context + 1j * same_residual, True, True)

    def pairs(labels: Ints) -> float:
        counts = np.bincount(labels)
        return float(counts @ (counts - 1.0)) + 1e-9

    differ = 1 - pairs(same) / pairs(same_context)
    by_chance = 1 - pairs(same_residual) / (len(keep) * (len(keep) - 1))
    if same_context.max() >= _MANY and differ < 0.1 * by_chance:
        keep = np.isin(np.arange(len(keep)), first)
    return keep


def _labels(rows: Floats) -> Ints:
    """Equal rows get equal labels."""
    weights = np.random.default_rng(0).integers(2**62, size=rows.shape[1], dtype=np.uint64) | 1
    bits = np.ascontiguousarray(rows).view(np.uint64)
    return np.unique((bits ^ (bits >> np.uint64(32))) @ weights, return_inverse=True)[1]


def episode_column(context: Floats) -> int | None:
    """A column of whole numbers, each of which has one stretch of rows or its own conditions."""
    probe = context[:: len(context) // _PROBED + 1]
    for column in np.flatnonzero((probe == np.round(probe)).all(axis=0)):
        values = context[:, column]
        _, first, labels = np.unique(values, return_index=True, return_inverse=True)
        if not (_FEWEST <= len(first) <= len(values) / 2 and np.isfinite(values).all()):
            continue
        # A count that is taken up again, as after a break, is still one.
        in_stretches = np.count_nonzero(np.diff(values)) < 1.2 * len(first)
        rows = slice(None, None, len(context) // _PROBED + 1)
        constant = (context[first][labels[rows]] == probe).all(axis=0) & (np.ptp(probe, axis=0) > 0)
        if in_stretches or constant.sum() > 1:
            return int(column)
    return None


def differ_widely(labels: Ints, residuals: Floats) -> bool:
    """Whether most episodes have an error of their own, or there are too many to tell.

    A few that differ are the levels of a setting in a sorted table, and a RIM.
    """
    counts = np.bincount(labels)
    if len(counts) >= _MANY:
        return True
    means = np.array([np.bincount(labels, column) / counts for column in residuals.T]).T
    within = (residuals - means[labels]).std(axis=0)
    apart = np.abs(means - np.median(means, axis=0)) * np.sqrt(counts)[:, None]
    return bool((np.median(apart, axis=0) > within).any())


class Episodes(Bands):
    """Two bands: the episodes' means, and the rows about them. `labels` count up in row order."""

    def __init__(self, labels: Ints, in_order: bool, white: Floats) -> None:
        self._labels, self._in_order, self._sizes = labels, in_order, np.bincount(labels)[:, None]
        count = len(self._sizes)
        super().__init__(white, [0, count], [count, max(len(white) - count, 1)])

    def _transform(self, values: Floats) -> Floats:
        means = np.array([np.bincount(self._labels, one) for one in values.T]).T / self._sizes
        return np.vstack([means * np.sqrt(self._sizes), values - means[self._labels]])

    def draws(self) -> list[Draw]:
        """The wild cluster bootstrap, and the same with the means given to other episodes."""
        count = len(self._sizes)
        means = self._spectrum[:count] / np.sqrt(self._sizes)
        others: list[Draw] = [partial(shuffled, means)]
        if self._in_order and count >= MIN_ROWS:
            others = Series(means).draws()[:1]
        # A few episodes have too few signs, so each is cut into stretches.
        order = np.argsort(self._labels, kind="stable")
        within = np.argsort(order) - (np.cumsum(self._sizes) - self._sizes[:, 0])[self._labels]
        cuts = -(-_MANY // count)
        pieces = self._labels * cuts + within * cuts // self._sizes[self._labels, 0]

        def draw(of_means: Draw, rng: np.random.Generator) -> Floats:
            signs = flipped(np.ones((count * cuts, 1)), rng)[pieces]
            return of_means(rng)[self._labels] + signs * self._spectrum[count:]

        others.insert(0, partial(flipped, means))
        return [partial(draw, one) for one in others]
