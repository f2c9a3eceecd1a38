"""Each kernel against a slow, obvious version."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from rim_detector.search import Evidence
from rim_detector.search.columns import make_columns
from rim_detector.search.evidence import PRIOR_ROWS, project
from rim_detector.search.heuristics import best_range, histogram, rate_edges
from rim_detector.search.interval import best_interval
from scenarios import search_plain as plain

seeds = st.integers(0, 10**6)


def random_sums(rng, n, blocks):
    """s1 and a block-diagonal s2 in which many rows say nothing about a parameter."""
    p = sum(blocks)
    design = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.6)
    block = np.repeat(np.arange(len(blocks)), blocks)
    s1 = design * rng.normal(0.3, 1, (n, len(blocks)))[:, block]
    return s1, design[:, :, None] * design[:, None, :] * (block[:, None] == block)


def test_anomaly_is_the_log_likelihood_ratio_under_per_row_covariance():
    rng = np.random.default_rng(0)
    factors, residuals = rng.normal(size=(20, 3, 5)), rng.normal(1, 1, (20, 3))
    covariance = factors @ factors.transpose(0, 2, 1)
    precision = np.linalg.inv(covariance)
    evidence = Evidence(np.einsum("nij,nj->ni", precision, residuals), precision)
    inside = np.arange(20) % 3 > 0

    def likelihood(mean):
        rows = zip(residuals[inside], covariance[inside], strict=True)
        return sum(multivariate_normal.logpdf(z, mean, sigma) for z, sigma in rows)

    shift = evidence.shift(inside)
    assert evidence.anomaly(inside) == pytest.approx(likelihood(shift) - likelihood(np.zeros(3)))
    assert all(likelihood(shift + step) < likelihood(shift) for step in rng.normal(0, 0.01, (5, 3)))


@given(seeds, st.lists(st.integers(1, 3), min_size=1, max_size=4), st.floats(0, 1))
def test_anomaly_with_singular_blocks_and_any_units(seed, blocks, share):
    rng = np.random.default_rng(seed)
    s1, s2 = random_sums(rng, 12, blocks)
    inside, unit = rng.random(12) < share, 10 ** rng.uniform(-8, 8, sum(blocks))
    evidence = Evidence(s1 * unit, s2 * np.outer(unit, unit))
    assert evidence.anomaly(inside) == pytest.approx(plain.anomaly(s1, s2, inside), abs=1e-6)
    explained = s2[inside].sum(axis=0) @ (evidence.shift(inside) * unit)
    np.testing.assert_allclose(explained, s1[inside].sum(axis=0), atol=1e-6)


@given(seeds)
def test_projection_on_a_regions_shift_keeps_its_anomaly(seed):
    rng = np.random.default_rng(seed)
    evidence, inside = Evidence(*random_sums(rng, 60, [2, 1, 3])), rng.random(60) < 0.5
    scalar = np.empty((2, 60), np.float32)
    project(evidence.stats, evidence.first, evidence.shift(inside) / evidence.unit, scalar)
    s1, s2 = scalar[:, inside].sum(axis=1)
    assert s1**2 / s2 / 2 == pytest.approx(evidence.anomaly(inside), rel=1e-4)


@given(seeds, st.integers(1, 35), st.sampled_from([[1], [2], [1, 2]]), st.sampled_from([4, 1000]))
def test_interval_is_the_best_of_all_ranges_with_ties_and_missing_values(seed, n, blocks, levels):
    rng = np.random.default_rng(seed)
    s1, s2 = random_sums(rng, n, blocks)
    values = np.where(rng.random(n) < 0.1, np.nan, rng.integers(levels, size=n))
    low, high = best_interval(values, Evidence(s1, s2))
    ranges = combinations([*np.unique(values[values >= 0]), np.inf], 2)
    best = max((plain.anomaly(s1, s2, (values >= a) & (values < b)) for a, b in ranges), default=0)
    assert plain.anomaly(s1, s2, (values > low) & (values < high)) == pytest.approx(best, abs=1e-6)


@given(seeds, st.integers(100, 900), st.sampled_from([0, 0.3, 5]))
def test_interval_equals_the_papers_table_on_long_inputs(seed, n, shift):
    rng = np.random.default_rng(seed)
    values = rng.random(n)
    z = rng.normal(size=n) + shift * (abs(values - rng.random()) < 0.1)
    low, high = best_interval(values, Evidence(z[:, None], np.ones((n, 1, 1))))
    assert ((values > low) & (values < high)).tolist() == plain.best_range(values, z)[1].tolist()


def test_bins_keep_order_share_rows_evenly_and_set_apart_zeros_and_missing_values():
    rng = np.random.default_rng(0)
    stamps, commands = 1.7e9 + rng.random(3000), rng.normal(size=3000) * (rng.random(3000) < 0.4)
    gaps = rng.choice([np.nan, np.inf, 1.0, 2.0], 3000)
    codes = make_columns(np.column_stack([stamps, commands, gaps]), []).codes
    assert (np.diff(codes[np.argsort(stamps), 0].astype(int)) >= 0).all()
    assert np.bincount(codes[:, 0], minlength=16).min() > 3000 / 16 / 2
    assert (commands[codes[:, 1] == codes[commands == 0, 1][0]] == 0).mean() > 0.999
    assert ((codes[:, 2] == 16) == ~np.isfinite(gaps)).all()


@given(seeds)
def test_heuristics_follow_equations_9_to_11(seed):
    rng = np.random.default_rng(seed)
    codes, inside = rng.integers(17, size=(80, 11), dtype=np.uint8), rng.random(80) < 0.6
    scalar = np.array([rng.normal(size=80), rng.random(80)], np.float32)

    def merit(f, low, high):
        s1, s2 = scalar[:, inside & (codes[:, f] >= low) & (codes[:, f] < high)].sum(axis=1)
        return s1**2 / (s2 + PRIOR_ROWS) / 2

    sums, out = np.empty((2, 18, 11), np.float32), np.empty(11, np.float32)
    histogram(codes, scalar, inside, sums)
    single = np.column_stack([rng.integers(8, size=11), rng.integers(8, 17, 11), rng.random(11)])
    expected = {
        1: merit(0, 0, 17) + single[:, 2],
        2: [merit(f, *single[f, :2]) for f in range(11)],
        3: [max(merit(f, *ends) for ends in combinations(range(17), 2)) for f in range(11)],
    }
    for heuristic, values in expected.items():
        rate_edges(heuristic, sums, 1, single, out)
        np.testing.assert_allclose(out, values, atol=1e-4)
    assert merit(5, *best_range(sums, 5)) == pytest.approx(expected[3][5], abs=1e-4)
