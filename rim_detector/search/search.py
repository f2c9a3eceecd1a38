"""FS-RIM and FARO on one table: named features in, regions out."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap
from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.search.columns import make_columns
from rim_detector.search.evidence import Evidence, project
from rim_detector.search.faro import NOISE, faro
from rim_detector.search.fs_rim import Budget, grow
from rim_detector.search.interval import best_interval
from rim_detector.search.tree import MAX_DIMENSIONS, Problem, Tree

_OPEN_MARGIN = 2.0  # nats that a range's second end must earn
_POLISHED = 3  # feature sets whose region is worked on again at the end
_POLISH_ROUNDS = 16
_ATTEMPTS = 4
_CELLS = 16_384  # that the rows of a large table are pooled into
_NEWEST = 8  # rows in the seed around the newest observation


@dataclass(frozen=True, eq=False)
class Fit:
    region: Region
    anomaly: float
    inside: Bools


class Search:
    """Searches of one context (n, d), in time order, whose columns are `names`.

    NaN is a missing value, and lies outside every region in that feature.
    """

    def __init__(
        self,
        context: Floats,
        names: Sequence[str],
        evidence: Evidence,
        angles: Sequence[str] = (),
        seed: int = 0,
    ) -> None:
        self.context, self.names = np.require(context, float, ["C", "W"]), tuple(names)
        self.evidence, self.angles = evidence, angles
        self._index = {name: column for column, name in enumerate(names)}
        angular = [f for f, name in enumerate(names) if name in angles]
        self.columns = make_columns(self.context, angular)
        values = self.columns.values[: len(names)]
        self._varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        self._noise = _deviates(seed)
        # What a feature must add: the cost of picking it among the others, and of its bounds.
        self.penalty = float(np.log(max(self._varies.sum(), 1)) + 2.0)
        # Work is counted, not timed, so that results repeat. Small tables get more for their size.
        nodes = int(np.clip(60_000 // len(context), 12, 32))
        self.budget = Budget(nodes, screened=max(4_000_000 // max(self.columns.codes.size, 1), 2))

    def with_evidence(self, evidence: Evidence) -> Search:
        """A search of other residuals that shares the prepared context."""
        other = copy.copy(self)
        other.evidence = evidence
        return other

    def fs_rim(
        self,
        nodes: int | None = None,
        seconds: float | None = None,
        starts: Sequence[Region] = (),
        penalty: Floats | float | None = None,
        heuristic: int = 3,
        screened: int | None = None,
    ) -> list[Fit]:
        """The best region of each feature set tried, by falling anomaly less penalties.

        It expands at most `nodes` nodes and, if `seconds` is given, stops expanding after that
        long. `starts` are earlier results. An infinite `penalty` leaves a feature out. `screened`
        features are also tried in pairs with all others, whatever they show alone.
        """
        if heuristic not in (1, 2, 3):
            raise RimError(f"heuristic must be 1, 2 or 3, not {heuristic!r}")
        cost = self.costs(penalty)
        known = [self.measure(r) for r in starts if set(r.features) <= set(self.names)]
        known = [fit for fit in known if self._net(fit, cost) > -np.inf]
        budget = Budget(
            self.budget.nodes if nodes is None else nodes,
            self.budget.screened if screened is None else screened,
            np.inf if seconds is None else seconds,
        )
        tree = self.grow(budget, cost, known, heuristic)
        fits = [self.measure(Region.everywhere()), *known]
        for node in self.leaders(tree).values():
            used = tree.columns[node, : tree.size[node]]
            fits.append(self.measure(self.columns.region(used, tree.ellipsoid[node], self.names)))
        fits = self._best_per_set(fits, cost)
        if seconds is None:
            seeds = [*fits[:_POLISHED], *(fit for fit in known if fit not in fits[:_POLISHED])]
            fits += [self.improve(fit.region.features, fit.inside) for fit in seeds]
            fits.append(self._from_newest(fits[0].region.features))
        return self._best_per_set(fits, cost)

    def fit(self, features: tuple[str, ...], starts: Sequence[Region] = ()) -> Fit:
        """The best region in exactly these features. `starts` may lie in any features."""
        if len(features) > MAX_DIMENSIONS:
            raise RimError(f"a region has at most {MAX_DIMENSIONS} features")
        if len(features) < 2:
            return self.improve(features, np.ones(len(self.context), bool))
        known = [self.measure(region) for region in starts]
        budget = Budget(nodes=3 * len(features), screened=len(features))
        tree = self._only(features).grow(budget, np.zeros(len(self.names)))
        # The best node in all the features, or in as many as the search saw a use for.
        seeds = [tree.inside[np.lexsort((tree.score, tree.size * (tree.score > -np.inf)))[-1]]]
        fits = [fit for fit in known if fit.region.features == features]
        fits += [self.improve(features, seed) for seed in seeds + [fit.inside for fit in known]]
        return max([*fits, self._from_newest(features)], key=lambda fit: fit.anomaly)

    def measure(self, region: Region) -> Fit:
        inside = region.contains(self.context, self.names)
        return Fit(region, self.evidence.anomaly(inside), inside)

    def improve(self, features: tuple[str, ...], seed: Bools, rounds: int | None = None) -> Fit:
        """The best region near the rows `seed`: FARO, or in one feature the exact search."""
        if not features:
            return self.measure(Region.everywhere())
        if len(features) == 1:
            return self._interval(features[0])
        columns = self.around(features, seed)
        rounds = rounds or _POLISH_ROUNDS * (1 if len(seed) < 3000 else 2)  # more rows, finer edges
        evidence, inside, m = self.evidence, seed.copy(), len(features)
        scalar, ellipsoids = np.empty((2, len(seed)), np.float32), np.zeros((_ATTEMPTS, m, m + 1))
        anomalies: list[float] = []
        for attempt, ellipsoid in enumerate(ellipsoids):  # each starts where the last one ended
            project(evidence.stats, evidence.first, evidence.shift(inside) / evidence.unit, scalar)
            noise = self._noise[attempt * 997 :]
            faro(self.columns.values, columns, scalar, inside, (rounds, _CELLS), noise, ellipsoid)
            anomalies.append(evidence.anomaly(inside))
            if attempt and anomalies[-1] < 1.01 * anomalies[-2]:
                break
        region = self.columns.region(columns, ellipsoids[np.argmax(anomalies)], self.names)
        return self.measure(_in_order(region, features))

    def grow(
        self, budget: Budget, cost: Floats, starts: Sequence[Fit] = (), heuristic: int = 3
    ) -> Tree:
        """The search tree of `fs_rim`, built without holding the GIL."""
        columns, evidence = self.columns, self.evidence
        visits = 2 if len(self.names) > 6 else 6  # few features leave nodes to spare
        stats, first = evidence.stats, evidence.first
        problem = Problem(
            columns, stats, first, cost[columns.source], self._noise, heuristic, visits
        )
        seeds = [(self.around(fit.region.features, fit.inside), fit.inside) for fit in starts]
        return grow(problem, evidence.directions, seeds, budget)

    def leaders(self, tree: Tree) -> dict[tuple[str, ...], int]:
        """The best node of each feature set, by falling score."""
        best: dict[tuple[str, ...], int] = {}
        for node in np.argsort(-tree.score)[: np.count_nonzero(tree.score > -np.inf)]:
            source = self.columns.source[tree.columns[node, : tree.size[node]]]
            best.setdefault(tuple(self.names[f] for f in sorted(source)), node)
        return best

    def around(self, features: Sequence[str], rows: Bools) -> Ints:
        """The columns to search these features in, near these rows."""
        return self.columns.around(self._sources(features), rows)

    def _only(self, features: Sequence[str]) -> Search:
        """A search of these features alone."""
        other, kept = copy.copy(self), np.isin(self.columns.source, self._sources(features))
        other.columns = self.columns.select(kept)
        return other

    def costs(self, penalty: Floats | float | None = None) -> Floats:
        """Each feature's penalty; infinite for those that never vary."""
        return np.where(self._varies, self.penalty if penalty is None else penalty, np.inf)

    def _sources(self, features: Sequence[str]) -> list[int]:
        return [self._index[name] for name in features]

    def _net(self, fit: Fit, cost: Floats) -> float:
        return fit.anomaly - sum(cost[f] for f in self._sources(fit.region.features))

    def _best_per_set(self, fits: list[Fit], cost: Floats) -> list[Fit]:
        best: dict[frozenset[str], Fit] = {}
        for fit in sorted(fits, key=lambda fit: -self._net(fit, cost)):
            best.setdefault(frozenset(fit.region.features), fit)
        return list(best.values())

    def _from_newest(self, features: tuple[str, ...]) -> Fit:
        points = self.columns.values[self._sources(features)]
        distance = ((points - points[:, -1:]) ** 2).sum(axis=0)
        seed = np.zeros(len(distance), bool)
        seed[np.argpartition(distance, min(_NEWEST, len(seed) - 1))[:_NEWEST]] = True
        return self.improve(features, seed, _POLISH_ROUNDS // 2)

    def _interval(self, name: str) -> Fit:
        feature = self._index[name]
        values, angular = self.context[:, feature], name in self.angles
        values = np.where(np.isfinite(values), values, np.nan)
        fits = []
        for column in np.flatnonzero(self.columns.source == feature):
            origin, spread = self.columns.origin[column], self.columns.spread[column]
            offsets = wrap(values - origin) if angular else values - origin
            grain = 1024 * np.spacing(max(abs(origin), spread))  # rounding errors part no rows
            offsets = np.round(offsets / grain) * grain
            low, high = best_interval(offsets, self.evidence, -np.inf if angular else _OPEN_MARGIN)
            side = 0 if angular else int(high == np.inf) - int(low == -np.inf)
            # An open end keeps a nominal one, just past the last value.
            margin = max(1e-3 * spread, grain)
            low = max(low, np.fmin.reduce(offsets, initial=0.0) - margin)
            high = min(high, np.fmax.reduce(offsets, initial=0.0) + margin)
            center, shape = origin + (low + high) / 2, ((high - low) / 2) ** 2
            center = wrap(center) if angular else center
            ends = np.array([side]), np.array([angular])
            fits.append(
                self.measure(Region((name,), np.array([center]), np.array([[shape]]), *ends))
            )
        return max(fits, key=lambda fit: fit.anomaly)


@lru_cache(maxsize=4)
def _deviates(seed: int) -> Floats:
    return np.tile(np.random.default_rng(seed).standard_normal(NOISE), 2)


def _in_order(region: Region, features: tuple[str, ...]) -> Region:
    order = [region.features.index(name) for name in features]
    shape, side = region.shape[np.ix_(order, order)], region.open_side[order]
    return Region(features, region.center[order], shape, side, region.angular[order])
