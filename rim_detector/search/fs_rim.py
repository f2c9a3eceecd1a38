"""FS-RIM's best-first search over feature sets (algorithm 1)."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.evidence import PRIOR_ROWS, fit_shift, project
from rim_detector.search.faro import NOISE, faro
from rim_detector.search.heuristics import best_range, histogram
from rim_detector.search.pairs import SLABS, screen_pairs
from rim_detector.search.tree import SURCHARGE, Problem, Tree, add_parents, argmax

_ROUNDS, _ATTEMPTS = 6, 3  # of FARO, at a node of two features
# An edge is hopeless if H3 falls short of this share of the best score by so many nats.
_HOPELESS, _SLACK = 0.3, 20.0

Start = tuple[Ints, Bools]  # an earlier result's columns and rows


class Budget(NamedTuple):
    nodes: int
    screened: int  # features whose slabs are tried against every other feature
    seconds: float = np.inf


def grow(problem: Problem, directions: Floats, starts: Sequence[Start], budget: Budget) -> Tree:
    """Search from the empty set, from earlier results, and from slabs of single features."""
    deadline = time.perf_counter() + budget.seconds
    usable = int(np.isfinite(problem.penalty).sum())
    roots, screened = len(directions), min(budget.screened, usable)
    tree = Tree.empty(roots + SLABS * screened + len(starts) + budget.nodes, problem)
    if not usable:
        return tree
    tree.inside[:roots], tree.shift[:roots] = True, directions
    add_parents(problem, tree, roots, False)

    screen_pairs(problem, tree, screened)
    # The best single feature goes first, or its pairs could use up the budget and take its credit.
    root, column = np.unravel_index(tree.edges[:roots].argmax(), tree.edges[:roots].shape)
    tree.edges[root, column] = np.inf
    for node, (used, inside) in enumerate(starts, tree.used[0]):
        tree.size[node], tree.columns[node, : len(used)] = len(used), used
        tree.inside[node] = inside
        fit_shift(problem.stats, problem.first, inside, tree.shift[node])
    add_parents(problem, tree, len(starts), True)

    step = budget.nodes if deadline == np.inf else 1
    for _ in range(0, budget.nodes, max(step, 1)):
        if time.perf_counter() > deadline or not _expand(problem, tree, step):
            break
    return tree


@kernel
def _expand(problem: Problem, tree: Tree, nodes: int) -> bool:
    """Follow the best edges of the boundary. False if it ran out of them."""
    # Constants are passed as numpy scalars, since numba compiles a callee anew for each literal.
    columns = problem.columns
    n = problem.stats.shape[1]
    scalar, codes = np.zeros((2, n), np.float32), np.zeros((n, 1), np.uint8)
    sums = np.zeros((2, columns.bins + 2, 1), np.float32)
    cells = min(max(n // 16, 1024), 8192)
    for _ in range(nodes):
        node = tree.used[0]
        top = max(tree.score[argmax(tree.score)], 0.0)
        parent = _take_edge(problem, tree, node, top)
        if parent < 0:
            return False

        # The seed is H3's cylinder: the parent's rows in the best range of the new column.
        f, inside = tree.columns[node, tree.size[parent]], tree.inside[node]
        for i in range(n):
            codes[i, 0] = columns.codes[i, f]
        project(problem.stats, problem.first, tree.shift[parent], scalar)
        histogram(codes, scalar, tree.inside[parent], sums)
        low, high = best_range(sums, np.int64(0))  # type: ignore[arg-type]
        for i in range(n):
            inside[i] = tree.inside[parent, i] & (codes[i, 0] >= low) & (codes[i, 0] < high)

        features, paid = tree.columns[node][: tree.size[node]], SURCHARGE[tree.size[node]]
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
        add_parents(problem, tree, np.int64(1), np.bool_(True))  # type: ignore[arg-type]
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
        tree.best_edge[parent] = argmax(tree.edges[parent])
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
