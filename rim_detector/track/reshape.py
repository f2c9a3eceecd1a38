"""Refitting, splitting and merging, so that one fault gives one RIM."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rim_detector.track.explain import Explanation, explain
from rim_detector.track.finding import Stage
from rim_detector.track.ledger import Ledger
from rim_detector.track.record import Track
from rim_detector.track.shift import fit_shift
from rim_detector.track.signature import Signature

_UNEVEN = 25.0  # nats
_SPLIT_GAIN = 1.3
_SAME_BLOCKS = 0.7
_MERGE_SHARE = 0.85  # of two regions' anomaly, that one region must reach to replace them


class Reshaper:
    def __init__(self, ledger: Ledger, seed: int) -> None:
        self._ledger, self._seed = ledger, seed
        self.changed: list[Track] = []

    def refit(self, track: Track) -> None:
        self._fit(track)
        self._split(track)
        self.merge(track)

    def merge(self, track: Track) -> bool:
        """Join it with a track alike in shift or in blocks, if one region fits both."""
        ledger = self._ledger
        for other in ledger.tracks:
            if other is track or not ledger.remembers(other):
                continue
            own, theirs = ledger.rows[track], ledger.rows[other]
            both = own | theirs
            if (own & theirs).sum() <= _SAME_BLOCKS * both.sum() and not ledger.alike(track, other):
                continue
            senior, junior = sorted((track, other), key=_seniority)
            others = ledger.others(senior, junior)
            beta = fit_shift(ledger.scene, both, ledger.weight, others)
            signature = Signature.of(ledger.scene, beta, both, ledger.weight, others)
            best = self._explain(signature, senior, junior)
            support = np.maximum(signature.support, 0)
            covered = all(
                support[r & best.rows].sum() > support[r].sum() / 2 for r in (own, theirs)
            )
            apart = sum(map(signature.anomaly, (own & theirs, own & ~theirs, theirs & ~own)))
            if covered and best.anomaly >= _MERGE_SHARE * apart:
                senior.dismissed |= junior.dismissed
                ledger.tracks.remove(junior)
                self._adopt(senior, best)
                return True
        return False

    def _split(self, track: Track) -> None:
        """Two faults that overlap first look like one. Give a residual that strays its own RIM."""
        ledger = self._ledger
        beta, rows = ledger.beta(track), ledger.rows[track]
        axes = np.flatnonzero(beta.any(axis=1))
        if len(axes) < 2:
            return
        alone = [beta * (np.arange(len(beta)) == axis)[:, None] for axis in axes]
        signatures = [ledger.signature(track, one) for one in alone]
        unevenness = [signature.unevenness(rows) for signature in signatures]
        worst = int(np.argmax(unevenness))
        if unevenness[worst] < _UNEVEN:
            return
        best = self._explain(signatures[worst], track)
        if best.anomaly > _SPLIT_GAIN * signatures[worst].anomaly(rows) + _UNEVEN:
            track.set_shift(ledger.scene.schema.residuals, beta - alone[worst])
            part = ledger.add(best.extent)
            self._fit(track)
            self._fit(part)

    def _fit(self, track: Track) -> None:
        self._adopt(track, self._explain(self._ledger.signature(track), track))

    def _explain(self, signature: Signature, *tracks: Track) -> Explanation:
        whole = self._ledger.rows[tracks[0]].sum() >= tracks[0].fitted
        extents = [track.extent for track in tracks]
        return explain(self._ledger.scene, signature, extents, self._seed, bool(whole))

    def _adopt(self, track: Track, best: Explanation) -> None:
        self._ledger.place(track, best.extent)
        track.finding = replace(track.finding, rivals=best.rivals)
        track.fitted, track.fresh, track.surprise = int(self._ledger.rows[track].sum()), 0, 0.0
        self.changed.append(track)


def _seniority(track: Track) -> tuple[bool, float]:
    return track.stage is Stage.CANDIDATE, track.finding.id or math.inf
