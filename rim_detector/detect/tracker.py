"""The set of RIMs and their evidence, across changes of frame, clock, model and process."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from rim_detector.arrays import Floats
from rim_detector.detect import long_run, saved
from rim_detector.detect.blocks import BLOCK, Blocks, average
from rim_detector.detect.declared import declared
from rim_detector.detect.extent import Extent
from rim_detector.detect.kinds.views import ORDER, Views
from rim_detector.detect.lifecycle import WITHDRAWN, Lifecycle
from rim_detector.detect.memory import Memory
from rim_detector.detect.precedence import mark_side_effects
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.detect.track import Track, TrackedShifts
from rim_detector.detect.unasked import is_ruled_out
from rim_detector.detect.update import Update
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Observations, Schema
from rim_detector.region import Region
from rim_detector.settings.detect import DetectSettings

MAX_CONFIRMED = 1000
CLOCK_RESTART = 5.0  # s backwards
_MAX_CANDIDATES = 6  # that are no places
_MAX_RETIRED = 4  # that are kept, in case the fault comes and goes
_MAX_HISTORY = 2000
_SEARCH_EVERY, _NEWS = 60, 0.15  # new blocks, and their share of the buffer, that call for a search
_TRIM_EVERY = 0.1  # of the buffer
_AROUND = 8.0  # lanes round the robot and its RIMs, from which older blocks are looked at


class Tracker:
    def __init__(self, settings: DetectSettings) -> None:
        self.settings = settings
        self._next_id = 1
        self.tracks: list[Track] = []
        self._elsewhere: deque[Track] = deque(maxlen=MAX_CONFIRMED)  # places on other maps
        self._past: deque[Rim] = deque(maxlen=_MAX_HISTORY)
        self.memory: Memory | None = None
        self._last_map: Memory | None = None  # set aside until the robot is on that map again
        self._now = -math.inf
        self._unseen = self._unsearched = self._untrimmed = 0  # blocks
        self._stale = True  # whether the saved evidence shows what is no longer so
        self.searches = self.withdrawn = 0
        self.learning = False  # whether some residual's noise is still too little known
        self.unexplained = 0.0  # share of the buffer, as of the latest search

    def remember(self, rows: Observations) -> None:
        """Take rows that are each evidence."""
        old = self.memory
        if old and not _continues(old.schema, rows.schema):
            self.forget()
            old = None
        schema = declared(rows, self.settings, old.schema.block if old else None)
        if old and old.schema.block != schema.block:
            self.forget()
            old = None
        elif old:
            old.add_features(schema.features)
        new = average(rows, schema.block or 0.0)
        self.memory = memory = old or Memory(schema, new[:0], new[:0])
        memory.schema = schema
        self.tracks = [one for one in self.tracks if not is_ruled_out(one.extent.region, schema)]
        if new.time[0] < self._now and memory.holds(new):
            self._now = memory.now
            new = new[new.time > self._now]
        elif new.time[0] < self._now - CLOCK_RESTART:
            self._move_clock(new.time[0] - CLOCK_RESTART - self._now)
        if not (len(new) and (added := memory.add(new))):
            return
        self._now = memory.now
        self._unseen += added
        self._unsearched += added
        self._untrimmed += added
        capacity = round(self.settings.buffer_duration / (schema.block or BLOCK))
        if self._untrimmed > _TRIM_EVERY * capacity:
            window, self._untrimmed = ResidualWindow(memory.recent, schema), 0
            pinned = (one.extent.rows(window) for one in self.tracks if not self._in_cells(one))
            memory.trim(capacity, pinned)

    def update(self, alpha: float, thorough: bool = False) -> None:
        """`alpha` is this update's share of the false-alarm budget."""
        memory = self.memory
        if not memory or not len(memory.recent) or not (self._unseen or thorough):
            return
        new = min(self._unseen, len(memory.recent))
        window, tracks = self._nearby(memory, len(memory.recent) if thorough else new)
        search = (
            thorough
            or self._unsearched >= max(_SEARCH_EVERY, _NEWS * len(memory.recent))
            or not window.smooth
        )
        far = {*self.tracks} - {*tracks}
        since, views = memory.recent.time[-new] if new else math.inf, Views(window)
        for kind in ORDER:
            own = [track for track in tracks if track.kind is kind]
            if (view := views.of(kind, followed=bool(own))) is None:
                continue
            model = self._update_kind(view, own, since, alpha * kind.share, search, thorough)
            if model:
                views.explain(view, model.settled())
            if model and search and kind is Kind.SHIFT:
                self.unexplained = model.unexplained_share()
        self.searches += search
        self._unseen, self._unsearched = 0, self._unsearched * (not search)
        self._drop_surplus()
        if any(track.kind is not Kind.SHIFT or track.is_side_effect for track in self.tracks):
            mark_side_effects(window, [track for track in self.tracks if track not in far])

    def _update_kind(
        self,
        window: ResidualWindow,
        tracks: list[Track],
        since: float,
        alpha: float,
        search: bool,
        thorough: bool,
    ) -> TrackedShifts | None:
        """The blocks from `since` on are new."""
        new = np.flatnonzero(window.blocks.time >= since)
        promising = window.is_promising(new, 1)
        # Events are few, so all of them are searched afresh whenever another comes.
        search = (promising or thorough) if window.sparse else search
        if not (tracks or promising or search):
            return None
        room = MAX_CONFIRMED - sum(one.stage is Stage.CONFIRMED for one in self.tracks)
        model = TrackedShifts(window, tracks)
        for stale in model.candidates() if search and window.sparse else ():
            if math.log(stale.rim.p_value or 1) > WITHDRAWN:
                model.remove(stale)
        lifecycle = Lifecycle(model, alpha, self._new_id)
        update = Update(model, lifecycle, len(new), self.settings.seed + self.searches)
        update.run(search, thorough, room)

        self.withdrawn += lifecycle.withdrawn
        if self.memory and model.obsolete.any():
            self.memory.discard(window.blocks.time[model.obsolete], window.kind)
            self._stale = True
        before = {*tracks}
        self.tracks += [track for track in model.rows if track not in before]
        self._drop([one for one in tracks if one not in model.rows], but=lifecycle.merged)
        return model

    def _nearby(self, memory: Memory, latest: int) -> tuple[ResidualWindow, list[Track]]:
        """The buffer with older blocks round the `latest` ones, and the tracks that it meets."""
        reach = _AROUND * memory.schema.feature_prior.lane
        places = [track for track in self.tracks if self._in_cells(track)]
        centres = np.reshape([one.extent.region.center[:2] for one in places], (-1, 2))
        radii = np.sqrt(
            [one.extent.region.shape[0, 0] + one.extent.region.shape[1, 1] for one in places]
        )

        def met(positions: Floats, margin: float) -> np.ndarray:
            if not places:
                return np.zeros(0, bool)
            tree = cKDTree(positions, 128, compact_nodes=False, balanced_tree=False)  # used once
            return tree.query(centres)[0] < radii + margin

        def known(blocks: Blocks) -> Floats:
            positions = memory.positions(blocks)
            return positions[np.isfinite(positions).all(axis=1)] if positions.size else centres[:0]

        boxes = np.zeros((0, 2, 2))
        if len(path := known(memory.recent[len(memory.recent) - latest :])):
            close = met(path, reach)
            legs = np.array_split(path, len(path) // 20 + 1)
            half = radii[close, None] + reach
            boxes = np.concatenate(
                [
                    [(leg.min(axis=0) - reach, leg.max(axis=0) + reach) for leg in legs],
                    np.stack([centres[close] - half, centres[close] + half], axis=1),
                ]
            )
        blocks = memory.window(boxes)
        far = {
            one for one, is_met in zip(places, met(known(blocks), 0.0), strict=True) if not is_met
        }
        unknown, vouched = long_run.scale_unknown(blocks), bool(memory.schema.drift)
        min_shift, period = self.settings.min_shift, self.settings.period
        window = ResidualWindow(
            blocks, memory.schema, min_shift, unknown=unknown, vouched=vouched, period=period
        )
        few = np.count_nonzero(blocks.weight, axis=0) < long_run.LEARNING
        learned = window.is_learned(np.zeros_like(blocks.residual)) if few.any() else few
        self.learning = bool(learned.any() and few[learned].all())
        return window, [track for track in self.tracks if track not in far]

    def _in_cells(self, track: Track) -> bool:
        """Whether its evidence is kept by position."""
        schema = self.memory.schema if self.memory else None
        region = track.extent.region
        is_place = schema and schema.block and schema.feature_prior.is_place(region.features)
        return bool(is_place) and not region.open_side.any()

    def _drop_surplus(self) -> None:
        candidates = [one for one in self.tracks if one.stage is Stage.CANDIDATE]
        candidates.sort(key=lambda one: -one.rim.anomaly)
        others = [one for one in candidates if not self._in_cells(one)]
        self._drop([*{*others[_MAX_CANDIDATES:], *candidates[MAX_CONFIRMED:]}])
        ended = [one for one in self.tracks if one.stage is Stage.RETIRED]
        self._drop_with_evidence(ended[:-_MAX_RETIRED])

    def forget(self) -> None:
        """Drop the evidence, which is not comparable with what follows, but no confirmed RIM."""
        self.memory = self._last_map = None
        self.unexplained = 0.0
        self._stale = True
        self._unseen = self._unsearched = self._untrimmed = 0
        self._drop([one for one in self.tracks if one.stage != Stage.CONFIRMED or one.is_over])

    def _move_clock(self, seconds: float) -> None:
        """Put all that is known before a clock that has started again."""
        self._drop_with_evidence([one for one in self.tracks if one.is_over])
        for track in self.tracks:
            if track.extent.is_episode and len(track.extent.spells) == 1:
                self._discard(
                    Extent(Region.everywhere(), ((-math.inf, track.extent.since),)), track.kind
                )
                track.extent = Extent(Region.everywhere())
                track.rim = saved.timeless(track.rim)
        for track in (*self.tracks, *self._elsewhere):
            spells = tuple((start + seconds, end + seconds) for start, end in track.extent.spells)
            track.extent = replace(track.extent, spells=spells)
            passes = (
                replace(p, start=p.start + seconds, end=p.end + seconds) for p in track.rim.passes
            )
            track.change(passes=tuple(passes))
        for memory in {self.memory, self._last_map}:
            if memory:
                memory.move_clock(seconds)
        self._now += seconds

    def enter_frame(self, old: Schema | None, new: Schema) -> None:
        """Set aside what belongs to another frame, and bring back what belongs to this one."""
        if old and not old.shares_frame(new):
            places = [track for track in self.tracks if self._needs_frame(track)]
            self._elsewhere += [
                one for one in places if one.map_id and one.stage is Stage.CONFIRMED
            ]
            self._leave_frame(places)
            for track in self.tracks:
                track.change(spots=np.zeros((0, 2)))
        elif self.memory and not self.memory.schema.shares_frame(new):
            self._leave_frame([])
        if self._last_map and self._last_map.schema.shares_frame(new):
            self.memory, self._last_map, self._unseen = self._last_map, None, 0
        if self.memory:
            frame = {name: getattr(new, name) for name in ("frame_id", "frame_epoch", "map_id")}
            self.memory.schema = replace(self.memory.schema, **frame)
        for track in self.tracks:
            track.map_id = new.map_id
        for track in list(self._elsewhere):
            if (track.map_id, track.rim.frame_id) == (new.map_id, new.frame_id):
                self._elsewhere.remove(track)
                self.tracks.append(track)

    def _leave_frame(self, places: list[Track]) -> None:
        if memory := self.memory:
            window = ResidualWindow(memory.recent, memory.schema)
            self.memory = memory.without_frame()
            for track in (*places, *self._elsewhere):
                if track.map_id == memory.schema.map_id:
                    self.memory.recent.erase(track.extent.rows(window), track.kind)
            if memory.schema.map_id:
                self._last_map = memory
        self._drop(places)

    def _needs_frame(self, track: Track) -> bool:
        region = track.extent.region
        in_frame = self.memory.schema.feature_prior.in_frame if self.memory else ()
        return region.needs_frame or self._in_cells(track) or bool({*in_frame} & {*region.features})

    def clear(self) -> None:
        """Forget everything but which ids have been used."""
        self.forget()
        for known in (self.tracks, self._elsewhere, self._past):
            known.clear()

    def published(self) -> list[Track]:
        return [track for track in self.tracks if track.rim.id and not track.is_side_effect]

    def history(self) -> list[Rim]:
        """Every RIM that was confirmed, but for those that were withdrawn or merged."""
        rims = {one.id: one for one in (*self._past, *(track.rim for track in self.published()))}
        return [rim for _, rim in sorted(rims.items()) if rim.stage is not Stage.CANDIDATE]

    def lasting(self) -> list[Track]:
        """The RIMs that would still hold after a restart."""
        return [
            track
            for track in (*self.tracks, *self._elsewhere)
            if track.stage is Stage.CONFIRMED
            and (track.map_id or not self._needs_frame(track))
            and not (track.is_over or track.is_side_effect)
        ]

    def save(self, path: Path, evidence: bool) -> None:
        lasting = self.lasting()
        saved.save(path, saved.Saved(lasting, self._next_id, self._now))
        memory = self.memory if self.memory and self.memory.schema.map_id else self._last_map
        if not (memory := memory or self.memory):
            saved.remove_evidence(path)
        elif evidence or self._stale:
            # What the RIMs that are not saved explain would otherwise be found all over again.
            unsaved = [t for t in self.tracks if t.stage != Stage.CANDIDATE and t not in lasting]
            unsaved = [track for track in unsaved if not track.is_side_effect]
            saved.save_evidence(path, memory, [track.extent for track in unsaved])
            self._stale = False

    def restore(self, path: Path) -> None:
        """Places wait for `enter_frame`."""
        state, memory = saved.load(path), saved.load_evidence(path, self.settings)
        self.clear()
        self.memory = memory
        self._now = max(state.time, memory.now if memory else -math.inf)
        self._next_id = max(self._next_id, state.next_id, *(one.rim.id + 1 for one in state.tracks))
        for track in state.tracks:
            if not track.map_id:
                track.change(spots=np.zeros((0, 2)))
            (self._elsewhere if self._needs_frame(track) else self.tracks).append(track)

    def _discard(self, extent: Extent, kind: Kind) -> None:
        if memory := self.memory:
            for blocks in (memory.recent, memory.cells):
                blocks.erase(extent.rows(ResidualWindow(blocks, memory.schema)), kind)

    def _drop_with_evidence(self, tracks: list[Track]) -> None:
        for track in tracks:
            self._discard(track.extent, track.kind)
        self._drop(tracks)

    def _drop(self, tracks: list[Track], but: list[Track] | tuple[()] = ()) -> None:
        """All `but` those go down in the history."""
        for track in tracks:
            self.tracks.remove(track)
            if track.stage is not Stage.CANDIDATE and not (track in but or track.is_side_effect):
                self._past.append(track.rim)

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1


def _continues(old: Schema, new: Schema) -> bool:
    """Whether evidence under one schema is evidence under the other, which may add features."""
    same = ("residuals", "units", "model_id", "events")
    kept = {*old.features} <= {*new.features}
    return kept and all(getattr(old, name) == getattr(new, name) for name in same)
