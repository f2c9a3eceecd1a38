"""What `find_rims` finds."""

from functools import partial

import numpy as np
import pytest

from rim_detector.search import find_rims
from rim_detector.sim.golf import golf
from scenarios import search_cases as cases
from scenarios.scoring import f1


def find(case, **options):
    return find_rims(case.context, case.residuals, 1.0, case.names, **options)


@pytest.fixture
def table():
    """Six uniform features, and unit noise."""
    rng = np.random.default_rng(3)
    return rng.random((1500, 6)), rng.standard_normal(1500)


@pytest.mark.parametrize(
    ("make", "least"),
    [
        (cases.golf_case, 0.87),
        (partial(cases.golf_case, dimensions=1000), 0.8),
        (cases.thin, 0.85),
        (partial(cases.ball, m=1), 0.95),
        (partial(cases.ball, m=3), 0.85),
        (partial(cases.ball, m=4), 0.8),
        (cases.correlated, 0.9),
        (cases.heavy_tailed, 0.8),
        (cases.opposite, 0.75),
    ],
)
def test_it_finds_the_rows_and_the_features(make, least):
    scores, exact = [], 0
    for case in map(make, range(12)):
        (rim,) = find(case, alpha=None)
        scores.append(max(f1(truth, rim.contains(case.context)) for truth in case.truths))
        exact += set(rim.features) == case.features
        assert rim.p_value is None
    assert np.mean(scores) > least and exact >= 8


def test_anomaly_and_shift_are_those_of_the_rows_inside(table):
    context, _ = table
    rng = np.random.default_rng(0)
    covariance = np.array([[1.0, 0.6], [0.6, 2.0]]) * rng.uniform(0.5, 2, (1500, 1, 1))
    residuals = (np.linalg.cholesky(covariance) @ rng.normal(size=(1500, 2, 1)))[:, :, 0]
    residuals[abs(context[:, 2] - 0.5) < 0.1] += [1.0, -1.0]
    (rim,) = find_rims(context, residuals, covariance)
    inside = rim.contains(context)
    precision = np.linalg.inv(covariance[inside])
    s1, s2 = np.einsum("nij,nj->i", precision, residuals[inside]), precision.sum(axis=0)
    assert (rim.features, rim.support) == (("f2",), inside.sum())
    np.testing.assert_allclose(rim.shift, np.linalg.solve(s2, s1))
    np.testing.assert_allclose(rim.shift_error, np.sqrt(np.diag(np.linalg.inv(s2))), rtol=0.1)
    assert rim.anomaly == pytest.approx(s1 @ rim.shift / 2)


def test_results_depend_on_neither_units_nor_threads():
    case = cases.golf_case(2, dimensions=10)
    (rim,) = find(case, threads=1)
    assert find(case, threads=3)[0].p_value == rim.p_value
    rescaled = case.context * np.geomspace(1e-9, 1e9, 10) + np.geomspace(1e-6, 1e12, 10)
    (other,) = find_rims(rescaled, case.residuals * 1e-6, 1e-12, case.names)
    assert (other.contains(rescaled) == rim.contains(case.context)).all()


def test_each_of_several_faults_gives_one_rim(table):
    context, noise = table
    square = np.abs(context[:, :2] - 0.4).max(axis=1) < 0.2
    strip, end = abs(context[:, 2] - 0.5) < 0.05, context[:, 3] > 0.85
    rims = find_rims(context, noise + 8 * square - 3 * strip + 1.5 * end, 1.0)
    assert [rim.features for rim in rims] == [("f0", "f1"), ("f2",), ("f3",)]
    assert [rim.shift[0] for rim in rims] == pytest.approx([8, -3, 1.5], rel=0.15)


def test_adjacent_shifts_of_opposite_sign_are_two_rims(table):
    context, noise = table
    x, y = (context[:, :2] - 0.5).T
    rims = find_rims(context, noise + 2 * np.sign(x) * (np.maximum(abs(x), abs(y)) < 0.25), 1.0)
    assert sorted(rim.shift[0] for rim in rims) == pytest.approx([-2, 2], abs=0.3)


def test_a_smooth_bump_is_one_rim(table):
    context, noise = table
    bump = 6 * np.exp(-((context[:, :2] - 0.5) ** 2).sum(axis=1) / 0.03)
    assert [rim.features for rim in find_rims(context, noise + bump, 1.0)] == [("f0", "f1")]


