"""Where and when a fault shows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.window import ResidualWindow
from rim_detector.region import Region

Spell = tuple[float, float]
ALWAYS = ((-math.inf, math.inf),)


@dataclass(frozen=True, eq=False)
class Extent:
    """A region, and the spells of time in which it was faulty.

    Time is kept out of the region, so that a corridor that went wrong at noon is still a place.
    """

    region: Region
    spells: tuple[Spell, ...] = ALWAYS

    @staticmethod
    def of(region: Region, clock: str) -> Extent:
        """Split a region that may depend on the clock into its other features and a spell."""
        if clock not in region.features:
            return Extent(region)
        keep = [column for column, name in enumerate(region.features) if name != clock]
        return Extent(region.marginal(keep), (region.bounds(region.features.index(clock)),))

    @property
    def since(self) -> float:
        return self.spells[0][0]

    @property
    def until(self) -> float:
        return self.spells[-1][1]

    @cached_property
    def switches(self) -> int:
        """How often the fault started or ended."""
        return sum(math.isfinite(time) for spell in self.spells for time in spell)

    @property
    def is_episode(self) -> bool:
        """Whether nothing but time describes it."""
        return not self.region.features and self.switches > 0

    def published(self, clock: str) -> Region:
        """For an episode, its latest spell."""
        timed = self.is_episode and clock
        return Region.interval(clock, *self.spells[-1]) if timed else self.region

    def starting(self, time: float) -> Extent:
        return replace(self, spells=((time, math.inf),))

    def ending(self, time: float) -> Extent:
        spells = tuple((start, min(end, time)) for start, end in self.spells if start < time)
        return replace(self, spells=spells or ((time, time),))

    def during(self, time: Floats) -> Bools:
        return np.searchsorted(np.ravel(self.spells), time) % 2 == 1

    def inside(self, window: ResidualWindow) -> Bools:
        """The blocks in the region, at any time."""
        return window.inside(self.region)

    def rows(self, window: ResidualWindow) -> Bools:
        inside = self.inside(window)
        return inside & self.during(window.blocks.time) if self.switches else inside
