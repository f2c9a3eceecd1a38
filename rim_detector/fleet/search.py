"""The engine's update, run over a whole pool instead of over the newest blocks of a stream."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.extent import Extent
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.views import ORDER, Views
from rim_detector.detect.lifecycle import Lifecycle
from rim_detector.detect.precedence import mark_side_effects
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.detect.track import Track, TrackedShifts
from rim_detector.detect.update import Update
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.seeds import Seeds
from rim_detector.fleet.stretches import SiteKey
from rim_detector.prior import FeaturePrior
from rim_detector.region import Region

_IN_VAIN = 4  # seeds in a row, after which no more are tried
_EXAMPLES = 60
_LANE = FeaturePrior.lane
_MARGIN = 0.4  # lanes round a known place
_BEFORE, _AFTER, _BRAKING = 1, 3, 8  # blocks round a place, and before a stall in it


@dataclass(frozen=True, eq=False)
class Finding:
    """A RIM that one pool has shown."""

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

    def repeats(self, other: Finding) -> bool:
        """Whether it is the other one again, or only its edge."""
        mine, theirs = self.rim, other.rim
        if self.site != other.site or mine.is_place != theirs.is_place:
            return False
        shifts = dict(zip(theirs.residuals, theirs.coefficients, strict=True))
        own = zip(mine.residuals, mine.coefficients, strict=True)
        along = sum(beta @ shifts[name] for name, beta in own if name in shifts)
        alike = mine.kind is theirs.kind and along > 0
        if not mine.is_place:
            return alike and other.region.contains(self.examples, mine.feature_names).mean() > 0.5
        if along < 0 and len(mine.features) == len(theirs.features) > 2:
            return False  # uphill and downhill
        return share_within(self, other.region) > (0.0 if alike else 0.3)


def share_within(finding: Finding, place: Region) -> float:
    """The share of its blocks that lie in a place, or on its edge."""
    inside = _shadow(place, _LANE).contains(finding.examples, finding.rim.feature_names)
    return float(inside.mean())


def surroundings(window: ResidualWindow, place: Region) -> Bools:
    """The blocks of a place, and those that its fault may still reach."""
    inside = window.inside(_shadow(place, window.prior.lane))
    stalled = inside & (window.blocks.samples == 0) & (window.blocks.events > 0).any(axis=1)
    return _widened(inside, _BEFORE) | _widened(stalled, _BRAKING)


def _widened(rows: Bools, before: int) -> Bools:
    return np.convolve(rows, np.ones(before + _AFTER + 1))[before:-_AFTER] > 0


def _shadow(place: Region, lane: float) -> Region:
    floor = place.marginal([0, 1])
    squares, axes = np.linalg.eigh(floor.shape)
    return replace(floor, shape=(axes * (np.sqrt(squares) + _MARGIN * lane) ** 2) @ axes.T)


def search(window: ResidualWindow, alpha: float, seed: int) -> tuple[list[Finding], float]:
    """The RIMs of every kind, and the share of the motion that they leave unexplained."""
    views, ids, unexplained = Views(window), itertools.count(1), 0.0
    found: dict[Track, ResidualWindow] = {}
    for kind in ORDER:
        view = views.of(kind, followed=False)
        if view is None or not view.is_promising(slice(None), 1):
            continue
        model = TrackedShifts(view, [])
        update = _PooledUpdate(model, Lifecycle(model, alpha * kind.share, ids.__next__), 0, seed)
        found |= dict.fromkeys(update.everywhere(), view)
        views.explain(view, model.settled())
        if kind is Kind.SHIFT:
            unexplained = model.unexplained_share()
    mark_side_effects(window, [*found])
    return [_finding(*one) for one in found.items() if not one[0].is_side_effect], unexplained


def _finding(track: Track, view: ResidualWindow) -> Finding:
    schema, rows = view.schema, np.flatnonzero(track.extent.rows(view))
    site = (schema.map_id, schema.frame_id) if track.extent.region.needs_frame else None
    examples = view.blocks.context[rows[np.linspace(0, len(rows) - 1, _EXAMPLES).astype(int)]]
    finding = Finding(track.rim, track.extent, site, examples)
    if not isinstance(view, EventWindow):
        return finding
    axis = schema.residuals.index(next(iter(track.rim.size)))
    rate = view.onsets[rows, axis].sum() / max(view.at_risk[rows, axis].sum(), 1)
    return replace(finding, rate=float(rate))


class _PooledUpdate(Update):
    def everywhere(self) -> list[Track]:
        """Start from one seed after another, for as long as they lead to RIMs."""
        model, window = self._model, self._window
        passed: dict[Track, None] = {}
        in_vain = 0
        for seed in Seeds(window, model.weight, model.total).ranked():
            if self._leftovers[seed.rows(window)].mean() > 0.5 or self._is_explained(seed):
                continue
            self._changed.clear()
            self._start(seed)
            before = len(passed)
            for track in sorted(self._changed, key=model.anomaly, reverse=True):
                if track in model.rows and self._passes(track):
                    passed[track] = None
            in_vain = 0 if len(passed) > before else in_vain + 1
            if in_vain == _IN_VAIN:
                break
        # A place that was repaired has left the model.
        return [one for one in passed if one in model.rows or one.stage is Stage.RETIRED]

    def _is_explained(self, seed: Extent) -> bool:
        model = self._model
        weight = model.weight * ~self._leftovers[:, None]
        return bool(model.rows) and not Seeds(self._window, weight, model.total).stands_out(seed)

    def _passes(self, track: Track) -> bool:
        model = self._model
        model.put(track, track.extent)
        self._lifecycle.judge(track, True)
        if track.stage is Stage.CANDIDATE:
            if track in model.rows:
                model.remove(track)
            return False
        if track.rim.is_place:
            self._leftovers |= surroundings(self._window, track.extent.region)
        return True
