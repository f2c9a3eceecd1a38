"""One search for the strongest RIM in some residuals, and its test."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.search import noise
from rim_detector.search.evidence import Evidence
from rim_detector.search.search import Search
from rim_detector.search.selection import select
from rim_detector.search.significance import p_value
from rim_detector.search.tree import Tree

Map = Callable[[Callable[[int], float], Iterable[int]], Iterable[float]]

_SOFTNESS = 2.0  # nats


def evidence_of(design: Floats, white: Floats) -> Evidence:
    return Evidence(_s1(design, white), np.einsum("nkp,nkq->npq", design, design))


def _s1(design: Floats, white: Floats) -> Floats:
    return np.einsum("nkp,nk->np", design, white)


class Trial:
    """For independent rows. Rows whose `design` is zero are left out of the search."""

    def __init__(self, search: Search, design: Floats, white: Floats, stated: bool) -> None:
        """`stated` says that the user vouches for the unit variance of `white`."""
        scale = noise.robust_scale(white)
        self._raw, self._design, self._stated = white, design, stated
        self._white = noise.clip(white, np.maximum(scale, 1) if stated else scale)
        self._scale = self._row_scale()
        self._search = search.with_evidence(evidence_of(design, self._white / self._scale))
        self._tree = self._grow(self._search)
        merit = self._merit(self._search.evidence, self._white)
        self.fit, self.rivals = select(self._search, self._tree, merit)

    def p_value(self, alpha: float, seed: list[int], map_: Map) -> float:
        """The largest p-value under the kinds of noise that the residuals could be."""
        observed, p = self._score(self._search, self._tree, self._white), 0.0
        for kind, draw in enumerate(self._draws()):
            replicate = partial(self._replicate, draw, [*seed, kind])
            p = max(p, p_value(observed, partial(map_, replicate), alpha))
            if p > alpha:
                break
        return p

    @staticmethod
    def variance_of_mean(rest: Floats, inside: Bools) -> float:
        """The variance of the mean of the noise `rest` in these rows, times their number."""
        return float(noise.robust_scale(rest).max() ** 2)

    def _replicate(self, draw: noise.Draw, seed: list[int], number: int) -> float:
        white = draw(np.random.default_rng([*seed, number]))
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
        scores = np.append(tree.score, search.evidence.anomaly(np.ones(len(white), bool)))
        return float(_SOFTNESS * np.logaddexp.reduce(scores[scores > -np.inf] / _SOFTNESS))

    def _draws(self) -> list[noise.Draw]:
        rest = self._raw - self._fitted(self._search.evidence, self.fit.inside)
        if self._stated and noise.looks_standard_normal(rest):
            return [partial(noise.normal, self._white)]
        return noise.resampled(self._white)
