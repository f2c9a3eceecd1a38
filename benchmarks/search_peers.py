"""Other ways to find the most anomalous region. Each maps a case to (anomaly, rows inside)."""

import numba
import numpy as np

from rim_detector.search import Search
from scenarios import search_plain
from scenarios.search_cases import evidence_of
from scenarios.search_plain import scalar_anomaly


def _best(z, masks):
    values = scalar_anomaly(z, np.asarray(masks))
    return values.max(), masks[values.argmax()]


def tree(case):
    return tree_node(case)[:2]


def tree_node(case, smallest=1):
    """The best node of a depth-4 regression tree, and the features on the way to it."""
    from sklearn.tree import DecisionTreeRegressor

    fitted = DecisionTreeRegressor(max_depth=4, min_samples_leaf=smallest, random_state=0)
    nodes = fitted.fit(case.context, case.residuals).tree_
    values = nodes.value.ravel() ** 2 * nodes.n_node_samples / 2
    paths, best = fitted.decision_path(case.context), values.argmax()
    inside = paths[:, best].toarray().ravel() > 0
    above = [node for node in paths[inside.argmax()].indices if node < best]
    return values.max(), inside, {case.names[nodes.feature[node]] for node in above}


def histogram_tree(case):
    """One LightGBM tree of depth 4 on 32 bins, on one thread. It is only timed."""
    import lightgbm

    options = {"max_depth": 4, "num_leaves": 16, "max_bin": 32, "num_threads": 1, "verbose": -1}
    return lightgbm.train(options, lightgbm.Dataset(case.context, case.residuals), 1)


def subgroups(case):
    return subgroup(case)[:2]


def subgroup(case, smallest=None):
    """pysubgroup's beam search, and its features. It is told that the shift is negative."""
    import pandas as pd
    import pysubgroup as ps

    frame = pd.DataFrame(case.context, columns=case.names)
    selectors = ps.create_selectors(frame, nbins=5, intervals_only=False)
    frame = frame.assign(target=-case.residuals)
    quality = ps.StandardQFNumeric(0.5)  # √n × shift, which ranks as the anomaly does
    limits = [ps.MinSupportConstraint(smallest)] if smallest else None
    target = ps.NumericTarget("target")
    task = ps.SubgroupDiscoveryTask(frame, target, selectors, quality, constraints=limits)
    found = [one for _, one in ps.BeamSearch().execute(task).to_descriptions()]
    masks = [one.covers(frame) for one in found]
    values = scalar_anomaly(case.residuals, np.asarray(masks))
    best = values.argmax()
    return values[best], masks[best], {one.attribute_name for one in found[best].selectors}


def spatial_scan(case):
    """pyscan's best disc or rectangle, in 2-D. It is told the sign, and the size, of the shift."""
    import pyscan

    lift = case.residuals.max()  # its weights must be positive
    weights = lift - case.residuals
    measured = [
        pyscan.WPoint(w, x, y, 1.0) for w, (x, y) in zip(weights, case.context, strict=True)
    ]
    baseline = [pyscan.WPoint(1.0, x, y, 1.0) for x, y in case.context]
    net = [pyscan.Point(x, y, 1.0) for x, y in case.context[:50]]
    grid = pyscan.Grid(32, measured, baseline)
    box = pyscan.max_subgrid_linear(grid, weights.sum(), -(lift + 1) * len(weights))
    shapes = grid.toRectangle(box), pyscan.max_disk(net, measured, baseline, pyscan.DISC)[0]
    return _best(case.residuals, [np.array([s.contains(p) for p in baseline]) for s in shapes])


def plain(case):
    return search_plain.fs_rim(case.context, case.residuals, np.random.default_rng(0))


def faro_restarts(search):
    """FARO in all features at once, seeded around one observation after another, newest first."""
    varies = np.isfinite(search.costs())
    points = np.nan_to_num(search.columns.values[: len(varies)][varies])
    features = tuple(name for name, used in zip(search.names, varies, strict=True) if used)
    for row in range(points.shape[1] - 1, -1, -7):
        distance = ((points - points[:, [row]]) ** 2).sum(axis=0)
        yield search.improve(features, distance <= np.quantile(distance, 0.1), rounds=8)


def no_selection(case):
    restarts = faro_restarts(Search(case.context, case.names, evidence_of(case)))
    count = 12 if len(case.names) < 20 else 2
    best = max(
        (fit for _, fit in zip(range(count), restarts, strict=False)), key=lambda f: f.anomaly
    )
    return best.anomaly, best.inside


@numba.njit(fastmath=True, error_model="numpy")
def all_pairs(s1, s2):
    """The largest anomaly of any range, from running sums in sorted order."""
    best = 0.0
    for start in range(len(s1)):
        for end in range(start + 1, len(s1)):
            best = max(best, (s1[end] - s1[start]) ** 2 / (s2[end] - s2[start]))
    return best / 2
