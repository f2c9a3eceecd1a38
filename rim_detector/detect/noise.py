"""Noise of independent rows: its scale, its outliers, and tables of it with no fault."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.search.columns import NO_SCALE

Draw = Callable[[np.random.Generator], Floats]  # residuals in which no region is shifted

CLIP = 3.5  # standard deviations; bounds any one row's influence on the search
MEDIAN_SQUARE = 0.455  # of a standard normal variable
_SAMPLE = 2000  # rows that are enough for a median or a scale


def median(values: Floats, share: float = 0.5) -> Floats:
    """Each column's median, or another quantile, from a sample of the rows."""
    ordered = np.sort(values[:: len(values) // _SAMPLE | 1], axis=0)
    return ordered[round(share * (len(ordered) - 1))]


def robust_scale(residuals: Floats) -> Floats:
    """Each column's standard deviation, were it normal, from its 90% point; never zero."""
    scale = median(np.abs(residuals - median(residuals)), 0.9) / 1.645
    # Residuals that are nearly all equal have no such point.
    scale = np.where(scale > NO_SCALE, scale, np.sqrt(np.mean(residuals**2, axis=0)))
    return np.where(scale > NO_SCALE, scale, 1.0)


def robust_covariance(residuals: Floats) -> Floats:
    """The covariance with outliers pulled in, kept invertible even if columns repeat."""
    scale = robust_scale(residuals)
    bounded = np.clip((residuals - median(residuals)) / scale, -CLIP, CLIP)
    scatter = np.atleast_2d(np.cov(bounded.T))
    floor = np.where(np.diag(scatter) > 0, 1e-3, 1.0)
    return (scatter + np.diag(floor)) * np.outer(scale, scale)


def clip(white: Floats, scale: Floats, limit: float = CLIP) -> Floats:
    """Residuals with outliers pulled in, without a bias that this alone would cause."""
    centre = median(white)
    bounded = np.clip(white, centre - limit * scale, centre + limit * scale)
    excess, mean = white - bounded, bounded.mean(axis=0)
    lopsided = excess.sum(axis=0) ** 2 > 2 * (excess**2).sum(axis=0)
    restored = np.clip(excess.mean(axis=0), np.minimum(-mean, 0), np.maximum(-mean, 0))
    return bounded + lopsided * restored


def looks_standard_normal(white: Floats) -> bool:
    """False if the variance, skew or kurtosis is clearly above a standard normal's."""
    n, k = white.shape
    square = white * white
    variance = square.mean(axis=0) + 1e-300
    skew = (square * white).mean(axis=0) / variance**1.5
    kurtosis = (square * square).mean(axis=0) / variance**2
    excess = (variance - 1) / np.sqrt(2), np.abs(skew) / np.sqrt(6), (kurtosis - 3) / np.sqrt(24)
    return bool(np.max(excess) * np.sqrt(n) < 2.5 + 0.5 * np.log(k))


def normal(white: Floats, rng: np.random.Generator) -> Floats:
    return np.clip(rng.standard_normal(white.shape), -CLIP, CLIP)


def shuffled(white: Floats, rng: np.random.Generator) -> Floats:
    """Right for noise of any shape, if it is the same everywhere."""
    centred = white - white.mean(axis=0)
    chance_mean = rng.standard_normal(len(white)) @ centred / len(white)
    return centred[rng.permutation(len(white))] + chance_mean


def flipped(white: Floats, rng: np.random.Generator) -> Floats:
    """Right for symmetric noise, however its size changes from row to row."""
    return white * rng.choice([-1.0, 1.0], (len(white), 1))


def resampled(white: Floats) -> list[Draw]:
    return [partial(shuffled, white), partial(flipped, white)]
