"""The anomaly value ½ S₁ᵀ S₂⁻¹ S₁ (FS-RIM, equation 5), from sums over rows."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel

# A pivot this small, beside its diagonal or an average row's, is a parameter with no evidence.
_SINGULAR = 1e-9
# Regions are ranked as if they also held this many rows with no shift. There are far more small
# regions than large ones, and without it the luckiest of them would win.
PRIOR_ROWS = 4.0


class Evidence:
    """What each row says about a shift Δz = Hβ: s1 = HᵀΣ⁻¹Δz (n, p) and s2 = HᵀΣ⁻¹H (n, p, p).

    A column of `stats` is s1, then the lower triangle of s2, whose row j starts at `first[j]`,
    so a block-diagonal s2 costs only its blocks. `unit` scales the parameters to a mean s2 of 1.
    """

    def __init__(self, s1: Floats, s2: Floats) -> None:
        n, p = s1.shape
        information = np.einsum("ijj->j", s2) / max(n, 1)
        self.unit = 1 / np.sqrt(np.where(information > 0, information, 1.0))
        self.first = (s2.any(axis=0) | np.eye(p, dtype=bool)).argmax(axis=1)
        row, column = np.nonzero(np.tri(p, dtype=bool) & (np.arange(p) >= self.first[:, None]))
        self._entries = row, column
        self.stats = np.empty((p + len(row), n))
        self.stats[:p] = (s1 * self.unit).T
        self.stats[p:] = (s2[:, row, column] * (self.unit[row] * self.unit[column])).T

    def with_s1(self, s1: Floats) -> Evidence:
        """The evidence of other residuals under the same model."""
        other = copy.copy(self)
        other.stats = self.stats.copy()
        other.stats[: len(self.first)] = (s1 * self.unit).T
        other.__dict__.pop("directions", None)
        return other

    def merit(self, inside: Bools) -> float:
        """The anomaly, shrunk as the search does to rank regions."""
        anomaly, shift = self._fit(inside)
        rows = 2 * anomaly / (float(shift @ self._mean_s2 @ shift) + 1e-300)
        return anomaly * rows / (rows + PRIOR_ROWS)

    def anomaly(self, inside: Bools) -> float:
        """The log-likelihood ratio of the best shift of these rows against none."""
        return self._fit(inside)[0]

    def shift(self, inside: Bools) -> Floats:
        """S₂⁻¹ S₁, with 0 for parameters that these rows say nothing about."""
        return self._fit(inside)[1] * self.unit

    @cached_property
    def directions(self) -> Floats:
        """Shifts that span all others, one a row, starting where the residuals scatter most."""
        p = len(self.first)
        if p == 1:
            return np.ones((1, 1))
        s1, (values, vectors) = self.stats[:p], np.linalg.eigh(self._mean_s2)
        white = vectors / np.sqrt(np.maximum(values, _SINGULAR))
        axes = np.linalg.eigh(white.T @ (s1 @ s1.T) @ white)[1]
        return np.ascontiguousarray((white @ axes).T[::-1])

    @cached_property
    def _mean_s2(self) -> Floats:
        p = len(self.first)
        s2, (row, column) = np.zeros((p, p)), self._entries
        s2[row, column] = s2[column, row] = self.stats[p:].mean(axis=1)
        return s2

    def _fit(self, inside: Bools) -> tuple[float, Floats]:
        shift = np.empty(len(self.first))
        return fit_shift(self.stats, self.first, np.ascontiguousarray(inside, bool), shift), shift


@kernel
def anomaly_between(sums: Floats, start: int, end: int, first: Ints, work: Floats) -> float:
    """The anomaly of `sums[end] - sums[start]`, by an LDLᵀ factorisation that it leaves in `work`.

    `work` is (p + 2, p): the rows of L, then 1 / D, then L⁻¹ S₁.
    """
    p = len(first)
    at, total = p, 0.0
    for j in range(p):
        s1 = sums[end, j] - sums[start, j]
        explained = 0.0
        for k in range(first[j], j):
            entry = sums[end, at] - sums[start, at]
            at += 1
            for i in range(max(first[j], first[k]), k):
                entry -= work[j, i] * work[k, i]  # row j is still L·D here
            work[j, k] = entry
        for k in range(first[j], j):
            factor = work[j, k] * work[p, k]
            explained += factor * work[j, k]
            s1 -= factor * work[p + 1, k]
            work[j, k] = factor
        diagonal = sums[end, at] - sums[start, at]
        at += 1
        pivot = diagonal - explained
        work[p, j] = 1 / pivot if pivot > _SINGULAR * (diagonal + 1) else 0.0
        work[p + 1, j] = s1
        total += s1 * s1 * work[p, j]
    return total / 2


@kernel
def fit_shift(stats: Floats, first: Ints, inside: Bools, shift: Floats) -> float:
    """The anomaly of the rows inside. Writes their shift."""
    p = len(first)
    sums, work = np.zeros((2, len(stats))), np.zeros((p + 2, p))
    for stat in range(len(stats)):
        total = 0.0
        for i in range(len(inside)):
            total += stats[stat, i] * inside[i]
        sums[1, stat] = total
    anomaly = anomaly_between(sums, np.int64(0), np.int64(1), first, work)  # type: ignore[arg-type]
    for j in range(p - 1, -1, -1):
        shift[j] = work[p + 1, j] * work[p, j]
        for k in range(j + 1, p):
            shift[j] -= work[k, j] * shift[k]
    return anomaly


@kernel
def project(stats: Floats, first: Ints, shift: Floats, scalar: Floats) -> None:
    """Write each row's scalar (s1, s2) for multiples of one shift, scaled to a mean s2 of 1.

    The hot loops see only these two numbers, so their cost does not grow with the parameters.
    """
    n, p = stats.shape[1], len(first)
    weight = np.zeros(len(stats))
    largest, at = 1e-300, p
    for j in range(p):
        largest = max(largest, abs(shift[j]))
    for j in range(p):
        weight[j] = shift[j] / largest
        for k in range(first[j], j + 1):
            weight[at] = weight[j] * weight[k] * (1 if k == j else 2)
            at += 1
    for i in range(n):
        scalar[0, i] = scalar[1, i] = 0
    for stat in range(len(stats)):
        target, factor = scalar[0 if stat < p else 1], weight[stat]
        for i in range(n):
            target[i] += np.float32(stats[stat, i] * factor)
    total = 1e-30
    for i in range(n):
        total += scalar[1, i]
    scale = np.float32(np.sqrt(n / total))
    for i in range(n):
        scalar[0, i] *= scale
        scalar[1, i] = abs(scalar[1, i] * scale) * scale
