"""FS-RIM's search tree and its boundary, as arrays that kernels can read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.columns import Columns
from rim_detector.search.evidence import project
from rim_detector.search.heuristics import best_range, histogram, rate_edges

MAX_DIMENSIONS = 4
# By size, beyond the features' own penalties. Without it the search dives after lucky rows.
SURCHARGE = np.array([0.0, 0.0, 0.0, 4.0, 9.0, np.inf])
LEAST_GAIN = 0.02  # share of the anomaly that a feature must add, beyond its penalty
_PROMISE = 0.4  # an edge must expect to gain this share of its feature's penalty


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

    used: Ints  # (1,) how many nodes there are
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
            used=np.zeros(1, np.int64),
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


@kernel
def add_parents(problem: Problem, tree: Tree, count: int, picky: bool) -> None:
    """Put the edges of the next nodes, whose columns, rows and shift are set, on the boundary.

    If `picky`, edges that H3 expects too little of are left out.
    """
    d, n = problem.columns.values.shape
    source, penalty, shift = problem.columns.source, problem.penalty, tree.shift
    scalar = np.zeros((2, n), np.float32)
    sums = np.zeros((2, problem.columns.bins + 2, d), np.float32)
    for node in range(tree.used[0], tree.used[0] + count):
        size, edges, paid = tree.size[node], tree.edges[node], SURCHARGE[tree.size[node] + 1]
        changed = node == tree.used[0]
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
        tree.best_edge[node] = argmax(edges)
    tree.used[0] += count


@kernel
def argmax(values: Floats) -> int:
    best, top = 0, values[0]
    for i in range(len(values)):
        if values[i] > top:
            best, top = i, values[i]
    return best
