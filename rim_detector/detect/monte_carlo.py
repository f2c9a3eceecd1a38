"""The test of a table: one search for its strongest RIM, against searches of noise alone."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect import noise
from rim_detector.detect.replicates import Simulator
from rim_detector.search.evidence import Evidence
from rim_detector.search.search import Search
from rim_detector.search.stepwise import Stepwise
from rim_detector.search.tree import Tree

_SOFTNESS = 2.0  # nats
_THIN_ROWS = 2000  # on which the noise of a larger table is simulated
_GROWTH = 0.07  # share by which the scores of noise rise, for each e-fold of the rows
_NOISIER = 1.5  # times the variance


def evidence_of(design: Floats, white: Floats) -> Evidence:
    return Evidence(_s1(design, white), np.einsum("nkp,nkq->npq", design, design))


def _s1(design: Floats, white: Floats) -> Floats:
    return np.einsum("nkp,nk->np", design, white)


class MonteCarloTest:
    """For independent rows. Rows whose `design` is zero are left out of the search."""

    _can_thin = True

    def __init__(self, search: Search, design: Floats, white: Floats, stated: bool) -> None:
        """`stated` says that the user vouches for the unit variance of `white`."""
        scale = noise.robust_scale(white)
        self._raw, self._design, self._stated = white, design, stated
        self._bound = np.maximum(scale, 1) if stated else scale
        self._white = self._clipped(white)
        self._scale = self._row_scale()
        self._search = search.with_evidence(evidence_of(design, self._white / self._scale))
        self._tree = self._grow(self._search)

    @cached_property
    def best(self) -> Stepwise:
        """The strongest region, in the features that it needs."""
        return Stepwise(self._search, self._tree, self._merit(self._search.evidence, self._white))

    def p_value(self, alpha: float, simulator: Simulator, ranks: int) -> float:
        """The chance that noise alone scores as high as these residuals."""
        observed, n = self._score(self._search, self._tree, self._white), len(self._white)
        if self._can_thin and n > 2 * _THIN_ROWS:
            # A sample of the rows may miss a small region that is noisier than the rest.
            noisier = self._variance_inside()
            scaled = observed / (1 + _GROWTH * np.log(n / _THIN_ROWS)) / max(noisier, 1)
            p = self._thinned(simulator.seed)._tail(scaled, alpha, simulator, ranks)
            if p <= alpha or noisier < _NOISIER:
                return p
        return self._tail(observed, alpha, simulator, ranks)

    def _tail(self, observed: float, alpha: float, simulator: Simulator, ranks: int) -> float:
        """The largest p-value under the kinds of noise that the residuals could be."""
        p, draws = 0.0, self._draws()
        # Normal scores serve later trials too, since those search no more rows than this one.
        shared = len(draws) == 1 and bool((self._scale == 1).all())
        for draw in draws:
            scores = simulator.normal_scores[len(self._white)] if shared else []
            replicate = partial(self._replicate, draw)
            p = max(p, simulator.p_value(observed, replicate, alpha, scores, ranks))
            if p > alpha:
                break
        return p

    def _variance_inside(self) -> float:
        """Of what the fit leaves in its region, as a multiple of that in all rows."""
        square = (self._white - self._fitted(self._search.evidence, self._leader)) ** 2
        rows = self._leader & self._design.any(axis=(1, 2))
        return float(square[rows].sum() / (rows.sum() * square.sum(axis=1).mean() + 1e-300))

    def _thinned(self, seed: int) -> MonteCarloTest:
        """One that draws the same noise on a sample of the rows."""
        thin, search = copy.copy(self), self._search
        rows = np.random.default_rng(seed).choice(len(self._raw), _THIN_ROWS, replace=False)
        thin._design, thin._white = self._design[rows], self._white[rows]
        thin._is_normal = self._is_normal
        evidence = evidence_of(thin._design, thin._white)
        thin._search = Search(search.context[rows], search.names, evidence, search.angles)
        thin._search.budget = search.budget
        return thin

    def long_run_scale(self, rest: Floats) -> Floats:
        """A standard deviation per row of the noise `rest` that is about right for sums."""
        return noise.robust_scale(rest)

    def variance_of_mean(self, rest: Floats, inside: Bools) -> float:
        """The variance of the mean of the noise `rest` in these rows, times their number."""
        return float(noise.robust_scale(rest).max() ** 2)

    def _clipped(self, white: Floats) -> Floats:
        return noise.clip(white, self._bound)

    def _replicate(self, draw: noise.Draw, rng: np.random.Generator) -> float:
        white = draw(rng)
        evidence = self._search.evidence.with_s1(_s1(self._design, white / self._scale))
        search = self._search.with_evidence(evidence)
        return self._score(search, self._grow(search), white)

    @staticmethod
    def _grow(search: Search) -> Tree:
        return search.grow(search.budget, search.costs())

    def _fitted(self, evidence: Evidence, inside: Bools) -> Floats:
        return self._scale * inside[:, None] * (self._design @ evidence.shift(inside))

    def _row_scale(self) -> Floats:
        """The noise level that penalties are measured against."""
        spread = self._white.std(axis=0)
        if self._stated:  # a fault adds spread too, so only a far larger one is the noise's
            return np.maximum(spread / 1.5, 1)
        return np.where(spread > 1e-9, spread, 1.0)

    def _merit(self, evidence: Evidence, white: Floats) -> Callable[[Bools], float]:
        return evidence.merit

    def _score(self, search: Search, tree: Tree, white: Floats) -> float:
        """A soft maximum over the nodes: a real RIM shows in many of them, a lucky one in few."""
        everywhere = search.evidence.anomaly(np.ones(len(white), bool))
        scores = np.array([everywhere, *tree.score[tree.score > -np.inf]], float)
        return float(_SOFTNESS * np.logaddexp.reduce(scores / _SOFTNESS))

    @cached_property
    def _is_normal(self) -> bool:
        return self._stated and noise.looks_standard_normal(
            self._raw - self._fitted(self._search.evidence, self._leader)
        )

    @property
    def _leader(self) -> Bools:
        """The rows of the tree's best node."""
        return self._tree.inside[self._tree.score.argmax()]

    def _draws(self) -> list[noise.Draw]:
        if self._is_normal:
            return [partial(noise.normal, self._white)]
        return noise.resampled(self._white)


