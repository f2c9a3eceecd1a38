"""FS-RIM and FARO on one table: named features in, regions out."""

from __future__ import annotations

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap
from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.search.columns import Columns, make_columns
from rim_detector.search.evidence import Evidence, project
from rim_detector.search.faro import NOISE, faro
from rim_detector.search.interval import best_interval
from rim_detector.search.tree import MAX_DIMENSIONS, SLABS, Problem, Tree, add_parents, expand

_OPEN_MARGIN = 2.0  # nats that a range's second end must earn
_POLISHED = 3  # feature sets whose region is worked on again at the end
_POLISH_ROUNDS = 16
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
        self.context, self.names = np.require(context, float, "CW"), tuple(names)
        self.evidence = evidence
        self._index = {name: column for column, name in enumerate(names)}
        self._angular = np.array([name in angles for name in names], bool)
        self._columns = make_columns(self.context, np.flatnonzero(self._angular).tolist())
        values = self._columns.values[: len(names)]
        self._varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
        self._noise = np.tile(np.random.default_rng(seed).standard_normal(NOISE), 2)
        # What a feature must add: the cost of picking it among the others, and of its bounds.
        self.penalty = float(np.log(max(self._varies.sum(), 1)) + 2.0)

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
        cost = self._costs(penalty)
        known = [self.measure(r) for r in starts if set(r.features) <= set(self.names)]
        known = [fit for fit in known if self._net(fit, cost) > -np.inf]
        tree = self.grow(nodes, seconds, known, cost, heuristic, screened)
        everywhere = self.measure(Region.everywhere())
        fits = [everywhere, *known, *self._fits(tree, self._columns)]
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
        columns = self._columns.select(np.isin(self._columns.source, self._sources(features)))
        free = np.zeros(len(columns.source))
        tree = self._grow(columns, free, 4 * len(features), None, [], 3, len(free), visits=6)
        full = np.flatnonzero((tree.size == len(features)) & (tree.score > -np.inf))
        seeds = [tree.inside[node] for node in full[np.argsort(-tree.score[full])[:2]]]
        seeds = seeds or [tree.inside[tree.score.argmax()]]
        fits = [fit for fit in known if fit.region.features == features]
        fits += [self.improve(features, seed) for seed in seeds + [fit.inside for fit in known]]
        return max([*fits, self._from_newest(features)], key=lambda fit: fit.anomaly)

    def measure(self, region: Region) -> Fit:
        inside = region.contains(self.context, self.names)
        return Fit(region, self.evidence.anomaly(inside), inside)

    def improve(self, features: tuple[str, ...], seed: Bools, rounds: int = _POLISH_ROUNDS) -> Fit:
        """The best region near the rows `seed`: FARO, or in one feature the exact search."""
        if not features:
            return self.measure(Region.everywhere())
        if len(features) == 1:
            return self._interval(features[0])
        columns = np.array([self._column_around(f, seed) for f in self._sources(features)])
        evidence, inside, m = self.evidence, seed.copy(), len(features)
        scalar, ellipsoid = np.empty((2, len(seed)), np.float32), np.zeros((m, m + 1))
        best = None
        for attempt in range(4):  # each starts from the rows, and the shift, of the last
            project(evidence.stats, evidence.first, evidence.shift(inside) / evidence.unit, scalar)
            noise = self._noise[attempt * 997 :]
            faro(self._columns.values, columns, scalar, inside, rounds, noise, ellipsoid)
            anomaly, before = evidence.anomaly(inside), best[0] if best else -np.inf
            if anomaly > before:
                best = anomaly, self._region(self._columns, columns, ellipsoid)
            if anomaly < 1.01 * before:
                break
        assert best is not None
        return self.measure(best[1])

    def grow(
        self,
        nodes: int | None = None,
        seconds: float | None = None,
        starts: Sequence[Fit] = (),
        penalty: Floats | float | None = None,
        heuristic: int = 3,
        screened: int | None = None,
    ) -> Tree:
        """The search tree of `fs_rim`. Default budgets depend on the table's size alone."""
        d, n = self._columns.values.shape
        if nodes is None:
            nodes = int(np.clip(30_000 // n, 12, 48))
        if screened is None:
            screened = max(2_000_000 // (n * max(d, 1)), 2)
        cost = self._costs(penalty)[self._columns.source]
        deadline = None if seconds is None else time.perf_counter() + seconds
        visits = 2 if d > 6 else 6
        return self._grow(self._columns, cost, nodes, deadline, starts, heuristic, screened, visits)

    def _grow(self, columns, cost, nodes, deadline, starts, heuristic, screened, visits) -> Tree:  # type: ignore
        evidence = self.evidence
        problem = Problem(
            columns, evidence.stats, evidence.first, cost, self._noise, heuristic, visits
        )
        roots, screened = len(evidence.directions), min(screened, int(np.isfinite(cost).sum()))
        tree = Tree.empty(roots + SLABS * screened + len(starts) + nodes, columns, evidence)
        if not np.isfinite(cost).any():
            return tree
        tree.inside[:roots], tree.shift[:roots] = True, evidence.directions
        add_parents(problem, tree, roots)

        pivots = np.argsort(-tree.edges[:roots].max(axis=0), kind="stable")[:screened]
        slabs = slice(roots, roots + SLABS * screened)
        eighth = columns.codes[:, pivots].T // np.uint8(columns.bins // 8)
        offset = eighth[:, None] - np.arange(SLABS, dtype=np.uint8)[:, None]
        tree.inside[slabs] = (offset < 2).reshape(-1, len(self.context))
        tree.size[slabs], tree.columns[slabs, 0] = 1, np.repeat(pivots, SLABS)
        tree.shift[slabs] = evidence.directions[0]
        for node, fit in enumerate(starts, slabs.stop):
            used = [self._column_around(f, fit.inside) for f in self._sources(fit.region.features)]
            tree.size[node], tree.columns[node, : len(used)] = len(used), used
            tree.inside[node] = fit.inside
            tree.shift[node] = evidence.shift(fit.inside) / evidence.unit
        add_parents(problem, tree, SLABS * screened + len(starts))

        if deadline is None:
            expand(problem, tree, nodes)
        else:
            for _ in range(nodes):
                if time.perf_counter() > deadline or not expand(problem, tree, 1):
                    break
        return tree

    def _costs(self, penalty: Floats | float | None) -> Floats:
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

    def _fits(self, tree: Tree, columns: Columns) -> list[Fit]:
        best: dict[frozenset[int], Fit] = {}
        for node in np.argsort(-tree.score)[: np.count_nonzero(tree.score > -np.inf)]:
            used = tree.columns[node, : tree.size[node]]
            if (key := frozenset(columns.source[used].tolist())) not in best:
                region = self._region(columns, used, tree.ellipsoid[node], ordered=True)
                best[key] = self.measure(region)
        return list(best.values())

    def _region(
        self, columns: Columns, used: Ints, ellipsoid: Floats, ordered: bool = False
    ) -> Region:
        m = len(used)
        axes = np.linalg.inv(ellipsoid[:m, 1 : m + 1]) * columns.spread[used, None]
        center = columns.origin[used] - axes @ ellipsoid[:m, 0]
        order = np.argsort(columns.source[used]) if ordered else np.arange(m)
        source, axes, center = columns.source[used][order], axes[order], center[order]
        angular = self._angular[source]
        center = np.where(angular, wrap(center), center)
        names = tuple(self.names[f] for f in source)
        return Region(names, center, axes @ axes.T, np.zeros(m, int), angular)

    def _column_around(self, feature: int, rows: Bools) -> int:
        """A feature's column; for an angle, the one that is cut farthest from these rows."""
        if not self._angular[feature]:
            return feature
        columns = np.flatnonzero(self._columns.source == feature)
        offsets = self._columns.values[columns][:, rows] * self._columns.spread[columns, None]
        return int(columns[np.nansum(offsets**2, axis=1).argmin()])

    def _from_newest(self, features: tuple[str, ...]) -> Fit:
        points = self._columns.values[self._sources(features)]
        distance = ((points - points[:, -1:]) ** 2).sum(axis=0)
        seed = np.zeros(len(distance), bool)
        seed[np.argpartition(distance, min(_NEWEST, len(seed) - 1))[:_NEWEST]] = True
        return self.improve(features, seed, _POLISH_ROUNDS // 2)

    def _interval(self, name: str) -> Fit:
        feature = self._index[name]
        values, angular = self.context[:, feature], self._angular[feature]
        values = np.where(np.isfinite(values), values, np.nan)
        fits = []
        for column in np.flatnonzero(self._columns.source == feature):
            origin, spread = self._columns.origin[column], self._columns.spread[column]
            offsets = wrap(values - origin) if angular else values - origin
            low, high = best_interval(offsets, self.evidence, -np.inf if angular else _OPEN_MARGIN)
            side = 0 if angular else int(high == np.inf) - int(low == -np.inf)
            # An open end keeps a nominal one, just past the last value.
            low = max(low, np.nanmin(offsets, initial=0.0) - 1e-3 * spread)
            high = min(high, np.nanmax(offsets, initial=0.0) + 1e-3 * spread)
            center, shape = origin + (low + high) / 2, ((high - low) / 2) ** 2
            center = wrap(center) if angular else center
            arrays = [center], [[shape]], [side], [angular]
            fits.append(self.measure(Region((name,), *map(np.array, arrays))))
        return max(fits, key=lambda fit: fit.anomaly)
