"""Scores and alarms for a stream of samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, stretches
from rim_detector.behavior.features import Samples
from rim_detector.behavior.model import BehaviorModel, combine
from rim_detector.behavior.window import WindowScorer
from rim_detector.jit import kernel

_RELEASE = 0.7  # of the threshold: an alarm lasts until the score is below this


class Alarm(NamedTuple):
    start: float
    end: float
    peak: float
    shares: Floats  # (d + 1,) at the peak


@dataclass(frozen=True, eq=False)
class Scores:
    """One row for each window, at the time of its last sample."""

    threshold: float
    time: Floats
    score: Floats  # the weighted Bhattacharyya distance
    shares: Floats  # (m, d + 1) of the model's `term_names`
    alarm: Bools
    hellinger: Floats  # the paper's score
    state: Ints  # the commonest one

    def alarms(self) -> list[Alarm]:
        edges = stretches(self.alarm)
        peaks = [start + self.score[start:stop].argmax() for start, stop in edges]
        return [
            Alarm(self.time[start], self.time[stop - 1], self.score[peak], self.shares[peak])
            for (start, stop), peak in zip(edges, peaks, strict=True)
        ]


class Monitor:
    """Takes samples in pieces of any size, with the same result."""

    def __init__(self, model: BehaviorModel, margin: float) -> None:
        self.model = model
        self.threshold = margin * model.peak(model.window)
        self._scorer = WindowScorer(model.hmm, model.window)
        self._alarm = False

    def add(self, samples: Samples) -> Scores:
        terms, hellinger, state = self._scorer.add(self.model.standardised(samples.values))
        time = samples.time[len(samples.time) - len(terms) :]
        score, shares = combine(terms, self.model.weights)
        alarm = _latch(score, self.threshold, self._alarm)
        self._alarm = bool(alarm[-1]) if len(alarm) else self._alarm
        return Scores(self.threshold, time, score, shares, alarm, hellinger, state)


@kernel
def _latch(scores: Floats, threshold: float, on: bool) -> Bools:
    alarm = np.empty(len(scores), np.bool_)
    for t in range(len(scores)):
        on = alarm[t] = scores[t] > threshold * (_RELEASE if on else 1.0)
    return alarm
