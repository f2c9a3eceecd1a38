"""Settings of the behavior monitor."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class BehaviorSettings:
    model: str = setting("", "File from `rim-detector behavior learn`.")
