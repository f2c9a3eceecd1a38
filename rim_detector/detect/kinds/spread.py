"""Residuals that swing more widely about the right mean: the footnote to FS-RIM's equation 2."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import noise
from rim_detector.detect.describe import amount
from rim_detector.detect.kinds.delay import lag_term
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Attribution

WIDER = 2.0  # times the usual standard deviation, up to which a spread is healthy
_SCORE_SD = 0.3  # of a block's log standard deviation, with what the model leaves uneven
_TRANSIENT = 0.2  # s: an error of timing that swings the residual of a healthy robot
_MEDIAN_SQUARE = 0.455  # of a standard normal variable
_LARGEST_SQUARE = 6.0  # that one row of a table counts for
_IN_MEAN = 0.3  # share of the squared error, beyond which another kind explains it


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
        # Fresh draws have no blocks, so each one's own square stands in.
        scatter = blocks.scatter if source.smooth else (blocks.residual - shifts) ** 2
        seen = np.isfinite(scatter) & (blocks.weight > 0)
        variance = np.where(seen, scatter, 0.0)
        # The model knows how noise grows with the motion, but only as a long-run variance.
        declared = blocks.samples[:, None] / np.where(seen, blocks.weight, np.inf)
        ratios = (variance / (declared + 1e-300)).T
        level = [np.median(r[s]) if s.any() else 0.0 for r, s in zip(ratios, seen.T, strict=True)]
        usual = declared * (level if source.smooth else np.divide(level, _MEDIAN_SQUARE))
        small = source.tolerance**2 + (_TRANSIENT * lag_term(source)) ** 2 + 1e-300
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

    def is_best_kind(self, rows: Ints, axis: int) -> bool:
        blocks, weight = self.source.blocks, self.source.blocks.weight[rows, axis]
        terms = np.column_stack([self.source.terms[rows, axis], lag_term(self.source)[rows, axis]])
        root, residual = np.sqrt(weight), blocks.residual[rows, axis]
        fitted = terms @ np.linalg.lstsq(terms * root[:, None], residual * root, rcond=None)[0]
        whole = weight @ (residual**2 + np.nan_to_num(blocks.scatter[rows, axis]))
        return bool(weight @ fitted**2 < _IN_MEAN * whole and self._ratio(rows, axis) > WIDER)

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        names, priors = self.schema.residuals, self.source.schema.residual_priors
        size = {names[axis]: self._ratio(rows, axis) for axis in axes}
        wide = [axis for axis in axes if size[names[axis]] > WIDER] or axes[:1]
        axis = min(wide, key=lambda axis: priors[axis].rank)
        sd = amount(math.sqrt(self.variance[rows, axis].mean()), priors[axis].unit)
        times = amount(size[names[axis]], "times")
        effect = f"{names[axis]} swings {times} as widely as usual (by {sd})"
        return size, self.attributed(self.kind.value, effect)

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
