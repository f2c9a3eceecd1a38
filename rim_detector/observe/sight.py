"""Whether the detector can see, and if not, why."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from rim_detector.model.motion import AXES, Prediction
from rim_detector.observe.aligner import Cause, Rows

SILENT = "odometry has gone silent"
_CAUSES = {
    Cause.SETTLING: "odometry keeps dropping out or arriving late, or commands keep lapsing",
    Cause.NO_COMMAND: (
        "the robot moves without commands: check topics.command, or raise observe.command_hold"
    ),
    Cause.PAUSED: "paused",
    Cause.REPLAYED: "these messages were seen before, as when a bag loops",
}
_UNCOVERED = "the calibration does not cover this motion"
_MISFIT = "the model does not fit this robot's odometry; calibrate again"
_SEEN = ""
_MEMORY = 10.0  # s of motion that the current state looks back on
_PARKED = 2.0  # s


class Sight:
    """Adds up the seconds of motion that were seen, and those lost to each cause."""

    def __init__(self) -> None:
        self.spikes = 0
        self._motion: dict[str, float] = defaultdict(float)
        self._recent: dict[str, float] = {}
        self._seconds = np.zeros(len(Cause))  # moving or not
        self._cause = Cause.NONE
        self._parked = 0.0

    def add(self, rows: Rows, prediction: Prediction | None, residuals: tuple[str, ...]) -> None:
        seconds = rows.seconds * (rows.moving & (rows.cause < Cause.PAUSED))
        kinds = {
            _CAUSES[cause]: rows.cause == cause for cause in (Cause.SETTLING, Cause.NO_COMMAND)
        }
        kinds[_SEEN] = rows.cause == Cause.NONE
        if prediction:
            self.spikes += prediction.spikes
            axes = [name in AXES for name in residuals]
            error = np.linalg.norm(prediction.residual[:, axes], axis=1)
            expected = np.linalg.norm(prediction.predicted[:, axes], axis=1)
            kinds[_MISFIT] = kinds[_SEEN] & (error > 0.5 * expected + 0.03)
            kinds[_UNCOVERED] = kinds[_SEEN] & ~kinds[_MISFIT] & ~prediction.valid.any(axis=1)
            kinds[_SEEN] = kinds[_SEEN] & ~kinds[_MISFIT] & ~kinds[_UNCOVERED]

        moved = seconds.sum()
        fade = math.exp(-moved / _MEMORY)
        for kind, members in kinds.items():
            self._motion[kind] += (amount := seconds @ members)
            self._recent[kind] = fade * self._recent.get(kind, 0.0) + math.sqrt(fade) * amount
        self._seconds += np.bincount(rows.cause, rows.seconds, len(Cause))
        self._cause = Cause(rows.cause[-1])
        self._parked = 0.0 if moved else self._parked + rows.seconds.sum()

    def forget_model(self) -> None:
        self._recent.clear()

    def blind_now(self) -> str | None:
        if self._cause >= Cause.NO_COMMAND:
            return _CAUSES[self._cause]
        reason = _main_loss(self._recent, 0.75)
        # Trouble with the inputs ends with the motion; trouble with the model does not.
        return None if self._parked > _PARKED and reason in _CAUSES.values() else reason

    def blind_overall(self, seconds: float) -> str | None:
        """The cause, if most of the motion or most of these seconds went unseen."""
        time = self._losses(seconds)
        time[_SEEN] = seconds - self._seconds[Cause.REPLAYED] - sum(time.values())
        return _main_loss(self._motion, 0.5) or _main_loss(time, 0.5)

    def problems(self, seconds: float) -> list[str]:
        losses = self._losses(seconds) | {_CAUSES[Cause.REPLAYED]: self._seconds[Cause.REPLAYED]}
        # Every start, stop and hiccup costs a little.
        worth_telling = max(3.0, 0.05 * seconds)
        return [f"{s:.0f} s not seen: {why}" for why, s in losses.items() if s > worth_telling]

    def _losses(self, seconds: float) -> dict[str, float]:
        losses = {kind: amount for kind, amount in self._motion.items() if kind != _SEEN}
        losses[_CAUSES[Cause.PAUSED]] = self._seconds[Cause.PAUSED]
        losses[SILENT] = max(0.0, seconds - self._seconds.sum())
        return losses


def _main_loss(seconds: dict[str, float], share: float) -> str | None:
    losses = {kind: amount for kind, amount in seconds.items() if kind != _SEEN}
    if sum(losses.values()) > max(3.0, share * sum(seconds.values())):
        return max(losses, key=losses.__getitem__)
    return None
