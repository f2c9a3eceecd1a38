"""The shift inside a region: Δz = Hβ, with only the terms that improve the fit."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.window import CROSS, OWN, ResidualWindow

_MIN_GAIN = 8.0  # in χ², for any term
_MIN_SHARE = 0.04  # of the first term's χ², for the second
# At a steady prediction all terms fit alike, and faults nearly always scale with it.
_PREFERENCE = np.array([1.0, 0.95, 0.9])


def fit_shift(
    window: ResidualWindow, rows: Ints, residual: Floats, weight: Floats, rounds: int = 20
) -> Floats:
    """(k, t) coefficients of the terms, by least squares with Huber's weights.

    `residual` and `weight` are those of `rows`.
    """
    terms, robust, root = window.terms[rows], weight, np.sqrt(weight)
    preference = _preference(window, terms, weight) if window.regressors is None else None
    for _ in range(rounds):
        weighted = (terms * robust[..., None]).transpose(1, 2, 0)
        s1 = (weighted @ residual.T[..., None])[..., 0]
        s2 = weighted @ terms.transpose(1, 0, 2)
        used = np.ones(s1.shape, bool)
        if preference is not None:
            used = _select_terms(window, s1, s2, preference)
        if window.coupling is None:
            beta = solve(s2 * used[:, None] * used[..., None], s1 * used)
        else:
            beta = _coupled(window, rows, terms * used, residual, robust)
        misfit = np.abs(residual - shift_at(terms, beta)) * root
        before, robust = robust, weight * window.outlier / np.maximum(misfit, window.outlier)
        if not (np.abs(robust - before) > 0.1 * before).any():
            break
    return beta


def shift_at(terms: Floats, beta: Floats) -> Floats:
    """(n, k): Hβ at each block."""
    return np.einsum("nkt,kt->nk", terms, beta)


def solve(s2: Floats, s1: Floats) -> Floats:
    """S₂⁻¹ S₁ whatever the parameters' units, with 0 for those that have no evidence."""
    scale = np.sqrt(np.einsum("...ii->...i", s2)) + 1e-150
    unit = s2 / scale[..., None] / scale[..., None, :] + 1e-10 * np.eye(s1.shape[-1])
    return np.linalg.solve(unit, (s1 / scale)[..., None])[..., 0] / scale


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
    return solve(information(window, rows, terms, weight), s1.ravel()).reshape(s1.shape)


def _preference(window: ResidualWindow, terms: Floats, weight: Floats) -> Floats:
    """(k, t): how much each term's fit counts."""
    preference, cross = np.tile(_PREFERENCE, (terms.shape[1], 1)), terms[..., CROSS]
    # While the other prediction keeps one sign, a term in it would flip where nothing says so.
    signed, size = ((weight * cross * one).sum(axis=0) for one in (np.abs(cross), cross))
    preference[(np.abs(signed) > size / 2) & np.isinf(_likely_gains(window)), CROSS] = 0
    return preference


def _likely_gains(window: ResidualWindow) -> Floats:
    return np.array([prior.likely_gain for prior in window.schema.residual_priors])


def _select_terms(window: ResidualWindow, s1: Floats, s2: Floats, preference: Floats) -> Bools:
    """Forward selection of up to two terms for each residual."""
    axes, size = np.arange(len(s1)), np.einsum("kii->ki", s2) + 1e-300
    preference = preference.copy()
    preference[np.abs(s1[:, OWN]) > _likely_gains(window) * size[:, OWN], CROSS] /= 0.6
    gain = s1**2 / size
    first = (gain * preference).argmax(axis=1)
    overlap = s2[axes, first] / size[axes, first, None]
    left, room = s1 - overlap * s1[axes, first, None], size - overlap * s2[axes, first]
    # Nearly collinear terms would fit the data seen and extrapolate wildly.
    extra = left**2 / np.where(room > 0.02 * size, room, np.inf)
    second = (extra * preference).argmax(axis=1)
    used, best = np.zeros(s1.shape, bool), gain[axes, first]
    used[axes, second] = extra[axes, second] > np.maximum(_MIN_GAIN, _MIN_SHARE * best)
    used[axes, first] = True
    return used & (best >= _MIN_GAIN)[:, None]
