"""One RIM over time."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import Component
from rim_detector.detect.rim import Rim, Stage
from rim_detector.region import Region


@dataclass(eq=False)
class Track(Component):
    """A dismissed one is `fixed`, so it covers only the place and size that were dismissed."""

    # Its id is 0 until it has survived an update.
    rim: Rim = field(default_factory=lambda: Rim(0, Stage.CANDIDATE, Region.everywhere()))
    fitted: int = 0  # blocks inside at the last fit of its shape
    fresh: int = 0  # blocks inside since
    surprise: float = 0.0  # nats by which those contradict it
    map_id: str = ""

    @property
    def stage(self) -> Stage:
        return self.rim.stage

    @property
    def seniority(self) -> tuple[bool, float]:
        """Of two that turn out to be one fault, the lower keeps its id."""
        return self.rim.confirmed_at is None, self.rim.id or math.inf

    @property
    def is_over(self) -> bool:
        """Whether it is only one stretch of time that has ended."""
        extent: Extent = self.extent
        return extent.is_episode and len(extent.spells) == 1 and extent.until < math.inf

    def change(self, **fields: Any) -> None:
        self.rim = replace(self.rim, **fields)