def test_a_bias_is_everywhere_and_a_smallest_shift_hides_it(table):
    context, noise = table
    residuals = noise + 0.5 + 2 * (abs(context[:, 0] - 0.5) < 0.05)
    rims = {rim.features: rim for rim in find_rims(context, residuals, 1.0)}
    assert set(rims) == {(), ("f0",)}
    assert rims[()].shift == pytest.approx(0.5, abs=0.1) and "everywhere" in str(rims[()])
    assert [rim.features for rim in find_rims(context, residuals, 1.0, min_shift=1)] == [("f0",)]


def test_a_shift_that_scales_with_the_command_has_an_open_side(table):
    context, noise = table
    turn = context[:, 1] = 2 * context[:, 1] - 1
    residuals = 0.005 * noise - 0.05 * turn * (turn > 0)
    (rim,) = find_rims(context, residuals, regressors=turn)
    assert rim.features == ("f1",) and "f1 is above" in str(rim)
    assert rim.coefficients == pytest.approx(-0.05, rel=0.05)
    assert f1(turn > 0, rim.contains(context)) > 0.9
    assert rim.contains([0, 50, 0, 0, 0, 0]).all()


@pytest.mark.parametrize("features", [("f0",), ("f0", "f1")])
def test_a_region_spans_the_seam_of_an_angle(table, features):
    context, noise = table
    context[:, 0] = 2 * np.pi * context[:, 0] - np.pi
    truth = (np.pi - abs(context[:, 0])) ** 2 + 9 * (len(features) - 1) * (
        context[:, 1] - 0.5
    ) ** 2 < 1
    (rim,) = find_rims(context, noise + 3 * truth, 1.0, angles=["f0"])
    assert rim.features == features and f1(truth, rim.contains(context)) > 0.95
    assert rim.extent[0] == pytest.approx([np.pi - 1, 1 - np.pi], abs=0.2)


def test_missing_values_are_outside_and_useless_columns_are_skipped(table):
    context, noise = table
    truth = np.hypot(*(context[:, :2] - 0.5).T) < 0.25
    residuals = noise + 2 * truth
    context[::10, 0], context[5::50, 1], residuals[::7] = np.nan, np.inf, np.nan
    context[:, 2], context[:, 3] = np.nan, 7.0
    (rim,) = find_rims(context, residuals, 1.0, alpha=None)
    known, inside = np.isfinite(context[:, :2]).all(axis=1), rim.contains(context)
    assert rim.features == ("f0", "f1") and not inside[~known].any()
    assert f1(truth & known, inside) > 0.93


def test_spikes_neither_hide_a_fault_nor_spoil_its_shift(table):
    context, noise = table
    noise[::100] = 1e6 * np.sign(noise[::100])
    (rim,) = find_rims(context, noise + 1.5 * (abs(context[:, 4] - 0.3) < 0.1))
    assert rim.features == ("f4",) and rim.shift == pytest.approx(1.5, abs=0.25)


def test_a_copy_of_a_feature_is_named_as_a_rival(table):
    context, noise = table
    context[:, 5] = np.exp(context[:, 0])
    (rim,) = find_rims(context, noise + 2 * (abs(context[:, 0] - 0.3) < 0.1), 1.0)
    assert {rim.features, *rim.rivals} == {("f0",), ("f5",)} and "explains it as well" in str(rim)


@pytest.mark.parametrize("seed", [1, 2, 11])
def test_a_prediction_does_not_stand_in_for_a_feature_that_it_follows(seed):
    field = golf(dimensions=5, seed=seed)
    options = {"feature_names": field.names, "predicted": field.predicted}
    assert {*find_rims(field.context, field.residuals, **options)[0].features} == {"x", "y"}


def test_progress_is_called_for_every_search(table):
    calls = []
    find_rims(*table, alpha=None, progress=lambda: calls.append(1))
    assert len(calls) == 1
    find_rims(*table, progress=lambda: calls.append(1))
    assert len(calls) >= 6  # two searches, each with at least two of noise


@pytest.mark.parametrize("seed", [50_056, 50_091])
def test_a_weak_rim_keeps_its_region_when_another_is_found(seed):
    case = cases.golf_case(seed, dimensions=2)
    rims = find_rims(case.context, case.residuals, 1.0, case.names, alpha=0.1, seed=seed)
    assert len(rims) == 2 and all(len(rim.features) == 2 for rim in rims)
    assert max(f1(case.truths[0], rim.contains(case.context)) for rim in rims) > 0.85
