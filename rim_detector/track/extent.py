"""Where and when a fault shows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.region import Region
from rim_detector.track.scene import Scene


def interval(name: str, low: float, high: float) -> Region:
    """The region low < feature < high. One end may be infinite."""
    side = int(math.isinf(high)) - int(math.isinf(low))
    half = 1.0 if side else (high - low) / 2
    center = high - half if side < 0 else low + half
    return Region(
        (name,), np.array([center]), np.array([[half**2]]), np.array([side]), np.array([False])
    )


def bounds(region: Region, column: int) -> tuple[float, float]:
    """How far a region reaches along one of its features."""
    center, half = region.center[column], math.sqrt(region.shape[column, column])
    side = region.open_side[column]
    return -math.inf if side < 0 else center - half, math.inf if side > 0 else center + half


@dataclass(frozen=True, eq=False)
class Extent:
    """A region, and the stretch of time in which it was faulty.

    Time is kept out of the region, so that a corridor that went wrong at noon is still a place.
    """

    region: Region
    since: float = -math.inf
    until: float = math.inf

    @staticmethod
    def of(region: Region) -> Extent:
        """Split a region that may depend on time into its other features and its window."""
        if "time" not in region.features:
            return Extent(region)
        keep = [column for column, name in enumerate(region.features) if name != "time"]
        return Extent(region.shadow(keep), *bounds(region, region.features.index("time")))

    @property
    def window_ends(self) -> int:
        return math.isfinite(self.since) + math.isfinite(self.until)

    @property
    def is_episode(self) -> bool:
        """Whether nothing but time describes it."""
        return not self.region.features and self.window_ends > 0

    @property
    def published(self) -> Region:
        return interval("time", self.since, self.until) if self.is_episode else self.region

    def visits(self, scene: Scene) -> Bools:
        """The blocks inside the region, at any time."""
        return self.region.contains(scene.blocks.context, scene.names)

    def cores(self, scene: Scene, rows: Bools) -> list[Bools]:
        """`rows` and, for a one-sided range, the same range with its bound moved inwards.

        Blocks just past the bound are partly on its other side, which dilutes the shift.
        """
        region = self.region
        if len(region.features) != 1 or not region.open_side[0] or not rows.any():
            return [rows]
        depth = region.project(scene.blocks.context, scene.names)[:, 0] * region.open_side[0]
        return [rows, *(rows & (depth > bound) for bound in np.quantile(depth[rows], (0.2, 0.4)))]

    def rows(self, scene: Scene) -> Bools:
        time = scene.blocks.time
        return self.visits(scene) & (time > self.since) & (time < self.until)
