"""What counts as a RIM."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class DetectSettings:
    false_alarms_per_hour: float = setting(
        0.005, "Budget for RIMs confirmed on a healthy robot.", "1/h", (1e-9, 60)
    )
    min_shift: float = setting(
        0.025, "Smallest shift that matters, as a share of the predicted value.", range=(0, 1)
    )
    min_shift_linear: float = setting(
        0.001, "Floor under the smallest shift, for speeds.", "m/s", (0, 10)
    )
    min_shift_angular: float = setting(
        0.02, "Floor under the smallest shift, for yaw rates.", "rad/s", (0, 10)
    )
    min_shift_other: float = setting(
        0.0, "Floor under the smallest shift, for residuals in any other unit.", range=(0, 1e12)
    )
    period: float = setting(5.0, "Data time between updates of the RIMs.", "s", (1, 600))
    buffer_duration: float = setting(600.0, "Motion kept for the search.", "s", (30, 7200))
    seed: int = setting(0, "Seed of the search.", range=(0, 2**31 - 1))
