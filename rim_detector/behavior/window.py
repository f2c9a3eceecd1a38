"""The online method: how far each sliding window lies from the states that it passed through."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.behavior.hellinger import bhattacharyya, hellinger_squared
from rim_detector.behavior.hmm import HMM, trace_back, viterbi
from rim_detector.jit import kernel

PRIOR_WEIGHT = 4.0  # nominal samples added to each state, so that a brief visit says little
_INFLUENCE = 4.0  # SDs beyond which a sample counts for no more
_PAPER_FLOOR = 1e-5


class Windows(NamedTuple):
    """One row for each sample that ends a full window."""

    terms: Floats  # (m, d + 1) Bhattacharyya distances: each feature's, then the transitions'
    hellinger: Floats  # (m,) the paper's score: H² from the commonest state
    state: Ints  # (m,) that state


class WindowScorer:
    """Takes standardised samples in pieces of any size.

    One Viterbi pass runs through them all, and each window traces its own path back from its end.
    """

    def __init__(self, hmm: HMM, window: int) -> None:
        self._hmm, self._window = hmm, window
        self._best, self._log_transitions = np.log(hmm.start), np.log(hmm.transitions)
        self._samples: Floats = np.empty((0, hmm.means.shape[1]))
        self._back: Ints = np.empty((0, len(hmm)), np.int64)

    def add(self, samples: Floats) -> Windows:
        hmm, first = self._hmm, not len(self._samples)
        back, last = viterbi(hmm.log_emissions(samples), self._log_transitions, self._best, first)
        samples, back = np.concatenate([self._samples, samples]), np.concatenate([self._back, back])
        self._samples, self._back = samples[1 - self._window :], back[1 - self._window :]
        count = max(len(samples) - self._window + 1, 0)
        ends = last[len(last) - count :]
        terms, paper, state = _slide(
            np.ascontiguousarray(samples), back, ends, hmm.means, hmm.variances, hmm.transitions
        )
        return Windows(terms, hellinger_squared(paper), state)


@kernel
def _slide(
    samples: Floats, back: Ints, ends: Ints, means: Floats, variances: Floats, transitions: Floats
) -> tuple[Floats, Floats, Ints]:
    """The windows that end at the last len(ends) samples, in those states."""
    count, (states, features) = len(ends), means.shape
    width = len(samples) - count + 1
    terms, paper = np.zeros((count, features + 1)), np.zeros(count)
    commonest, path = np.zeros(count, np.int64), np.empty(width, np.int64)
    sums, moves = np.empty((states, features, 5)), np.empty((states, states))
    visits, precision = np.empty(states, np.int64), np.empty((states, features))
    for k in range(states):
        for f in range(features):
            precision[k, f] = 1 / math.sqrt(variances[k, f])

    for w in range(count):
        trace_back(back, w + width - 1, ends[w], path)
        sums.fill(0.0)
        moves.fill(0.0)
        visits.fill(0)
        for t in range(width):
            k = path[t]
            visits[k] += 1
            if t:
                moves[path[t - 1], k] += 1
            for f in range(features):
                z = (samples[w + t, f] - means[k, f]) * precision[k, f]
                if not math.isnan(z):
                    bounded = min(max(z, -_INFLUENCE), _INFLUENCE)
                    sums[k, f, 0] += 1
                    sums[k, f, 1] += bounded
                    sums[k, f, 2] += bounded * bounded
                    sums[k, f, 3] += z
                    sums[k, f, 4] += z * z

        for k in range(states):
            if visits[k] > visits[commonest[w]]:
                commonest[w] = k
            if visits[k]:
                terms[w, features] += _transition_term(moves[k], transitions[k]) / width
                for f in range(features):
                    size = sums[k, f, 0] + PRIOR_WEIGHT
                    shift = sums[k, f, 1] / size
                    # Within seconds a robot shows only a part of a state, so narrower is normal.
                    ratio = max((sums[k, f, 2] + PRIOR_WEIGHT) / size - shift**2, 1.0)
                    terms[w, f] += sums[k, f, 0] / width * bhattacharyya(shift, ratio)
        k = commonest[w]
        for f in range(features):
            if sums[k, f, 0]:
                shift = sums[k, f, 3] / sums[k, f, 0]
                ratio = max(sums[k, f, 4] / sums[k, f, 0] - shift**2, 0.0)
                paper[w] += bhattacharyya(shift, ratio + _PAPER_FLOOR / variances[k, f])
    return terms, paper, commonest


@kernel
def _transition_term(moves: Floats, nominal: Floats) -> float:
    """The Bhattacharyya distance between a state's moves and its nominal row, times their count."""
    total = overlap = 0.0
    for j in range(len(moves)):
        total += moves[j]
        overlap += math.sqrt((moves[j] + PRIOR_WEIGHT * nominal[j]) * nominal[j])
    return -total * math.log(overlap / math.sqrt(total + PRIOR_WEIGHT))
