"""The coordinates that FARO works in, where its seed is a unit ball."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.jit import kernel

_SAMPLE = 2048  # rows that are enough for a seed's moments


@kernel
def whitening(values: Floats, features: Ints, scalar: Floats, inside: Bools) -> Floats:
    """[w W] such that Wx + w takes the seed's rows, weighted by their shift, to a unit ball."""
    m, n = len(features), len(inside)
    moments, x = np.zeros((m + 1, m + 1)), np.zeros(m + 1)
    moments[0, 0], x[0] = 1e-30, 1.0
    count = 0
    for i in range(n):
        count += inside[i]
    for i in range(0, n, count // _SAMPLE | 1):
        if inside[i]:
            weight = min(max(scalar[0, i], 0.0), 2.0) + 0.01
            for j in range(m):
                x[j + 1] = values[features[j], i]
                if not abs(x[j + 1]) < 1e3:  # missing, or so far out that it would be the seed
                    x[j + 1] = weight = 0.0
            for j in range(m + 1):
                for k in range(j + 1):
                    moments[j, k] += weight * x[j] * x[k]
    # Gram-Schmidt on (1, x). The floor, about the spacing of rows, gives a line some width.
    basis, total = np.zeros((m + 1, m + 1)), moments[0, 0]
    for j in range(m + 1):
        basis[j, j] = 1.0
        variance = moments[j, j] / total + (0.1 / n if j else 0.0)
        for k in range(j):
            along = 0.0
            for i in range(k + 1):
                along += basis[k, i] * moments[j, i] / total
            variance -= along * along
            for i in range(k + 1):
                basis[j, i] -= along * basis[k, i]
        for k in range(j + 1):
            basis[j, k] /= np.sqrt(variance)
    for j in range(m + 1):
        for k in range(j + 1):
            basis[j, k] /= np.sqrt(m + 2.0)  # a uniform ball's radius, in standard deviations
    return basis[1:]


@kernel
def transform(values: Floats, features: Ints, frame: Floats, z: Floats) -> None:
    """Write z = Wx + w, for a frame [w W] with W lower triangular."""
    for j in range(len(features)):
        out, offset = z[j], np.float32(frame[j, 0])
        for i in range(len(out)):
            out[i] = offset
        for k in range(j + 1):
            x, factor = values[features[k]], np.float32(frame[j, k + 1])
            for i in range(len(out)):
                out[i] += factor * x[i]


@kernel
def pool(z: Floats, scalar: Floats, cells: int) -> tuple[Floats, Floats]:
    """The mean place and summed evidence of each cell of a grid that is finest near the seed."""
    m, n = z.shape
    side = int(cells ** (1 / m))
    cells, half = int(float(side) ** m + 0.5), np.float32(0.4999 * side)
    index = np.zeros(n, np.float32)
    for j in range(m):
        for i in range(n):
            along = z[j, i] / np.sqrt(np.float32(1) + z[j, i] * z[j, i])
            index[i] = index[i] * np.float32(side) + np.floor(half * (along + np.float32(1.0001)))
    totals = np.zeros((cells, m + 3), np.float32)
    for i in range(n):
        if 0 <= index[i] < cells:  # not if a value is missing
            cell = np.uint64(index[i])
            for j in range(m):
                totals[cell, j + 3] += z[j, i]
            totals[cell, 0] += scalar[0, i]
            totals[cell, 1] += scalar[1, i]
            totals[cell, 2] += np.float32(1)
    points, sums = np.zeros((m, cells), np.float32), np.zeros((2, cells), np.float32)
    for c in range(cells):
        sums[0, c], sums[1, c] = totals[c, 0], totals[c, 1]
        for j in range(m):
            points[j, c] = totals[c, j + 3] / max(totals[c, 2], 1.0)
    return points, sums
