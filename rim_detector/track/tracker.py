"""The set of RIMs over time, across changes of frame, model and process."""

from __future__ import annotations

from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from rim_detector.observations import Observations, Schema
from rim_detector.settings.detect import DetectSettings
from rim_detector.track import saved
from rim_detector.track.blocks import BLOCK, Blocks, average
from rim_detector.track.extent import Extent
from rim_detector.track.finding import Finding, Stage
from rim_detector.track.look import Look
from rim_detector.track.memory import trimmed
from rim_detector.track.record import Track
from rim_detector.track.scene import Scene

_SEARCH_EVERY = 60  # blocks, when none of them stands out
_MAX_HISTORY = 1000
_MAX_ELSEWHERE = 128


class Tracker:
    def __init__(self, settings: DetectSettings) -> None:
        self._settings = settings
        self._capacity = round(settings.buffer_duration / BLOCK)
        self._next_id = 1
        self.tracks: list[Track] = []
        self._elsewhere: deque[Track] = deque(maxlen=_MAX_ELSEWHERE)  # places on other maps
        self._past: deque[Finding] = deque(maxlen=_MAX_HISTORY)
        self._blocks: Blocks | None = None
        self._unseen = self._unsearched = 0  # blocks
        self.searches = 0

    @property
    def remembered(self) -> int:
        return len(self._blocks) if self._blocks else 0

    def remember(self, rows: Observations) -> None:
        new = average(rows, self._blocks.time[-1] if self._blocks else -np.inf)
        blocks = self._blocks.then(new) if self._blocks else new
        scene = Scene(blocks, rows.schema, self._settings)
        active = (track for track in self.tracks if track.stage is not Stage.RETIRED)
        self._blocks = trimmed(blocks, self._capacity, (one.extent.rows(scene) for one in active))
        self._unseen += len(new)
        self._unsearched += len(new)

    def look(self, schema: Schema, alpha: float, thorough: bool = False) -> None:
        """Update the RIMs. `alpha` is this look's share of the false-alarm budget."""
        if not self._blocks or not (self._unseen or thorough):
            return
        n, scene = len(self._blocks), Scene(self._blocks, schema, self._settings)
        horizon = float(self._blocks.time[max(n - self._capacity, 0)])
        look = Look(
            scene, self.tracks, max(n - self._unseen, 0), self._settings.seed + self.searches
        )
        look.follow(thorough)
        due = thorough or self._unsearched >= _SEARCH_EVERY
        if look.discover(due, at_most=6 if thorough else 2):
            self.searches += 1
            self._unsearched = 0
        look.judge(alpha, horizon, self._new_id)
        self._unseen = 0
        # A retired RIM stays while its blocks do, or they would be found all over again.
        self._drop(
            [t for t in self.tracks if t.stage is Stage.RETIRED and t.extent.until < horizon]
        )

    def forget(self) -> None:
        """Drop the evidence, which is not comparable with what follows, but no confirmed RIM."""
        self._blocks, self._unseen, self._unsearched = None, 0, 0
        self._drop([one for one in self.tracks if one.stage != Stage.CONFIRMED or _is_over(one)])

    def restart_clock(self) -> None:
        self.forget()
        for track in (*self.tracks, *self._elsewhere):
            track.extent = Extent(track.extent.region)
            track.finding = replace(track.finding, region=track.extent.region)

    def leave_frame(self) -> None:
        self.forget()
        places = [track for track in self.tracks if track.needs_frame]
        self._elsewhere += [track for track in places if track.map_id]
        self._drop(places)
        for track in self.tracks:
            track.finding = replace(track.finding, spots=np.zeros((0, 2)))

    def enter_map(self, schema: Schema) -> None:
        """Bring back the places on this map."""
        for track in self.tracks:
            track.map_id = schema.map_id
        for track in list(self._elsewhere):
            if (track.map_id, track.finding.frame_id) == (schema.map_id, schema.frame_id):
                self._elsewhere.remove(track)
                self.tracks.append(track)

    def clear(self) -> None:
        """Forget everything but which ids have been used."""
        self.forget()
        for known in (self.tracks, self._elsewhere, self._past):
            known.clear()

    def history(self) -> list[Finding]:
        findings = [*self._past, *(track.finding for track in self.tracks)]
        latest = {one.id: one for one in findings if one.stage is not Stage.CANDIDATE}
        return [latest[id] for id in sorted(latest)]

    def lasting(self) -> list[Track]:
        """The RIMs that would still hold after a restart."""
        return [
            track
            for track in (*self.tracks, *self._elsewhere)
            if track.stage is Stage.CONFIRMED
            and (track.map_id or not track.needs_frame)
            and not _is_over(track)
        ]

    def save(self, path: Path) -> None:
        saved.save(path, self.lasting(), self._next_id)

    def restore(self, path: Path) -> None:
        """Places wait for `enter_map`."""
        tracks, next_id = saved.load(path)
        self.clear()
        self._next_id = max(self._next_id, next_id, *(track.finding.id + 1 for track in tracks))
        for track in tracks:
            if not track.map_id:
                track.finding = replace(track.finding, spots=np.zeros((0, 2)))
            (self._elsewhere if track.needs_frame else self.tracks).append(track)

    def _drop(self, tracks: list[Track]) -> None:
        for track in tracks:
            self.tracks.remove(track)
            self._past += [track.finding] if track.stage is not Stage.CANDIDATE else []

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1


def _is_over(track: Track) -> bool:
    """Whether it is only a stretch of time that has ended."""
    return track.extent.is_episode and track.extent.until < np.inf
