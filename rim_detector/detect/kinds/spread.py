"""Residuals that swing more widely about the right mean: the footnote to FS-RIM's equation 2."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.ndimage import median_filter

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import noise
from rim_detector.detect.describe import amount
from rim_detector.detect.kinds.delay import lag_term
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import OWN, ResidualWindow
from rim_detector.observations import Attribution
from rim_detector.prior import SWAY

WIDER = 2.0  # times the usual standard deviation, up to which a spread is healthy
_WIDER_IN_MOTION = 3.0  # the noise of a sound robot depends much on how it moves
_SCORE_SD = 0.3  # of a block's log standard deviation, with what the model leaves uneven
_BURST = 5  # blocks, of which most are wide
_BRIEF = 30  # blocks; one shake, as over a cable, is no RIM
_PATIENCE = 5  # visits, after which a shift that is still unconfirmed is too erratic to be one
_INEXACT = 0.5  # of a known shift
_TRANSIENT = 0.2  # s: an error of timing that swings the residual of a healthy robot
_LARGEST_SQUARE = 6.0  # that one row of a table counts for
# A shift or a delay is the better kind if it explains these shares of the squared error between
# blocks and within them. One that lasts a moment only leaves much within.
_BETWEEN, _WITHIN = 0.55, 0.2


@dataclass(frozen=True, eq=False)
class SpreadWindow(ScoreWindow):
    kind = Kind.SPREAD

    variance: Floats = field(kw_only=True)  # (n, k) about the mean, in each block or row
    usual: Floats = field(kw_only=True)  # (n, k) what it is when healthy

    @classmethod
    def of_blocks(cls, source: ResidualWindow, shifts: Floats | float) -> SpreadWindow:
        """The score is the log of a block's own standard deviation, which no shift changes.

        That stabilises the variance of the gamma likelihood (Bartlett and Kendall, 1946).
        """
        blocks = source.blocks
        seen = (blocks.weight > 0) & (np.isfinite(blocks.scatter) | (not source.smooth))
        seen &= ~source.at_rest
        declared = 1 / np.where(seen, blocks.weight, np.inf)
        # Fresh draws have no scatter within a block, so each one's own square stands in.
        slow = [prior.sways or not source.smooth for prior in source.schema.residual_priors]
        square = np.minimum(blocks.residual**2, (blocks.residual - shifts) ** 2) * slow * seen
        scatter = np.nan_to_num(blocks.scatter) * seen
        variance = scatter + square
        usual = _usual(scatter, blocks.samples[:, None] * declared, seen)
        usual += np.maximum(_usual(square, declared, seen) / noise.MEDIAN_SQUARE, declared * slow)
        small = source.tolerance**2 + (_TRANSIENT * lag_term(source)) ** 2 + 1e-300
        small += (_INEXACT * shifts) ** 2
        score = np.maximum(np.log((variance + small) / (usual + small)) / 2, -_SCORE_SD)
        fields = {"least": math.log(WIDER) / 2, "variance": variance, "usual": usual}
        names, weight = source.schema.residuals, seen / _SCORE_SD**2
        return cls.scoring(source, names, score, 1.0, weight, **fields)

    @classmethod
    def of_rows(cls, source: ResidualWindow, free: Bools) -> SpreadWindow:
        """The score is the squared residual, in the rows that are `free` of other RIMs."""
        blocks, root = source.blocks, np.sqrt(source.blocks.weight)
        white = blocks.residual * root - noise.median((blocks.residual * root)[free])
        white /= (scale := noise.robust_scale(white[free]))
        square = np.minimum(white**2, _LARGEST_SQUARE)
        spread = square[free].std(axis=0)
        score = (square - square[free].mean(axis=0)) * free[:, None]
        usual = np.broadcast_to((scale / root) ** 2, score.shape)
        weight = np.ones_like(score) / np.where(spread > 1e-9, spread, 1.0) ** 2
        fields = {"variance": white**2 * usual, "usual": usual}
        return cls.scoring(source, source.schema.residuals, score, 1.0, weight, **fields)

    def bursts(self, features: tuple[str, ...]) -> EventWindow:
        """Where it comes in bursts, as on ice, their coincidence is surer than their mean."""
        # A command may be given only briefly, and so its bursts count however short they are.
        is_brief = self.prior.are_signed(features)
        if (key := ("bursts", is_brief)) not in self.cache:
            self.cache[key] = self._bursts(is_brief)
        return self.cache[key]

    def _bursts(self, is_brief: bool) -> EventWindow:
        # Elsewhere a jolt, as at the foot of a ramp, is no burst. A short slide is one.
        score = self.blocks.residual
        brief = [is_brief or prior.sways for prior in self.source.schema.residual_priors]
        lasting = np.where(brief, score, median_filter(score, (_BURST, 1)))
        wide = np.where(self.blocks.weight > 0, lasting > math.log(WIDER), np.nan)
        source = replace(self.source, blocks=replace(self.source.blocks, events=wide))
        source = replace(source, schema=replace(self.schema, events=self.schema.residuals))
        return EventWindow.of(source)

    def most_against(self, beta: Floats, lenient: bool) -> Floats | None:
        """Ice shows only while the robot brakes or turns, so half of a RIM may well be quiet.

        Other spreads get that allowance only if `lenient`, since it would widen their regions.
        A block that swings in other residuals counts in full, since it shows another fault.
        """
        sways = self.source.schema.residual_priors[beta[:, OWN].argmax()].sways
        quiet = (self.blocks.residual < math.log(WIDER)).all(axis=1)
        return np.where(quiet, math.log(2), np.inf) if self.smooth and (sways or lenient) else None

    def is_best_kind(self, rows: Ints, axis: int) -> bool:
        source, rows = self.source, rows[self.blocks.weight[rows, axis] > 0]
        if len(rows) < 2 or (self.smooth and np.ptp(rows) < _BRIEF):
            return False
        scores = self.blocks.residual[rows, axis]
        wider_half = np.sort(scores)[len(scores) // 2 * self.smooth :]
        least = _WIDER_IN_MOTION if self.least else WIDER
        if self._ratio(rows, axis) < least or wider_half.mean() < self.least * (1 + self.smooth):
            return False
        visits = np.count_nonzero(np.diff(rows) > _BRIEF) + 1
        if source.schema.residual_priors[axis].sways and visits >= _PATIENCE:
            return True
        weight, residual = source.blocks.weight[rows, axis], source.blocks.residual[rows, axis]
        terms = np.column_stack([source.terms[rows, axis], lag_term(source)[rows, axis]])
        root, scatter = np.sqrt(weight), np.nan_to_num(source.blocks.scatter[rows, axis])
        fitted = terms @ np.linalg.lstsq(terms * root[:, None], residual * root, rcond=None)[0]
        return bool(weight @ fitted**2 < weight @ (_BETWEEN * residual**2 + _WITHIN * scatter))

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        names, priors = self.schema.residuals, self.source.schema.residual_priors
        size = {names[axis]: self._ratio(rows, axis) for axis in axes}
        wide = [axis for axis in axes if size[names[axis]] > WIDER] or axes[:1]
        axis = wide[0] if priors[wide[0]].sways else min(wide, key=lambda axis: priors[axis].rank)
        sd = amount(math.sqrt(self.variance[rows, axis].mean()), priors[axis].unit)
        times = amount(size[names[axis]], "times")
        effect = f"{names[axis]} swings {times} as widely as usual (by {sd})"
        return size, self.attributed(SWAY if priors[axis].sways else self.kind.value, effect)

    def _ratio(self, rows: Ints, axis: int) -> float:
        """Against the rest, since the RIM's own rows may have raised what is usual."""
        seen = self.blocks.weight[:, axis] > 0
        ratio = self.variance[:, axis] / (self.usual[:, axis] + 1e-300)
        rest = seen & ~np.isin(np.arange(len(self)), rows)
        inside = ratio[rows[seen[rows]]]
        if not len(inside):
            return 1.0
        # One jolt is no spread.
        inside = np.minimum(inside, 3 * np.quantile(inside, 0.9))
        usual = np.minimum(ratio[rest], noise.CLIP**2).mean() if rest.any() else 1.0
        return min(math.sqrt(inside.mean() / (usual + 1e-300)), 1e6)


def _usual(variance: Floats, declared: Floats, seen: Bools) -> Floats:
    """The model knows how noise grows with the motion, and the data say how large it is."""
    ratios = np.sort(np.where(seen, variance / (declared + 1e-300), np.inf), axis=0)
    medians = ratios[np.count_nonzero(seen, axis=0) // 2, np.arange(seen.shape[1])]
    return declared * np.where(seen.any(axis=0), medians, 0)
