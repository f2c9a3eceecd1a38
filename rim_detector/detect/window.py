"""Residuals and their contexts, with the noise and the tolerance that they are judged by."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import long_run
from rim_detector.detect.blocks import Blocks
from rim_detector.detect.rim import Kind
from rim_detector.observations import DRIFT_SDS, GAIN_SDS, Schema
from rim_detector.prior import FeaturePrior
from rim_detector.region import Region

# What a shift may be proportional to: the residual's own prediction, another one's, or 1.
OWN, CROSS, CONSTANT = range(3)
CLIP = 2.5  # standard deviations that one block can count for
BROAD = 0.2  # of all blocks, in one RIM

_LEAST_OUTSIDE = 80  # blocks, from which noise is measured
_CRAWL = 0.75  # of the usual prediction
_SLACK = 1.25  # of a known shift
_SCREENED = 6


@dataclass(frozen=True, eq=False)
class ResidualWindow:
    """n blocks of a stream, or n rows of a table. The schema has its priors filled in."""

    kind: ClassVar[Kind] = Kind.SHIFT
    sparse: ClassVar[bool] = False  # whether the evidence lies in a few blocks, as events do

    blocks: Blocks
    schema: Schema
    min_shift: float = 0.0  # as a share of the prediction
    in_order: bool = True  # whether the blocks are a time series
    gap: int = 2  # blocks outside a region that do not end a visit
    outlier: float = CLIP  # standard deviations beyond which a block is weighted down in a fit
    regressors: Floats | None = None  # (n, r) that replace the usual terms, and are all fitted
    coupling: Floats | None = None  # (n or 1, k, k) inverse correlation between the residuals
    unknown: Bools | bool = False  # (k,) whether a residual came with no covariance
    vouched: bool = True  # whether its source has measured the noise, so that more is a finding
    period: float = np.inf  # s between updates
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.blocks)

    @property
    def names(self) -> tuple[str, ...]:
        return self.schema.features

    @property
    def prior(self) -> FeaturePrior:
        return self.schema.feature_prior

    @property
    def smooth(self) -> bool:
        """Whether the context moves along a path, so that a region is met in visits."""
        return bool(self.schema.block)

    @property
    def stretch(self) -> int:
        """Blocks over which a real robot's error stays much the same."""
        return 5 * self.gap

    @property
    def screened(self) -> int | None:
        """How many features FS-RIM pairs with all others. On a path, a region shows in each."""
        return _SCREENED if self.smooth else None

    def most_against(self, beta: Floats, lenient: bool) -> Floats | None:
        """(n,) nats for which each block can count against a RIM with this shift."""
        return None

    def is_best_kind(self, rows: Ints, axis: int) -> bool:
        """Whether this kind of RIM explains a residual in these rows better than a shift does."""
        return True

    def is_promising(self, rows: Ints | slice, least: int) -> bool:
        """Whether a search is worth its time, which takes `least` of these blocks to stand out."""
        return True

    def columns(self, names: tuple[str, ...]) -> Floats:
        """Not to be written to: each set is copied out of the context only once."""
        if names not in self.cache:
            values = self.blocks.context.T[[self.names.index(name) for name in names]]
            values[np.isinf(values)] = np.nan
            self.cache[names] = values.T
        return self.cache[names]

    def radius_squared(self, region: Region) -> Floats:
        """Below 1 for the blocks inside. A region in other features holds none."""
        known = all(name in self.names for name in region.features)
        return region.radius_squared(self.columns(region.features)) if known else np.ones(len(self))

    def inside(self, region: Region) -> Bools:
        """Not to be written to either."""
        if region not in self.cache:
            self.cache[region] = self.radius_squared(region) < 1
        return self.cache[region]

    @cached_property
    def positions(self) -> Floats:
        """(n, 2), NaN where the place is not known."""
        return (
            self.columns(self.prior.place) if self.prior.place else np.full((len(self), 2), np.nan)
        )

    @cached_property
    def pose(self) -> tuple[str, ...]:
        """The place's features and the heading, if there are both."""
        place, angles = self.prior.place, {*self.schema.angles} & {*self.names}
        heading = tuple(name for name in self.prior.in_frame if name in angles)[:1]
        return place + heading if place and heading else ()

    def visits(self, rows: Bools) -> list[Ints]:
        """The blocks of each stay in `rows`."""
        index = np.flatnonzero(rows)
        ends = np.flatnonzero(np.diff(index) > self.gap + 1) + 1
        return np.split(index, ends) if len(index) else []

    def count_visits(self, rows: Bools) -> int:
        return int(np.count_nonzero(np.diff(np.flatnonzero(rows)) > self.gap + 1) + rows.any())

    @cached_property
    def terms(self) -> Floats:
        """(n, k, t): the rows of H in Δz = Hβ, one set for each residual."""
        predicted, residuals = self.blocks.predicted, self.schema.residuals
        if self.regressors is not None:
            shape = (*predicted.shape, self.regressors.shape[1])
            return np.broadcast_to(self.regressors[:, None], shape)
        terms = np.zeros((*predicted.shape, 3))
        terms[..., OWN], terms[..., CONSTANT] = predicted, 1.0
        for axis, prior in enumerate(self.schema.residual_priors):
            if prior.cross:
                terms[:, axis, CROSS] = predicted[:, residuals.index(prior.cross)]
        return terms

    @cached_property
    def tolerance(self) -> Floats:
        """(n, k): the largest mean residual that does not matter, or that drift could cause."""
        schema, size = self.schema, np.abs(self.blocks.predicted)
        priors, none = schema.residual_priors, [0.0] * len(schema.residuals)
        references = [
            schema.residuals.index(prior.reference or name)
            for name, prior in zip(schema.residuals, priors, strict=True)
        ]
        # An error at a crawl is small against what the robot usually does.
        usual = np.median(size[:: len(size) // 256 + 1], axis=0)
        scale = np.maximum(size, np.maximum(size, _CRAWL * usual)[:, references])
        matters = np.maximum(self.min_shift * scale, [prior.floor for prior in priors])
        # These errors are the same in block after block, so they never average out.
        drift, gain_sd = (np.array(sd or none) for sd in (schema.drift, schema.gain_sd))
        return np.sqrt(matters**2 + (DRIFT_SDS * drift) ** 2 + (GAIN_SDS * gain_sd * size) ** 2)

    def weigh(self, values: Floats, weight: Floats, rows: slice | Ints = slice(None)) -> Floats:
        """Σ⁻¹ values, for the values and weights of these rows."""
        if self.coupling is None:
            return weight * values
        coupling, root = self.coupling[rows if len(self.coupling) > 1 else [0]], np.sqrt(weight)
        return root * np.einsum("...ij,...j->...i", coupling, root * values)

    def allowed(
        self, known: Floats, margin: Floats, rows: Ints | None = None
    ) -> tuple[Floats, Floats]:
        """The lowest and highest residuals that are no news, given the `known` RIMs' shifts.

        Those are inexact, and a system takes a moment to leave one behind.
        """
        rows = np.arange(len(self)) if rows is None else rows
        now, margin = known[rows], margin[rows]
        before = known[np.maximum(rows - 1, 0)] if self.smooth else now
        low, high = np.minimum(now, before), np.maximum(now, before)
        return _SLACK * np.minimum(low, 0) - margin, _SLACK * np.maximum(high, 0) + margin

    def weight(self, explained: Floats, windows: tuple[int, ...], rims: Iterable[Bools]) -> Floats:
        """(n, k): the blocks' weights, lowered if the unexplained noise exceeds the declared.

        Noise is measured over stretches of each length in `windows`, in blocks, and outside the
        `rims` if they leave room. What a broad one leaves of its shift is noise in its blocks.
        """
        small, broad = np.zeros((2, len(self)), bool)
        for rows in rims:
            (broad if np.count_nonzero(rows) > BROAD * len(self) else small)[rows] = True
        standard, measured = self._standard(explained)
        learned = np.broadcast_to(self.unknown, len(standard))
        if windows == long_run.FOR_TESTING:
            learned = self.is_learned(explained)
        variances = np.empty_like(self.blocks.weight)
        for axis, (values, rows) in enumerate(zip(standard, measured, strict=True)):
            measure = long_run.learned_variance if learned[axis] else long_run.variance
            rows = self._without(rows, small)
            variances[:, axis] = pooled = measure(values[rows], windows)
            if pooled > 1 and broad.any():
                outside = measure(values[self._without(rows, broad)], windows)
                variances[~broad, axis] = min(outside, pooled)
        return self.blocks.weight / variances

    def _without(self, rows: Bools, these: Bools) -> Bools:
        rest = rows & ~these
        return rest if np.count_nonzero(rest) >= max(_LEAST_OUTSIDE, BROAD * len(self)) else rows

    def is_learned(self, explained: Floats) -> Bools:
        """(k,): whether a residual's noise is known from these blocks alone."""
        unknown = np.broadcast_to(self.unknown, len(self.schema.residuals))
        if self.vouched:
            return unknown
        columns = zip(*self._standard(explained), strict=True)
        return unknown | np.array([long_run.is_understated(one[rows]) for one, rows in columns])

    def _standard(self, explained: Floats) -> tuple[Floats, Bools]:
        """(k, n): what is left unexplained, in declared standard deviations; where it is noise."""
        declared = self.blocks.weight
        standard = (self.blocks.residual - explained) * np.sqrt(declared)
        # A block on a RIM's edge is partly inside it, which is not noise.
        crossing = np.diff(explained != 0, axis=0, prepend=explained[:1] != 0)
        measured = (declared > 0) & ~crossing & ~np.roll(crossing, -1, axis=0) & ~self.at_rest
        return standard.T, measured.T

    @cached_property
    def at_rest(self) -> Bools:
        """(n, k): the blocks that say nothing about the noise in motion."""
        if self.smooth and np.any(doubted := np.logical_or(self.unknown, not self.vouched)):
            return np.asarray(long_run.at_rest(self.blocks) & doubted)
        return np.zeros(self.blocks.weight.shape, bool)


def standard_error(weight: Floats) -> Floats:
    """1 / √weight, and 0 for what was not measured."""
    return np.divide(1, np.sqrt(weight), out=np.zeros_like(weight), where=weight > 0)


def band(shift: Floats | float, margin: Floats | float) -> tuple[Floats, Floats]:
    """The residuals from none of a shift to all of it, with a margin on both sides."""
    return np.minimum(shift, 0) - margin, np.maximum(shift, 0) + margin
