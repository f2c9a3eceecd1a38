"""A region of context space: the ellipsoid of FS-RIM's equation 6."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap


@dataclass(frozen=True, eq=False)
class Region:
    """The points whose offset d from `center` has dᵀ shape⁻¹ d < 1.

    Offsets in angles are wrapped. Where `open_side` is +1 (or -1), any positive (or negative)
    offset counts as 0, so the region has no end on that side. With no features it is everywhere.
    """

    features: tuple[str, ...]
    center: Floats  # (m,)
    shape: Floats  # (m, m)
    open_side: Ints  # (m,)
    angular: Bools  # (m,)

    @staticmethod
    def everywhere() -> Region:
        return Region((), np.zeros(0), np.zeros((0, 0)), np.zeros(0, int), np.zeros(0, bool))

    @property
    def needs_frame(self) -> bool:
        return not {"x", "y", "yaw"}.isdisjoint(self.features)

    def content(self) -> dict[str, Any]:
        """As plain data, for files and JSON."""
        arrays = ("center", "shape", "open_side", "angular")
        return {"features": [*self.features], **{k: getattr(self, k).tolist() for k in arrays}}

    def shadow(self, columns: Sequence[int]) -> Region:
        """What is left of it in these of its features."""
        keep = list(columns)
        features, shape = tuple(self.features[c] for c in keep), self.shape[np.ix_(keep, keep)]
        return Region(features, self.center[keep], shape, self.open_side[keep], self.angular[keep])

    def project(self, context: Floats, names: Sequence[str]) -> Floats:
        """This region's columns of a context, with NaN for those that it lacks."""
        points = np.full((len(context), len(self.features)), np.nan)
        for column, name in enumerate(self.features):
            if name in names:
                points[:, column] = context[:, names.index(name)]
        return points

    def offsets(self, points: Floats) -> Floats:
        offset = points - self.center
        if self.angular.any():
            offset = np.where(self.angular, wrap(offset), offset)
        if self.open_side.any():
            offset = np.where(np.sign(offset) == self.open_side, 0.0, offset)
        return offset

    def radius_squared(self, points: Floats) -> Floats:
        """dᵀ shape⁻¹ d for projected points: below 1 inside, NaN where a feature is missing."""
        # Scaled to a correlation first, since features' units may differ by many powers of ten.
        scale = np.sqrt(np.diag(self.shape))
        offset = self.offsets(points) / scale
        precision = np.linalg.inv(self.shape / np.outer(scale, scale))
        return np.einsum("ij,ij->i", offset @ precision, offset)

    def contains(self, context: Floats, names: Sequence[str]) -> Bools:
        """One bool per row of `context`, whose columns are `names`. Missing values are outside."""
        return self.radius_squared(self.project(context, names)) < 1
