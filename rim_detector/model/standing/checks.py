"""The standing faults that a run has shown, and those that it has ruled out."""

from __future__ import annotations

from collections.abc import Mapping

from rim_detector.arrays import Floats
from rim_detector.fault import CAUSES, StandingFault
from rim_detector.model.standing.estimate import exceeds, within

_ONE_SIDED = ("unequal_wheels", "encoder", "weak_wheel")


class Checks:
    def __init__(self) -> None:
        self.faults: list[StandingFault] = []
        self.margin = 0.0  # an error that the views may have, beyond their noise
        self._passed: dict[str, bool] = {}

    @property
    def ruled_out(self) -> tuple[str, ...]:
        found = {fault.cause for fault in self.faults}
        return tuple(cause for cause in CAUSES if self._passed.get(cause) and cause not in found)

    @property
    def couples_axes(self) -> bool:
        """Whether a fault of one side makes the speed and the yaw rate depend on each other."""
        return any(fault.cause in _ONE_SIDED for fault in self.faults)

    def fails(self, cause: str, error: Floats, threshold: float) -> bool:
        """Whether an estimate is beyond its threshold. A vague one neither fails nor passes."""
        self.record(cause, within(error, threshold - self.margin))
        return exceeds(error, threshold + self.margin)

    def record(self, cause: str, passed: bool) -> None:
        """A cause is ruled out once it has passed every check."""
        self._passed[cause] = passed and self._passed.get(cause, True)

    def report(
        self, cause: str, description: str, advice: str, fix: Mapping[str, float] | None = None
    ) -> None:
        self.faults.append(StandingFault(cause, description, advice, dict(fix or {})))
