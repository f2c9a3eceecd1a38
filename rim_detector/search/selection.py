"""From a search tree to one region, in only the features that earn their place."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.region import Region
from rim_detector.search.search import Fit, Search
from rim_detector.search.tree import LEAST_GAIN, Budget, Tree

Merit = Callable[[Bools], float]  # the evidence, in nats, for a shift of these rows
Features = tuple[str, ...]

# What the first, second, ... feature must add beyond the log of the number of features. Each
# brings more parameters than the last, and so fits more noise.
_SURCHARGE = np.cumsum([0.0, 2.0, 1.0, 6.5, 7.5])
_FINALISTS = 2
_RIVAL = 3.0  # nats


def select(search: Search, tree: Tree, merit: Merit) -> tuple[Fit, list[Features]]:
    """The best region after features were dropped, added and swapped, and its close rivals."""
    choice = np.log(max(np.isfinite(search.costs()).sum(), 1))

    def net(features: Features, inside: Bools) -> float:
        m = len(features)
        return merit(inside) * (1 - LEAST_GAIN * m) - m * choice - _SURCHARGE[m]

    everywhere = search.measure(Region.everywhere())
    fits, scores = {(): everywhere}, {(): net((), everywhere.inside)}
    rough: dict[Features, tuple[float, Bools]] = {}

    def polish(features: Features, seed: Bools) -> None:
        if features in rough and rough[features][0] < 0.7 * max(scores.values()) - 10:
            return
        if len(features) > 1 or features not in fits:  # below that, the seed does not matter
            fit = search.improve(features, seed)
            if (score := net(features, fit.inside)) > scores.get(features, -np.inf):
                fits[features], scores[features] = fit, score

    settled: set[Features] = set()
    while True:
        for features, node in search.leaders(tree).items():
            rough.setdefault(features, (net(features, tree.inside[node]), tree.inside[node]))
        for features in sorted(rough, key=lambda f: -rough[f][0])[:_FINALISTS]:
            if features not in fits:
                polish(features, rough[features][1])
        best = max(scores, key=scores.__getitem__)
        if not best or best in settled:
            break
        settled.add(best)
        fewer = list(combinations(best, len(best) - 1))
        for features in fewer:
            if len(features) == 1 and features not in rough:  # a cheap look before a sort
                shadow = _shadow(search, features[0], fits[best].inside)
                rough[features] = net(features, shadow), shadow
            polish(features, fits[best].inside)
        if scores[best] < max(scores.values()):
            continue
        starts = [fits[features] for features in [best, *fewer] if features and features in fits]
        tree = search.grow(Budget(search.budget.nodes // 4, 0), search.costs(choice), starts)

    def rivals(features: Features, score: float, inside: Bools) -> bool:
        nested = set(features) <= set(best) or set(features) >= set(best)
        overlap = (inside & fits[best].inside).sum() / (inside | fits[best].inside).sum()
        return not nested and overlap > 0.5 and score > scores[best] * (1 - LEAST_GAIN) - _RIVAL

    rough.update({features: (scores[features], fit.inside) for features, fit in fits.items()})
    return fits[best], [features for features in rough if rivals(features, *rough[features])]


def _shadow(search: Search, feature: str, rows: Bools) -> Bools:
    """All rows in the range that these rows span in one feature."""
    values = search.columns.values[search.around([feature], rows)[0]]
    return (values >= values[rows].min(initial=np.inf)) & (
        values <= values[rows].max(initial=-np.inf)
    )
