"""FARO and FS-RIM, as the tracker calls them."""

import numpy as np
import pytest

from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.search import Evidence, Search
from rim_detector.sim.golf import NOISE, golf
from scenarios import search_cases as cases
from scenarios import search_plain as plain
from scenarios.scoring import f1
from scenarios.search_cases import evidence_of


def search_of(case):
    return Search(case.context, case.names, evidence_of(case))


def test_golf_follows_the_paper():
    fields = [golf(seed=seed) for seed in range(30)]
    assert all(field.truth.sum() == 30 and field.truth[-1] for field in fields)
    assert len({field.names.index("x") for field in fields}) > 15
    behind = np.concatenate([field.residuals[field.truth] for field in fields])
    assert (behind.mean(), behind.std()) == pytest.approx((-0.2, NOISE), abs=0.01)


def test_faro_does_as_well_as_the_plain_version_started_from_the_truth():
    ratios = []
    for seed in range(8):
        case = cases.golf_case(seed, dimensions=2)
        reference, _ = plain.faro(
            case.context, case.residuals, case.truth, np.random.default_rng(0)
        )
        fit = search_of(case).fit(("y", "x"))
        assert fit.region.features == ("y", "x")
        assert fit.anomaly == pytest.approx(plain.scalar_anomaly(case.residuals, fit.inside))
        ratios.append(fit.anomaly / reference)
    assert np.mean(ratios) > 0.98


@pytest.mark.parametrize("n", [2000, 80_000], ids=["rows", "pooled cells"])
def test_faro_recovers_a_rotated_ellipsoid(n):
    context = np.random.default_rng(1).normal(size=(n, 3)) * [1, 100, 0.01]
    axes = np.array([[1.0, 0.9, 0], [-40, 40, 30], [0, 0.004, 0.01]])
    names = ("a", "b", "c")
    region = Region(names, np.array([0.3, 20, 0]), axes @ axes.T, np.zeros(3), np.zeros(3, bool))
    truth = region.contains(context, names)
    fit = Search(context, names, Evidence(3.0 * truth[:, None], np.ones((n, 1, 1)))).fit(names)
    assert f1(truth, fit.inside) > 0.93


@pytest.mark.parametrize("heuristic", [1, 2, 3])
def test_each_heuristic_leads_to_the_fault(heuristic):
    case = cases.ball(0, m=2, d=8, share=0.15)
    best = search_of(case).fs_rim(nodes=200, heuristic=heuristic, screened=0, penalty=12.0)[0]
    assert set(best.region.features) == case.features
    assert f1(case.truth, best.inside) > 0.9


def test_it_is_at_least_as_accurate_as_the_plain_fs_rim():
    ours, theirs = [], []
    for case in (cases.golf_case(seed, dimensions=10, shots=200) for seed in range(6)):
        ours.append(f1(case.truth, search_of(case).fs_rim()[0].inside))
        _, inside = plain.fs_rim(case.context, case.residuals, np.random.default_rng(0))
        theirs.append(f1(case.truth, inside))
    assert np.mean(ours) >= np.mean(theirs) > 0.5


def test_with_no_budget_it_returns_the_empty_set_or_an_earlier_result():
    case = cases.ball(0, m=2)
    search = search_of(case)
    assert [fit.region.features for fit in search.fs_rim(seconds=0)] == [()]
    earlier = search.fs_rim()[0]
    assert search.fs_rim(nodes=0, starts=[earlier.region])[0].anomaly >= earlier.anomaly


def test_penalties_choose_between_equal_features_and_can_leave_one_out():
    case = cases.ball(0, m=1, d=1)
    context = np.column_stack([case.context, 2 * case.context])
    search = Search(context, ["a", "b"], evidence_of(case))
    assert search.fs_rim(penalty=np.array([9.0, 5.0]))[0].region.features == ("b",)
    fits = search.fs_rim(penalty=np.array([5.0, np.inf]))
    assert [fit.region.features for fit in fits] == [("a",), ()]


def test_a_few_of_the_newest_rows_are_found():
    rng = np.random.default_rng(0)
    context, z = rng.random((40_000, 2)), rng.normal(size=40_000)
    context[-6:], z[-6:] = rng.normal(0.5, 0.001, (6, 2)), 4.0
    fit = Search(context, "xy", Evidence(z[:, None], np.ones((40_000, 1, 1)))).fit(("x", "y"))
    assert fit.inside[-6:].all() and fit.anomaly > 0.9 * 6 * 4**2 / 2


def test_a_stretch_of_a_straight_path_gets_a_width():
    along = np.tile(np.linspace(0, 20, 100), 4)
    context = np.column_stack([along, np.repeat([0.0, 8.0, 0.0, 8.0], 100)])
    truth = (abs(along - 6) < 2) & (context[:, 1] == 0)
    fit = Search(context, "xy", Evidence(5.0 * truth[:, None], np.ones((400, 1, 1)))).fit(
        ("x", "y")
    )
    assert (fit.inside == truth).all()
    assert fit.region.contains(np.array([[6, 0.05], [6, 4]]), "xy").tolist() == [True, False]


def test_too_many_features_for_one_region_are_refused():
    case = cases.ball(0, m=2, d=5)
    with pytest.raises(RimError, match="at most 4"):
        search_of(case).fit(tuple(case.names))


@pytest.mark.filterwarnings("error")
def test_values_that_differ_only_by_rounding_stay_together():
    values = np.repeat([0.1, 0.3, 0.3 + 6e-17, 0.3 + 12e-17, 0.7], 20)
    evidence = Evidence(5.0 * (np.arange(100) // 20 == 2)[:, None], np.ones((100, 1, 1)))
    fit = Search(values[:, None], "x", evidence).fit(("x",))
    assert (fit.inside == np.isclose(values, 0.3)).all()
