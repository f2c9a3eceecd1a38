"""Learns the noise of a residual from its block means."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.blocks import window_sum

BLOCK = 0.5  # s
_FEW_SECONDS, _SURROUNDINGS, _SLOW = 4, 24, 12  # reach of windows, in blocks


def fit_variance(squares: Floats, terms: Floats, floor: Floats, cap: float = 25.0) -> Floats:
    """Weights of the columns of `terms`, at least `floor`, whose sum predicts the squares.

    Multiplicative likelihood updates from an even split: terms that the data cannot tell apart
    go on sharing the noise. No square counts as more than `cap` times its variance.
    """
    typical = terms.mean(axis=0)
    share = 2 * np.median(squares) / len(floor) / (typical + 0.01 * typical.max() / len(terms))
    weights = np.maximum(np.where(typical > 1e-6, share, 0.0), floor)
    for _ in range(20):
        variance = terms @ weights
        seen = terms.T @ (np.minimum(squares, cap * variance) / variance**2)
        weights = np.maximum(weights * seen / (terms.T @ (1 / variance) + 1e-30), floor)
    return weights


def window_mean(error: Floats, weight: Floats, reach: int) -> tuple[Floats, Floats]:
    """The weighted mean around each block, and its variance if blocks were independent."""
    variance = 1 / window_sum(weight, reach)
    return window_sum(weight * error, reach) * variance, variance


def long_run_factor(error: Floats, variance: Floats) -> float:
    """By how much means over a few seconds vary more than independent blocks would.

    Each is compared with its surroundings, which leaves drift out. A short run says little, so
    its estimate leans towards 1 and errs upwards.
    """
    error = np.clip(error, -5 * np.sqrt(variance), 5 * np.sqrt(variance))
    near, near_variance = window_mean(error, 1 / variance, _FEW_SECONDS)
    wide, wide_variance = window_mean(error, 1 / variance, _SURROUNDINGS)
    factor = np.mean((near - wide) ** 2 / (near_variance - wide_variance + 1e-30))
    windows = len(error) / (2 * _FEW_SECONDS + 1)
    return float((windows * factor + 1) / (windows + 1) * (1 + 2 / np.sqrt(windows)))


def drift(error: Floats, variance: Floats) -> tuple[float, float]:
    """The SD of means over a dozen seconds that the long-run variance clearly leaves over, and the
    SD that the run cannot rule out."""
    mean, noise = window_mean(error, 1 / variance, _SLOW)
    windows = len(error) / (2 * _SLOW + 1)
    ratio, chance = np.mean(mean**2 / noise), 2.5 * np.sqrt(1.5 / windows)
    if ratio < 1 + chance:
        return 0.0, float(np.sqrt(max(ratio * (1 + chance) - 1, 0.0) * np.median(noise)))
    weight = 1 / (noise + np.median(mean**2)) ** 2
    found = float(np.sqrt(max(np.average(mean**2 - noise, weights=weight), 0.0)))
    return found, found
