"""One look at the evidence: follow the known RIMs, seek new ones, and judge what changed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.track.discover import Unexplained
from rim_detector.track.explain import with_window
from rim_detector.track.finding import Stage
from rim_detector.track.ledger import Ledger
from rim_detector.track.passes import gone_since, is_fringe
from rim_detector.track.record import Track
from rim_detector.track.reshape import Reshaper
from rim_detector.track.scene import FOR_TESTING, Scene
from rim_detector.track.signature import Signature
from rim_detector.track.significance import excess_z, log_choices, log_p_value

MAX_CANDIDATES = 6
MAX_CONFIRMED = 32
_MIN_CANDIDATE_Z = 3.0
_GROWTH = 0.3  # of its support, after which a region's shape is fitted again
_FRINGE_SHARE = 0.4  # of a RIM's blocks


class Look:
    """Changes `tracks` in place. The blocks from `first_new` on have not been looked at."""

    def __init__(self, scene: Scene, tracks: list[Track], first_new: int, seed: int) -> None:
        self._scene, self._tracks, self._first_new, self._seed = scene, tracks, first_new, seed
        self._now = float(scene.blocks.time[-1])
        self._ledger = Ledger(scene, tracks)
        self._reshaper = Reshaper(self._ledger, seed)

    def follow(self, thorough: bool) -> None:
        """Update the RIMs that the robot has just been in."""
        ledger = self._ledger
        for track in list(self._tracks):
            if track not in self._tracks or track.stage is Stage.RETIRED:
                continue
            visits = track.extent.visits(self._scene)
            new = self._first_new + np.flatnonzero(visits[self._first_new :])
            if not len(new) and not thorough:
                continue
            signature = ledger.signature(track)
            if not ledger.remembers(track):
                self._retire_if_gone(track, signature)
                continue
            track.fresh += len(new)
            track.surprise += np.maximum(-signature.support[new] - 1, 0).sum()
            surprised = track.surprise > 3 + 0.02 * signature.anomaly(ledger.rows[track])
            if thorough or surprised or track.fresh > _GROWTH * track.fitted:
                self._reshaper.refit(track)
            else:
                ledger.place(track, with_window(self._scene, signature, track.extent.region).extent)
                self._reshaper.changed.append(track)

    def discover(self, due: bool, at_most: int) -> bool:
        """Seek new regions, if that is due or the new blocks call for it. Says whether it did."""
        ledger = self._ledger
        for attempt in range(at_most):
            unexplained = Unexplained(self._scene, ledger.weight, ledger.shift(self._tracks))
            if not (due or attempt or unexplained.stands_out(slice(self._first_new, None))):
                return False
            if (extent := unexplained.search(self._seed)) is None:
                break
            track = ledger.add(extent)
            ledger.weigh()
            if not self._reshaper.merge(track):
                self._reshaper.refit(track)
        return True

    def judge(self, alpha: float, horizon: float, new_id: Callable[[], int]) -> None:
        """Confirm, retire or drop the RIMs that this look has changed."""
        if self._reshaper.changed:
            for track in reversed(self._candidates()):
                if not self._ledger.earns_its_place(track):
                    self._tracks.remove(track)
            self._ledger.weigh()
        for track in dict.fromkeys(self._reshaper.changed):
            if track not in self._tracks:
                continue
            if track.stage is Stage.CANDIDATE:
                if self._z(track, self._ledger.weight) < _MIN_CANDIDATE_Z:
                    self._tracks.remove(track)
                    continue
                track.finding = replace(track.finding, id=track.finding.id or new_id())
            self._test(track, alpha, horizon)
        for track in self._candidates()[MAX_CANDIDATES:]:
            self._tracks.remove(track)

    def _test(self, track: Track, alpha: float, horizon: float) -> None:
        scene, ledger = self._scene, self._ledger
        # Weak candidates may be the very noise that this one is to be measured against.
        weak = [one for one in self._candidates() if one is not track][1:]
        weight = scene.weight(ledger.others(*weak), FOR_TESTING)
        z, signature = self._z(track, weight), ledger.signature(track)
        log_p = log_p_value(scene, z, log_choices(track.extent, len(scene.names)))
        if ledger.rows[track].any():
            track.summarise(scene, signature, weight, log_p, horizon)
        if (
            track.stage is not Stage.CONFIRMED
        ):  # a retired one that was merged with new evidence too
            room = sum(one.stage is Stage.CONFIRMED for one in self._tracks) < MAX_CONFIRMED
            if log_p > math.log(alpha) or self._is_fringe(track) or not room:
                return
            track.finding = replace(
                track.finding, confirmed_at=track.finding.confirmed_at or self._now
            )
        if z < 0:  # no longer beyond the tolerance
            self._retire(track, self._now)
        elif not self._retire_if_gone(track, signature):
            track.finding = replace(track.finding, stage=Stage.CONFIRMED, retired_at=None)

    def _retire_if_gone(self, track: Track, signature: Signature) -> bool:
        scene = self._scene
        visits = track.extent.visits(scene) & (scene.blocks.time > track.extent.since)
        if (end := gone_since(scene, signature, visits, track.finding.passes)) is not None:
            self._retire(track, end)
        return end is not None

    def _retire(self, track: Track, end: float) -> None:
        track.extent = replace(track.extent, until=end)
        self._ledger.rows[track] = track.extent.rows(self._scene)
        track.finding = replace(track.finding, stage=Stage.RETIRED, retired_at=self._now)

    def _candidates(self) -> list[Track]:
        candidates = (track for track in self._tracks if track.stage is Stage.CANDIDATE)
        return sorted(candidates, key=lambda track: -track.finding.anomaly)

    def _is_fringe(self, track: Track) -> bool:
        """Whether it is the corner of a confirmed fault that an ellipsoid could not cover."""
        rows = self._ledger.rows
        return any(
            other.stage is not Stage.CANDIDATE
            and rows[track].sum() < _FRINGE_SHARE * other.fitted
            and self._ledger.alike(track, other)
            and is_fringe(rows[track], rows[other])
            for other in self._tracks
        )

    def _z(self, track: Track, weight: Floats) -> float:
        settled = self._ledger.others(track, *self._candidates())
        cores = track.extent.cores(self._scene, self._ledger.rows[track])
        return max(excess_z(self._scene, rows, weight, settled) for rows in cores)
