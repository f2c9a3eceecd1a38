"""False alarms come at the stated rate."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rim_detector.detect.replicates import Simulator, gumbel_tail
from rim_detector.search import find_rims
from scenarios import search_cases as cases
from scenarios.scoring import f1


def test_the_extrapolated_tail_is_honest_with_few_replicates():
    scores = np.random.default_rng(0).gumbel(5, 2, (6000, 25))
    p = np.array([gumbel_tail(row[0], row[1:]) for row in scores])
    assert (p < 0.05).mean() == pytest.approx(0.05, abs=0.008)
    assert (p < 0.01).mean() == pytest.approx(0.01, abs=0.004)


@pytest.mark.parametrize(("location", "scale"), [(2, 1), (6, 1.5), (30, 8)])
def test_two_replicates_err_on_the_quiet_side(location, scale):
    scores = np.random.default_rng(0).gumbel(location, scale, (6000, 3))
    assert np.mean([gumbel_tail(row[0], row[1:]) < 0.01 for row in scores]) < 0.01
    assert gumbel_tail(10 * location, scores[0]) < 0.01


@pytest.mark.parametrize("ranks", [1, 6])
def test_stopping_early_keeps_the_rate_even_if_scores_are_not_gumbel(ranks):
    with ThreadPoolExecutor(1) as pool:
        simulator = Simulator(pool, 0, lambda: None)
        observed = -np.log((np.arange(400) + 0.5) / 400)
        p = [simulator.p_value(x, lambda rng: rng.exponential(), 0.05, [], ranks) for x in observed]
    assert np.mean(np.array(p) <= 0.05) == pytest.approx(0.05, abs=0.015)


def test_a_small_noisy_region_that_a_sample_of_the_rows_misses_seldom_alarms():
    alarms = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        context, residuals = rng.random((20_000, 2)), rng.standard_normal(20_000)
        residuals[context[:, 0] < 0.005] *= 4
        alarms += bool(find_rims(context, residuals, seed=seed))
    assert alarms <= 2


@pytest.mark.parametrize("variance", [1.0, None])
def test_independent_noise_of_any_kind_seldom_alarms(variance):
    alarms = dict.fromkeys(cases.INDEPENDENT_NOISE, 0)
    for seed in range(14):
        for name, noise in cases.INDEPENDENT_NOISE.items():
            rng = np.random.default_rng([seed, len(name)])
            context = rng.random((300, 3))
            alarms[name] += bool(find_rims(context, noise(rng, context), variance, threads=1))
    assert max(alarms.values()) <= 3 and sum(alarms.values()) <= 8, alarms


def test_a_variance_stated_too_small_does_not_alarm():
    rng = np.random.default_rng(0)
    tables = [(rng.random((300, 3)), rng.normal(0, 10, 300)) for _ in range(10)]
    assert sum(bool(find_rims(*table, 1.0)) for table in tables) <= 2


def test_correlated_noise_alarms_only_without_times():
    runs = [
        cases.laps(seed, noise, n=600, d=4) for noise in cases.SERIES_NOISE for seed in range(5)
    ]
    assert sum(bool(find_rims(c.context, c.residuals, times=c.context[:, 2])) for c in runs) <= 4
    assert all(find_rims(c.context, c.residuals) for c in runs[5:8])


@pytest.mark.parametrize("noise", cases.SERIES_NOISE)
def test_a_fault_is_found_in_a_series_whose_rows_come_in_any_order(noise):
    case = cases.laps(0, noise, shift=3.0, d=4)
    order = np.random.default_rng(0).permutation(len(case.truth))
    context = case.context[order]
    (rim,) = find_rims(context, case.residuals[order], None, case.names, times=context[:, 2])
    assert set(rim.features) <= {"x", "y"} and f1(case.truth[order], rim.contains(context)) > 0.9


@pytest.mark.parametrize("shift", [0, 0.2])
def test_a_large_table_is_tested_on_fewer_rows(shift):
    case = cases.ball(0, m=2, n=40_000, d=3, shift=1.5 * shift)
    rims = find_rims(case.context, case.residuals, 1.0, case.names)
    assert [set(rim.features) for rim in rims] == ([case.features] if shift else [])
