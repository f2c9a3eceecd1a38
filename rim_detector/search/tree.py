"""FS-RIM's best-first search over feature sets (algorithm 1), as kernels on one table of nodes."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.columns import Columns
from rim_detector.search.evidence import PRIOR_ROWS, fit_shift, project
from rim_detector.search.faro import NOISE, faro
from rim_detector.search.heuristics import (
    best_range,
    conditional_range,
    histogram,
    rate_edges,
)

MAX_DIMENSIONS = 4
LEAST_GAIN = 0.02  # share of the anomaly that a feature must add, beyond its penalty
_SLABS = 7  # per screened feature: quarters of its rows, overlapping by half
_SLAB_WEIGHTS = np.array([3, 2, 2, 2, 2, 2, 3], np.float32) / 4  # so that each row counts once
_ROUNDS, _ATTEMPTS = 6, 3
_CHANCE = 4.0  # what the other slabs of a pair add to the best one's H3 in pure noise
# By size, beyond the features' own penalties. Without it the search dives after lucky rows.
_SURCHARGE = np.array([0.0, 0.0, 0.0, 4.0, 9.0, np.inf])
_PROMISE = 0.4  # an edge must expect to gain this share of its feature's penalty
_HOPELESS, _SLACK = (
    0.3,
    20.0,
)  # nor may it fall short of this share of the best score, by so many nats


Start = tuple[Ints, Bools]  # an earlier result's columns and rows


class Budget(NamedTuple):
    nodes: int
    screened: int  # features whose slabs are tried against every other feature
    seconds: float = np.inf


class Problem(NamedTuple):
    columns: Columns
    stats: Floats
    first: Ints
    penalty: Floats  # per column; infinite for those left out
    noise: Floats
    heuristic: int
    visits: int  # how often one feature set may be expanded, from different parents


class Tree(NamedTuple):
    """A row per node: a region in a set of columns."""

    count: Ints  # (1,) rows in use
    size: Ints  # how many columns
    columns: Ints
    inside: Bools
    shift: Floats
    ellipsoid: Floats  # as `faro` writes it
    score: Floats  # merit less penalties; -inf for a node that is only a parent
    edges: Floats  # (nodes, d) heuristic less penalties; -inf once taken
    best_edge: Ints
    single: Floats  # (d, 3) each column's own best range of bins and its merit, for H1 and H2

    @staticmethod
    def empty(nodes: int, problem: Problem) -> Tree:
        d, n = problem.columns.values.shape
        return Tree(
            count=np.zeros(1, np.int64),
            size=np.zeros(nodes, np.int64),
            columns=np.zeros((nodes, MAX_DIMENSIONS), np.int64),
            inside=np.zeros((nodes, n), bool),
            shift=np.zeros((nodes, len(problem.first))),
            ellipsoid=np.zeros((nodes, MAX_DIMENSIONS, MAX_DIMENSIONS + 1)),
            score=np.full(nodes, -np.inf, np.float32),
            edges=np.zeros((nodes, d), np.float32),
            best_edge=np.zeros(nodes, np.int64),
            single=np.zeros((d, 3)),
        )


def grow(problem: Problem, directions: Floats, starts: Sequence[Start], budget: Budget) -> Tree:
    """Search from the empty set, from earlier results, and from slabs of single features."""
    deadline = time.perf_counter() + budget.seconds
    usable = int(np.isfinite(problem.penalty).sum())
    roots, screened = len(directions), min(budget.screened, usable)
    tree = Tree.empty(roots + _SLABS * screened + len(starts) + budget.nodes, problem)
    if not usable:
        return tree
    tree.inside[:roots], tree.shift[:roots] = True, directions
    _add_parents(problem, tree, roots, False)

    _screen_pairs(problem, tree, screened)
    for node, (used, inside) in enumerate(starts, tree.count[0]):
        tree.size[node], tree.columns[node, : len(used)] = len(used), used
        tree.inside[node] = inside
        fit_shift(problem.stats, problem.first, inside, tree.shift[node])
    _add_parents(problem, tree, len(starts), True)

    step = budget.nodes if deadline == np.inf else 1
    for _ in range(0, budget.nodes, max(step, 1)):
        if time.perf_counter() > deadline or not _expand(problem, tree, step):
            break
    return tree


def _screen_pairs(problem: Problem, tree: Tree, count: int) -> None:
    """Add an edge for each pair of a pivot and another column, from H3 in slabs of the pivot.

    A region may show in no single feature, and a slanted one fills no box. Summed over slabs,
    H3 sees both.
    """
    if not count:
        return
    codes, bins = problem.columns.codes, problem.columns.bins
    usable = np.isfinite(problem.penalty)
    penalty = np.where(usable, problem.penalty, 0).astype(np.float32)
    alone = tree.edges[: tree.count[0]].max(axis=0) + penalty
    pivots = np.flatnonzero(usable)
    if count < len(pivots):
        pivots = np.argsort(-alone - _scatter(problem, tree), kind="stable")[:count]

    slabs = slice(tree.count[0], tree.count[0] + _SLABS * count)
    eighth = codes[:, pivots].T // np.uint8(bins // 8)
    offset = eighth[:, None] - np.arange(_SLABS, dtype=np.uint8)[:, None]  # wraps if negative
    tree.inside[slabs] = (offset < 2).reshape(-1, len(codes))
    tree.size[slabs], tree.columns[slabs, 0] = 1, np.repeat(pivots, _SLABS)
    tree.shift[slabs] = tree.shift[0]
    _add_parents(problem, tree, _SLABS * count, False)

    edges, paid = tree.edges[slabs].reshape(count, _SLABS, -1), penalty[pivots, None] + penalty
    best = edges.max(axis=1)
    total = np.einsum("psf,s->pf", edges, _SLAB_WEIGHTS) + _SLAB_WEIGHTS.sum() * paid
    pair = np.maximum(total - _CHANCE, best + paid)
    pair[pair < np.maximum(alone[pivots, None], alone) * (1 + LEAST_GAIN)] = -np.inf
    edges[:] = np.where(edges == best[:, None], (pair - paid)[:, None], -np.inf)
    tree.best_edge[slabs] = tree.edges[slabs].argmax(axis=1)


def _scatter(problem: Problem, tree: Tree) -> Floats:
    """Each column's H3 of the squared residuals, in which shifts that cancel still show."""
    n, d = problem.columns.codes.shape
    scalar, out = np.empty((2, n), np.float32), np.empty(d, np.float32)
    project(problem.stats, problem.first, tree.shift[0], scalar)
    square = scalar[0] ** 2 / (scalar[1] + 1e-6)
    scalar[0], scalar[1] = (square - square.mean()) / (square.std() + 1e-6), 1
    sums = np.empty((2, problem.columns.bins + 2, d), np.float32)
    histogram(problem.columns.codes, scalar, tree.inside[0], sums)
    conditional_range(sums, 1, out)
    return out


