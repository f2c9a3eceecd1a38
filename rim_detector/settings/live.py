"""Settings that only the nodes use."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class LiveSettings:
    model: str = setting("", "File from `rim-detector calibrate`. Empty: calibrate live.")
