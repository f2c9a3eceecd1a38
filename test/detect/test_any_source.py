"""Observations from other publishers may be of any shape, scale and regularity."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rim_detector.detect.detector import Detector
from rim_detector.observations import Observations, Schema
from rim_detector.sim.golf import golf
from scenarios.scoring import detect, f1

NAMES = ("time", "x", "y", "yaw", "cmd_wz", "battery_voltage", "other")


def test_golf_shots_need_no_units_and_no_pauses():
    shots = golf(dimensions=10, seed=0, shots=600)
    n = len(shots.context)
    rows = Observations(
        Schema(tuple(shots.names), ("reward",)),
        np.zeros(n),
        shots.context,
        (shots.reward - shots.predicted)[:, None],
        np.zeros((n, 1)),
        np.full((n, 1, 1), 0.1**2),
        np.ones((n, 1), bool),
    )
    (rim,) = detect(rows).history()
    assert rim.region.features == ("x", "y")
    assert rim.offset[0] == pytest.approx(-0.2, abs=0.03)
    assert f1(shots.truth, rim.region.contains(shots.context, shots.names)) > 0.8


def column(kind, scale, rng, n):
    smooth = np.sin(np.arange(n) / rng.uniform(3, 30))
    return scale * {
        "smooth": smooth,
        "line": np.arange(n) / n,
        "binary": np.sign(smooth),
        "constant": np.ones(n),
        "missing": np.full(n, np.nan),
        "gappy": np.where(smooth > 0, smooth, np.inf),
        "far": 1e7 + smooth,
    }[kind]  # fmt: skip


KINDS = st.sampled_from(["smooth", "line", "binary", "constant", "missing", "gappy", "far"])


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(
    features=st.dictionaries(
        st.sampled_from(NAMES), st.tuples(KINDS, st.sampled_from([1e-6, 3, 1e6]))
    ),
    unit=st.sampled_from(["m/s", ""]),
    step=st.sampled_from([0.0, 0.5, 40.0]),
    noise=st.sampled_from([0.0, 1.0]),
    seed=st.integers(0, 99),
)
def test_whatever_is_found_is_finite_and_can_be_saved(
    tmp_path_factory, features, unit, step, noise, seed
):
    rng, n = np.random.default_rng(seed), 40 if step > 1 else 100
    context = np.column_stack([np.zeros((n, 0)), *(column(*f, rng, n) for f in features.values())])
    residual = noise * rng.normal(size=(n, 2))
    residual[np.sin(np.arange(n) / 5) > 0, 0] += 8
    schema = Schema(tuple(features), ("vx", "wz"), (unit, unit), ("yaw",), map_id="m")
    arrays = context, residual, rng.normal(size=(n, 2)), np.tile(np.eye(2), (n, 1, 1))
    detector = detect(Observations(schema, step * np.arange(n), *arrays, rng.random((n, 2)) < 0.9))
    for rim in detector.findings():
        numbers = rim.region.center, rim.region.shape, rim.shift, rim.shift_sd, rim.gain, rim.spots
        assert all(np.isfinite(array).all() for array in numbers)
        assert np.diag(rim.region.shape).all()
        assert "nan" not in rim.description
    path = tmp_path_factory.mktemp("state") / "rims.yaml"
    detector.save(path)
    Detector().restore(path)
