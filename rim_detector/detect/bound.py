"""The test of a stream: a union bound, paid from a budget per hour. docs/method.md derives it."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.extent import Extent
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.spread import SpreadWindow
from rim_detector.detect.shift import normal_equations, solve
from rim_detector.detect.window import CLIP, ResidualWindow, standard_error
from rim_detector.jit import kernel, packed

_NATS_PER_PARAMETER = 2.5
_UNFITTED = 2.5  # standard errors
_EDGE = 0.3  # of a region's blocks
_LAGS = 4  # blocks


def log_p_value(
    window: ResidualWindow, extent: Extent, weight: Floats, others: Floats, confirmed: bool = False
) -> float:
    """A union bound over extents, residuals, terms and signs. It may exceed 0.

    A RIM that is `confirmed` already is held to half the tolerance, or one near it would flicker.
    """
    parameters = _parameters(window, extent)
    if isinstance(window, EventWindow):
        return _log_p_of_episodes(window, extent, others)
    z = excess_z(window, extent, weight, others, window.tolerance / (1 + confirmed))
    if z > 0 and not (confirmed or parameters):
        # Nothing was fitted, so the full proof is needed only that it is not half as large.
        z = min(z + _UNFITTED, excess_z(window, extent, weight, others, window.tolerance / 2))
    z = max(z, 1.0)
    log_tail = -z * z / 2 - math.log(z * math.sqrt(2 * math.pi))  # Mills' bound
    shifts = 2 * 4 * len(window.schema.residuals) * (1 + others.any())
    log_p = log_tail + _NATS_PER_PARAMETER * parameters + math.log(shifts * _sets(window, extent))
    if isinstance(window, SpreadWindow) and window.smooth and parameters and not extent.switches:
        bursts = window.bursts(extent.region.features)
        return min(log_p, _log_p_of_episodes(bursts, extent, others)) + math.log(2)
    return log_p


def _log_p_of_episodes(window: EventWindow, extent: Extent, others: Floats) -> float:
    # Half of their budget goes to places, which is where they nearly always are.
    features, prior = extent.region.features, window.prior
    sets = 2 ** len(prior.signed) if prior.are_signed(features) else _sets(window, extent)
    sets = 1 if features == prior.place else sets
    log_p = window.log_p_value(extent.region, others, _parameters(window, extent))
    return log_p + math.log(2 * sets)


def _parameters(window: ResidualWindow, extent: Extent) -> int:
    """How many numbers a search has picked for an extent. A command's bound at 0 is not one."""
    region = extent.region
    if values := sum(map(len, region.categories.values())):
        rest = [i for i, name in enumerate(region.features) if name not in region.categories]
        return values + _parameters(window, replace(extent, region=region.marginal(rest)))
    if len(region.features) == 1:
        given = {math.inf, 0.0} if window.prior.are_signed(region.features) else {math.inf}
        return sum(abs(end) not in given for end in region.bounds(0)) + extent.switches
    numbers = len(region.center) + np.count_nonzero(np.triu(region.shape))
    return int(numbers - np.count_nonzero(region.open_side)) + extent.switches


def _sets(window: ResidualWindow, extent: Extent) -> int:
    """Half of the budget goes to the usual causes, and the rest is split by number of features."""
    region, prior, m = extent.region, window.prior, len(extent.region.features)
    usual = [(), prior.place, window.pose, *((name,) for name in (*prior.signed, *prior.monotonic))]
    others = 2**m * math.comb(max(len(window.names), m), m)
    return 2 * (len(usual) if region.features in usual else others) * 2 ** len(region.absolute)


def excess_z(
    window: ResidualWindow, extent: Extent, weight: Floats, others: Floats, tolerance: Floats
) -> float:
    """By how many standard errors the clearest shift in an extent exceeds the tolerance.

    It must show beyond what the shifts of `others` could account for, or away from them.
    """
    best = -math.inf
    for core in _cores(window, extent, extent.rows(window)):
        if not len(index := np.flatnonzero(core)):
            continue
        low, high = window.allowed(others, tolerance, index)
        terms, residual = window.terms[index], window.blocks.residual[index]
        apart = np.abs(others[index]) <= window.tolerance[index] / 2
        # Where the noise differs, a few quiet blocks would outweigh all that show the shift.
        declared = window.blocks.weight[index]
        share = np.divide(weight[index], declared, out=declared * 0, where=declared > 0)
        noisiest = declared * (share > 0) * share.min(axis=0, where=share > 0, initial=1)
        for own in (noisiest, *([] if apart.all() else [weight[index] * apart])):
            arrays = terms, *excesses(residual, low, high, own), own
            best = max(best, _excess_z(*map(packed, arrays)))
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
    return [rows, rows & (depth > np.sort(depth[rows])[int(_EDGE * rows.sum())])]


def excesses(residual: Floats, low: Floats, high: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """How far residuals lie above `high` and below `low`, with no block counting for too much.

    The limit holds both ways, or on a precise robot one healthy block would cancel many others.
    """
    reach = CLIP * standard_error(weight)
    return np.clip(residual - high, -reach, reach), np.clip(low - residual, -reach, reach)


@kernel
def _excess_z(terms: Floats, above: Floats, below: Floats, weight: Floats) -> float:
    """The largest z of any term of any residual."""
    n, k, t = terms.shape
    centred = np.empty((n, k))
    for i in range(n):
        for axis in range(k):
            centred[i, axis] = (above[i, axis] - below[i, axis]) / 2
    # A shift in two terms would pass for noise in the test of each, so their best mix is one more.
    s1, s2 = normal_equations(terms, centred, weight)
    mix, term, scores, best = solve(s2, s1), np.empty(n), np.empty(n), -np.inf
    for axis in range(k):
        for one in range(t + 1):
            along = total = information = 0.0
            for i in range(n):
                term[i] = terms[i, axis, one] if one < t else 0.0
                for a in range(0 if one < t else t):
                    term[i] += terms[i, axis, a] * mix[axis, a]
                along += weight[i, axis] * term[i] * centred[i, axis]
                information += weight[i, axis] * term[i] ** 2
            if along == 0:
                continue
            for i in range(n):
                excess = above[i, axis] if along * term[i] > 0 else below[i, axis]
                scores[i] = weight[i, axis] * abs(term[i]) * excess
                total += scores[i]
            for i in range(n):
                scores[i] -= weight[i, axis] * term[i] ** 2 * total / information
            # The region may be noisier than the rest, as rough ground is.
            z = total / np.sqrt(max(information, _newey_west(scores)))
            if one == t:  # fitted, so a χ with three degrees of freedom, whose tail is z² higher
                z -= np.log(max(z, 1.0) ** 2 + 1) / max(z, 1.0)
            best = max(best, z)
    return best


@kernel
def _newey_west(scores: Floats) -> float:
    """The variance of the sum of serially correlated scores."""
    variance = 0.0
    for lag in range(_LAGS + 1):
        product = 0.0
        for i in range(len(scores) - lag):
            product += scores[i] * scores[i + lag]
        variance += product * (2 * (1 - lag / (_LAGS + 1)) if lag else 1.0)
    return variance
