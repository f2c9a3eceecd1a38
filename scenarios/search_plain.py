"""The paper's FS-RIM, written plainly in NumPy: a peer, and the tests' reference."""

import numpy as np


def anomaly(s1, s2, inside):
    """Equation 5."""
    total = s1[inside].sum(axis=0)
    return total @ np.linalg.pinv(s2[inside].sum(axis=0), 1e-10) @ total / 2


def scalar_anomaly(z, inside):
    """Equation 5 for one residual of unit variance. `inside` may be a stack of masks."""
    return (inside @ z) ** 2 / (2 * np.maximum(inside.sum(axis=-1), 1))


def best_range(values, z):
    """Appendix 1: the anomaly of the best range, and its rows, from a table of all ranges."""
    order = np.argsort(values)
    sums, counts = np.concatenate([[0], np.cumsum(z[order])]), np.arange(len(z) + 1)
    table = (sums - sums[:, None]) ** 2 / (2 * np.maximum(abs(counts - counts[:, None]), 1))
    start, end = sorted(np.unravel_index(table.argmax(), table.shape))
    inside = np.zeros(len(z), bool)
    inside[order[start:end]] = True
    return table.max(), inside


def faro(points, z, seed, rng, rounds=12, population=50, elite=8):
    """Cross-entropy search for a centre and a triangular factor, from the rows `seed`."""
    m = points.shape[1]
    lower = np.tril_indices(m)
    points = (points - points[seed].mean(axis=0)) / (2 * points[seed].std(axis=0) + 1e-3)
    mean = np.concatenate([np.zeros(m), np.eye(m)[lower]])
    spread, best = np.full(len(mean), 0.4), (0.0, seed)
    for _ in range(rounds):
        samples = rng.normal(mean, spread, (population, len(mean)))
        factors = np.zeros((population, m, m))
        factors[:, lower[0], lower[1]] = samples[:, m:]
        inside = (((points - samples[:, None, :m]) @ factors) ** 2).sum(axis=2) < 1
        values = scalar_anomaly(z, inside)
        top = np.argsort(-values)[:elite]
        mean, spread = samples[top].mean(axis=0), 0.3 * spread + 0.7 * samples[top].std(axis=0)
        if values[top[0]] > best[0]:
            best = values[top[0]], inside[top[0]]
    return best


def fs_rim(context, z, rng, nodes=10):
    """Algorithm 1 with H3. Returns the best anomaly and its rows."""
    boundary, visited = [], set()

    def add_edges(features, inside):
        rows = np.flatnonzero(inside)
        for f in set(range(context.shape[1])) - features:
            value, within = best_range(context[rows, f], z[rows])
            boundary.append((value, features | {f}, np.isin(np.arange(len(z)), rows[within])))

    everything = np.ones(len(z), bool)
    best = scalar_anomaly(z, everything), everything
    add_edges(frozenset(), everything)
    while boundary and len(visited) < nodes:
        boundary.sort(key=lambda edge: edge[0])
        value, features, inside = boundary.pop()
        if features not in visited and inside.any():
            visited.add(features)
            if len(features) > 1:
                value, inside = faro(context[:, sorted(features)], z, inside, rng)
            best = max(best, (value, inside), key=lambda pair: pair[0])
            add_edges(features, inside)
    return best
