"""The test of a stream: a union bound, paid from a budget per hour. docs/method.md derives it."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.extent import Extent
from rim_detector.detect.shift import shift_at, solve
from rim_detector.detect.window import CLIP, ResidualWindow, standard_error

_NATS_PER_PARAMETER = 2.5
_LAGS = 4  # blocks


def log_p_value(window: ResidualWindow, extent: Extent, z: float) -> float:
    """A union bound over extents, residuals, terms, signs and both tests. It may exceed 0."""
    z = max(z, 1.0)
    log_tail = -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))  # Mills' bound
    return log_tail + _log_choices(window, extent) + math.log(4 * 4 * len(window.schema.residuals))


def _log_choices(window: ResidualWindow, extent: Extent) -> float:
    """Log of the effective number of extents of this kind that a search could have picked."""
    region, prior, m = extent.region, window.prior, len(extent.region.features)
    parameters = m * (m + 3) // 2 - np.count_nonzero(region.open_side) + extent.switches
    # Half of the budget goes to the usual causes, and the rest is split by number of features.
    usual = [(), prior.place, *((name,) for name in (*prior.signed, *prior.monotonic))]
    others = 2**m * math.comb(max(len(window.names), m), m)
    sets = (len(usual) if region.features in usual else others) * 2 ** len(region.absolute)
    return _NATS_PER_PARAMETER * int(parameters) + math.log(2 * sets)


def excess_z(
    window: ResidualWindow, extent: Extent, rows: Bools, weight: Floats, others: Floats
) -> float:
    """By how many standard errors the clearest shift in `rows` exceeds the tolerance.

    It must show beyond what the shifts of `others` could account for, or away from them.
    """
    low, high = window.allowed(others, window.tolerance)
    best = -math.inf
    for core in _cores(window, extent, rows):
        index = np.flatnonzero(core)
        apart = np.abs(others[index]) <= window.tolerance[index] / 2
        arrays = window.terms[index], window.blocks.residual[index], low[index], high[index]
        for share in (True,) if apart.all() else (True, apart):
            best = max(best, _excess_z(*arrays, weight[index] * share))
    return best


def _cores(window: ResidualWindow, extent: Extent, rows: Bools) -> list[Bools]:
    """`rows` and, for a one-sided range, the same range with its bound moved inwards.

    Blocks just past the bound are partly on its other side, which dilutes the shift.
    """
    region = extent.region
    if len(region.features) != 1 or not region.open_side[0] or not rows.any():
        return [rows]
    values = window.columns(region.features)[:, 0]
    depth = (np.abs(values) if region.absolute else values) * region.open_side[0]
    return [rows, *(rows & (depth > bound) for bound in np.quantile(depth[rows], (0.2, 0.4)))]


def bounded(residual: Floats, low: Floats, high: Floats, weight: Floats) -> Floats:
    """Residuals from the middle of what is allowed, with no block counting for too much."""
    reach = CLIP * standard_error(weight)
    return np.clip(residual, low - reach, high + reach) - (high + low) / 2


def _excess_z(terms: Floats, residual: Floats, low: Floats, high: Floats, weight: Floats) -> float:
    residual, half = bounded(residual, low, high, weight), (high - low) / 2
    # A shift in two terms would pass for noise in the test of each, so their best mix is one more.
    weighted = (terms * weight[..., None]).transpose(1, 2, 0)
    mix = solve(weighted @ terms.transpose(1, 0, 2), (weighted * residual.T[:, None]).sum(axis=2))
    terms = np.dstack([terms, shift_at(terms, mix)])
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
    # The mix was fitted, so its z is a χ with three degrees of freedom, whose tail is z² higher.
    z[:, -1] -= np.log(np.maximum(z[:, -1], 1) ** 2 + 1) / np.maximum(z[:, -1], 1)
    return float(z[side != 0].max(initial=-np.inf))
