"""A region of context space: the ellipsoid of FS-RIM's equation 6."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap

PLACE = ("x", "y")
IN_FRAME = (*PLACE, "yaw")


def category_code(text: str) -> float:
    """The number that stands for a text in a context, the same in every run."""
    return float(zlib.crc32(text.encode(errors="surrogatepass")))


@dataclass(frozen=True, eq=False)
class Region:
    """The points whose offset d from `center` has dᵀ shape⁻¹ d < 1.

    Offsets in angles are wrapped. Where `open_side` is +1 (or -1), any positive (or negative)
    offset counts as 0, so the region has no end on that side. With no features it is everywhere.
    Of the features in `absolute` only the size counts, so that "in hard turns" is one region.
    A feature in `categories` has an offset of 0 at the values listed there, and of 2 at others.
    """

    features: tuple[str, ...]
    center: Floats  # (m,)
    shape: Floats  # (m, m)
    open_side: Ints  # (m,)
    angular: Bools  # (m,)
    absolute: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @staticmethod
    @cache
    def everywhere() -> Region:
        return Region((), np.zeros(0), np.zeros((0, 0)), np.zeros(0, int), np.zeros(0, bool))

    @staticmethod
    def interval(name: str, low: float, high: float) -> Region:
        """The region low < feature < high. One end may be infinite."""
        side = int(math.isinf(high)) - int(math.isinf(low))
        half = (abs(high if side < 0 else low) or 1.0) if side else (high - low) / 2
        center = high - half if side < 0 else low + half
        return Region(
            (name,), np.array([center]), np.array([[half**2]]), np.array([side]), np.array([False])
        )

    @staticmethod
    def among(name: str, values: Sequence[str]) -> Region:
        """The region in which a feature that is text has one of these values."""
        return replace(Region.interval(name, -1.0, 1.0), categories={name: tuple(sorted(values))})

    @property
    def needs_frame(self) -> bool:
        return not {*IN_FRAME}.isdisjoint(self.features)

    @property
    def is_place(self) -> bool:
        """Whether it depends on position. Then x and y are its first two features."""
        return self.features[:2] == PLACE

    @property
    def is_absolute(self) -> list[bool]:
        return [name in self.absolute for name in self.features]

    def bounds(self, column: int) -> tuple[float, float]:
        """How far it reaches along one of its features."""
        center, half = float(self.center[column]), math.sqrt(self.shape[column, column])
        side = self.open_side[column]
        return -math.inf if side < 0 else center - half, math.inf if side > 0 else center + half

    def content(self) -> dict[str, Any]:
        """As plain data, for files and JSON."""
        arrays = ("center", "shape", "open_side", "angular")
        numbers = {name: getattr(self, name).tolist() for name in arrays}
        categories = {name: [*values] for name, values in self.categories.items()}
        rest = {"absolute": self.is_absolute, "categories": categories}
        return {"features": [*self.features], **numbers, **rest}

    def marginal(self, columns: Sequence[int]) -> Region:
        """What is left of it in these of its features."""
        keep = list(columns)
        features, shape = tuple(self.features[c] for c in keep), self.shape[np.ix_(keep, keep)]
        flags = self.open_side[keep], self.angular[keep], self.absolute
        categories = {name: one for name, one in self.categories.items() if name in features}
        return Region(features, self.center[keep], shape, *flags, categories)

    def intersection(self, other: Region) -> Region:
        """The ellipsoid that reaches as far as both do. Their features must differ."""
        m, shape = len(self.features), np.zeros((len(self.features + other.features),) * 2)
        shape[:m, :m], shape[m:, m:] = self.shape, other.shape
        center, open_side, angular = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("center", "open_side", "angular")
        )
        features, absolute = self.features + other.features, self.absolute + other.absolute
        categories = {**self.categories, **other.categories}
        return Region(features, center, shape, open_side, angular, absolute, categories)

    def project(self, context: Floats, names: Sequence[str]) -> Floats:
        """This region's columns of a context, with NaN for what is missing or infinite."""
        points = np.full((len(context), len(self.features)), np.nan, order="F")
        for column, name in enumerate(self.features):
            if name in names:
                points[:, column] = context[:, names.index(name)]
        points[np.isinf(points)] = np.nan
        return points

    def offsets(self, points: Floats) -> Floats:
        if self.absolute:
            points = np.where(self.is_absolute, np.abs(points), points)
        offset = points - self.center
        for name, values in self.categories.items():
            codes = points[..., (column := self.features.index(name))]
            outside = 2.0 * ~np.isin(codes, [*map(category_code, values)])
            offset[..., column] = np.where(np.isnan(codes), np.nan, outside)
        if self.angular.any():
            offset = np.where(self.angular, wrap(offset), offset)
        if self.open_side.any():
            offset = np.where(np.sign(offset) == self.open_side, 0.0, offset)
        return offset

    def radius_squared(self, points: Floats) -> Floats:
        """dᵀ shape⁻¹ d for projected points: below 1 inside, NaN where a feature is missing."""
        white = self._whitening @ self.offsets(points).T
        return np.einsum("ij,ij->j", white, white)

    @cached_property
    def _whitening(self) -> Floats:
        # Scaled to a correlation first, since features' units may differ by many powers of ten.
        scale = np.sqrt(np.diag(self.shape))
        if len(scale) < 2:
            return np.diag(1 / scale)
        squares, axes = np.linalg.eigh(self.shape / np.outer(scale, scale))
        return (axes / np.sqrt(np.maximum(squares, 1e-15))).T / scale

    def contains(self, context: Floats, names: Sequence[str]) -> Bools:
        """One bool per row of `context`, whose columns are `names`. Missing values are outside."""
        return self.radius_squared(self.project(context, names)) < 1
