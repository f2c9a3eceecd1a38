"""What `find_rims` accepts, and how it refuses."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rim_detector.errors import RimError
from rim_detector.search import find_rims

CONTEXT = np.random.default_rng(0).random((200, 3))
RESIDUALS = np.random.default_rng(1).standard_normal(200) + 4 * (CONTEXT[:, 1] > 0.7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"residuals": RESIDUALS[1:]}, "200 rows, but residuals has 199"),
        ({"residuals": RESIDUALS * np.inf}, "infinite"),
        ({"residuals": RESIDUALS * np.nan}, "fewer than 2 rows"),
        ({"residuals": RESIDUALS * 1j}, "real numbers"),
        ({"residuals": np.zeros((200, 65))}, "limits"),
        ({"context": [["a"]] * 200}, "context must hold only real numbers"),
        ({"context": np.zeros((200, 0))}, "rows and columns"),
        ({"context": np.zeros((200, 2, 2))}, "rows and columns"),
        ({"covariance": 0}, "positive variances"),
        ({"covariance": np.nan}, "finite"),
        ({"covariance": np.eye(2)}, r"shape \(2, 2\)"),
        ({"residuals": CONTEXT[:, :2], "covariance": np.ones((2, 2))}, "positive definite"),
        ({"feature_names": ["a", "b"]}, "2 names for 3 columns"),
        ({"feature_names": ["a", "b", "a"]}, "'a' repeats"),
        ({"angles": ["yaw"]}, "yaw"),
        ({"alpha": 5}, "alpha"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"min_shift": -1}, "min_shift"),
        ({"times": CONTEXT}, "one value per row"),
        ({"context": CONTEXT[:9], "residuals": RESIDUALS[:9], "times": range(9)}, "32 rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(RimError, match=message):
        find_rims(**{"context": CONTEXT, "residuals": RESIDUALS, **change})


def test_a_dataframe_gives_its_names_and_is_read_by_them():
    frame = pd.DataFrame(CONTEXT, columns=["a", "speed", 7]).astype({"a": "Float64"})
    frame.loc[3, "a"] = pd.NA
    stamps = pd.Series(pd.date_range("2020", periods=200, freq="s", tz="UTC"))
    (rim,) = find_rims(frame, pd.Series(RESIDUALS, name="slip"), times=stamps)
    assert str(rim).startswith("slip is 3.9 above") and rim.features == ("speed",)
    assert (rim.contains(frame[["speed", "a"]]) == (CONTEXT[:, 1] > 0.7)).all()
    with pytest.raises(RimError, match="3 columns"):
        rim.contains(CONTEXT[:, :2])
    with pytest.raises(RimError, match="speed"):
        rim.contains(frame.rename(columns={"speed": "other"}))


def test_lists_vectors_and_read_only_arrays_work_and_stay_unchanged():
    context, residuals = np.asfortranarray(CONTEXT), RESIDUALS.copy()
    context.flags.writeable = residuals.flags.writeable = False
    expected = find_rims(context, residuals, alpha=None)[0].contains(context)
    (rim,) = find_rims(CONTEXT[:, 1].tolist(), RESIDUALS.tolist(), np.ones(200), alpha=None)
    assert (rim.contains(CONTEXT[:, 1]) == expected).all()


@pytest.mark.parametrize("times", [None, np.arange(200)])
def test_residuals_without_noise(times):
    assert find_rims(CONTEXT, np.zeros(200), times=times) == []
    (rim,) = find_rims(CONTEXT, 0.5 * (CONTEXT[:, 1] > 0.7), times=times)
    assert rim.features == ("f1",) and rim.shift == pytest.approx(0.5)


@pytest.mark.filterwarnings("error")
@given(st.data(), st.integers(2, 40), st.integers(1, 4), st.sampled_from([None, 0.5]))
def test_odd_small_tables_give_consistent_rims(data, n, d, alpha):
    odd = st.sampled_from([0.0, 1.0, -1e30, 1e-30, np.nan, np.inf]) | st.floats(-5, 5)
    context = data.draw(arrays(float, (n, d), elements=odd))
    residuals = data.draw(arrays(float, (n, 2), elements=st.floats(-1e6, 1e6)))
    rims = find_rims(context, residuals, alpha=alpha, angles=["f0"][: n % 2])
    assert alpha or len(rims) == 1
    for rim in rims:
        assert rim.support == rim.contains(context).sum() > 0
        assert np.isfinite([rim.anomaly, *rim.shift]).all() and str(rim)
