"""Baum-Welch under a prior, and the choice of K by BIC. Samples are standardised."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior.hmm import HMM, Counts

# No state is narrower than this share of a feature's variance. Narrower ones memorise a run.
VARIANCE_FLOOR = 0.02
TOLERANCE = 1e-3  # gain in log-likelihood per sample at which EM stops
MAX_STEPS = 30
_SAMPLES_PER_STATE = 40


class Prior(NamedTuple):
    """Each state starts with `weight` imaginary samples from `hmm`, so none is ever empty."""

    hmm: HMM
    weight: float = 1.0


def vague(states: int, features: int) -> HMM:
    """The model that knows nothing about standardised samples."""
    uniform, shape = np.full((states, states), 1 / states), (states, features)
    return HMM(uniform[0], uniform, np.zeros(shape), np.ones(shape))


def expect(hmm: HMM, runs: Sequence[Floats]) -> Counts:
    """The E step over several runs."""
    return Counts._make(map(sum, zip(*map(hmm.expect, runs), strict=True)))


def maximise(counts: Counts, prior: Prior) -> HMM:
    """The M step."""
    hmm, weight = prior.hmm, prior.weight
    start = counts.starts + weight * hmm.start
    transitions = counts.transitions + weight * hmm.transitions
    size, total, squares = counts.moments
    means = (total + weight * hmm.means) / (size + weight)
    variances = (squares + weight * (hmm.variances + hmm.means**2)) / (size + weight) - means**2
    transitions /= transitions.sum(axis=1, keepdims=True)
    return HMM(start / start.sum(), transitions, means, np.maximum(variances, VARIANCE_FLOOR))


def fit(hmm: HMM, runs: Sequence[Floats]) -> HMM:
    """Improve `hmm` until it converges."""
    prior = Prior(vague(*hmm.means.shape))
    enough, before = TOLERANCE * sum(map(len, runs)), -math.inf
    for _ in range(MAX_STEPS):
        counts = expect(hmm, runs)
        hmm = maximise(counts, prior)
        if abs(counts.log_likelihood - before) < enough:
            break
        before = counts.log_likelihood
    return hmm


def bic(hmm: HMM, runs: Sequence[Floats]) -> float:
    parameters = len(hmm) ** 2 - 1 + 2 * hmm.means.size
    return parameters * math.log(sum(map(len, runs))) - 2 * expect(hmm, runs).log_likelihood


def select(runs: Sequence[Floats], max_states: int) -> HMM:
    """The model with the lowest BIC. Each K starts from the one before, so no seed is needed."""
    most = min(max_states, sum(map(len, runs)) // _SAMPLES_PER_STATE)
    models = [fit(vague(1, runs[0].shape[1]), runs)]
    while len(models) < most:
        models.append(fit(_split(models[-1], runs), runs))
    best = min(models, key=lambda hmm: bic(hmm, runs))
    return best.reordered(np.argsort(-best.stationary()))


def _split(hmm: HMM, runs: Sequence[Floats]) -> HMM:
    """One more state, by halving the one with the most scatter along one direction."""
    samples = np.vstack(runs)
    path = np.concatenate([hmm.decode(run) for run in runs])
    offsets = np.nan_to_num(samples - hmm.means[path])
    parts = [offsets[path == state] for state in range(len(hmm))]
    scatters, directions = np.linalg.eigh([part.T @ part for part in parts])
    state = int(scatters[:, -1].argmax())
    step = directions[state, :, -1] * np.sqrt(scatters[state, -1] / max(len(parts[state]), 1))

    twins = hmm.reordered(np.r_[: len(hmm), state])
    twins.means[[state, -1]] += np.outer([-0.8, 0.8], step)
    twins.start[[state, -1]] /= 2
    twins.transitions[:, [state, -1]] /= 2
    return twins
