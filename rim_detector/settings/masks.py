"""Settings of the Nav2 costmap masks."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class MaskSettings:
    keepout: bool = setting(False, "Publish a Nav2 keepout mask.")
    speed: bool = setting(False, "Publish a Nav2 speed mask.")
    keepout_cost: int = setting(
        90, "Cost of a RIM. 100 is lethal, and traps a robot that is inside.", range=(1, 100)
    )
    speed_limit: int = setting(50, "Share of the top speed allowed in a RIM.", "%", (1, 99))
    margin: float = setting(0.3, "Added around a RIM, since Nav2 inflates no mask.", "m", (0, 10))
