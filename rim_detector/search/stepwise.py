"""From a search tree to one region, in only the features that earn their place."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.search.fs_rim import Budget
from rim_detector.search.search import Fit, Search
from rim_detector.search.tree import LEAST_GAIN, Tree

Merit = Callable[[Bools], float]  # the evidence, in nats, for a shift of these rows
Features = tuple[str, ...]

# What the first, second, ... feature must add beyond the log of the number of features. Later
# ones bring more parameters, and so fit more noise.
_SURCHARGE = np.cumsum([0.0, 2.0, 1.0, 6.5, 7.5])
_FINALISTS = 2
_RIVAL = 3.0  # nats


class Stepwise:
    """Drops, adds and swaps features of the best region until no change gains."""

    def __init__(self, search: Search, tree: Tree, merit: Merit) -> None:
        self._search, self._merit = search, merit
        self._choice = np.log(max(np.isfinite(search.costs()).sum(), 1))
        self._seen: dict[Features, tuple[float, Bools]] = {}  # each set's score and rows
        self._fits: dict[Features, Fit] = {}  # the sets that were polished
        self._polish((), tree.inside[0])
        self._take_finalists(tree)
        settled: set[Features] = {()}
        while (best := self._best()) not in settled:
            settled.add(best)
            fewer = list(combinations(best, len(best) - 1))
            for features in fewer:
                self._try_fewer(features, self._fits[best].inside)
            if self._best() == best:
                starts = [self._fits[f] for f in [best, *fewer] if f and f in self._fits]
                budget = Budget(search.budget.nodes // 4, screened=0)
                self._take_finalists(search.grow(budget, search.costs(self._choice), starts))

    @property
    def fit(self) -> Fit:
        return self._fits[self._best()]

    def rivals(self) -> list[Features]:
        """Other features that explain nearly the same rows nearly as well."""
        best = self._best()
        top, rows = self._seen[best]
        return [
            features
            for features, (score, inside) in self._seen.items()
            if score > top * (1 - LEAST_GAIN) - _RIVAL
            and not (set(features) <= set(best) or set(features) >= set(best))
            and (inside & rows).sum() > 0.5 * (inside | rows).sum()
        ]

    def _best(self) -> Features:
        return max(self._fits, key=lambda features: self._seen[features][0])

    def _scored(self, features: Features, inside: Bools) -> tuple[float, Bools]:
        m = len(features)
        return self._merit(inside) * (1 - LEAST_GAIN * m) - m * self._choice - _SURCHARGE[m], inside

    def _take_finalists(self, tree: Tree) -> None:
        leaders = {f: node for f, node in self._search.leaders(tree).items() if f not in self._seen}
        self._seen.update({f: self._scored(f, tree.inside[node]) for f, node in leaders.items()})
        for features in sorted(self._seen, key=lambda f: -self._seen[f][0])[:_FINALISTS]:
            if features not in self._fits and self._hopeful(features):
                self._polish(features, self._seen[features][1])

    def _try_fewer(self, features: Features, rows: Bools) -> None:
        if len(features) > 1:
            self._polish(features, rows)
        elif features not in self._fits:
            if features not in self._seen:  # the range that the rows span is cheaper than a sort
                values = self._search.columns.values[self._search.around(features, rows)[0]]
                low, high = values[rows].min(initial=np.inf), values[rows].max(initial=-np.inf)
                self._seen[features] = self._scored(features, (values >= low) & (values <= high))
            if self._hopeful(features):
                self._polish(features, rows)

    def _hopeful(self, features: Features) -> bool:
        return self._seen[features][0] > 0.7 * self._seen[self._best()][0] - 10

    def _polish(self, features: Features, seed: Bools) -> None:
        fit = self._search.improve(features, seed)
        scored = self._scored(features, fit.inside)
        if features not in self._fits or scored[0] > self._seen[features][0]:
            self._fits[features], self._seen[features] = fit, scored
