"""What counts as a RIM."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class DetectSettings:
    buffer_duration: float = setting(600.0, "Motion kept for the search.", "s", (30, 7200))
