"""How much each block looks like one particular shift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.track.scene import CLIP, Scene, band, standard_error
from rim_detector.track.shift import fit_shift, shift_at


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

    def anomaly(self, rows: Bools) -> float:
        return float(anomaly(self.s1[rows].sum(), self.s2[rows].sum()))


def anomaly(s1: Floats, s2: Floats) -> Floats:
    """Equation 5, for shifts of the signature's sign."""
    return np.maximum(s1, 0) ** 2 / (2 * s2 + 1e-300)