class ShuffleTest(MonteCarloTest):
    """For skewed scores, which are alike everywhere if there is no RIM."""

    def _draws(self) -> list[noise.Draw]:
        return [partial(noise.shuffled, self._white)]


class MeritTest(MonteCarloTest):
    """For a likelihood that is not the search's own. It judges the best node of each size."""

    _can_thin = False

    def _score(self, search: Search, tree: Tree, white: Floats) -> float:
        merit = self._merit(search.evidence, white)
        scores = [merit(np.ones(len(white), bool))]
        for size in np.unique(tree.size[tree.score > -np.inf]):
            node = np.where(tree.size == size, tree.score, -np.inf).argmax()
            scores.append(merit(tree.inside[node]) - size * search.penalty)
        return max(scores)


class TwoPointTest(MonteCarloTest):
    """For residuals that may be outcomes less their probabilities, whose skew follows those."""

    _can_thin = False

    def __init__(
        self, residuals: Floats, search: Search, design: Floats, white: Floats, stated: bool
    ) -> None:
        self._chance = np.where(residuals > 0, 1 - residuals, -residuals)
        super().__init__(search, design, white, stated)

    @staticmethod
    def applies(residuals: Floats) -> bool:
        """For those, the mean size is 2p(1 - p), and the mean square half of that."""
        size = np.abs(residuals)
        return bool(size.max() <= 1 and 1.2 < size.mean() / (np.mean(size**2) + 1e-300) < 2.8)

    def _draws(self) -> list[noise.Draw]:
        return [self._draw, *noise.resampled(self._white)]

    def _draw(self, rng: np.random.Generator) -> Floats:
        drawn: Floats = (rng.random(self._chance.shape) < self._chance) - self._chance
        return self._clipped(drawn * self._raw.std(axis=0) / (drawn.std(axis=0) + 1e-300))
