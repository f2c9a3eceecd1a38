"""FARO: the most anomalous ellipsoid in given features, by the cross-entropy method.

It works in coordinates z that turn the seed's rows into a unit ball, on the ellipsoids
|Lz|² + l·z < 1 with L lower triangular. Unlike a centre and radii, these parameters can move one
end of a region without the other, and the test of a row is a dot product with its monomials.
"""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.frame import pool, transform, whitening
from rim_detector.search.heuristics import merit

POPULATION = 24
NOISE = 8192  # length of the table of normal deviates; a power of two
_ELITE = 6
_MEMORY = 3 * _ELITE  # elite steps that make up the sampling covariance
_SPREAD = 0.5  # of the first population
_COMPACT = 0.1  # nats; where the rows leave a choice, stay near the seed
_CHUNK = 1024  # rows tested at a time, to stay in cache
_GROUP = 5  # monomials per pass over the rows: an ellipse's


@kernel
def faro(
    values: Floats,
    features: Ints,
    scalar: Floats,
    inside: Bools,
    effort: tuple[int, int],
    noise: Floats,
    ellipsoid: Floats,
) -> None:
    """Replace the seed `inside` by the rows of the best ellipsoid found near it.

    Also writes that `ellipsoid`, |Wx + w| < 1, as the rows of [w W]. `effort` is the number of
    rounds, and of cells into which many more rows than that are pooled.
    """
    m, (rounds, cells) = len(features), effort
    frame, z = whitening(values, features, scalar, inside), np.zeros((m, len(inside)), np.float32)
    transform(values, features, frame, z)
    points, sums = pool(z, scalar, cells) if len(inside) > 4 * cells else (z, scalar)
    size, n = m * (m + 3) // 2, points.shape[1]
    terms = np.zeros(((size + _GROUP - 1) // _GROUP * _GROUP, n), np.float32)
    for j in range(m):
        for k in range(j + 1):
            product = terms[_entry(m, j, k)]
            for i in range(n):
                product[i] = points[j, i] * points[k, i]
        for i in range(n):
            terms[j, i] = points[j, i]

    best, v = _cross_entropy(terms, m, sums, rounds, noise), np.zeros(m)
    _expand(best, np.int64(0), m, np.zeros((1, size), np.float32), v)  # type: ignore[arg-type]
    radius = 1.0
    for j in range(m):
        radius += v[j] * v[j]
    for j in range(m):
        for column in range(m + 1):
            total = v[j] if column == 0 else 0.0
            for k in range(j + 1):
                total += best[0, _entry(m, j, k)] * frame[k, column]
            ellipsoid[j, column] = total / np.sqrt(radius)
    transform(values, features, ellipsoid, z)
    for j in range(m):
        for i in range(len(inside)):
            z[0, i] = z[j, i] * z[j, i] + (z[0, i] if j else np.float32(0))
    for i in range(len(inside)):
        inside[i] = z[0, i] < 1


@kernel
def _entry(m: int, j: int, k: int) -> int:
    """Where L[j, k], and the monomial z[j] z[k], stand: after the m linear terms."""
    return m + j * (j + 1) // 2 + k


@kernel
def _cross_entropy(terms: Floats, m: int, scalar: Floats, rounds: int, noise: Floats) -> Floats:
    """The best parameters met, as one row.

    Each round samples around the mean of the last elite. A sample mixes recent elite steps, which
    gives it their covariance without a matrix to factorise.
    """
    size = m * (m + 3) // 2
    mean, best, best_score = np.zeros(size), np.zeros((1, size)), -np.inf
    steps, samples = np.zeros((_MEMORY, size)), np.zeros((POPULATION, size))
    weights, v = np.zeros((POPULATION, len(terms)), np.float32), np.zeros(m)
    score, sums = np.zeros(POPULATION), np.zeros((POPULATION, 2))
    level = np.zeros(min(_CHUNK, terms.shape[1]), np.float32)
    for j in range(m):
        mean[_entry(m, j, j)] = 1.0
    jitter, draw = _SPREAD / np.sqrt(m), 0
    for turn in range(rounds):
        for c in range(POPULATION):
            for j in range(size):
                samples[c, j] = mean[j] + (jitter * noise[(draw + j) % NOISE] if c else 0.0)
            draw += size + 3
            for k in range(1, 4 if c else 0):
                step, factor = (c * k + 7 * k) % _MEMORY, 0.6 * noise[(draw - k) % NOISE]
                for j in range(size):
                    samples[c, j] += factor * steps[step, j]
            score[c] = -_COMPACT * _expand(samples, c, m, weights, v)
        _sum_inside(terms, weights, scalar, level, sums)
        for c in range(POPULATION):
            score[c] += merit(np.float32(max(sums[c, 0], 0.0)), np.float32(sums[c, 1]))

        slot, scatter = turn * _ELITE % _MEMORY, 0.0
        for rank in range(_ELITE):
            top = 0
            for c in range(POPULATION):
                if score[c] > score[top]:
                    top = c
            for j in range(size):
                steps[slot + rank, j] = samples[top, j] - mean[j]
                scatter += steps[slot + rank, j] ** 2
                if score[top] > best_score:
                    best[0, j] = samples[top, j]
            best_score, score[top] = max(best_score, score[top]), -np.inf
        for rank in range(_ELITE):
            for j in range(size):
                mean[j] += steps[slot + rank, j] / _ELITE
        jitter = (0.7 if turn == 0 else 0.35) * np.sqrt(scatter / (_ELITE * size))
    return best


@kernel
def _expand(samples: Floats, c: int, m: int, weights: Floats, v: Floats) -> float:
    """Write sample c's weight for each monomial, and v such that it is |Lz + v|² < 1 + |v|².

    Returns how far it strays from the unit ball.
    """
    strain = 0.0
    for j in range(m - 1, -1, -1):
        weights[c, j] = samples[c, j]
        v[j] = samples[c, j] / 2
        for i in range(j + 1, m):
            v[j] -= samples[c, _entry(m, i, j)] * v[i]
        diagonal = samples[c, _entry(m, j, j)] = max(samples[c, _entry(m, j, j)], 0.05)
        v[j] /= diagonal
        strain += v[j] * v[j] + diagonal + 1 / diagonal - 2
        for k in range(j + 1):
            total = 0.0
            for i in range(j, m):
                total += samples[c, _entry(m, i, j)] * samples[c, _entry(m, i, k)]
            weights[c, _entry(m, j, k)] = total if k == j else 2 * total
            strain += samples[c, _entry(m, j, k)] ** 2 if k < j else 0.0
    return strain


@kernel
def _sum_inside(
    terms: Floats, weights: Floats, scalar: Floats, level: Floats, sums: Floats
) -> None:
    """Write each sample's s1 and s2 over the rows where its weighted monomials sum to under 1."""
    n = terms.shape[1]
    for c in range(len(weights)):
        sums[c, 0] = sums[c, 1] = 0.0
    for start in range(0, n, _CHUNK):
        count = min(_CHUNK, n - start)
        for c in range(len(weights)):
            for t in range(0, len(terms), _GROUP):
                w0, w1, w2 = weights[c, t], weights[c, t + 1], weights[c, t + 2]
                w3, w4 = weights[c, t + 3], weights[c, t + 4]
                s1 = s2 = np.float32(0)
                last = t + _GROUP == len(terms)
                for i in range(count):
                    row = np.uint64(start + i)  # unsigned: no wrap-around, so it vectorises
                    total = w0 * terms[t, row] + w1 * terms[t + 1, row] + w2 * terms[t + 2, row]
                    total += w3 * terms[t + 3, row] + w4 * terms[t + 4, row] + level[i]
                    if last:
                        s1 += scalar[0, row] * np.float32(total < np.float32(1))
                        s2 += scalar[1, row] * np.float32(total < np.float32(1))
                    else:
                        level[i] = total
                sums[c, 0] += s1
                sums[c, 1] += s2
            for i in range(count if len(terms) > _GROUP else 0):
                level[i] = 0
