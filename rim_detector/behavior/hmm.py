"""A hidden Markov model with diagonal Gaussian emissions, after Rabiner's tutorial.

Samples are (n, d) arrays. A NaN is a missing value, and is marginalised out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.jit import kernel


class Counts(NamedTuple):
    """What an E step expects of each state."""

    log_likelihood: float
    starts: Floats  # (K,)
    transitions: Floats  # (K, K)
    moments: Floats  # (3, K, d): the sums of 1, x and x², over the values present


@dataclass(frozen=True, eq=False)
class HMM:
    start: Floats  # (K,)
    transitions: Floats  # (K, K), from row to column
    means: Floats  # (K, d)
    variances: Floats  # (K, d)

    def __len__(self) -> int:
        return len(self.start)

    def log_emissions(self, samples: Floats) -> Floats:
        """(n, K) log densities."""
        samples = np.ascontiguousarray(samples, float)
        return _log_emissions(samples, self.means, self.variances)

    def expect(self, samples: Floats) -> Counts:
        """The E step of Baum-Welch, on one run."""
        density = self.log_emissions(samples)
        peak = density.max(axis=1, keepdims=True)
        posterior, transitions, scale = _forward_backward(
            np.exp(density - peak), self.start, self.transitions
        )
        present = ~np.isnan(samples)
        values = np.where(present, samples, 0.0)
        moments = np.array([posterior.T @ power for power in (present, values, values**2)])
        return Counts(float(np.log(scale).sum() + peak.sum()), posterior[0], transitions, moments)

    def score(self, samples: Floats) -> float:
        """The log-likelihood."""
        return self.expect(samples).log_likelihood

    def decode(self, samples: Floats) -> Ints:
        """The likeliest sequence of states."""
        best = np.log(self.start)
        back, last = viterbi(self.log_emissions(samples), np.log(self.transitions), best, True)
        path = np.empty(len(samples), np.int64)
        trace_back(back, len(samples) - 1, last[-1], path)
        return path

    def stationary(self) -> Floats:
        """The long-term probability of each state."""
        balance = np.vstack([self.transitions.T - np.eye(len(self)), np.ones(len(self))])
        weights = np.linalg.lstsq(balance, np.eye(len(self) + 1)[-1], rcond=None)[0].clip(0)
        return weights / weights.sum()

    def reordered(self, order: Ints) -> HMM:
        transitions = self.transitions[np.ix_(order, order)]
        return HMM(self.start[order], transitions, self.means[order], self.variances[order])


@kernel
def _log_emissions(samples: Floats, means: Floats, variances: Floats) -> Floats:
    states, features = means.shape
    constants, weights = np.empty((states, features)), np.empty((states, features))
    for k in range(states):
        for f in range(features):
            constants[k, f] = -0.5 * math.log(2 * math.pi * variances[k, f])
            weights[k, f] = 0.5 / variances[k, f]
    density = np.empty((len(samples), states))
    for t in range(len(samples)):
        for k in range(states):
            total = 0.0
            for f in range(features):
                if not math.isnan(samples[t, f]):
                    total += constants[k, f] - weights[k, f] * (samples[t, f] - means[k, f]) ** 2
            density[t, k] = total
    return density


@kernel
def _forward_backward(
    density: Floats, start: Floats, transitions: Floats
) -> tuple[Floats, Floats, Floats]:
    """State posteriors, expected transitions, and the forward pass's scale at each step."""
    n, states = density.shape
    alpha, scale = np.empty((n, states)), np.empty(n)
    for t in range(n):
        scale[t] = 0.0
        for j in range(states):
            reach = start[j] if t == 0 else 0.0
            for i in range(states if t else 0):
                reach += alpha[t - 1, i] * transitions[i, j]
            alpha[t, j] = reach * density[t, j]
            scale[t] += alpha[t, j]
        for j in range(states):
            alpha[t, j] /= scale[t]

    counts, beta, ahead = np.zeros((states, states)), np.ones(states), np.empty(states)
    for t in range(n - 2, -1, -1):
        for j in range(states):
            ahead[j] = density[t + 1, j] * beta[j] / scale[t + 1]
        for i in range(states):
            total = 0.0
            for j in range(states):
                total += transitions[i, j] * ahead[j]
                counts[i, j] += alpha[t, i] * transitions[i, j] * ahead[j]
            beta[i] = total
            alpha[t, i] *= total
    return alpha, counts, scale


@kernel
def viterbi(
    log_density: Floats, log_transitions: Floats, best: Floats, first: bool
) -> tuple[Ints, Ints]:
    """Carry `best`, the log-probability of the best path into each state, over more samples.

    At the `first` samples it holds the log of the start. Returns each state's predecessor, and
    the end of the best path, at each step.
    """
    n, states = log_density.shape
    back, last, into = np.zeros((n, states), np.int64), np.zeros(n, np.int64), np.empty(states)
    for t in range(n):
        for j in range(states):
            top = best[j]
            if t or not first:
                top = -math.inf
                for i in range(states):
                    if best[i] + log_transitions[i, j] > top:
                        top, back[t, j] = best[i] + log_transitions[i, j], i
            into[j] = top + log_density[t, j]
            if into[j] > into[last[t]]:
                last[t] = j
        for j in range(states):
            best[j] = into[j] - into[last[t]]
    return back, last


@kernel
def trace_back(back: Ints, end: int, state: int, path: Ints) -> None:
    """Fill `path` with the states that lead to `state` at step `end`."""
    for age in range(len(path)):
        path[len(path) - 1 - age] = state
        state = back[end - age, state]
