"""Sources that give no covariance, or one that ignores correlation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from rim_detector.detect import long_run
from rim_detector.detect.detector import Detector
from rim_detector.detect.table_detector import TableDetector
from rim_detector.observations import State
from scenarios.arm import NOISES, SCHEMA, arm, is_exact, watch


@pytest.mark.parametrize(
    "noise", ["0.4 s, no covariance", "0.4 s, ordinary covariance", "0.4 s, with pauses", "2 s"]
)
def test_a_healthy_arm_gives_no_rim(noise):
    detector, ever = watch(arm(1, 100.0, NOISES[noise], faulty=False)[0])
    assert not ever
    assert detector.status().state is State.WATCHING


@pytest.mark.parametrize("first_rows", [1, 8, 45])
def test_a_start_at_rest_just_before_an_update_gives_no_rim(first_rows):
    rows = arm(first_rows, 40.0, NOISES["0.4 s, no covariance"], faulty=False)[0]
    jitter = np.random.default_rng(0).normal(0, 1e-4, rows.context.shape)
    jitter[:, -1] = time = rows.time + 5.01 - first_rows / 50
    detector, ever = watch(replace(rows, time=time, context=jitter))
    assert not ever
    assert int(detector.status().details["blocks in memory"]) < 100


def test_a_range_under_one_value_of_a_text_names_both():
    time = np.arange(6000) / 20
    angle, drill = np.sin(time / 3), time % 50 < 25
    context = {"angle": angle, "tool": np.where(drill, "drill", "gripper")}
    residual = np.random.default_rng(0).normal(0, 0.3, len(time)) + 0.8 * (drill & (angle > 0.4))
    detector = TableDetector()
    detector.add_rows(context, residual, times=time)
    detector.finish()
    assert [{*rim.features} for rim in detector.history()] == [{"angle", "tool"}]


def test_a_torque_in_part_of_one_joints_range_is_that_rim():
    rows, feature, residual = arm(3, 180.0, NOISES["0.4 s, no covariance"], faulty=True)
    assert is_exact(watch(rows)[1], feature, residual)


def test_the_first_seconds_are_no_verdict():
    detector, _ = watch(arm(1, 15.0, NOISES["white"], faulty=False)[0])
    assert detector.status().state is State.CALIBRATING


def test_a_feature_that_comes_late_costs_no_evidence():
    rows = arm(2, 60.0, NOISES["white"], faulty=False)[0]
    early, detector = rows[:2500], Detector()
    fewer = replace(SCHEMA, features=SCHEMA.features[1:])
    detector.add(replace(early, schema=fewer, context=early.context[:, 1:]))
    detector.add(rows[2500:])
    detector.finish()
    assert detector.status().details["blocks in memory"] == "120"


@pytest.mark.parametrize("keep", [0.0, 0.5, 0.9])
def test_learned_variance_is_not_below_that_of_an_autoregression(keep):
    rng, true = np.random.default_rng(0), 100 / (1 - keep) ** 2
    series = lfilter([10.0], [1, -keep], rng.standard_normal((30, 600)))
    ratios = [long_run.learned_variance(one) / true for one in series]
    assert np.quantile(ratios, 0.1) > 0.8
    assert np.median(ratios) < 4


def test_more_of_a_negative_prediction_is_not_called_above_it():
    time = np.arange(3000) / 20
    angle, predicted = np.sin(time / 3), -8 + 4 * np.sin(time)
    residual = np.random.default_rng(0).normal(0, 0.2, len(time)) + 0.2 * predicted * (angle > 0.4)
    detector = TableDetector()
    detector.add_rows({"angle": angle}, residual, times=time, predicted=predicted)
    detector.finish()
    (rim,) = detector.history()
    assert "% larger in size than the model" in rim.description


@pytest.mark.parametrize("size", [1, 4, 24])
def test_the_variance_of_stretches_matches_plain_sums(size):
    values = np.random.default_rng(size).normal(0, 3, 300)
    steps = sorted(
        abs(sum(values[i : i + size]) - sum(values[i + size : i + 2 * size]))
        for i in range(len(values) - 2 * size + 1)
    )
    plain = (steps[int(0.6 * len(steps))] / 0.8416) ** 2 / (2 * size)
    worst = plain * (1 + 2 * (size / len(values)) ** 0.5)
    assert long_run.variance(values, (size,)) == pytest.approx(worst)
