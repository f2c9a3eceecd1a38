"""How much each block looks like one particular shift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.scene import CLIP, Scene, band, standard_error
from rim_detector.track.shift import fit_shift, shift_at

_CLEAR = 2.0  # nats
_BRIDGE = 12  # blocks
_PART = 6  # blocks


@dataclass(frozen=True, eq=False)
class Signature:
    """FS-RIM's sufficient statistics for one parameter: the share of the shift that shows."""

    s1: Floats  # (n,)
    s2: Floats  # (n,)

    @staticmethod
    def of(scene: Scene, beta: Floats, rows: Bools, weight: Floats, others: Floats) -> Signature:
        """The signature of the shift `beta`, met in `rows`, once `others` are taken out."""
        # A small error of the model everywhere would otherwise pull regions wide open.
        background = shift_at(scene.terms, fit_shift(scene, ~rows, weight, others))
        background = np.clip(background, -scene.tolerance, scene.tolerance)
        shift = shift_at(scene.terms, beta)
        shift = np.where(beta.any(axis=1), shift - background, 0.0)
        weight = scene.shape_weight(weight, others)
        residual = scene.blocks.residual - others - background
        residual = np.clip(residual, *band(shift, CLIP * standard_error(weight)))
        return Signature((weight * shift * residual).sum(axis=1), (weight * shift**2).sum(axis=1))

    @property
    def support(self) -> Floats:
        """Each block's log likelihood ratio for the whole shift against none."""
        return self.s1 - self.s2 / 2

    def clearest(self, rows: Bools) -> Bools:
        """Those of `rows` that show the shift beyond chance, or as well as most of them do.

        Short stretches between them count too, unless they deny it: a stop shows no slowness.
        """
        support = self.support
        typical = np.median(support[rows]) if rows.any() else 0.0
        clear = rows & (support > np.clip(typical / 2, 0, _CLEAR))
        index, total = np.flatnonzero(clear), np.cumsum(support)
        bridged = (np.diff(index) <= _BRIDGE) & (total[index[1:] - 1] - total[index[:-1]] > -_CLEAR)
        after = np.cumsum(clear)  # which gap each block lies in
        return clear | np.concatenate([[False], bridged, [False]])[after]

    def unevenness(self, rows: Bools) -> float:
        """The anomaly that parts of `rows` would gain by a strength of their own, less chance."""
        s1, s2 = self.s1[rows], self.s2[rows]
        if s2.sum() <= 0:
            return 0.0
        starts = np.arange(0, len(s1), _PART)
        left = np.add.reduceat(s1 - s2 * s1.sum() / s2.sum(), starts)
        return float((left**2 / (2 * np.add.reduceat(s2, starts) + 1e-300)).sum() - len(starts))

    def anomaly(self, rows: Bools) -> float:
        return float(anomaly(self.s1[rows].sum(), self.s2[rows].sum()))


def anomaly(s1: Floats, s2: Floats) -> Floats:
    """Equation 5, for shifts of the signature's sign."""
    return np.maximum(s1, 0) ** 2 / (2 * s2 + 1e-300)
