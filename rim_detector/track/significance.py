"""The test that confirms a RIM. docs/method.md derives it."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.extent import Extent
from rim_detector.track.finding import PLACE
from rim_detector.track.scene import CLIP, Scene, standard_error

_NATS_PER_PARAMETER = 2.5
USUAL = ((), PLACE, ("cmd_vx",), ("cmd_vy",), ("cmd_wz",), ("battery_voltage",))
_LAGS = 4  # blocks


def log_choices(extent: Extent, n_features: int) -> float:
    """Log of the effective number of extents of this kind that a search could have picked."""
    region, m = extent.region, len(extent.region.features)
    parameters = m * (m + 3) // 2 - np.count_nonzero(region.open_side) + extent.window_ends
    # Half of the budget goes to the usual causes, and the rest is split by number of features.
    sets = len(USUAL) if region.features in USUAL else 2**m * math.comb(max(n_features, m), m)
    return _NATS_PER_PARAMETER * int(parameters) + math.log(2 * sets)


def excess_z(scene: Scene, rows: Bools, weight: Floats, others: Floats) -> float:
    """By how many standard errors the clearest shift in `rows` exceeds the tolerance.

    It must show beyond what the shifts of `others` could account for, or away from them.
    """
    z = _excess_z(scene, rows, weight, others)
    apart = np.abs(others) <= scene.tolerance / 2
    return z if apart[rows].all() else max(z, _excess_z(scene, rows, weight * apart, others))


def _excess_z(scene: Scene, rows: Bools, weight: Floats, others: Floats) -> float:
    weight, terms = weight[rows], scene.terms[rows]
    low, high = (bound[rows] for bound in scene.allowed(others, scene.tolerance))
    reach = CLIP * standard_error(weight)
    middle, half = (high + low) / 2, (high - low) / 2
    residual = np.clip(scene.blocks.residual[rows], low - reach, high + reach) - middle

    weighted = terms * weight[..., None]
    information = (weighted * terms).sum(axis=0) + 1e-300
    side = np.sign((weighted * residual[..., None]).sum(axis=0))
    excess = side * residual[..., None] - np.sign(terms) * half[..., None]
    total = (weighted * excess).sum(axis=0)

    # The region may be noisier than the rest, as rough ground is: Newey-West variance inside.
    scores = weighted * (excess - terms * total / information)
    observed = (scores**2).sum(axis=0)
    for lag in range(1, _LAGS + 1):
        observed += 2 * (1 - lag / (_LAGS + 1)) * (scores[lag:] * scores[:-lag]).sum(axis=0)
    z = total / np.sqrt(np.maximum(information, observed))
    return float(z[side != 0].max(initial=-np.inf))


def log_p_value(scene: Scene, z: float, choices: float) -> float:
    """A union bound over regions, residuals, terms, signs and both tests. It may exceed 0."""
    z = max(z, 1.0)
    log_tail = -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))  # Mills' bound
    return log_tail + choices + math.log(4 * scene.terms[0].size)
