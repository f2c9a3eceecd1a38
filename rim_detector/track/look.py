"""One look at the evidence: follow the known RIMs, seek new ones, and test the candidates."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.discover import Unexplained
from rim_detector.track.explain import Explanation, Rivals, explain, with_window
from rim_detector.track.extent import Extent
from rim_detector.track.finding import Stage
from rim_detector.track.memory import KEPT_PER_RIM
from rim_detector.track.passes import gone_since, is_fringe
from rim_detector.track.record import Track
from rim_detector.track.scene import FOR_FITTING, FOR_TESTING, Scene
from rim_detector.track.shift import fit_shift, shift_at
from rim_detector.track.signature import Signature
from rim_detector.track.significance import excess_z, log_choices, log_p_value

MAX_CANDIDATES = 6
MAX_CONFIRMED = 32
_MIN_CANDIDATE_Z = 3.0
_GROWTH = 0.3  # of its support, after which a region's shape is fitted again
_MERGE_SHARE = 0.85  # of two regions' anomaly, that one region must reach to replace them
_UNEVEN = 25.0  # nats
_SPLIT_GAIN = 1.3
_SAME_BLOCKS = 0.7
_FRINGE_SHARE = 0.4  # of a RIM's blocks


class Look:
    """Changes `tracks` in place."""

    def __init__(
        self, scene: Scene, tracks: list[Track], ids: Iterator[int], horizon: float, seed: int
    ) -> None:
        self._scene, self._tracks, self._ids = scene, tracks, ids
        self._horizon, self._seed = horizon, seed
        self._now = float(scene.blocks.time[-1])
        self._residuals = scene.schema.residuals
        self._rows = {track: track.extent.rows(scene) for track in tracks}
        self._changed: list[Track] = []
        self._weigh()

    def follow(self, first_new: int, thorough: bool) -> None:
        """Update the RIMs that the robot has been in since block `first_new`."""
        for track in list(self._tracks):
            if track not in self._tracks or track.stage is Stage.RETIRED:
                continue
            visits = track.extent.visits(self._scene)
            new = first_new + np.flatnonzero(visits[first_new:])
            if not len(new) and not thorough:
                continue
            signature = self._signature(track)
            if self._is_remembered(track):
                track.fresh += len(new)
                track.surprise += np.maximum(-signature.support[new] - 1, 0).sum()
                surprised = track.surprise > 3 + 0.02 * signature.anomaly(self._rows[track])
                if thorough or surprised or track.fresh > _GROWTH * track.fitted:
                    self._refit(track)
                else:
                    self._adopt(
                        track, with_window(self._scene, signature, track.extent.region).extent
                    )
                self._changed.append(track)
            else:
                self._retire_if_gone(track, signature)

    def discover(self, first_new: int, thorough: bool, at_most: int) -> bool:
        """Seek new regions, if the newest blocks call for it. Returns whether it searched."""
        for attempt in range(at_most):
            unexplained = Unexplained(self._scene, self._weight, self._shift_of(self._tracks))
            if not (thorough or attempt or unexplained.stands_out(slice(first_new, None))):
                return False
            if (extent := unexplained.search(self._seed)) is None:
                break
            track = Track.start(0, extent)
            self._tracks.append(track)
            self._adopt(track, extent)
            self._weigh()
            if self._z(track, self._weight) < _MIN_CANDIDATE_Z:
                self._tracks.remove(track)
                self._weigh()
                break
            self._changed.append(track)
            if not self._merge(track):
                self._refit(track)
        return True

    def judge(self, alpha: float) -> None:
        """Confirm, retire or drop the RIMs that this look has changed."""
        if self._changed:
            self._weigh()
        for track in dict.fromkeys(self._changed):
            if track in self._tracks:
                self._judge(track, alpha)
        for track in self._candidates()[MAX_CANDIDATES:]:
            self._tracks.remove(track)

    def _candidates(self) -> list[Track]:
        candidates = (track for track in self._tracks if track.stage is Stage.CANDIDATE)
        return sorted(candidates, key=lambda track: -track.finding.anomaly)

    def _judge(self, track: Track, alpha: float) -> None:
        scene, extent = self._scene, track.extent
        # Weak candidates may be the very noise that this one is to be measured against.
        weak = [one for one in self._candidates() if one is not track][1:]
        fitted = self._shift_of(one for one in self._tracks if one not in weak)
        weight = scene.weight(fitted, FOR_TESTING)
        z = self._z(track, weight)
        if track.stage is Stage.CANDIDATE and self._z(track, self._weight) < _MIN_CANDIDATE_Z:
            self._tracks.remove(track)
            return
        choices = log_choices(extent, len(scene.names))
        log_p = log_p_value(scene, z, choices)
        signature = self._signature(track)
        if not track.finding.id:
            track.finding = replace(track.finding, id=next(self._ids))
        if self._rows[track].any():
            track.summarise(scene, signature, weight, log_p, self._horizon)
        if track.stage is Stage.CANDIDATE:
            room = sum(one.stage is Stage.CONFIRMED for one in self._tracks) < MAX_CONFIRMED
            if log_p > math.log(alpha) or self._is_fringe(track) or not room:
                return
            track.finding = replace(track.finding, confirmed_at=self._now)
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
        self._rows[track] = track.extent.rows(self._scene)
        track.finding = replace(track.finding, stage=Stage.RETIRED, retired_at=self._now)

    def _refit(self, track: Track) -> None:
        best, rivals = self._explain(self._signature(track), [track])
        self._adopt(track, best.extent, rivals)
        self._split(track)
        self._merge(track)

    def _split(self, track: Track) -> None:
        """Two faults that overlap first look like one. Give a residual that strays its own RIM."""
        beta, rows = track.beta(self._residuals), self._rows[track]
        axes = np.flatnonzero(beta.any(axis=1))
        if len(axes) < 2:
            return
        alone = [beta * (np.arange(len(beta)) == axis)[:, None] for axis in axes]
        others = self._others(track)
        signatures = [Signature.of(self._scene, one, rows, self._weight, others) for one in alone]
        unevenness = [signature.unevenness(rows) for signature in signatures]
        worst = int(np.argmax(unevenness))
        if unevenness[worst] < _UNEVEN:
            return
        whole = signatures[worst].anomaly(rows)
        best, rivals = self._explain(signatures[worst], [track])
        if best.anomaly > _SPLIT_GAIN * whole + _UNEVEN:
            part = Track.start(0, best.extent)
            track.set_shift(self._residuals, beta - alone[worst])
            self._tracks.append(part)
            self._adopt(part, best.extent, rivals)
            for one in (track, part):
                best, rivals = self._explain(self._signature(one), [one])
                self._adopt(one, best.extent, rivals)
            self._changed.append(part)

    def _merge(self, track: Track) -> bool:
        """One fault gives one RIM: join two alike in shift or blocks, if one region fits both."""
        for other in self._tracks:
            if other is track or not self._is_remembered(other):
                continue
            rows = self._rows[track] | self._rows[other]
            shared = (self._rows[track] & self._rows[other]).sum()
            if shared <= _SAME_BLOCKS * rows.sum() and not self._alike(track, other):
                continue
            pair = sorted((track, other), key=_seniority)
            others = self._shift_of(one for one in self._tracks if one not in pair)
            beta = fit_shift(self._scene, rows, self._weight, others)
            signature = Signature.of(self._scene, beta, rows, self._weight, others)
            best, rivals = self._explain(signature, pair)
            support = np.maximum(signature.support, 0)
            covered = all(
                support[self._rows[one] & best.rows].sum() > support[self._rows[one]].sum() / 2
                for one in pair
            )
            own, theirs = self._rows[track], self._rows[other]
            apart = sum(map(signature.anomaly, (own & theirs, own & ~theirs, theirs & ~own)))
            if covered and best.anomaly >= _MERGE_SHARE * apart:
                senior, junior = pair
                senior.dismissed |= junior.dismissed
                self._tracks.remove(junior)
                self._adopt(senior, best.extent, rivals)
                self._changed.append(senior)
                return True
        return False

    def _explain(self, signature: Signature, tracks: list[Track]) -> tuple[Explanation, Rivals]:
        whole = self._rows[tracks[0]].sum() >= tracks[0].fitted
        return explain(self._scene, signature, [one.extent for one in tracks], self._seed, whole)

    def _adopt(self, track: Track, extent: Extent, rivals: Rivals | None = None) -> None:
        """Give a track a new extent and the shift that goes with it; `rivals` after a refit."""
        rows = extent.rows(self._scene)
        beta = fit_shift(self._scene, rows, self._weight, self._others(track))
        if not beta.any() and track in self._rows:
            return  # nothing shows: keep the old shift, so that its absence can be tested
        track.extent, self._rows[track] = extent, rows
        track.set_shift(self._residuals, beta)
        if rivals is not None:
            track.finding = replace(track.finding, rivals=rivals)
            track.fitted, track.fresh, track.surprise = int(rows.sum()), 0, 0.0

    def _alike(self, track: Track, other: Track) -> bool:
        """Whether the other's shift would account for most of this one's, and the reverse."""
        rows = self._rows[track]
        terms, weight = self._scene.terms[rows], self._weight[rows]
        own, theirs = (shift_at(terms, one.beta(self._residuals)) for one in (track, other))
        return bool((weight * (own - theirs) ** 2).sum() < (weight * own * theirs).sum())

    def _is_fringe(self, track: Track) -> bool:
        """Whether it is the corner of a confirmed fault that an ellipsoid could not cover."""
        return any(
            other.stage is not Stage.CANDIDATE
            and self._rows[track].sum() < _FRINGE_SHARE * other.fitted
            and self._alike(track, other)
            and is_fringe(self._rows[track], self._rows[other])
            for other in self._tracks
        )

    def _is_remembered(self, track: Track) -> bool:
        """After a restart its blocks are gone, and a few new ones must not redraw it."""
        return self._rows[track].sum() >= min(track.fitted, KEPT_PER_RIM) / 2

    def _z(self, track: Track, weight: Floats) -> float:
        settled = (one for one in self._tracks if one is not track and one.stage != Stage.CANDIDATE)
        return excess_z(self._scene, self._rows[track], weight, self._shift_of(settled))

    def _signature(self, track: Track) -> Signature:
        beta, rows = track.beta(self._residuals), self._rows[track]
        return Signature.of(self._scene, beta, rows, self._weight, self._others(track))

    def _others(self, track: Track) -> Floats:
        return self._shift_of(one for one in self._tracks if one is not track)

    def _shift_of(self, tracks: Iterable[Track]) -> Floats:
        total = np.zeros_like(self._scene.blocks.residual)
        for track in tracks:
            rows: Bools = self._rows[track]
            total[rows] += shift_at(self._scene.terms[rows], track.beta(self._residuals))
        return total

    def _weigh(self) -> None:
        self._weight = self._scene.weight(self._shift_of(self._tracks), FOR_FITTING)


def _seniority(track: Track) -> tuple[bool, float]:
    return track.stage is Stage.CANDIDATE, track.finding.id or math.inf
