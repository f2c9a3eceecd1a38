"""RIMs over time: each one's state, and their joint model."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import Component, JointShiftModel
from rim_detector.detect.long_run import FOR_FITTING, FOR_TESTING
from rim_detector.detect.matched_filter import MatchedFilter
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.detect.summary import coefficients
from rim_detector.detect.window import ResidualWindow
from rim_detector.region import Region

_MIN_STRETCHES = 12
_DEPARTS = 4.0  # standard errors


@dataclass(eq=False)
class Track(Component):
    """A dismissed one is `fixed`, so it covers only the place and size that were dismissed."""

    # Its id is 0 until it has survived an update.
    rim: Rim = field(default_factory=lambda: Rim(0, Stage.CANDIDATE, Region.everywhere()))
    fitted: int = 0  # blocks inside at the last fit of its shape
    fresh: int = 0  # blocks inside since
    surprise: float = 0.0  # nats by which those contradict it
    map_id: str = ""
    is_side_effect: bool = False  # of a RIM of another kind, so it is not published

    @property
    def kind(self) -> Kind:
        return self.rim.kind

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


class TrackedShifts(JointShiftModel[Track]):
    """The joint model of the tracks that a window meets, under the noise that they leave."""

    def __init__(self, window: ResidualWindow, tracks: list[Track]) -> None:
        for track in tracks:
            track.beta = coefficients(track.rim, window)
        super().__init__(window, tracks)
        self.obsolete = np.zeros(len(window), bool)  # blocks that show what is no longer so
        self.measure_noise()

    def put(self, part: Track, extent: Extent) -> None:
        if part.kind is not self.window.kind:
            part.change(kind=self.window.kind)
        super().put(part, extent)

    def measure_noise(self) -> None:
        self.weight = self.noise_weight(FOR_FITTING)

    def forget(self, rows: Bools) -> None:
        rows = np.convolve(rows, np.ones(3))[1:-1] > 0  # blocks on the edge are partly inside
        self.obsolete |= rows
        self.window.blocks.weight[rows] = 0
        self.measure_noise()

    def candidates(self, *but: Track) -> list[Track]:
        return [one for one in self.rows if one.stage is Stage.CANDIDATE and one not in but]

    def settled(self, *but: Track) -> Floats:
        """The shifts of the other RIMs that have passed the test."""
        return self.others(*but, *self.candidates(*but))

    def anomaly(self, track: Track) -> float:
        """Of its shift as it was fitted; 0 if it has been removed."""
        if track not in self.rows:
            return 0.0
        return float((self.weight * self.shift([track]) ** 2).sum() / 2)

    def cautious_filter(self, track: Track, least: bool = False) -> MatchedFilter:
        """Its filter under the noise of long stretches, for deciding that it has changed."""
        # A candidate may have been fitted to some of its shift, or to the lack of it.
        doubtful = (one for one in self.overlapping(track) if one.stage is Stage.CANDIDATE)
        return self.matched_filter(
            track, *doubtful, weight=self.noise_weight(FOR_TESTING), least=least
        )

    def unexplained_share(self) -> float:
        """The share of stretches that no RIM explains, and that the model's noise does not."""
        window, starts = self.window, np.arange(0, len(self.window), self.window.stretch)
        if not window.smooth or len(starts) < _MIN_STRETCHES:
            return 0.0
        residual, weight = window.blocks.residual, window.blocks.weight
        if (learned := window.is_learned(self.total)).any():
            weight = np.where(learned, self.noise_weight(FOR_TESTING), weight)
        excess = residual - np.clip(residual, *window.allowed(self.settled(), window.tolerance))
        s1, s2 = (np.add.reduceat(one, starts) for one in (weight * excess, weight))
        return float((np.abs(s1) > _DEPARTS * np.sqrt(s2)).any(axis=1).mean())
