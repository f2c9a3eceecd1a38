"""Successes and failures in a table, under a Bernoulli likelihood."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import noise
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.monte_carlo import MeritTest
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Attribution
from rim_detector.search import Evidence, Search

_SURE = 1e-3  # no probability is nearer to 0 or 1, or one surprise would be a RIM
_LOG_ODDS = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9])[:, None]


@dataclass(frozen=True, eq=False)
class OutcomeWindow(ScoreWindow):
    """The source's residual is the outcome. The score is that of a shift in the log odds."""

    kind = Kind.EVENTS
    sparse = True

    @classmethod
    def of(cls, source: ResidualWindow, stated: bool) -> OutcomeWindow:
        """Unless the source's prediction is a `stated` probability, it is the overall rate."""
        outcome = source.blocks.residual
        chance = source.blocks.predicted if stated else np.full_like(outcome, outcome.mean())
        chance = np.clip(chance, _SURE, 1 - _SURE)
        variance, names = chance * (1 - chance), source.schema.residuals
        return cls.scoring(source, names, outcome - chance, variance, 1 / variance, outlier=1e9)

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        (name,), rate = self.schema.residuals, float(self.source.blocks.residual[rows].mean())
        expected = max(rate - float(self.blocks.residual[rows].mean()), 0.0)
        effect = f"{name} happens in {_share(rate)} of the rows, against {_share(expected)},"
        return {name: rate}, Attribution(None, effect)


def _share(rate: float) -> str:
    return f"{rate:.0%}" if rate >= 0.0195 or not rate else f"{rate:.1%}"


def log_likelihood_ratio(outcome: Floats, chance: Floats) -> float:
    """Of the best shift in the log odds against none, on a grid that misses under 3% of it."""
    shifts = _LOG_ODDS * np.sign((outcome - chance).sum())
    return max(float((shifts * outcome - np.log1p(chance * np.expm1(shifts))).sum(1).max()), 0.0)


class BernoulliTest(MeritTest):
    """For independent rows. The search ranks by the score, and the likelihood decides."""

    def __init__(
        self, window: OutcomeWindow, search: Search, design: Floats, white: Floats, stated: bool
    ) -> None:
        self._sd = np.sqrt(window.blocks.predicted[:, 0])
        outcome = window.source.blocks.residual[:, 0]
        self._chance = np.clip(outcome - white[:, 0] * self._sd, _SURE, 1 - _SURE)
        self._searched = design.any(axis=(1, 2))
        super().__init__(search, design, white, stated)

    def _clipped(self, white: Floats) -> Floats:
        return white

    def _row_scale(self) -> Floats:
        return np.ones(1)

    def _merit(self, evidence: Evidence, white: Floats) -> Callable[[Bools], float]:
        outcome = self._chance + white[:, 0] * self._sd

        def merit(inside: Bools) -> float:
            rows = inside & self._searched
            return log_likelihood_ratio(outcome[rows], self._chance[rows])

        return merit

    def _draws(self) -> list[noise.Draw]:
        return [self._draw]

    def _draw(self, rng: np.random.Generator) -> Floats:
        return (((rng.random(len(self._sd)) < self._chance) - self._chance) / self._sd)[:, None]
