"""Both methods on the simulated robot."""

from dataclasses import replace

import numpy as np
import pytest

from rim_detector.behavior.comparison import compare
from rim_detector.behavior.features import MOTION, Extractor, Samples
from rim_detector.behavior.monitor import Monitor
from rim_detector.behavior.watch import ObservationMonitor
from rim_detector.behavior.words import differences
from rim_detector.model.calibration import calibrate
from rim_detector.observations import State, Status
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate
from scenarios.behavior_runs import SETTINGS, columns, learned, samples

MARGIN = SETTINGS.margin


@pytest.fixture(scope="module")
def model():
    return learned(seed=1)


def observed(**scenario):
    """With commands that a motion model has delayed."""
    nominal = calibrate([simulate(Scenario(120, seed=9)).motion_log()])
    return observations(simulate(Scenario(**scenario)), nominal, features=7)


def test_a_healthy_robot_raises_no_alarm(model):
    run = samples(model.features, duration=7200, seed=2)
    assert not Monitor(model, MARGIN).add(run).alarms()
    for length in (100, 900, 30_000):
        assert not compare(model, Samples(*(one[:length] for one in run)), MARGIN).anomalous


@pytest.mark.parametrize(
    ("fault", "feature", "words"),
    [
        ("weak_turns", "wz_error", "yaw rate against its command is lower"),
        ("oscillation", "wz_jerk", "the unsteadiness of yaw rate is higher"),
        ("stop_and_go", "vx_jerk", "the unsteadiness of forward speed"),
        ("dragging_wheel", "wz_error", "yaw rate against its command is higher"),
    ],
)
def test_faults_are_found_and_named(model, fault, feature, words):
    run = samples(model.features, duration=400, seed=3, faults=[Fault(fault, start=100, end=300)])
    alarms = Monitor(model, MARGIN).add(run).alarms()
    assert 100 < alarms[0].start < 160 and alarms[-1].end < 335
    assert model.term_names[max(alarms, key=lambda one: one.peak).shares.argmax()] == feature

    comparison = compare(model, run, MARGIN)
    assert comparison.threshold < comparison.distance < 1
    assert comparison.shares.sum() == pytest.approx(1)
    assert any(words in difference.text for difference in differences(model, comparison)[:2])


def test_a_fault_in_a_part_of_a_long_run_makes_it_anomalous(model):
    run = samples(model.features, duration=1800, seed=4, faults=[Fault("oscillation", end=250)])
    comparison = compare(model, run, MARGIN)
    assert comparison.anomalous and comparison.distance < comparison.threshold


def test_features_of_a_steady_drive():
    time = np.arange(0, 20, 0.07)
    vx = np.where(time == time[150], 125.0, 0.45)  # one spike
    given = {"cmd_vx": 0.5 + 0 * time, "cmd_wz": 0 * time, "vx": vx, "wz": 0.01 * time}
    ends, values = Extractor(MOTION).add(time, given)
    np.testing.assert_allclose(np.diff(ends), 0.2)
    np.testing.assert_allclose(values[:, [0, 3, 6]] - [0.45, -0.05, 0], 0, atol=1e-6)
    np.testing.assert_allclose(values[:, 2], 0.01 * (ends - 0.1), atol=1e-3)
    assert np.isnan(values[:, 1::3]).all()


def test_the_delay_of_a_command_is_taken_out():
    time = np.arange(1200) / 20
    wave = {"cmd_vx": 1 + np.sin(time) / 2, "vx": 1 + np.sin(time - 0.3) / 2}
    _, values = Extractor(MOTION).add(time, {**wave, "cmd_wz": 0 * time, "wz": 0 * time})
    np.testing.assert_allclose(values[20:, 3], 0, atol=1e-6)


def test_pauses_gaps_and_standing_still_give_no_samples():
    run = simulate(Scenario(60))
    given, time = columns(run), run.time + 1e6 * (run.time > 50)
    given["cmd_vx"] = np.where((time > 5) & (time < 10), np.nan, given["cmd_vx"])
    ends = Extractor(MOTION).add(time, given).time
    assert ends[0] > 1 and 200 < len(ends) < 275
    assert not ((ends > 5.2) & (ends < 10)).any() and not ((ends > 50.2) & (ends < 1e6)).any()


def test_batch_sizes_change_nothing(model):
    rows = observed(duration=90, faults=[Fault("oscillation", start=40)])
    whole = Monitor(model, MARGIN).add(Extractor(model.features).observe(rows))
    watch, parts = ObservationMonitor(model, MARGIN), []
    cuts = np.sort(np.random.default_rng(0).integers(0, len(rows), 300))
    for index in np.split(np.arange(len(rows)), cuts):
        if watch.add(rows[index]):
            parts.append(watch.latest)
    assert whole.alarm.any() and not whole.alarm.all()
    for name in ("time", "score", "alarm"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, name), atol=1e-5)


def test_a_motion_model_makes_no_difference(model):
    monitor = Monitor(model, MARGIN)
    delayed = monitor.add(Extractor(model.features).observe(observed(duration=600, seed=5)))
    raw = Monitor(model, MARGIN).add(samples(model.features, duration=600, seed=5))
    gaps = np.interp(raw.time, delayed.time, delayed.score) - raw.score
    assert np.abs(gaps).max() < 0.2 * monitor.threshold


def test_the_status_never_looks_healthy_without_evidence(model):
    rows, watch = (
        observed(duration=90, faults=[Fault("stop_and_go", start=45)]),
        ObservationMonitor(model, 2),
    )
    source = Status(State.CALIBRATING, "")
    watch.add(rows[:100])
    assert watch.status(source).state is State.WAITING
    watch.add(rows[100:800])
    assert (watch.status(source).state, watch.status(source).problems) == (State.WATCHING, ())
    assert watch.status(Status(State.WAITING, "silent")).reason == "silent"
    watch.add(rows[800:])
    assert "unusual behavior: vx_jerk" in watch.status(source).problems[0]
    watch.add(replace(rows, schema=replace(rows.schema, residuals=("a", "b"))))
    assert watch.status(source).state is State.BLIND
