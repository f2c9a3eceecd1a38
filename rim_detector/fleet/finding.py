"""A RIM that one pool has shown, and whether another pool has shown the same."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.describe import where
from rim_detector.detect.extent import Extent
from rim_detector.detect.places import ellipse
from rim_detector.detect.rim import Rim
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.stretches import SiteKey
from rim_detector.model.conventions import feature_prior
from rim_detector.region import PLACE, Region

_ALIKE, _SAME = 0.3, 0.7  # cosines between two shifts' coefficients, and between their means
_MARGIN, _CRUMB, _SMALL = 0.2, 1.0, 3.0  # m: round a place; across a mere edge; across one place
_BEFORE, _AFTER, _BRAKING = 1, 3, 8  # blocks round a place, and before a stall in it


@dataclass(frozen=True, eq=False)
class Finding:
    rim: Rim
    extent: Extent
    site: SiteKey | None  # if it needs a frame
    examples: Floats  # (m, d) some contexts inside, with the columns `rim.feature_names`
    rate: float = 0.0  # of events: episodes for each block in which one could begin
    robot: str = ""  # of an episode

    @property
    def region(self) -> Region:
        return self.extent.region

    @property
    def span(self) -> tuple[float, float]:
        """The first and last time at which it was met."""
        return float(self.examples[0, 0]), float(self.examples[-1, 0])

    def applies(self, site: SiteKey | None) -> bool:
        return not self.extent.is_episode and self.site in (None, site)

    def share_in(self, region: Region) -> float:
        """Of its blocks. A place counts with its edge."""
        region = shadow(region) if region.is_place else region
        return float(region.contains(self.examples, self.rim.feature_names).mean())

    def absorbing(self, new: Finding) -> Finding | None:
        """What it becomes, if the new one is the same again or only more of it."""
        if not self._is_like(new):
            return None
        shared = new.share_in(self.region)
        if not self.rim.is_place:
            return self if max(shared, self.share_in(new.region)) > 0.5 else None
        ours, theirs = (
            one.region.project(one.examples, one.rim.feature_names) for one in (self, new)
        )
        points = np.vstack([ours[:, :2], theirs[:, :2]])
        plain = self.region.features == new.region.features == PLACE
        if shared < 0.8 and plain and np.ptp(points, axis=0).max() < _SMALL:
            return self._round(points)
        # Localisation shows slip a moment late, so past the place in each direction of travel.
        is_edge = (
            np.ptp(theirs[:, :2], axis=0).max() < _CRUMB or new.rim.features != self.rim.features
        )
        return self if shared > (0.0 if is_edge else 0.5) else None

    def _is_like(self, other: Finding) -> bool:
        mine, theirs = self.rim, other.rim
        if self.extent.is_episode or other.extent.is_episode:
            return False
        if (self.site, mine.kind, mine.is_place) != (other.site, theirs.kind, theirs.is_place):
            return False
        shifts = dict(zip(theirs.residuals, theirs.coefficients, strict=True))
        own = zip(mine.residuals, mine.coefficients, strict=True)
        along = sum(beta @ shifts[name] for name, beta in own if name in shifts)
        sizes = np.linalg.norm(mine.coefficients) * np.linalg.norm(theirs.coefficients)
        if mine.is_place:
            return bool(along > _ALIKE * sizes)
        # In a narrow range of commands, a gain and an offset are the same shift.
        means = dict(zip(theirs.residuals, theirs.shift, strict=True))
        mean = mine.shift @ [means.get(name, 0.0) for name in mine.residuals]
        return bool(
            along > 0 or mean > _SAME * np.linalg.norm(mine.shift) * np.linalg.norm(theirs.shift)
        )

    def _round(self, points: Floats) -> Finding:
        prior, centre = feature_prior(PLACE), (points.min(axis=0) + points.max(axis=0)) / 2
        region = ellipse(prior, centre, (points - centre).T @ (points - centre) / len(points))
        region = replace(
            region, shape=region.shape * max(1.02 * region.radius_squared(points).max(), 1)
        )
        words = f"{self.rim.effect} {where(region, prior)}"
        examples = np.full((len(points), self.examples.shape[1]), np.nan)
        examples[:, [*map(self.rim.feature_names.index, PLACE)]] = points
        rim = replace(self.rim, region=region, description=words)
        return replace(self, rim=rim, extent=Extent(region), examples=examples)


def surroundings(window: ResidualWindow, place: Region) -> Bools:
    """The blocks of a place, and those that its fault may still reach."""
    inside = window.inside(shadow(place))
    stalled = inside & (window.blocks.samples == 0) & (window.blocks.events > 0).any(axis=1)
    return _widened(inside, _BEFORE) | _widened(stalled, _BRAKING)


def _widened(rows: Bools, before: int) -> Bools:
    return np.convolve(rows, np.ones(before + _AFTER + 1))[before:-_AFTER] > 0


def shadow(place: Region, margin: float = _MARGIN) -> Region:
    """Its floor, whatever the heading."""
    floor = place.marginal([0, 1])
    squares, axes = np.linalg.eigh(floor.shape)
    return replace(floor, shape=(axes * (np.sqrt(squares) + margin) ** 2) @ axes.T)
