"""Which topics are read, and what is made of them."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class TopicSettings:
    command: str = setting("", "Velocity commands. Empty: pick by type and convention.")


@dataclass(frozen=True)
class ObserveSettings:
    rays: int = setting(85, "Laser ranges in the context, at even bearings.", range=(0, 720))
