"""The shift inside a region: Δz = Hβ, with only the terms that earn their place."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.scene import CLIP, OWN, Scene

_MIN_GAIN = 8.0  # in χ², for any term
_MIN_SHARE = 0.04  # of the first term's χ², for the second
# At a steady speed all terms fit alike, and motion faults nearly always scale with the command.
_MOTION_PREFERENCE = np.array([1.0, 0.95, 0.9])
_OTHER_PREFERENCE = np.array([0.9, 0.9, 1.0])
_LIKELY_YAW_GAIN = 0.3


def fit_shift(scene: Scene, rows: Bools, weight: Floats, others: Floats) -> Floats:
    """(k, 3) coefficients of `scene.terms`, by least squares with Huber's weights."""
    terms, residual = scene.terms[rows], (scene.blocks.residual - others)[rows]
    weight = scene.shape_weight(weight, others)[rows]
    preference = _MOTION_PREFERENCE if scene.motion else _OTHER_PREFERENCE
    robust = weight
    for _ in range(3):
        weighted = (terms * robust[..., None]).transpose(1, 2, 0)
        s1 = (weighted @ residual.T[..., None])[..., 0]
        s2 = weighted @ terms.transpose(1, 0, 2)
        beta = np.array(
            [_select(*axis, preference) for axis in zip(s1, s2, scene.yaw_rates, strict=True)]
        )
        misfit = np.abs(residual - shift_at(terms, beta)) * np.sqrt(weight)
        robust = weight * CLIP / np.maximum(misfit, CLIP)
    return beta


def shift_at(terms: Floats, beta: Floats) -> Floats:
    """(n, k): Hβ at each block."""
    return np.einsum("nkt,kt->nk", terms, beta)


def _select(s1: Floats, s2: Floats, is_yaw_rate: bool, preference: Floats) -> Floats:
    """Forward selection of up to two terms."""
    beta, size = np.zeros(len(s1)), np.diag(s2) + 1e-300
    gain = s1**2 / size
    if is_yaw_rate and abs(s1[OWN]) > _LIKELY_YAW_GAIN * size[OWN]:
        # A controller steers against a veer, which then also looks like a huge loss of gain.
        preference = preference * (0.6, 1.0, 0.6)
    first = int(np.argmax(gain * preference))
    if gain[first] < _MIN_GAIN:
        return beta
    overlap = s2[first] / size[first]
    left, room = s1 - overlap * s1[first], size - overlap * s2[first]
    # Nearly collinear terms would fit the data seen and extrapolate wildly.
    extra = left**2 / np.where(room > 0.02 * size, room, np.inf)
    second = int(np.argmax(extra * preference))
    if extra[second] > max(_MIN_GAIN, _MIN_SHARE * gain[first]):
        beta[second] = left[second] / room[second]
    beta[first] = s1[first] / size[first] - overlap[second] * beta[second]
    return beta
