"""Gains between two views of the motion, with standard errors that survive arithmetic.

An estimate is an array: its value, then its jackknife replicates, each without one stretch of the
run. Any formula of estimates is thus an estimate. NaN means that the run cannot tell.
"""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.blocks import robust_sd

STRETCHES = 16
ONE = np.ones(1 + STRETCHES)
UNKNOWN = np.nan * ONE
_LEAST_BLOCKS = 8
_LEAST_MOTION = 0.05  # m/s or rad/s, as a root sum of squares that no other regressor explains
_TUKEY = 4.685
_UNEXPLAINED = 0.5  # share of a reading beyond which it is not seen to follow at all
_EXCEPTIONS = 0.15  # share of the motion that may be sound, for an error to hold everywhere
_CLEAR = 4.5  # standard errors


def sd(estimate: Floats) -> float:
    return float(np.std(estimate[1:]) * np.sqrt(STRETCHES - 1))


def exceeds(error: Floats, threshold: float) -> bool:
    """Whether an error is clearly not zero, and probably beyond the threshold."""
    return bool(abs(error[0]) > max(threshold + 2 * sd(error), _CLEAR * sd(error)))


def within(error: Floats, threshold: float) -> bool:
    return bool(abs(error[0]) + 2 * sd(error) < threshold)


def regress(
    reading: Floats, design: Floats, ideal: Floats | None = None, most_noise: float = np.inf
) -> Floats:
    """The robust estimates of reading = design @ gains, from blocks in time order.

    A gain that differs from its `ideal` in only a part of the run is given as ideal: that is a RIM.
    One that comes and goes quickly looks like noise, unless `most_noise` says what share of the
    reading that can be.
    """
    gains = np.tile(UNKNOWN, (design.shape[1], 1))
    rows = np.isfinite(reading) & np.isfinite(design).all(axis=1)
    reading, design = reading[rows], design[rows]
    if len(reading) < _LEAST_BLOCKS:
        return gains
    ridge = 1e-9 * np.eye(design.shape[1])
    excited = np.diag(np.linalg.inv(design.T @ design + ridge)) < _LEAST_MOTION**-2
    design, ridge = design[:, excited], ridge[excited][:, excited]
    # Wheels at rest read exactly zero, which says nothing about their noise.
    varying = design[:, np.ptp(design, axis=0) > 0] if excited.any() else design
    active = np.abs(varying).max(axis=1, initial=0) > _LEAST_MOTION / 5
    if not active.any():
        return gains

    def solve(weight: Floats) -> Floats:
        weighted = design.T * weight[..., None, :]
        return np.linalg.solve(weighted @ design + ridge, (weighted @ reading)[..., None])[..., 0]

    size = float(np.sqrt(np.mean(reading**2))) + 1e-6
    floor = 1e-3 * size
    stretch = np.arange(len(reading)) * STRETCHES // len(reading)
    kept = stretch != np.arange(-1, STRETCHES)[:, None]
    # Least absolute deviations find the commonest behaviour, and Tukey's weights keep to it.
    weight = np.ones(len(reading))
    for _ in range(20):
        error = reading - design @ solve(weight)
        weight = floor / np.maximum(np.abs(error), floor)
    noise = max(robust_sd(error[active]), floor)
    for _ in range(8):
        found = solve(kept * (1e-6 + np.maximum(1 - (error / (_TUKEY * noise)) ** 2, 0) ** 2))
        error = reading - found @ design.T

    error, large = error[0], np.abs(reading) >= np.quantile(np.abs(reading), 0.8)
    if not np.median(np.abs(error[large])) < _UNEXPLAINED * np.median(np.abs(reading[large])):
        return gains
    if ideal is not None:
        found = found - (found[0] - ideal[excited]) * [
            _has_exceptions(error, column * excess, min(3 * noise, most_noise * size))
            for column, excess in zip(design.T, found[0] - ideal[excited], strict=True)
        ]
    gains[excited] = found.T
    return gains


def _has_exceptions(error: Floats, effect: Floats, noise: float) -> bool:
    """Whether many of the blocks that should show an effect clearly do without it."""
    without = (np.abs(error + effect) < np.abs(error)) & (np.abs(error) > noise)
    return bool(effect**2 @ without > _EXCEPTIONS * (effect**2).sum())
