"""Settings of the behavior monitor."""

from dataclasses import dataclass

from rim_detector.errors import RimError
from rim_detector.settings.declare import setting

MAX_STATES = 32
MAX_WINDOW = 2000


@dataclass(frozen=True)
class BehaviorSettings:
    model: str = setting("", "File from `rim-detector behavior learn`.")
    features: tuple[str, ...] = setting(
        (), "Features or columns to learn. Empty: ones that do not depend on the route."
    )
    max_states: int = setting(8, "The most states that BIC may choose.", range=(1, MAX_STATES))
    window: int = setting(
        0, "Window to learn for. 0: 100, or less for short runs.", "samples", (0, MAX_WINDOW)
    )
    margin: float = setting(
        2.0, "Thresholds are this many times the highest held-out score.", range=(1, 100)
    )

    def __post_init__(self) -> None:
        if 0 < self.window < 10:
            raise RimError("setting behavior.window must be 0 or at least 10")
