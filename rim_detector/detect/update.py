"""The online algorithm: one update of the RIMs, for the blocks that have just come in."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.bound import log_p_value
from rim_detector.detect.discover import Unexplained
from rim_detector.detect.extent import ALWAYS, Extent
from rim_detector.detect.joint import JointShiftModel
from rim_detector.detect.matched_filter import MatchedFilter
from rim_detector.detect.memory import KEPT_PER_RIM
from rim_detector.detect.passes import changed_since, gone_since, passes
from rim_detector.detect.reshape import adopt
from rim_detector.detect.rim import Stage
from rim_detector.detect.selection import Selection
from rim_detector.detect.spells import best_spell, keep_onset, on_and_off
from rim_detector.detect.summary import coefficients, summarise
from rim_detector.detect.track import Track
from rim_detector.detect.window import FOR_FITTING, FOR_TESTING, ResidualWindow

log = logging.getLogger("rim_detector")

MAX_PASSES = 50
_ATTEMPTS = 3  # at new RIMs, in one update
_GROWTH = 0.3  # of its blocks, after which a region is fitted again
_CANDIDATE = 3.0  # log of the p-value, which as a bound may exceed 1
_WITHDRAWN = math.log(0.01)  # p-value
_PLAIN = 4.5  # nats a block: three standard deviations
_MIN_STRETCHES = 12
_DEPARTS = 4.0  # standard errors
_MIN_OUTSIDE = 10  # blocks
_LONG_STAY = 60  # blocks
_LEAST_PAUSE = 500.0  # s without a spell, before a fault that comes and goes has gone


class Update:
    """`tracks` are those that the window may meet. Its last `new` blocks have not been seen."""

    def __init__(
        self,
        window: ResidualWindow,
        tracks: list[Track],
        new: int,
        alpha: float,
        seed: int,
        new_id: Callable[[], int],
    ) -> None:
        for track in tracks:
            track.beta = coefficients(track.rim, window)
        self._window, self._log_alpha, self._seed = window, math.log(alpha), seed
        self._new_id = new_id
        self._new = np.arange(len(window) - new, len(window))
        self._now = float(window.blocks.time[-1])
        self._model = JointShiftModel(window, tracks)
        self._changed: dict[Track, None] = {}
        self._leftovers = np.zeros(len(window), bool)
        self.merged: list[Track] = []  # into others, so they leave no history
        self.withdrawn = 0
        self.obsolete = np.zeros(len(window), bool)  # blocks that show what is no longer so
        self._weigh()

    @property
    def tracks(self) -> list[Track]:
        return list(self._model.rows)

    def run(self, search: bool, thorough: bool, room: int) -> None:
        """`search` runs FS-RIM over the whole window. `room` more RIMs may be confirmed."""
        # Follow the RIMs that the robot has just been in.
        for track in self.tracks:
            if track in self._model.rows and track.stage is not Stage.RETIRED:
                self._follow(track, thorough)

        # Seek new ones in what those leave unexplained, and choose their features.
        for _ in range(_ATTEMPTS * (1 + thorough)):
            weight = self._model.weight * ~self._leftovers[:, None]
            unexplained = Unexplained(self._window, weight, self._model.total)
            seed = unexplained.anywhere(self._seed) if search else None
            search = seed is not None
            if not (seed := seed or unexplained.near(self._new)):
                break
            self._start(seed)

        # Test whatever has changed, in its present region. Candidates go first, so that a RIM
        # gets back the part of its shift that a failed one held.
        changed = sorted(self._changed, key=self._strength, reverse=True)
        for track in sorted(changed, key=lambda one: one.stage is not Stage.CANDIDATE):
            if track in self._model.rows:
                self._model.put(track, track.extent)
                room -= self._judge(track, room > 0)

    def unexplained_share(self) -> float:
        """The share of stretches that no RIM explains, and that the model's noise does not."""
        window, starts = self._window, np.arange(0, len(self._window), self._window.stretch)
        if not window.smooth or len(starts) < _MIN_STRETCHES:
            return 0.0
        residual, weight = window.blocks.residual, window.blocks.weight
        excess = residual - np.clip(residual, *window.allowed(self._settled(), window.tolerance))
        s1, s2 = (np.add.reduceat(one, starts) for one in (weight * excess, weight))
        return float((np.abs(s1) > _DEPARTS * np.sqrt(s2)).any(axis=1).mean())

    def _follow(self, track: Track, thorough: bool) -> None:
        model, window, extent = self._model, self._window, track.extent
        new = self._new[extent.inside(window)[self._new]]
        if not len(new) and not (thorough and track.fresh):
            return
        matched = model.matched_filter(track, *model.cancelling(track))
        if track.fixed or not self._remembers(track):
            self._retire_if_gone(track)
            return
        if (time := changed_since(window, self._cautious(track), model.rows[track])) is not None:
            self._restart(track, time)
            return
        comes_and_goes = len(extent.spells) > 1
        track.fresh += len(new)
        # On rough ground many blocks always contradict the shift, and that is no news.
        against = np.maximum(-matched.log_ratio - 1, 0) * (not comes_and_goes)
        older = model.rows[track][: self._new[0]] if len(new) else np.zeros(0, bool)
        usual = against[np.flatnonzero(older)].sum() / max(older.sum(), 1)
        track.surprise = max(track.surprise + against[new].sum() - 2 * usual * len(new), 0)
        surprised = track.surprise > 3 + 0.02 * matched.anomaly(model.rows[track])
        surprised &= track.stage is Stage.CONFIRMED
        if thorough or surprised or track.fresh > _GROWTH * track.fitted:
            settled = len(track.rim.passes) > 1 and not (thorough or surprised)
            self._reshape(track, outline_only=settled)
            return
        spells = comes_and_goes and on_and_off(window, matched)
        timed = spells or best_spell(window, matched, extent.region)
        model.put(track, keep_onset(window, matched, timed, extent.since))
        self._changed[track] = None

    def _start(self, seed: Extent) -> None:
        """Make a candidate, unless it only adjusts a known RIM."""
        track = Track(seed)
        self._model.put(track, seed)
        rows = self._model.rows[track]
        self._weigh()
        if track.beta.any():
            self._reshape(track)
        if track in self._model.rows and (not track.beta.any() or self._is_leftover(track)):
            rows = rows | self._model.rows[track]
            self._model.remove(track)
        self._leftovers |= rows

    def _reshape(self, track: Track, outline_only: bool = False) -> None:
        """Choose its features afresh. A confirmed RIM takes others only if they pass the test."""
        model, clock = self._model, self._window.prior.clock
        if (wider := model.split_off(track, Track)) is not None:
            self._reshape(wider)
            if track not in model.rows:
                return
        best = Selection(model, track, self._seed).best(outline_only=outline_only)
        members = sorted([track, *best.absorbed], key=lambda one: one.seniority)
        features = best.extent.published(clock).features
        if any(one.stage is Stage.CONFIRMED and one.rim.features != features for one in members):
            others = self._settled(*members)
            alone = JointShiftModel(self._window, [one for one in model.rows if one not in members])
            for extent in best.extents:
                alone.put(Track(extent), extent)
            weight = self._window.weight(alone.total, FOR_TESTING)
            if log_p_value(self._window, best.extent, weight, others, True) > _WITHDRAWN:
                best = replace(
                    best, extents=[track.extent], rows=[model.rows[track]], rivals=track.rivals
                )
                members = [track]
        self._changed |= dict.fromkeys(model.cancelling(track))
        heirs = adopt(model, members, best, Track)
        for one in heirs:
            one.fitted, one.fresh, one.surprise = int(model.rows[one].sum()), 0, 0.0
            self._changed[one] = None
        for one in members:
            if one not in heirs:
                self._merge(one, heirs[0])

    def _judge(self, track: Track, room: bool) -> bool:
        """Confirm, keep, retire or drop a track. Says whether it was confirmed just now."""
        model, window, before = self._model, self._window, track.rim
        # Weak candidates may be the very noise that this one is to be measured against.
        weak = [one for one in self._candidates(track) if not self._is_plain(one)]
        weak = sorted(weak, key=lambda one: -one.rim.anomaly)[1:]
        weight = window.weight(model.others(*weak), FOR_TESTING)
        confirmed = track.stage is Stage.CONFIRMED
        log_p = log_p_value(window, track.extent, weight, self._settled(track), confirmed)
        # Within a RIM, a doubtful candidate would take from a shift that is published.
        nested = self._settled(track)[model.rows[track]].any(axis=1)
        least = _WITHDRAWN if 2 * nested.sum() > nested.size else _CANDIDATE
        hopeless = log_p > least and not self._is_plain(track)
        if not confirmed and (hopeless or model.improvement(track) <= 0):
            model.remove(track)
            return False
        if not confirmed and self._is_known_fault(track, log_p):
            return False
        for twin in model.overlapping(track):
            if not twin.fixed and twin.stage is Stage.CONFIRMED and model.coincide(track, twin):
                track, junior = sorted((track, twin), key=lambda one: one.seniority)
                model.remove(junior)
                self._merge(junior, track)
                model.put(track, track.extent)
                return self._judge(track, room)
        if parent := self._is_leftover(track):
            model.remove(track)
            self._merge(track, parent)
            return False

        if confirmed and log_p > _WITHDRAWN and (heir := self._explained_by(track, weight)):
            model.remove(track)
            self._merge(track, heir)
            return False

        matched = model.matched_filter(track)
        track.change(id=before.id or self._new_id())
        if (model.rows[track] & weight.any(axis=1)).any():
            self._summarise(track, matched, weight, log_p)
        if confirmed and track.rim.features != before.features:
            log.info("RIM %d has other features now: %s", before.id, track.rim.description)
        if track.stage is not Stage.CANDIDATE and log_p > _WITHDRAWN:
            log.info("RIM %d no longer holds, and is withdrawn", before.id)
            track.change(stage=Stage.CANDIDATE)
            self.withdrawn += 1
        elif confirmed or (room and log_p <= self._log_alpha):
            since = before.confirmed_at or self._now
            track.change(stage=Stage.CONFIRMED, confirmed_at=since, retired_at=None)
            self._absorb_leftovers(track)
            self._retire_if_gone(track)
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
            seen_outside = np.count_nonzero(~visits & ~own) >= _MIN_OUTSIDE / 2
            if log_p <= self._log_alpha and (seen_outside or own.sum() >= _LONG_STAY):
                model.remove(track)
                self._merge(track, known)
                if known.fixed:  # a dismissal covers only the size that was dismissed
                    known.fixed = False
                    known.change(id=0, stage=Stage.CANDIDATE, confirmed_at=None)
                self._restart(known, float(self._window.blocks.time[first]))
                self._judge(known, True)
            return True
        return False

    def _restart(self, track: Track, time: float) -> None:
        """The fault has had another size since `time`, so what it was before is no evidence."""
        self._forget(track.extent.inside(self._window) & (self._window.blocks.time < time))
        extent = track.extent if track.extent.is_episode else replace(track.extent, spells=ALWAYS)
        self._model.put(track, extent)
        track.fitted, track.fresh, track.surprise = 0, 0, 0.0
        track.change(passes=())
        self._changed[track] = None

    def _retire_if_gone(self, track: Track) -> None:
        window, extent = self._window, track.extent
        if len(extent.spells) > 1:
            longest = np.diff(np.ravel(extent.spells))[1::2].max()
            away = np.count_nonzero(window.blocks.time > extent.until) * (window.schema.block or 0)
            end = extent.until if away > max(3 * longest, _LEAST_PAUSE) else None
        else:
            visits = extent.inside(window) & (window.blocks.time > extent.since)
            end = gone_since(window, self._cautious(track), visits, track.rim.passes)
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
            self._forget(self._model.rows[track])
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

    def _is_leftover(self, track: Track) -> Track | None:
        """The larger, confirmed RIM whose outline or strength this one only adjusts."""
        model, size = self._model, self._strength(track)
        for one in model.rows:
            parent = one.stage is Stage.CONFIRMED and not one.fixed and one is not track
            if parent and model.is_leftover(track, one) and self._strength(one) > size:
                return one
        return None

    def _absorb_leftovers(self, track: Track) -> None:
        """What was confirmed before the whole of a fault had shown may be a mere part of it."""
        model, prior = self._model, self._window.prior
        if not {*track.rim.features} <= {*prior.signed}:
            return
        for one in self.tracks:
            lesser = not one.fixed and self._strength(one) < self._strength(track)
            if lesser and model.rows[one].any() and model.is_leftover(one, track):
                model.remove(one)
                self._merge(one, track)

    def _explained_by(self, track: Track, weight: Floats) -> Track | None:
        """The RIM that has taken over this one's evidence, which would pass the test alone."""
        model, window, rows = self._model, self._window, self._model.rows[track]
        if log_p_value(window, track.extent, weight, np.zeros_like(weight), True) > _WITHDRAWN:
            return None
        heirs = (one for one in model.overlapping(track) if one.stage is Stage.CONFIRMED)
        return max(heirs, key=lambda one: (model.rows[one] & rows).sum(), default=None)

    def _merge(self, track: Track, into: Track) -> None:
        self.merged.append(track)
        if track.stage is Stage.CONFIRMED:
            log.info("RIM %d is the same fault as RIM %d", track.rim.id, into.rim.id)

    def _forget(self, rows: Bools) -> None:
        rows = np.convolve(rows, np.ones(3))[1:-1] > 0  # blocks on the edge are partly inside
        self.obsolete |= rows
        self._window.blocks.weight[rows] = 0
        self._weigh()

    def _remembers(self, track: Track) -> bool:
        """Its blocks may be gone, as after a recalibration. A few new ones must not redraw it."""
        inside = int(self._model.rows[track].sum())
        if track.fitted and track.rim.features and len(self._window) - inside < _MIN_OUTSIDE:
            return False
        return inside >= min(track.fitted, KEPT_PER_RIM) / 2

    def _is_plain(self, track: Track) -> bool:
        """Whether it is a place that shows in every block. Many such would pass for noise."""
        is_place = self._window.prior.is_place(track.extent.region.features)
        return is_place and self._strength(track) > _PLAIN * self._model.rows[track].sum()

    def _strength(self, track: Track) -> float:
        if track not in self._model.rows:
            return 0.0
        return float((self._model.weight * self._model.shift([track]) ** 2).sum() / 2)

    def _candidates(self, *but: Track) -> list[Track]:
        return [one for one in self._model.rows if one.stage is Stage.CANDIDATE and one not in but]

    def _settled(self, *tracks: Track) -> Floats:
        """The shifts of the other RIMs that have passed the test."""
        return self._model.others(*tracks, *self._candidates(*tracks))

    def _cautious(self, track: Track) -> MatchedFilter:
        """Its filter under the noise of long stretches, for deciding that it has changed."""
        weight = self._window.weight(self._model.total, FOR_TESTING)
        return self._model.matched_filter(track, weight=weight)

    def _weigh(self) -> None:
        self._model.weight = self._window.weight(self._model.total, FOR_FITTING)
