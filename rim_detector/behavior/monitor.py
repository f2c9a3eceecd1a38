"""Scores and alarms for a stream of samples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.behavior.features import Samples
from rim_detector.behavior.model import BehaviorModel, combine, shares
from rim_detector.behavior.window import WindowScorer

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
        edges = np.flatnonzero(np.diff(self.alarm, prepend=False, append=False)).reshape(-1, 2)
        peaks = [start + self.score[start:stop].argmax() for start, stop in edges]
        return [
            Alarm(*map(float, (*self.time[[start, stop - 1]], self.score[peak])), self.shares[peak])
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
        time, weights = samples.time[len(samples.time) - len(terms) :], self.model.weights
        score = combine(terms, weights)
        alarm = self._latch(score)
        return Scores(self.threshold, time, score, shares(terms, weights), alarm, hellinger, state)

    def _latch(self, score: Floats) -> Bools:
        """Between the two levels, the last score outside them decides."""
        raised = np.concatenate([[self._alarm], score > self.threshold])
        decides = raised | np.concatenate([[True], score < _RELEASE * self.threshold])
        alarm = raised[np.maximum.accumulate(np.arange(len(raised)) * decides)]
        self._alarm = bool(alarm[-1])
        return alarm[1:]
