"""The context as the hot loops read it: free of units, in single precision, and binned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap
from rim_detector.jit import kernel
from rim_detector.region import Region

NO_SCALE = 1e-60  # a spread below this counts as none, since its square would underflow
_SAMPLE = 512  # rows that place the bins
_CHUNK = 512  # rows transposed at a time, to stay in cache
_FAR = 1e6  # in spreads; keeps squares finite in single precision
# An angle gets a column per cut of the circle, so that any arc under 240° is a range in one.
_TURNS = (2 * np.pi / 3, -2 * np.pi / 3)


class Columns(NamedTuple):
    """Column c is (feature `source[c]` - `origin[c]`) / `spread[c]`, wrapped if it is an angle."""

    values: Floats  # (d, n), NaN where missing
    codes: Ints  # (n, d) quantile bins; `bins` where missing
    bins: int
    source: Ints
    origin: Floats
    spread: Floats
    angular: Bools

    def select(self, columns: Bools) -> Columns:
        codes = np.ascontiguousarray(self.codes[:, columns])
        rest = self.source[columns], self.origin[columns], self.spread[columns]
        return Columns(self.values[columns], codes, self.bins, *rest, self.angular[columns])

    def around(self, features: list[int], rows: Bools) -> Ints:
        """The features' columns; for an angle, the one that is cut farthest from these rows."""
        chosen = np.array(features, np.int64)
        for j in np.flatnonzero(self.angular[chosen]):
            columns = np.flatnonzero(self.source == chosen[j])
            offsets = self.values[columns][:, rows] * self.spread[columns, None]
            chosen[j] = columns[np.nansum(offsets**2, axis=1).argmin()]
        return chosen

    def region(self, used: Ints, ellipsoid: Floats, names: Sequence[str]) -> Region:
        """FARO's ellipsoid in these columns, in the features' own units and order."""
        m, order = len(used), np.argsort(self.source[used])
        axes = np.linalg.inv(ellipsoid[:m, 1 : m + 1]) * self.spread[used, None]
        center = self.origin[used] - axes @ ellipsoid[:m, 0]
        used, axes, center = used[order], axes[order], center[order]
        center = np.where(self.angular[used], wrap(center), center)
        features = tuple(names[feature] for feature in self.source[used])
        return Region(features, center, axes @ axes.T, np.zeros(m, int), self.angular[used])


def make_columns(context: Floats, angles: list[int]) -> Columns:
    """A column for every feature, in order, then the extra ones of the angles."""
    n, d = context.shape
    source = np.array([*range(d), *np.repeat(angles, len(_TURNS))], np.int64)
    turn = np.concatenate([np.zeros(d), np.tile(_TURNS, len(angles))])
    angular = np.isin(source, angles)

    rows = np.random.default_rng(0).choice(n, _SAMPLE, replace=False) if n > _SAMPLE else slice(n)
    sample = np.ascontiguousarray(context[rows].T[source])
    sample[~np.isfinite(sample)] = np.nan
    sample[angular] = wrap(sample[angular] - turn[angular, None])
    sample.sort(axis=1)
    bins = 16 if n <= 4096 else 32
    quantiles = _quantiles(sample, bins)
    for column in np.flatnonzero(~(quantiles[:, -1] > quantiles[:, 0])):
        # The sample may have missed a feature that is seldom present, or seldom varies.
        present = context[:, source[column]]
        present = present[np.isfinite(present)]
        if len(present) and not angular[column]:
            quantiles[column] = _quantiles(np.sort(present)[None], bins)[0]

    middle = np.where(angular, 0.0, np.nan_to_num(quantiles[:, bins // 2]))
    spread = quantiles[:, -2] - quantiles[:, 1]
    spread = np.where(spread > NO_SCALE, spread, quantiles[:, -1] - quantiles[:, 0])
    spread = np.where(spread > NO_SCALE, spread, 1.0)
    edges = ((quantiles[:, 1:-1] - middle[:, None]) / spread[:, None]).astype(np.float32)
    # A value that fills several bins, such as a zero command, gets a bin of its own.
    edges[:, :-1] -= np.float32(1e-5) * (edges[:, :-1] == edges[:, 1:])
    values, codes = np.empty((len(source), n), np.float32), np.empty((n, len(source)), np.uint8)
    columns = Columns(values, codes, bins, source, middle + turn, spread, angular)
    _fill(context, edges, columns)
    return columns


def _quantiles(ordered: Floats, bins: int) -> Floats:
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    return np.take_along_axis(ordered, last[:, None] * np.arange(bins + 1) // bins, axis=1)


@kernel
def _fill(context: Floats, edges: Floats, columns: Columns) -> None:
    values, codes, bins, source, origins, spreads, angular = columns
    offset, count = np.zeros(_CHUNK), np.zeros(_CHUNK, np.float32)
    for start in range(0, len(context), _CHUNK):
        rows = context[start : start + _CHUNK]
        row_codes = codes[start : start + _CHUNK]
        for column in range(len(source)):
            out = values[column][start : start + _CHUNK]
            feature, origin, scale = source[column], origins[column], 1 / spreads[column]
            for i in range(len(rows)):
                offset[i] = rows[i, np.uint64(feature)] - origin
            for i in range(len(rows) if angular[column] else 0):
                offset[i] -= 2 * np.pi * np.floor(offset[i] / (2 * np.pi) + 0.5)
            for i in range(len(out)):
                bounded = np.minimum(np.maximum(offset[i] * scale, -_FAR), _FAR)
                out[i] = bounded if abs(offset[i]) < np.inf else np.nan
            for i in range(len(out)):
                count[i] = np.float32(0 if out[i] == out[i] else bins)
            for edge in edges[column]:
                for i in range(len(out)):
                    count[i] += np.float32(out[i] > edge)
            for i in range(len(rows)):
                row_codes[i, np.uint64(column)] = np.int32(count[i])
