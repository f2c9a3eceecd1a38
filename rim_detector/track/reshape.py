"""Refitting, splitting and merging, so that one fault gives one RIM."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.explain import Explanation, explain
from rim_detector.track.finding import PLACE, Stage
from rim_detector.track.ledger import Ledger
from rim_detector.track.record import Track
from rim_detector.track.shift import fit_shift, shift_at
from rim_detector.track.signature import Signature

_UNEVEN = 25.0  # nats
_SPLIT_GAIN = 1.3
_MERGE_LOSS = 0.35  # of what the lesser of two tracks adds to the fit
_MERGE_NATS = 5.0


class Reshaper:
    def __init__(self, ledger: Ledger, seed: int) -> None:
        self._ledger, self._seed = ledger, seed
        self.changed: list[Track] = []

    def refit(self, track: Track) -> None:
        self._fit(track)
        self._split(track)
        self.merge(track)

    def merge(self, track: Track) -> bool:
        """Join it with another track, if one shift in one region does about as well as both."""
        others = (one for one in self._ledger.tracks if one is not track)
        return any(self._ledger.remembers(one) and self._join(track, one) for one in others)

    def _join(self, *pair: Track) -> bool:
        ledger, scene = self._ledger, self._ledger.scene
        senior, junior = sorted(pair, key=_seniority)
        others = ledger.others(senior, junior)
        residual, weight = scene.blocks.residual - others, scene.shape_weight(ledger.weight, others)

        def misfit(shift: Floats) -> float:
            return float((weight * (residual - shift) ** 2).sum() / 2)

        def joint(rows: Bools) -> tuple[Floats, float]:
            beta = fit_shift(scene, rows, ledger.weight, others)
            return beta, misfit(shift_at(scene.terms, beta) * rows[:, None])

        apart = misfit(ledger.shift(pair))
        lesser = min(misfit(ledger.shift([one])) for one in pair) - apart
        allowed = apart + _MERGE_LOSS * max(lesser, 0) + _MERGE_NATS
        both = ledger.rows[senior] | ledger.rows[junior]
        beta, least = joint(both)
        if least > allowed:
            return False
        signature = Signature.of(scene, beta, both, ledger.weight, others)
        best = self._explain(signature, senior, junior)
        # Given more features, one ellipsoid can imitate two faults for a while.
        simple = max(len(PLACE), *(len(one.extent.region.features) for one in pair))
        if len(best.extent.region.features) > simple or joint(best.rows)[1] > allowed:
            return False
        senior.dismissed |= junior.dismissed
        ledger.tracks.remove(junior)
        self._adopt(senior, best)
        return True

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
