"""Real robots. The tolerances are the smallest shifts that the detector reports."""

from functools import cache

import numpy as np
import pytest
from model.robots import predict, scaled, shift

from rim_detector.model.calibration import calibrate
from scenarios.residuals import PAIRS, recording, window_means

LEAST = {"m/s": 0.003, "rad/s": 0.02}


@cache
def calibrated(data, name):
    return calibrate([recording(data, name)])


@pytest.mark.parametrize(("first", "second"), [*PAIRS, *(pair[::-1] for pair in PAIRS)])
def test_one_healthy_run_explains_the_other(data, first, second):
    model, log = calibrated(data, first), recording(data, second)
    prediction = predict(model, log)
    assert prediction.uncovered < 0.1 * len(log.time)  # more would be told as a problem
    for column, unit in enumerate(model.units):
        residual, error, predicted = window_means(log, prediction, column)
        tolerance = np.maximum(0.025 * np.abs(predicted), LEAST[unit]) + model.drift[column]
        assert (np.abs(residual) < tolerance + 3 * error).all()
    slowed = predict(model, scaled(log, log.usable, 0.95))
    assert shift(slowed, log.usable) == pytest.approx(-0.05, abs=0.01)


@pytest.mark.parametrize("name", ["tb3-loop-a", "tb3-loop-b"])
@pytest.mark.parametrize("factor", [0.97, 0.95, 0.9])
def test_a_lap_calibrates_around_its_own_fault(data, name, factor):
    log = recording(data, name)
    inside = np.abs(log.time - log.time.mean()) < 17
    healthy, faulty = predict(calibrated(data, name), log), scaled(log, inside, factor)
    prediction = predict(calibrate([faulty]), faulty)
    shifts = [shift(prediction, rows) for rows in (inside, ~inside)]
    assert shifts == pytest.approx([factor - 1, 0], abs=0.004)
    assert np.median(prediction.variance[:, 0] / healthy.variance[:, 0]) < 2


def test_a_fault_in_most_of_a_lap_is_not_drift(data):
    log = recording(data, "tb3-loop-a")
    inside = np.abs(log.time - log.time.mean()) < 29
    model = calibrate([scaled(log, inside, [0.9, 1, 1])])
    assert model.drift[0] == 0
    assert model.sources["vx"].gain.vx == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("name", ["tb3-loop-a", "tb3-slow-commands", "tb3-dwa"])
def test_a_turtlebot_truncates_its_commands_and_has_no_timeout(data, name):
    model = calibrated(data, name)
    assert (model.dynamics.vx.resolution, model.dynamics.timeout) == (0.01, np.inf)
    assert model.sources["vx"].gain.vx == pytest.approx(1, abs=0.02)


def test_five_hertz_odometry_calibrates_and_an_echo_is_blind(data):
    assert calibrated(data, "neato-square.bag").residuals == ("vx", "wz")
    assert "echoes" in calibrated(data, "raspimouse.bag").blind_reason


@pytest.mark.parametrize("name", ["tb3-loop-a", "tb3-loop-b"])
def test_a_wandering_gyro_is_drift_and_no_fault(data, name):
    model = calibrated(data, name)
    assert model.notes == ()
    assert 0.005 < model.drift[1] < 0.02
