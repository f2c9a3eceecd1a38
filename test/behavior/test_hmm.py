"""The HMM against hmmlearn, and the distances against their definitions."""

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from rim_detector.behavior.fitting import Prior, expect, maximise, select
from rim_detector.behavior.hellinger import bhattacharyya, unroll
from rim_detector.behavior.hmm import HMM
from rim_detector.behavior.window import PRIOR_WEIGHT, WindowScorer
from scenarios.behavior_peers import as_ours


def random_hmm(seed, states=4, features=3):
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.ones(states), states + 1)
    shape = states, features
    transitions = 0.3 * rows[1:] + 0.7 * np.eye(states)
    return HMM(rows[0], transitions, rng.normal(0, 1, shape), rng.uniform(0.3, 1.5, shape))


def oracle(hmm):
    model = GaussianHMM(len(hmm), n_iter=1, init_params="", covars_prior=0)
    model.n_features = hmm.means.shape[1]
    model.startprob_, model.transmat_ = hmm.start, hmm.transitions
    model.means_, model.covars_ = hmm.means, hmm.variances
    return model


def draw(hmm, count, seed=0):
    return oracle(hmm).sample(count, random_state=seed)[0]


@pytest.mark.parametrize("seed", range(3))
def test_forward_and_viterbi_agree_with_hmmlearn(seed):
    hmm, samples = random_hmm(seed), draw(random_hmm(seed + 1), 500)
    samples[100] = 300  # underflows unless densities are scaled
    assert hmm.score(samples) == pytest.approx(oracle(hmm).score(samples))
    np.testing.assert_array_equal(hmm.decode(samples), oracle(hmm).predict(samples))
    np.testing.assert_allclose(hmm.stationary(), oracle(hmm).get_stationary_distribution())


def test_em_steps_agree_with_hmmlearn():
    hmm, runs = random_hmm(0), [draw(random_hmm(1), 400, seed) for seed in range(3)]
    peer = oracle(hmm)
    for _ in range(3):
        hmm = maximise(expect(hmm, runs), Prior(hmm, weight=0))
        peer.fit(np.vstack(runs), [400] * 3)
        for name, values in vars(as_ours(peer)).items():
            np.testing.assert_allclose(getattr(hmm, name), values, atol=1e-8)


def test_missing_values_are_marginalised():
    hmm, samples = random_hmm(0), draw(random_hmm(0), 200)
    narrower = HMM(hmm.start, hmm.transitions, hmm.means[:, :2], hmm.variances[:, :2])
    samples[:, 2] = np.nan
    assert hmm.score(samples) == pytest.approx(oracle(narrower).score(samples[:, :2]))


def test_an_unvisited_state_keeps_its_prior():
    hmm, samples = random_hmm(0), draw(random_hmm(0), 200)
    hmm.means[3] = 1000
    fitted = maximise(expect(hmm, [samples]), Prior(hmm))
    for name in ("means", "variances", "transitions"):
        np.testing.assert_allclose(getattr(fitted, name)[3], getattr(hmm, name)[3])


@pytest.mark.parametrize("states", [1, 2, 4])
def test_bic_finds_the_number_of_states(states):
    hmm = random_hmm(2, states)
    hmm.variances[:] = 0.1
    found = select([draw(hmm, 2000)], max_states=8)
    assert len(found) == states
    assert unroll(hmm, found).distance < 0.05


def test_bhattacharyya_is_its_integral():
    x = np.linspace(-30, 30, 60_001)
    overlap = np.sqrt(norm.pdf(x) * norm.pdf(x, 1.3, 2.0)).sum() * 0.001
    assert bhattacharyya(1.3, 4.0) == pytest.approx(-np.log(overlap))


@given(st.integers(0, 1000), st.permutations(range(4)))
def test_the_papers_distance_is_bounded_and_ignores_the_order_of_states(seed, order):
    one, other = random_hmm(seed), random_hmm(seed + 1)
    assert unroll(one, one.reordered(list(order))).distance == pytest.approx(0, abs=1e-12)
    distance = unroll(one, other).distance
    assert 0 < distance <= 1
    assert unroll(one, other.reordered(list(order))).distance == pytest.approx(distance)


def test_the_papers_distance_by_hand():
    start, ones = np.full(2, 0.5), np.ones((2, 1))
    nominal = HMM(start, np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.0], [10.0]]), ones)
    observed = HMM(start, np.array([[0.5, 0.5], [0.1, 0.9]]), np.array([[10.0], [2.0]]), ones)
    emission, transition = 1 - np.exp(-4 / 8), np.sqrt(1 - np.sqrt(0.15) - np.sqrt(0.35))
    assert unroll(nominal, observed).distance == pytest.approx(
        (0.75 * emission + 0.25 * transition) / 2
    )


def plain_window(hmm, samples, width):
    """The terms and the paper's score of the last window."""
    path, samples = hmm.decode(samples)[-width:], samples[-width:]
    z = (samples - hmm.means[path]) / np.sqrt(hmm.variances[path])
    terms = np.zeros(z.shape[1] + 1)
    for state in set(path):
        for feature, column in enumerate(z[path == state].T):
            column = column[~np.isnan(column)].clip(-4, 4)
            size = len(column) + PRIOR_WEIGHT
            mean = column.sum() / size
            variance = max(((column**2).sum() + PRIOR_WEIGHT) / size - mean**2, 1)
            terms[feature] += len(column) / width * bhattacharyya(mean, variance)
        moves = np.bincount(path[1:][path[:-1] == state], minlength=len(hmm))
        row = (moves + PRIOR_WEIGHT * hmm.transitions[state]) / (moves.sum() + PRIOR_WEIGHT)
        terms[-1] -= moves.sum() / width * np.log(np.sqrt(row * hmm.transitions[state]).sum())

    state = np.bincount(path).argmax()
    mine = samples[path == state]
    shift, variance = np.nanmean(mine, 0) - hmm.means[state], np.nanvar(mine, 0) + 1e-5
    average = (variance + hmm.variances[state]) / 2
    overlap = (variance * hmm.variances[state]) ** 0.25 / average**0.5
    return terms, 1 - overlap.prod() * np.exp(-(shift**2 / average).sum() / 8)


@given(st.lists(st.integers(0, 90), max_size=6))
def test_windows_agree_with_a_plain_version_however_they_arrive(cuts):
    hmm, samples = random_hmm(0), draw(random_hmm(1), 90)
    samples[::7, 1], samples[40, 0] = np.nan, 9
    scorer = WindowScorer(hmm, 30)
    pieces = [scorer.add(piece) for piece in np.split(samples, sorted(cuts))]
    terms, hellinger, _ = map(np.concatenate, zip(*pieces, strict=True))
    assert len(terms) == 61
    for index in (0, 25, 60):
        plain = plain_window(hmm, samples[: index + 30], 30)
        np.testing.assert_allclose(terms[index], plain[0], atol=1e-12)
        assert hellinger[index] == pytest.approx(plain[1])
