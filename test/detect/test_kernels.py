"""The engine's compiled loops, against slow and obvious versions."""

from itertools import combinations

import numpy as np
import pytest

from rim_detector.detect.bound import _excess_z
from rim_detector.detect.cost import net, time_cost
from rim_detector.detect.matched_filter import anomaly
from rim_detector.detect.places import enclosing
from rim_detector.detect.shift import _reweigh, _select_terms, normal_equations, solve
from rim_detector.detect.spells import _COSTS, _best_span


@pytest.fixture(params=range(20))
def rng(request):
    return np.random.default_rng(request.param)


def regression(rng, n=40):
    terms, weight = rng.normal(size=(n, 2, 3)), rng.uniform(0.5, 2, (n, 2))
    beta = rng.normal(size=(2, 3)) * (rng.random((2, 3)) < 0.5)
    return terms, (terms * beta).sum(axis=2) + rng.normal(size=(n, 2)), weight


def least_squares(terms, values, weight):
    root = np.sqrt(weight)
    return np.linalg.lstsq(terms * root[:, None], values * root, rcond=None)[0]


def test_solving_is_least_squares_in_any_units_and_with_a_term_that_is_never_seen(rng):
    terms, residual, weight = regression(rng)
    units = np.array([1e-6, 1e6, 0.0])
    s1, s2 = normal_equations(terms * units, residual, weight)
    for axis, beta in enumerate(solve(s2, s1)):
        plain = least_squares(terms[:, axis, :2], residual[:, axis], weight[:, axis])
        assert beta[:2] * units[:2] == pytest.approx(plain) and beta[2] == 0


def test_weights_are_hubers(rng):
    terms, residual, weight = regression(rng)
    beta, robust = rng.normal(size=(2, 3)), weight.copy()
    misfit = np.abs(residual - (terms * beta).sum(axis=2)) * np.sqrt(weight)
    assert _reweigh(terms, residual, weight, beta, 1.5, robust)
    assert robust == pytest.approx(weight * np.minimum(1.5 / misfit, 1))
    assert not _reweigh(terms, residual, weight, beta, 1.5, robust)


def test_terms_are_those_of_forward_selection(rng):
    terms, residual, weight = regression(rng)
    sums = normal_equations(terms, residual, weight)
    for axis, used in enumerate(_select_terms(*sums, np.ones((2, 3)), np.full(2, np.inf))):
        values, w, gain = residual[:, axis], weight[:, axis], {}
        for some in (*combinations(range(3), 1), *combinations(range(3), 2)):
            design = terms[:, axis, some]
            gain[some] = w @ (design @ least_squares(design, values, w)) ** 2
        one = max(combinations(range(3), 1), key=gain.get)
        two = max((pair for pair in combinations(range(3), 2) if one[0] in pair), key=gain.get)
        best = two if gain[two] - gain[one] > max(8, 0.04 * gain[one]) else one
        assert tuple(np.flatnonzero(used)) == (best if gain[one] >= 8 else ())


def test_z_is_the_largest_over_residuals_and_terms(rng):
    terms, residual, weight = regression(rng)
    above, below, zs = residual - 0.2, -0.2 - residual, []
    lag = np.abs(np.subtract.outer(np.arange(40), np.arange(40)))
    bartlett = np.maximum(1 - lag / 5, 0)
    for axis, w in enumerate(weight.T):
        mix = terms[:, axis] @ least_squares(terms[:, axis], residual[:, axis], w)
        for term in (*terms[:, axis].T, mix):
            signed = term * np.sign(w @ (term * residual[:, axis]))
            scores = w * np.abs(term) * np.where(signed > 0, above[:, axis], below[:, axis])
            information = w * term**2
            left = scores - information * scores.sum() / information.sum()
            z = scores.sum() / np.sqrt(max(information.sum(), left @ bartlett @ left))
            zs.append(z - (term is mix) * np.log(max(z, 1) ** 2 + 1) / max(z, 1))
    assert _excess_z(terms, above, below, weight) == pytest.approx(max(zs))


def test_the_span_of_a_plain_fault_is_the_best_of_all(rng):
    n, (start, stop) = 60, (rng.choice([0, 10, 25]), rng.choice([35, 50, 60]))
    s2 = rng.uniform(50, 80, n)
    s1 = s2 * ((np.arange(n) >= start) & (np.arange(n) < stop)) + rng.normal(0, np.sqrt(s2))

    def score(span):
        rows, switches = slice(*span), (span[0] > 0) + (span[1] < n)
        return net(anomaly(s1[rows].sum(), s2[rows].sum()), time_cost(switches))

    assert _best_span(s1, s2, _COSTS) == max(combinations(range(n + 1), 2), key=score)


def test_the_enclosing_ellipse_holds_all_points_and_little_else(rng):
    axes, angle = rng.normal(size=(2, 2)), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    points = np.vstack([circle, rng.uniform(-0.5, 0.7, (30, 2))]) @ axes.T + 1000
    center, shape = enclosing(points)
    assert all(offset @ np.linalg.solve(shape, offset) < 1 for offset in points - center)
    assert np.sqrt(np.linalg.det(shape)) < 1.1 * abs(np.linalg.det(axes))
