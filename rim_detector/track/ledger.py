"""Which RIM accounts for which part of the residuals."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.extent import Extent
from rim_detector.track.memory import KEPT_PER_RIM
from rim_detector.track.record import Track
from rim_detector.track.scene import FOR_FITTING, Scene
from rim_detector.track.shift import fit_shift, shift_at
from rim_detector.track.signature import Signature

_MIN_OUTSIDE = 10  # blocks


class Ledger:
    """The tracks over one scene. Adding or removing one here changes the given list."""

    def __init__(self, scene: Scene, tracks: list[Track]) -> None:
        self.scene, self.tracks = scene, tracks
        self.rows: dict[Track, Bools] = {track: track.extent.rows(scene) for track in tracks}
        self.weigh()

    def weigh(self) -> None:
        self.weight = self.scene.weight(self.shift(self.tracks), FOR_FITTING)

    def add(self, extent: Extent) -> Track:
        track = Track.start(extent)
        self.tracks.append(track)
        self.place(track, extent)
        return track

    def place(self, track: Track, extent: Extent) -> None:
        """Give a track a new extent, and the shift that goes with it."""
        rows = extent.rows(self.scene)
        beta = fit_shift(self.scene, rows, self.weight, self.others(track))
        # If nothing shows, it keeps its old shift, so that the absence can be tested.
        if beta.any() or track not in self.rows:
            track.extent, self.rows[track] = extent, rows
            track.set_shift(self.scene.schema.residuals, beta)

    def beta(self, track: Track) -> Floats:
        return track.beta(self.scene.schema.residuals)

    def shift(self, tracks: Iterable[Track]) -> Floats:
        """(n, k): what these tracks add to each block's residual."""
        total = np.zeros_like(self.scene.blocks.residual)
        for track in tracks:
            rows = self.rows[track]
            total[rows] += shift_at(self.scene.terms[rows], self.beta(track))
        return total

    def others(self, *tracks: Track) -> Floats:
        return self.shift(one for one in self.tracks if one not in tracks)

    def signature(self, track: Track, beta: Floats | None = None) -> Signature:
        beta = self.beta(track) if beta is None else beta
        return Signature.of(self.scene, beta, self.rows[track], self.weight, self.others(track))

    def earns_its_place(self, track: Track) -> bool:
        """Whether the residuals are fitted better with it than by the other tracks alone."""
        own, rest = self.shift([track]), self.scene.blocks.residual - self.others(track)
        return bool((self.weight * own * (rest - own / 2)).sum() > 0)

    def alike(self, track: Track, other: Track) -> bool:
        """Whether, on the first one's blocks, each shift would account for most of the other."""
        terms, weight = self.scene.terms[self.rows[track]], self.weight[self.rows[track]]
        own, theirs = (shift_at(terms, self.beta(one)) for one in (track, other))
        return bool((weight * (own - theirs) ** 2).sum() < (weight * own * theirs).sum())

    def remembers(self, track: Track) -> bool:
        """After a restart its blocks are gone, and a few new ones must not redraw it."""
        inside = int(self.rows[track].sum())
        bounded = track.fitted > 0 and track.extent.published.features
        if bounded and len(self.scene.blocks) - inside < _MIN_OUTSIDE:
            return False
        return inside >= min(track.fitted, KEPT_PER_RIM) / 2
