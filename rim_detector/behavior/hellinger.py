"""Distances between Gaussians, and Azzalini's distance between two HMMs."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior.hmm import HMM
from rim_detector.jit import kernel


class Unrolled(NamedTuple):
    """The terms of the paper's distance, for each nominal state."""

    weights: Floats  # (K,) stationary
    emissions: Floats  # (K,) H²
    transitions: Floats  # (K,) H

    @property
    def distance(self) -> float:
        """D, in [0, 1]."""
        return min(float(self.weights @ (self.emissions + self.transitions)) / 2, 1.0)


@kernel
def bhattacharyya(shift: float, ratio: float) -> float:
    """From N(0, 1) to N(shift, ratio). It adds up over independent features."""
    return shift**2 / (4 * (1 + ratio)) + math.log((1 + ratio) ** 2 / (4 * ratio)) / 4


def hellinger_squared(distance: Floats | float) -> Floats:
    """H², from the Bhattacharyya distance. It keeps their order, but saturates at 1."""
    return -np.expm1(-np.maximum(distance, 0))


def emission_distances(nominal: HMM, observed: HMM, one_sided: bool = False) -> Floats:
    """(K, K, d) Bhattacharyya distances from each nominal state to each observed one.

    If `one_sided`, a narrower state counts only by its shift: it does nothing new.
    """
    variances = nominal.variances[:, None]
    shift = (observed.means - nominal.means[:, None]) / np.sqrt(variances)
    ratio = np.maximum(observed.variances / variances, 1.0 if one_sided else 0.0)
    return np.vectorize(bhattacharyya)(shift, ratio)


def matched(nominal: HMM, observed: HMM) -> HMM:
    """`observed`, in the order of states that brings its emissions nearest to the nominal ones."""
    from scipy.optimize import linear_sum_assignment

    # Unlike H², the root of this distance still ranks states that hardly overlap.
    cost = np.sqrt(emission_distances(nominal, observed).sum(axis=2).clip(0))
    return observed.reordered(linear_sum_assignment(cost)[1])


def unroll(nominal: HMM, observed: HMM) -> Unrolled:
    """The paper's comparison of two HMMs with the same number of states, in any order."""
    observed = matched(nominal, observed)
    emissions = hellinger_squared(np.einsum("kkf->k", emission_distances(nominal, observed)))
    rows = np.sqrt(nominal.transitions) - np.sqrt(observed.transitions)
    return Unrolled(nominal.stationary(), emissions, np.linalg.norm(rows, axis=1) / np.sqrt(2))
