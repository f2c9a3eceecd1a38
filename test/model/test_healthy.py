from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rim_detector.arrays import best_path
from rim_detector.model.fit_noise import fit_variance


@given(st.integers(0, 10_000))
def test_thebest_path_beats_every_other(seed):
    evidence = np.random.default_rng(seed).normal(0, 2, 8)

    def score(path):
        return evidence @ path - 1.5 * np.abs(np.diff([0, *path, 0])).sum()

    assert best_path(evidence, 1.5).tolist() == list(max(product((0, 1), repeat=8), key=score))


def test_the_parts_of_a_variance_are_recovered():
    rng = np.random.default_rng(0)
    terms = np.column_stack([np.ones(20_000), rng.exponential(size=(20_000, 2)) ** 2])
    squares = terms @ [1.0, 4.0, 0.0] * rng.standard_normal(20_000) ** 2
    found = fit_variance(squares, terms, np.full(3, 1e-6))
    assert found == pytest.approx([1, 4, 0], rel=0.08, abs=0.06)
