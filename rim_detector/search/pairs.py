"""A look at pairs of features on a coarse grid, before the best-first search."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.search.evidence import project
from rim_detector.search.heuristics import conditional_range, histogram
from rim_detector.search.tree import LEAST_GAIN, Problem, Tree, add_parents

SLABS = 7  # per pivot: quarters of its rows, overlapping by half
_SLAB_WEIGHTS = np.array([3, 2, 2, 2, 2, 2, 3], np.float32) / 4  # so that each row counts once
_CHANCE = 4.0  # what the other slabs of a pair add to the best one's H3 in pure noise


def screen_pairs(problem: Problem, tree: Tree, count: int) -> None:
    """Add an edge for each pair of a pivot and another column, from H3 in slabs of the pivot.

    A region may show in no single feature, and a slanted one fills no box. Summed over slabs,
    H3 sees both.
    """
    if not count:
        return
    codes, bins = problem.columns.codes, problem.columns.bins
    usable = np.isfinite(problem.penalty)
    penalty = np.where(usable, problem.penalty, 0).astype(np.float32)
    alone = tree.edges[: tree.used[0]].max(axis=0) + penalty
    pivots = np.flatnonzero(usable)
    if count < len(pivots):
        pivots = np.argsort(-alone - _scatter(problem, tree), kind="stable")[:count]

    slabs = slice(tree.used[0], tree.used[0] + SLABS * count)
    eighth = codes[:, pivots].T // np.uint8(bins // 8)
    offset = eighth[:, None] - np.arange(SLABS, dtype=np.uint8)[:, None]  # wraps if negative
    tree.inside[slabs] = (offset < 2).reshape(-1, len(codes))
    tree.size[slabs], tree.columns[slabs, 0] = 1, np.repeat(pivots, SLABS)
    tree.shift[slabs] = tree.shift[0]
    add_parents(problem, tree, SLABS * count, False)

    edges, paid = tree.edges[slabs].reshape(count, SLABS, -1), penalty[pivots, None] + penalty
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