@kernel
def _add_parents(problem: Problem, tree: Tree, count: int, picky: bool) -> None:
    """Put the edges of the next nodes, whose columns, rows and shift are set, on the boundary."""
    d, n = problem.columns.values.shape
    source, penalty, shift = problem.columns.source, problem.penalty, tree.shift
    scalar = np.zeros((2, n), np.float32)
    sums = np.zeros((2, problem.columns.bins + 2, d), np.float32)
    for node in range(tree.count[0], tree.count[0] + count):
        size, edges, paid = tree.size[node], tree.edges[node], _SURCHARGE[tree.size[node] + 1]
        changed = node == tree.count[0]
        for j in range(shift.shape[1]):
            changed |= shift[node, j] != shift[node - 1, j]
        if changed:
            project(problem.stats, problem.first, shift[node], scalar)
        histogram(problem.columns.codes, scalar, tree.inside[node], sums)
        heuristic = problem.heuristic if size else 3
        step = 2 if size and not picky else 1  # slabs are many, and hold few rows
        own = rate_edges(heuristic, sums, step, tree.single, edges)
        for f in range(d if heuristic != problem.heuristic else 0):
            if edges[f] >= tree.single[f, 2]:
                tree.single[f, 0], tree.single[f, 1] = best_range(sums, f)
                tree.single[f, 2] = edges[f]

        for j in range(size):
            column = tree.columns[node, j]
            paid += penalty[column]
            for f in range(d):
                if source[f] == source[column]:
                    edges[f] = -np.inf
        least = own * (1 + LEAST_GAIN) if picky and heuristic == 3 else -np.inf
        for f in range(d):
            promising = edges[f] >= least + _PROMISE * penalty[f]
            edges[f] = edges[f] - paid - penalty[f] if promising else -np.inf
        tree.best_edge[node] = _argmax(edges)
    tree.count[0] += count


