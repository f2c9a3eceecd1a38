"""Noise processes of unit variance."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.jit import kernel
from rim_detector.sim.scenario import OdometryNoise

_BURST_TIME = 0.5  # s
_DRIFT_TIME = 300.0  # s


@kernel
def _autoregress(draws: Floats, lag_one: float) -> Floats:
    """Turn independent rows into a stationary AR(1) series, in place."""
    fresh = (1 - lag_one**2) ** 0.5
    for i in range(1, draws.shape[0]):
        for j in range(draws.shape[1]):
            draws[i, j] = lag_one * draws[i - 1, j] + fresh * draws[i, j]
    return draws


def wander(rng: np.random.Generator, shape: tuple[int, int], samples: float) -> Floats:
    """Gaussian columns that forget their past over that many samples."""
    return _autoregress(rng.standard_normal(shape), float(np.exp(-1 / samples)))


def twist_noise(rng: np.random.Generator, n: int, rate: float, noise: OdometryNoise) -> Floats:
    """(n, 6) noise on vx, vy and wz: half of it real motion, then half that only encoders see."""
    if np.isfinite(noise.tail):
        draws = rng.standard_t(noise.tail, (n, 6)) * np.sqrt(1 - 2 / noise.tail)
    else:
        draws = rng.standard_normal((n, 6))
    series = _autoregress(draws, float(noise.lag_one))
    if noise.bursts:
        series *= np.exp(noise.bursts * wander(rng, (n, 1), _BURST_TIME * rate) - noise.bursts**2)
    if noise.drift:
        series += noise.drift * wander(rng, (n, 6), _DRIFT_TIME * rate)
    series *= np.tile([noise.linear, noise.linear, noise.angular], 2) / np.sqrt(2)
    return series
