"""The online monitor on a stream of observations, with its state for diagnostics."""

from __future__ import annotations

import numpy as np

from rim_detector.behavior.features import Extractor
from rim_detector.behavior.model import BehaviorModel
from rim_detector.behavior.monitor import Monitor, Scores
from rim_detector.behavior.words import main_shares
from rim_detector.errors import RimError
from rim_detector.observations import Observations, State, Status


class ObservationMonitor:
    def __init__(self, model: BehaviorModel, margin: float) -> None:
        self.monitor = Monitor(model, margin)
        self.latest: Scores | None = None  # the last batch that had any
        self._extractor = Extractor(model.features)
        self._samples = 0
        self._unseen = np.zeros(len(model.features), int)  # samples since each had a value
        self._unreadable = ""

    def add(self, observations: Observations) -> bool:
        """Whether the batch gave a new score."""
        try:
            samples = self._extractor.observe(observations)
        except RimError as error:
            self._unreadable = f"the observations do not fit the model: {error}"
            return False
        self._unreadable = ""
        self._samples += len(samples.time)
        self._unseen = (self._unseen + len(samples.time)) * np.isnan(samples.values).all(axis=0)
        scores = self.monitor.add(samples)
        if len(scores.time):
            self.latest = scores
        return len(scores.time) > 0

    def status(self, source: Status) -> Status:
        """It needs no motion model, so it watches while the source is still calibrating."""
        model, latest = self.monitor.model, self.latest
        problems, details = list(source.problems), {**source.details, "samples": str(self._samples)}
        if latest is None:
            state = State.WAITING
            reason = f"filling the first window: {self._samples} of {model.window} samples"
        else:
            state, reason = State.WATCHING, "alarm" if latest.alarm[-1] else "behaving as usual"
            details |= {"score": f"{latest.score[-1]:.3g}", "threshold": f"{latest.threshold:.3g}"}
            if latest.alarm[-1]:
                problems.append(f"unusual behavior: {main_shares(model, latest.shares[-1])}")
        if missing := np.array(model.names)[self._unseen >= model.window].tolist():
            problems.append(f"no values of {', '.join(missing)}")

        if source.state in (State.WAITING, State.BLIND):
            state, reason = source.state, source.reason
        elif self._unreadable:
            state, reason = State.BLIND, self._unreadable
        return Status(state, reason, tuple(problems), details)
