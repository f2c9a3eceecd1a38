"""The online algorithm: one update of the RIMs, for the blocks that have just come in."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Ints
from rim_detector.detect.bound import log_p_value
from rim_detector.detect.cost import net
from rim_detector.detect.discover import Unexplained
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import JointShiftModel
from rim_detector.detect.lifecycle import MIN_OUTSIDE, WITHDRAWN, Lifecycle
from rim_detector.detect.long_run import FOR_TESTING
from rim_detector.detect.matched_filter import MatchedFilter
from rim_detector.detect.memory import KEPT_PER_RIM
from rim_detector.detect.passes import changed_since
from rim_detector.detect.proposals import Proposals
from rim_detector.detect.reshape import adopt
from rim_detector.detect.rim import Stage
from rim_detector.detect.selection import Explanation, Selection
from rim_detector.detect.spells import best_spell, keep_onset, on_and_off
from rim_detector.detect.track import Track, TrackedShifts

_ATTEMPTS = 3  # at new RIMs, in one update
_PROMISING = 10  # blocks
_VISITS = 3  # to a place, after which a threshold may stand for it
_AS_WELL = 0.9  # of the place's anomaly, which that threshold must hold
_SWEEPS = 2  # of a joint fit
_GROWTH = 0.3  # of its blocks, after which a region is fitted again


class Update:
    """The last `new` blocks of the model's window have not been seen."""

    def __init__(self, model: TrackedShifts, lifecycle: Lifecycle, new: int, seed: int) -> None:
        self.model, self.window, self.lifecycle = model, model.window, lifecycle
        self.seed, self._new = seed, np.arange(len(model.window) - new, len(model.window))
        self.changed: dict[Track, None] = {}
        self.leftovers = np.zeros(len(model.window), bool)

    def run(self, search: bool, thorough: bool, room: int) -> None:
        """`search` runs FS-RIM over the whole window. `room` more RIMs may be confirmed."""
        # Follow the RIMs that the robot has just been in.
        for track in list(self.model.rows):
            if track in self.model.rows and track.stage is not Stage.RETIRED:
                self._follow(track, thorough)

        # Seek new ones in what those leave unexplained, and choose their features.
        near = self.window.is_promising(self._new, 1)
        search = search and self.window.is_promising(slice(None), _PROMISING)
        for _ in range(_ATTEMPTS * (1 + thorough) * (near or search)):
            weight = self.model.weight * ~self.leftovers[:, None]
            unexplained = Unexplained(self.window, weight, self.model.total)
            seed = unexplained.anywhere(self.seed) if search else None
            search = seed is not None
            if not (seed := seed or (unexplained.near(self._new) if near else None)):
                break
            self.start(seed)

        # Test whatever has changed, in its present region. Candidates go first, so that a RIM
        # gets back the part of its shift that a failed one held.
        changed = sorted(self.changed, key=self.model.anomaly, reverse=True)
        for track in sorted(changed, key=lambda one: one.stage is not Stage.CANDIDATE):
            if track in self.model.rows:
                self.model.put(track, self._provable(track))
                room -= self.lifecycle.judge(track, room > 0)

    def _follow(self, track: Track, thorough: bool) -> None:
        model, window, extent = self.model, self.window, track.extent
        new = self._new[extent.inside(window)[self._new]]
        if not len(new) and not (thorough and track.fresh):
            return
        if track.fixed or not self._remembers(track):
            self.lifecycle.retire_if_gone(track)
            return
        claimed = new[model.rows[track][new]]
        matched = model.matched_filter(track, *model.cancelling(track))
        # After its end, more blocks without the shift are no news about a candidate.
        denied = not len(claimed) and matched.log_ratio[new].sum() <= 0
        if denied and track.stage is Stage.CANDIDATE and not thorough:
            return
        self.changed[track] = None
        time = changed_since(window, model.cautious_filter(track), model.rows[track])
        if time is not None and window.in_order and self.lifecycle.holds_since(track, time):
            self.lifecycle.restart(track, time)
            return
        track.fresh += 0 if denied else len(new)
        surprised = self._is_surprised(track, matched, claimed)
        if thorough or surprised or track.fresh > _GROWTH * track.fitted:
            settled = len(track.rim.passes) > 1 and not (thorough or surprised)
            self._reshape(track, outline_only=settled)
            return
        spells = len(extent.spells) > 1 and on_and_off(window, matched)
        timed = spells or best_spell(window, matched, extent.region)
        model.put(track, keep_onset(window, matched, timed, extent.since))

    def _is_surprised(self, track: Track, matched: MatchedFilter, new: Ints) -> bool:
        """Whether blocks contradict a RIM far more than they used to, by a CUSUM."""
        if track.stage is not Stage.CONFIRMED or len(track.extent.spells) > 1 or not len(new):
            return False
        against, rows = np.maximum(-matched.log_ratio - 1, 0), self.model.rows[track]
        older = np.flatnonzero(rows[: new[0]])
        usual = against[older].sum() / max(len(older), 1)
        track.surprise = max(track.surprise + against[new].sum() - 2 * usual * len(new), 0)
        return track.surprise > 3 + 0.02 * matched.anomaly(rows)

    def start(self, seed: Extent) -> None:
        """Make a candidate, unless it only adjusts a known RIM."""
        track = Track(seed)
        self.model.put(track, seed)
        rows = self.model.rows[track]
        self.model.measure_noise()
        # Choosing features is the costly step, and every large shift stands out in the other kinds.
        if shows := track.beta.any() and self.model.is_best_kind(track):
            self._reshape(track)
            shows = track.beta.any()
        if track in self.model.rows and (not shows or self.lifecycle.parent_of(track)):
            rows = rows | self.model.rows[track]
            self.model.remove(track)
        elif track in self.model.rows:
            # A RIM that it overlaps may have been fitted to some of its shift.
            known = [one for one in self.model.overlapping(track) if one.stage is Stage.CONFIRMED]
            self.model.backfit([*known, track], _SWEEPS)
            self.changed |= dict.fromkeys(one for one in known if not one.fixed)
        self.leftovers |= rows

    def _reshape(self, track: Track, outline_only: bool = False) -> None:
        """Choose its features afresh."""
        model = self.model
        if (wider := model.split_off(track, Track)) is not None:
            self._reshape(wider)
            if track not in model.rows:
                return
        best = Selection(model, track, self.seed).best(outline_only=outline_only)
        members = sorted([track, *best.absorbed], key=lambda one: one.seniority)
        if not self._may_adopt(best, members):
            best = replace(
                best, extents=[track.extent], rows=[model.rows[track]], rivals=track.rivals
            )
            members = [track]
        for one in model.cancelling(track):
            if one.stage is not Stage.RETIRED:
                self.changed[one] = None
        heirs = adopt(model, members, best, Track)
        for one in heirs:
            one.fitted, one.fresh, one.surprise = int(model.rows[one].sum()), 0, 0.0
            self.changed[one] = None
        for one in members:
            if one not in heirs:
                self.lifecycle.merge(one, heirs[0])

    def _may_adopt(self, best: Explanation[Track], members: list[Track]) -> bool:
        """A confirmed RIM must keep its own fault, and pass the test in any other features."""
        model, rows = self.model, np.any(best.rows, axis=0)
        for one in best.absorbed:
            if one.stage is Stage.CONFIRMED:
                matched = model.matched_filter(one, *(m for m in members if m is not one))
                if matched.anomaly(rows) < matched.anomaly(model.rows[one]) / 2:
                    return False
        features = best.extent.published(self.window.prior.clock).features
        changes = (one.stage is Stage.CONFIRMED and one.rim.features != features for one in members)
        # Any few events fit some small region best, so theirs must always pass.
        if not (any(changes) or self.window.sparse):
            return True
        alone = JointShiftModel(self.window, [one for one in model.rows if one not in members])
        for extent in best.extents:
            alone.put(Track(extent), extent)
        weight, others = alone.noise_weight(FOR_TESTING), model.settled(*members)
        return log_p_value(self.window, best.extent, weight, others, True) <= WITHDRAWN

    def _provable(self, track: Track) -> Extent:
        """A place needs more evidence than a threshold, as in the pitch on a short ramp.

        One that was just drawn, and fails the test, gives way to a threshold that fits and passes.
        """
        model, window, prior, own = self.model, self.window, self.window.prior, track.extent
        rows = model.rows[track]
        drawn = prior.is_place(own.region.features) and not (track.fresh or track.fixed)
        if (
            not drawn
            or window.count_visits(rows) < _VISITS
            or self.lifecycle.would_pass(track, own)
        ):
            return own
        matched = model.matched_filter(track)
        anomaly = matched.anomaly(rows)
        for region in Proposals(window, matched, np.ones_like(rows), self.seed).preferred():
            if not region.open_side.all() or prior.are_signed(region.features):
                continue
            inside = window.inside(region)
            fits = net(matched.anomaly(inside), prior.cost(region.features[0])) > _AS_WELL * anomaly
            same = matched.anomaly(inside & rows) > anomaly / 2
            if fits and same and self.lifecycle.would_pass(track, Extent(region)):
                return Extent(region)
        return own

    def _remembers(self, track: Track) -> bool:
        """Its blocks may be gone, as after a recalibration. A few new ones must not redraw it."""
        inside = int(self.model.rows[track].sum())
        if track.fitted and track.rim.features and len(self.window) - inside < MIN_OUTSIDE:
            return False
        return inside >= min(track.fitted, KEPT_PER_RIM) / 2
