"""Whether the detector can see, and if not, why."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from rim_detector.model.motion import AXES, STILL, Prediction, moving
from rim_detector.observe.aligner import AlignedRows, Exclusion

SILENT = "odometry has gone silent"
_SEEN = "seen"
_DISTURBED = "odometry drops out or arrives late"
_UNCOMMANDED = "the robot moves without commands: check topics.command and observe.command_hold"
_DOUBTED = "the base may be obeying another command topic: set topics.command"
_UNCOVERED = "the calibration does not cover this motion"
_IGNORED = "the base ignored its commands"
_UNREAD = "the sensors that the model needs are silent"
_MISFIT = "the model does not fit this robot: its speeds are off by more than half"
_STOPPED = {Exclusion.PAUSED: "paused", Exclusion.REPLAYED: "messages repeat, as when a bag loops"}
_MEMORY = 10.0  # s of motion that the current state looks back on
_FITTED = 5.0  # s
_BRIEF = 3.0  # s: every start, stop and hiccup costs a little


class Observability:
    """Adds up the seconds of motion that were seen, and those lost to each cause."""

    def __init__(self) -> None:
        self.spikes = 0
        self._motion: dict[str, float] = defaultdict(float)
        self._recent: dict[str, float] = defaultdict(float)
        self._fit = np.zeros(2)  # recent sums of residual × predicted, and of predicted²
        self._fitted = 0.0  # s of motion that the model has fitted
        self._seconds = np.zeros(len(Exclusion))  # moving or not
        self._exclusion = Exclusion.NONE
        self._parked = 0.0
        self._partly = 0.0  # s of motion that was not covered, yet gave some evidence

    def add(
        self, rows: AlignedRows, prediction: Prediction | None, residuals: Sequence[str]
    ) -> None:
        self._seconds += np.bincount(rows.exclusion, rows.seconds, len(Exclusion))
        self._exclusion = Exclusion(rows.exclusion[-1])
        seconds = rows.seconds * (rows.moving & (rows.exclusion < Exclusion.PAUSED))
        if not (moved := seconds.sum()):
            self._parked += rows.seconds.sum()
            return
        self._parked = 0.0
        fade = math.exp(-moved / _MEMORY)
        self._fit *= fade
        for kind in self._recent:
            self._recent[kind] *= fade
        for kind, amount in self._split(rows, seconds, prediction, residuals).items():
            self._motion[kind] += amount
            self._recent[kind] += amount

    def _split(
        self,
        rows: AlignedRows,
        seconds: np.ndarray,
        prediction: Prediction | None,
        names: Sequence[str],
    ) -> dict[str, float]:
        """What became of these seconds of motion."""
        uncommanded = rows.exclusion == Exclusion.NO_COMMAND
        seen, verdict, uncovered, ignored = rows.log.usable, _SEEN, 0.0, 0.0
        if prediction:
            self.spikes += prediction.spikes
            seen = np.asarray(prediction.valid.any(axis=1))
            uncommanded |= ~seen & ~moving(prediction.command) & ~moving(rows.command)
            uncovered = prediction.uncovered * rows.seconds.mean()
            ignored = prediction.stalled * rows.seconds.mean()
            verdict = self._verdict(prediction, names, seconds @ seen)
        doubted = rows.exclusion == Exclusion.OTHER_COMMAND
        uncommanded &= ~doubted
        rest = seconds @ ~(seen | uncommanded | doubted)
        ignored = min(ignored, rest)
        rest -= ignored
        self._partly += max(uncovered - rest - ignored, 0.0)
        unread = names and all(np.isnan(rows.log.reading(name)).all() for name in names)
        return {
            verdict: seconds @ seen,
            _UNCOMMANDED: seconds @ uncommanded,
            _DOUBTED: seconds @ doubted,
            _IGNORED: ignored,
            _UNCOVERED: min(uncovered, rest),
            _UNREAD if unread else _DISTURBED: max(rest - uncovered, 0.0),
        }

    def _verdict(self, prediction: Prediction, names: Sequence[str], seconds: float) -> str:
        """A model that has fitted for a while is this robot's, so its misfits are faults."""
        least = [3 * STILL[AXES.index(name)] if name in AXES else math.inf for name in names]
        predicted = prediction.predicted * prediction.valid * (abs(prediction.predicted) > least)
        self._fit += (prediction.residual * predicted).sum(), (predicted**2).sum()
        if self._fitted > _FITTED:
            for tally in self._motion, self._recent:
                tally[_SEEN] += tally.pop(_MISFIT, 0.0)
        elif abs(self._fit[0]) > 0.5 * self._fit[1]:
            return _MISFIT
        self._fitted += seconds * predicted.any()
        return _SEEN

    def forget_model(self) -> None:
        self._fitted = 0.0
        self._recent.clear()
        self._fit[:] = 0

    def blind_now(self) -> str | None:
        reason = _main_loss(self._recent, 0.75)
        # Trouble with the inputs ends with the motion; trouble with the model does not.
        over = self._parked > _BRIEF and reason in (_DISTURBED, _UNCOMMANDED, _DOUBTED, _IGNORED)
        return _STOPPED.get(self._exclusion) or (None if over else reason)

    def blind_overall(self, seconds: float) -> str | None:
        """The cause, if most of the motion or most of these seconds went unseen."""
        time = self._losses(seconds)
        time[_SEEN] = seconds - self._seconds[Exclusion.REPLAYED] - sum(time.values())
        return _main_loss(self._motion, 0.5) or _main_loss(time, 0.5)

    def problems(self, seconds: float) -> list[str]:
        losses = self._losses(seconds) | {
            _STOPPED[Exclusion.REPLAYED]: self._seconds[Exclusion.REPLAYED]
        }
        least = max(_BRIEF, 0.1 * seconds)
        ignored = losses.pop(_IGNORED, 0.0)
        found = [f"{lost:.0f} s not seen: {why}" for why, lost in losses.items() if lost > least]
        if self._partly > least:
            found.append(f"{self._partly:.0f} s judged with caution: {_UNCOVERED}")
        if ignored > _BRIEF:
            found.append(f"{_IGNORED} for {ignored:.0f} s")
        return found

    def _losses(self, seconds: float) -> dict[str, float]:
        losses = {kind: amount for kind, amount in self._motion.items() if kind != _SEEN}
        losses[_STOPPED[Exclusion.PAUSED]] = self._seconds[Exclusion.PAUSED]
        losses[SILENT] = max(0.0, seconds - self._seconds.sum())
        return losses


def _main_loss(seconds: Mapping[str, float], share: float) -> str | None:
    losses = {kind: amount for kind, amount in seconds.items() if kind != _SEEN}
    if seconds.get(_SEEN, 0.0) > 0.2 * losses.get(_UNCOVERED, math.inf):
        del losses[_UNCOVERED]  # the rest of the motion is watched as well as ever
    if sum(losses.values()) > max(_BRIEF, share * sum(seconds.values())):
        return max(losses, key=losses.__getitem__)
    return None
