"""The engine's update, run over a whole pool instead of over the newest blocks of a stream."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rim_detector.detect.bound import log_p_value
from rim_detector.detect.extent import Extent
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.views import ORDER, Views
from rim_detector.detect.lifecycle import Lifecycle
from rim_detector.detect.passes import passes
from rim_detector.detect.precedence import mark_side_effects
from rim_detector.detect.rim import Kind, Stage
from rim_detector.detect.selection import Selection
from rim_detector.detect.summary import summarise
from rim_detector.detect.track import Track, TrackedShifts
from rim_detector.detect.update import Update
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.finding import Finding, shadow, surroundings
from rim_detector.fleet.pool import FineWindow
from rim_detector.fleet.scan import clearest_disc
from rim_detector.fleet.seeds import Seeds
from rim_detector.region import Region

_IN_VAIN = 4  # seeds in a row, after which no more are tried
_EXAMPLES = 60
_FAINT = 12  # discs that are tried in one zone
_FRINGE = 1.2  # m round a known place, where a faint one would only be its edge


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
    own = (one for one in found if not one.is_side_effect and one.extent.rows(found[one]).any())
    return [_finding(one, found[one]) for one in own], unexplained


def faint_places(
    window: FineWindow, known: Sequence[Region], alpha: float, seed: int
) -> Iterator[Finding]:
    """The discs that pass the scan, as the engine draws them, unless it finds another cause."""
    view = Views(window).of(Kind.SHIFT, followed=False)
    if not isinstance(view, FineWindow):
        return
    for _ in range(_FAINT):
        for place in known:
            view.blocks.erase(view.inside(shadow(place, _FRINGE)), Kind.SHIFT)
        if not (disc := clearest_disc(view)) or disc.p_value > alpha:
            return
        blocks = replace(view.blocks, weight=view.blocks.weight / disc.noise)
        model, track = TrackedShifts(replace(view, blocks=blocks), []), Track(Extent(disc.region))
        model.put(track, track.extent)
        model.put(track, Selection(model, track, seed).best().extent)
        known = [disc.region]
        if track.beta.any() and view.prior.is_place(track.extent.region.features):
            visits = passes(model.window, model.matched_filter(track), model.rows[track])
            track.rim = summarise(model, track, track.rim, model.weight, visits)
            track.change(p_value=disc.p_value)
            known.append(track.extent.region)
            yield _finding(track, view)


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
        model = self.model
        passed: dict[Track, None] = {}
        in_vain = 0
        for seed in self._seeds():
            self.changed.clear()
            self.start(seed)
            before = len(passed)
            for track in sorted(self.changed, key=model.anomaly, reverse=True):
                if track in model.rows and self._passes(track):
                    passed[track] = None
            in_vain = 0 if len(passed) > before else in_vain + 1
            if in_vain == _IN_VAIN:
                break
        # A place that was repaired has left the model.
        return [one for one in passed if one in model.rows or one.stage is Stage.RETIRED]

    def _seeds(self) -> Iterator[Extent]:
        model, window = self.model, self.window

        def rest() -> Seeds:
            return Seeds(window, model.weight * ~self.leftovers[:, None], model.total)

        searched = None  # the RIMs beside which FS-RIM last ran
        for seed in rest().ranked():
            if seed:
                tried = self.leftovers[seed.rows(window)].mean() > 0.5
                if not tried and (not model.rows or rest().stands_out(seed)):
                    yield seed
            elif searched != [*model.rows]:
                searched = [*model.rows]
                if rest().stands_out(None) and (seed := rest().anywhere(self.seed)):
                    yield seed
        # Events that are frequent everywhere stand out nowhere.
        everywhere = Extent(Region.everywhere())
        if window.sparse and log_p_value(window, everywhere, model.weight, model.total) < 0:
            yield everywhere

    def _passes(self, track: Track) -> bool:
        model = self.model
        model.put(track, track.extent)
        self.lifecycle.judge(track, True)
        if track.stage is Stage.CANDIDATE:
            if track in model.rows:
                model.remove(track)
            return False
        if track.rim.is_place:
            self.leftovers |= surroundings(self.window, track.extent.region)
        return True
