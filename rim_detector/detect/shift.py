"""The shift inside a region: Δz = Hβ, with only the terms that improve the fit."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.window import CROSS, OWN, ResidualWindow
from rim_detector.jit import kernel, packed

_RIDGE = 1e-10
_MIN_GAIN = 8.0  # in χ², for any term
_MIN_SHARE = 0.04  # of the first term's χ², for the second
# At a steady prediction all terms fit alike, and faults of motion nearly always scale with it.
_PREFERENCE = np.array([1.0, 0.95, 0.9])
_SLIGHT_PREFERENCE = np.array([1.0, 0.95, 0.98])  # where the prior does not say so


def fit_shift(
    window: ResidualWindow, rows: Ints, residual: Floats, weight: Floats, rounds: int = 20
) -> Floats:
    """(k, t) coefficients of the terms, by least squares with Huber's weights.

    `residual` and `weight` are those of `rows`.
    """
    terms, residual, weight = map(packed, (window.terms[rows], residual, weight))
    likely = np.array([prior.likely_gain for prior in window.schema.residual_priors])
    robust, used = weight.copy(), np.ones(terms.shape[1:], bool)
    preference = _preference(window, likely, terms, weight) if window.regressors is None else None
    for _ in range(rounds):
        s1, s2 = normal_equations(terms, residual, robust)
        if preference is not None:
            used = _select_terms(s1, s2, preference, likely)
        if window.coupling is None:
            beta = solve(s2 * (used[:, None] & used[..., None]), s1 * used)
        else:
            beta = _coupled(window, rows, terms * used, residual, robust)
        if not _reweigh(terms, residual, weight, beta, float(window.outlier), robust):
            break
    return beta


def shift_at(terms: Floats, beta: Floats) -> Floats:
    """(n, k): Hβ at each block."""
    return np.einsum("nkt,kt->nk", terms, beta)


@kernel
def normal_equations(terms: Floats, residual: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """S₁ (k, t) and S₂ (k, t, t) of each residual by itself."""
    n, k, t = terms.shape
    s1, s2 = np.zeros((k, t)), np.zeros((k, t, t))
    for i in range(n):
        for axis in range(k):
            for a in range(t):
                weighted = terms[i, axis, a] * weight[i, axis]
                s1[axis, a] += weighted * residual[i, axis]
                for b in range(t):
                    s2[axis, a, b] += weighted * terms[i, axis, b]
    return s1, s2


@kernel
def solve(s2: Floats, s1: Floats) -> Floats:
    """S₂⁻¹ S₁ for each of a stack, with 0 for the parameters that have no evidence.

    S₂ is positive definite, so Gauss-Jordan elimination needs no pivoting.
    """
    count, t = s1.shape
    beta, rows = np.zeros((count, t)), np.zeros((t, t + 1))
    for one in range(count):
        for a in range(t):
            for b in range(t):
                rows[a, b] = s2[one, a, b]
            rows[a, a], rows[a, t] = rows[a, a] * (1 + _RIDGE) + 1e-300, s1[one, a]
        for a in range(t):
            for b in range(t):
                factor = rows[b, a] / rows[a, a] if b != a else 0.0
                for c in range(a, t + 1):
                    rows[b, c] -= factor * rows[a, c]
        for a in range(t):
            beta[one, a] = rows[a, t] / rows[a, a]
    return beta


@kernel
def _reweigh(
    terms: Floats, residual: Floats, weight: Floats, beta: Floats, outlier: float, robust: Floats
) -> bool:
    """Write Huber's weights to `robust`, and say whether any has changed by a tenth."""
    n, k, t = terms.shape
    changed = False
    for i in range(n):
        for axis in range(k):
            error = residual[i, axis]
            for a in range(t):
                error -= terms[i, axis, a] * beta[axis, a]
            misfit = abs(error) * np.sqrt(weight[i, axis])
            new = weight[i, axis] * outlier / max(misfit, outlier)
            changed |= abs(new - robust[i, axis]) > 0.1 * robust[i, axis]
            robust[i, axis] = new
    return changed


def information(window: ResidualWindow, rows: Ints, terms: Floats, weight: Floats) -> Floats:
    """S₂ of all k·t parameters."""
    _, k, t = terms.shape
    coupling = np.eye(k)[None] if window.coupling is None else window.coupling
    white = terms * np.sqrt(weight)[..., None]
    if len(coupling) > 1:
        return np.einsum("nia,nij,njb->iajb", white, coupling[rows], white).reshape(k * t, -1)
    white = white.reshape(len(white), k * t)
    return (white.T @ white) * np.kron(coupling[0], np.ones((t, t)))


def _coupled(
    window: ResidualWindow, rows: Ints, terms: Floats, residual: Floats, weight: Floats
) -> Floats:
    s1 = np.einsum("nkt,nk->kt", terms, window.weigh(residual, weight, rows))
    return solve(information(window, rows, terms, weight)[None], s1.reshape(1, -1)).reshape(
        s1.shape
    )


def _preference(window: ResidualWindow, likely: Floats, terms: Floats, weight: Floats) -> Floats:
    """(k, t): how much each term's fit counts."""
    scales = [[prior.scales] for prior in window.schema.residual_priors]
    preference, cross = np.where(scales, _PREFERENCE, _SLIGHT_PREFERENCE), terms[..., CROSS]
    # While the other prediction keeps one sign, a term in it would flip where nothing says so.
    signed, size = ((weight * cross * one).sum(axis=0) for one in (np.abs(cross), cross))
    preference[(np.abs(signed) > size / 2) & np.isinf(likely), CROSS] = 0
    return preference


@kernel
def _select_terms(s1: Floats, s2: Floats, preference: Floats, likely: Floats) -> Bools:
    """Forward selection of up to two terms for each residual."""
    k, t = s1.shape
    used, counts, gain = np.zeros((k, t), np.bool_), np.zeros(t), np.zeros(t)
    for axis in range(k):
        sums, squares, first = s1[axis], s2[axis], 0
        implausible = abs(sums[OWN]) > likely[axis] * (squares[OWN, OWN] + 1e-300)
        for a in range(t):
            counts[a] = preference[axis, a] / (0.6 if implausible and a == CROSS else 1.0)
            gain[a] = sums[a] ** 2 / (squares[a, a] + 1e-300)
            first = a if gain[a] * counts[a] > gain[first] * counts[first] else first
        best, second = gain[first], 0
        for a in range(t):
            overlap = squares[first, a] / (squares[first, first] + 1e-300)
            room = squares[a, a] - overlap * squares[first, a]
            # Nearly collinear terms would fit the data seen and extrapolate wildly.
            apart = room > 0.02 * squares[a, a]
            gain[a] = (sums[a] - overlap * sums[first]) ** 2 / room if apart else 0.0
            second = a if gain[a] * counts[a] > gain[second] * counts[second] else second
        used[axis, second] = best >= _MIN_GAIN and gain[second] > max(_MIN_GAIN, _MIN_SHARE * best)
        used[axis, first] = best >= _MIN_GAIN
    return used
