"""Settings of the Nav2 costmap masks."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class MaskSettings:
    keepout: bool = setting(False, "Publish a Nav2 keepout mask.")
