"""FS-RIM's best-first search over feature sets (algorithm 1), as kernels on one table of nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.columns import Columns
from rim_detector.search.evidence import Evidence, fit_shift, project
from rim_detector.search.faro import NOISE, faro
from rim_detector.search.heuristics import (
    best_range,
    conditional_range,
    histogram,
    merit,
    range_merit,
)

MAX_DIMENSIONS = 4
SLABS = 7  # per screened feature: quarters of its rows, overlapping by half
_ROUNDS = 6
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
    def empty(nodes: int, columns: Columns, evidence: Evidence) -> Tree:
        d, n = columns.values.shape
        return Tree(
            count=np.zeros(1, np.int64),
            size=np.zeros(nodes, np.int64),
            columns=np.zeros((nodes, MAX_DIMENSIONS), np.int64),
            inside=np.zeros((nodes, n), bool),
            shift=np.zeros((nodes, len(evidence.first))),
            ellipsoid=np.zeros((nodes, MAX_DIMENSIONS, MAX_DIMENSIONS + 1)),
            score=np.full(nodes, -np.inf),
            edges=np.zeros((nodes, d), np.float32),
            best_edge=np.zeros(nodes, np.int64),
            single=np.zeros((d, 3)),
        )


@kernel
def add_parents(problem: Problem, tree: Tree, count: int) -> None:
    """Put the edges of the next nodes, whose columns, rows and shift are set, on the boundary."""
    d, n = problem.columns.values.shape
    scalar = np.zeros((2, n), np.float32)
    sums = np.zeros((2, problem.columns.bins + 2, d), np.float32)
    for node in range(tree.count[0], tree.count[0] + count):
        if node == tree.count[0] or len(problem.first) > 1:
            project(problem.stats, problem.first, tree.shift[node], scalar)
        histogram(problem.columns.codes, scalar, tree.inside[node], sums)
        edges, paid = tree.edges[node], _paid(problem, tree, node)
        own = range_merit(sums, tree.columns[node, 0], np.int64(0), problem.columns.bins + 1)
        if problem.heuristic == 3 or tree.size[node] == 0:
            conditional_range(sums, edges)
        for f in range(d):
            if problem.heuristic == 3:
                if tree.size[node] > 1 and edges[f] < own + _PROMISE * problem.penalty[f]:
                    edges[f] = -np.inf
            elif tree.size[node] == 0:
                if edges[f] >= tree.single[f, 2]:
                    tree.single[f, 0], tree.single[f, 1] = best_range(sums, f)
                    tree.single[f, 2] = edges[f]
            elif problem.heuristic == 2:
                edges[f] = range_merit(sums, f, int(tree.single[f, 0]), int(tree.single[f, 1]))
            else:
                edges[f] = own + tree.single[f, 2]
            edges[f] -= paid + problem.penalty[f]
        for j in range(tree.size[node]):
            used = problem.columns.source[tree.columns[node, j]]
            for f in range(d):
                if problem.columns.source[f] == used or tree.size[node] == MAX_DIMENSIONS:
                    edges[f] = -np.inf
        tree.best_edge[node] = _argmax(edges)
    tree.count[0] += count


@kernel
def expand(problem: Problem, tree: Tree, nodes: int) -> int:
    """Follow the best edges of the boundary, and return how many there were, up to `nodes`."""
    columns = problem.columns
    n = len(problem.stats)
    scalar, codes = np.zeros((2, n), np.float32), np.zeros((n, 1), np.uint8)
    sums = np.zeros((2, columns.bins + 2, 1), np.float32)
    for done in range(nodes):
        node = tree.count[0]
        parent = _take_edge(problem, tree, node)
        if parent < 0:
            return done

        # The seed is H3's cylinder: the parent's rows in the best range of the new column.
        f, inside = tree.columns[node, tree.size[parent]], tree.inside[node]
        for i in range(n):
            codes[i, 0] = columns.codes[i, f]
        project(problem.stats, problem.first, tree.shift[parent], scalar)
        histogram(codes, scalar, tree.inside[parent], sums)
        low, high = best_range(sums, np.int64(0))
        for i in range(n):
            inside[i] = tree.inside[parent, i] & (codes[i, 0] >= low) & (codes[i, 0] < high)

        features = tree.columns[node][: tree.size[node]]
        fit_shift(problem.stats, problem.first, inside, tree.shift[node])
        project(problem.stats, problem.first, tree.shift[node], scalar)
        noise, rounds = problem.noise[node * 61 % NOISE :], _ROUNDS + 2 * (len(features) - 2)
        faro(columns.values, features, scalar, inside, rounds, noise, tree.ellipsoid[node])
        anomaly = fit_shift(problem.stats, problem.first, inside, tree.shift[node])
        rows = 0.0
        for i in range(n):
            rows += scalar[1, i] * inside[i]
        shrunk = merit(np.float32(np.sqrt(2 * anomaly * rows)), np.float32(rows))
        tree.score[node] = shrunk - _paid(problem, tree, node)
        add_parents(problem, tree, np.int64(1))
    return nodes


@kernel
def _take_edge(problem: Problem, tree: Tree, node: int) -> int:
    """Give `node` the columns of the best edge left, and return its parent, or -1."""
    while True:
        parent, best = -1, -np.inf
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

        visits = 0
        for other in range(node):
            if tree.size[other] == size + 1 and tree.score[other] > -np.inf:
                shared = 0
                for j in range(size + 1):
                    for k in range(size + 1):
                        shared += tree.columns[node, j] == tree.columns[other, k]
                visits += shared == size + 1
        if visits < (problem.visits if size else 1):
            return parent


@kernel
def _paid(problem: Problem, tree: Tree, node: int) -> float:
    total = 0.0
    for j in range(tree.size[node]):
        total += problem.penalty[tree.columns[node, j]]
    return total


@kernel
def _argmax(values: Floats) -> int:
    best, top = 0, values[0]
    for i in range(len(values)):
        if values[i] > top:
            best, top = i, values[i]
    return best