@kernel
def _expand(problem: Problem, tree: Tree, nodes: int) -> bool:
    """Follow the best edges of the boundary. False if it ran out of them."""
    columns = problem.columns
    n = problem.stats.shape[1]
    scalar, codes = np.zeros((2, n), np.float32), np.zeros((n, 1), np.uint8)
    sums = np.zeros((2, columns.bins + 2, 1), np.float32)
    cells = min(max(n // 16, 1024), 8192)
    for _ in range(nodes):
        node = tree.count[0]
        top = max(tree.score[_argmax(tree.score)], 0.0)
        parent = _take_edge(problem, tree, node, top)
        if parent < 0:
            return False

        # The seed is H3's cylinder: the parent's rows in the best range of the new column.
        f, inside = tree.columns[node, tree.size[parent]], tree.inside[node]
        for i in range(n):
            codes[i, 0] = columns.codes[i, f]
        project(problem.stats, problem.first, tree.shift[parent], scalar)
        histogram(codes, scalar, tree.inside[parent], sums)
        low, high = best_range(sums, np.int64(0))
        for i in range(n):
            inside[i] = tree.inside[parent, i] & (codes[i, 0] >= low) & (codes[i, 0] < high)

        features, paid = tree.columns[node][: tree.size[node]], _SURCHARGE[tree.size[node]]
        for column in features:
            paid += problem.penalty[column]
        anomaly = fit_shift(problem.stats, problem.first, inside, tree.shift[node])
        for attempt in range(_ATTEMPTS):
            project(problem.stats, problem.first, tree.shift[node], scalar)
            noise = problem.noise[(node * 61 + attempt * 997) % NOISE :]
            effort = _ROUNDS + 2 * (len(features) - 2), cells
            faro(columns.values, features, scalar, inside, effort, noise, tree.ellipsoid[node])
            before = anomaly
            anomaly = fit_shift(problem.stats, problem.first, inside, tree.shift[node])
            rows = 0.0
            for i in range(n):
                rows += scalar[1, i] * inside[i]
            tree.score[node] = anomaly * rows / (rows + PRIOR_ROWS) - paid
            # A contender that is still climbing goes on, or added features would take the credit.
            if anomaly < 1.15 * before or tree.score[node] < 0.5 * top:
                break
        _add_parents(problem, tree, np.int64(1), np.bool_(True))
    return True


@kernel
def _take_edge(problem: Problem, tree: Tree, node: int, top: float) -> int:
    """Give `node` the columns of the best edge left, and return its parent, or -1."""
    while True:
        parent, best = -1, (_HOPELESS * top - _SLACK if problem.heuristic == 3 else -np.inf)
        for other in range(node):
            if tree.edges[other, tree.best_edge[other]] > best:
                parent, best = other, tree.edges[other, tree.best_edge[other]]
        if parent < 0:
            return parent
        size, f = tree.size[parent], tree.best_edge[parent]
        tree.edges[parent, f] = -np.inf
        tree.best_edge[parent] = _argmax(tree.edges[parent])
        tree.size[node] = size + 1
        for j in range(size + 1):
            tree.columns[node, j] = tree.columns[parent, j] if j < size else f

        visits, beaten = 0, False
        for other in range(node):
            if tree.score[other] > -np.inf:
                shared = 0
                for j in range(size + 1):
                    for k in range(tree.size[other]):
                        shared += tree.columns[node, j] == tree.columns[other, k]
                if shared == tree.size[other]:
                    visits += shared == size + 1
                    beaten |= 1 < shared <= size and tree.score[other] > best  # by fewer features
        if visits < (problem.visits if size else 1) and not beaten:
            return parent


@kernel
def _argmax(values: Floats) -> int:
    best, top = 0, values[0]
    for i in range(len(values)):
        if values[i] > top:
            best, top = i, values[i]
    return best
