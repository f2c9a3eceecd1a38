"""What the test makes of a track: it is confirmed, kept, merged, withdrawn, retired or dropped."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.detect.bound import log_p_value
from rim_detector.detect.extent import ALWAYS, Extent
from rim_detector.detect.long_run import FOR_TESTING
from rim_detector.detect.matched_filter import MatchedFilter
from rim_detector.detect.passes import gone_since, passes
from rim_detector.detect.rim import Kind, Stage
from rim_detector.detect.summary import summarise
from rim_detector.detect.track import Track, TrackedShifts

log = logging.getLogger("rim_detector")

MAX_PASSES = 50
WITHDRAWN = math.log(0.01)  # p-value
MIN_OUTSIDE = 10  # blocks
_CANDIDATE = 3.0  # log of the p-value, which as a bound may exceed 1
_PLAIN = 4.5  # nats a block: three standard deviations
_LONG_STAY = 60  # blocks
_LEAST_PAUSE = 500.0  # s without a spell, before a fault that comes and goes has gone


class Lifecycle:
    """`alpha` is this update's share of the false-alarm budget."""

    def __init__(self, model: TrackedShifts, alpha: float, new_id: Callable[[], int]) -> None:
        self._model, self._window = model, model.window
        self._log_alpha, self._new_id = math.log(alpha), new_id
        self._now = float(model.window.blocks.time[-1])
        self.merged: list[Track] = []  # into others, so they leave no history
        self.withdrawn = 0

    def judge(self, track: Track, room: bool) -> bool:
        """Confirm, keep, retire or drop a track. Says whether it was confirmed just now."""
        model, window, before = self._model, self._window, track.rim
        weight = self._test_weight(track)
        confirmed = track.stage is Stage.CONFIRMED
        others = model.settled(track)
        log_p = log_p_value(window, track.extent, weight, others, confirmed)
        if not confirmed and not model.is_best_kind(track):
            model.remove(track)
            return False
        # Within a RIM, a doubtful candidate would take from a shift that is published.
        nested = others[model.rows[track]].any(axis=1)
        least = WITHDRAWN if 2 * nested.sum() > nested.size else _CANDIDATE
        hopeless = log_p > least and not self._is_plain(track)
        if not confirmed and (hopeless or model.improvement(track) <= 0):
            model.remove(track)
            return False
        if not confirmed and self._is_known_fault(track, log_p):
            return False
        for twin in model.overlapping(track):
            if not twin.fixed and twin.stage is Stage.CONFIRMED and model.coincide(track, twin):
                track, junior = sorted((track, twin), key=lambda one: one.seniority)
                self.merge(junior, track)
                model.put(track, track.extent)
                return self.judge(track, room)
        if parent := self.parent_of(track):
            self.merge(track, parent)
            return False

        if confirmed and log_p > WITHDRAWN and (heir := self._explained_by(track, weight)):
            self.merge(track, heir)
            return False

        matched = model.matched_filter(track)
        track.change(id=before.id or self._new_id())
        if (model.rows[track] & weight.any(axis=1)).any():
            self._summarise(track, matched, weight, log_p)
        if confirmed and track.rim.features != before.features:
            log.info("RIM %d has other features now: %s", before.id, track.rim.description)
        if track.stage is not Stage.CANDIDATE and log_p > WITHDRAWN:
            log.info("RIM %d no longer holds, and is withdrawn", before.id)
            track.change(stage=Stage.CANDIDATE)
            self.withdrawn += 1
        elif confirmed or (room and log_p <= self._log_alpha):
            since = before.confirmed_at or self._now
            track.change(stage=Stage.CONFIRMED, confirmed_at=since, retired_at=None)
            self._absorb_leftovers(track)
            self.retire_if_gone(track)
        return not confirmed and track.stage is Stage.CONFIRMED

    def _is_known_fault(self, track: Track, log_p: float) -> bool:
        """Whether a candidate is a known RIM that has grown, or may turn out to be that."""
        model, rows = self._model, self._model.rows[track]
        first = int(rows.argmax())
        for known in model.overlapping(track):
            if known.stage is not Stage.CONFIRMED or model.ratio(track, known) <= 0:
                continue
            own, visits = rows[first:], known.extent.inside(self._window)[first:]
            if (own & visits).sum() < 0.6 * (own | visits).sum():
                continue
            # Only the floor outside tells a RIM that has grown from a fault that began there.
            seen_outside = np.count_nonzero(~visits & ~own) >= MIN_OUTSIDE / 2
            if log_p <= self._log_alpha and (seen_outside or own.sum() >= _LONG_STAY):
                self.merge(track, known)
                if known.fixed:  # a dismissal covers only the size that was dismissed
                    known.fixed = False
                    known.change(id=0, stage=Stage.CANDIDATE, confirmed_at=None)
                self.restart(known, float(self._window.blocks.time[first]))
                self.judge(known, True)
            return True
        return False

    def would_pass(self, track: Track, extent: Extent) -> bool:
        """Whether a candidate would be confirmed in this extent."""
        weight, others = self._test_weight(track), self._model.settled(track)
        return log_p_value(self._window, extent, weight, others) <= self._log_alpha

    def _test_weight(self, track: Track) -> Floats:
        """Weak candidates may be the very noise that a track is to be measured against."""
        weak = [one for one in self._model.candidates(track) if not self._is_plain(one)]
        weak = sorted(weak, key=lambda one: -one.rim.anomaly)[1:]
        return self._model.noise_weight(FOR_TESTING, *weak)

    def holds_since(self, track: Track, time: float) -> bool:
        """Whether the blocks since `time` pass the test alone, and by a margin."""
        model, window = self._model, self._window
        weight = model.noise_weight(FOR_TESTING) * (window.blocks.time >= time)[:, None]
        return log_p_value(window, track.extent, weight, model.settled(track), True) < 2 * WITHDRAWN

    def restart(self, track: Track, time: float) -> None:
        """The fault has had another size since `time`, so what it was before is no evidence."""
        self._model.forget(track.extent.inside(self._window) & (self._window.blocks.time < time))
        extent = track.extent if track.extent.is_episode else replace(track.extent, spells=ALWAYS)
        self._model.put(track, extent)
        track.fitted, track.fresh, track.surprise = 0, 0, 0.0
        track.change(passes=())

    def retire_if_gone(self, track: Track) -> None:
        window, extent = self._window, track.extent
        if len(extent.spells) > 1:
            longest = np.diff(np.ravel(extent.spells))[1::2].max()
            away = np.count_nonzero(window.blocks.time > extent.until) * (window.schema.block or 0)
            end = extent.until if away > max(3 * longest, _LEAST_PAUSE) else None
        else:
            visits = extent.inside(window) & (window.blocks.time > extent.since)
            # Carpet takes a quarter as much without a load, and is still there.
            matched = self._model.cautious_filter(track, least=True)
            end = gone_since(window, matched, visits, track.rim.passes)
        if end is None:
            return
        if track.stage is Stage.CANDIDATE:
            self._model.remove(track)
            return
        track.change(stage=Stage.RETIRED, retired_at=self._now)
        fixed, track.fixed = track.fixed, True
        self._model.put(track, extent.ending(end))
        track.fixed = fixed
        # Any but a place stays for a while, since it may prove to be part of a wider fault.
        if window.prior.is_place(track.rim.features):
            self._model.forget(self._model.rows[track])
            self._model.remove(track)

    def _summarise(
        self, track: Track, matched: MatchedFilter, weight: Floats, log_p: float
    ) -> None:
        window, since = self._window, track.extent.since
        visits = track.extent.inside(window) & (window.blocks.time > since)
        new = passes(window, matched, visits)
        old = [
            one for one in track.rim.passes if since < one.end < (new[0].start if new else math.inf)
        ]
        track.rim = summarise(self._model, track, track.rim, weight, [*old, *new][-MAX_PASSES:])
        track.change(p_value=math.exp(min(max(log_p, -690.0), 0.0)))
        track.map_id = window.schema.map_id

    def parent_of(self, track: Track) -> Track | None:
        """The larger, confirmed RIM whose outline or strength this one only adjusts."""
        model, size = self._model, self._model.anomaly(track)
        for one in model.rows:
            parent = one.stage is Stage.CONFIRMED and not one.fixed and one is not track
            if parent and (model.is_one_pass(track, one) or model.is_interaction(track, one)):
                return one
            if parent and model.is_leftover(track, one) and model.anomaly(one) > size:
                return one
        return None

    def _absorb_leftovers(self, track: Track) -> None:
        """What was confirmed before the whole of a fault had shown may be a mere part of it."""
        model, prior = self._model, self._window.prior
        graded = not track.rim.features or prior.are_signed(track.rim.features)
        for one in [one for one in model.rows if not one.fixed and model.rows[one].any()]:
            lesser = graded and model.anomaly(one) < model.anomaly(track)
            if model.is_one_pass(one, track) or (lesser and model.is_leftover(one, track)):
                self.merge(one, track)

    def _explained_by(self, track: Track, weight: Floats) -> Track | None:
        """The RIM that has taken over this one's evidence, which would pass the test alone."""
        model, window, rows = self._model, self._window, self._model.rows[track]
        if log_p_value(window, track.extent, weight, np.zeros_like(weight), True) > WITHDRAWN:
            return None
        heirs = (one for one in model.overlapping(track) if one.stage is Stage.CONFIRMED)
        return max(heirs, key=lambda one: (model.rows[one] & rows).sum(), default=None)

    def merge(self, track: Track, into: Track) -> None:
        if track in self._model.rows:
            self._model.remove(track)
        self.merged.append(track)
        if track.stage is Stage.CONFIRMED:
            log.info("RIM %d is the same fault as RIM %d", track.rim.id, into.rim.id)

    def _is_plain(self, track: Track) -> bool:
        """Whether it is a place that shows in every block. Many such would pass for noise."""
        is_place = self._window.prior.is_place(track.extent.region.features)
        is_place &= track.kind is Kind.SHIFT
        return is_place and self._model.anomaly(track) > _PLAIN * self._model.rows[track].sum()
