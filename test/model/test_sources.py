"""Which residuals calibration trusts, and when it is blind."""

from dataclasses import replace

import numpy as np
import pytest
from model.robots import drive, dynamics, errands, predict, scaled, shift

from rim_detector.model.calibration import calibrate
from rim_detector.model.predictor import Predictor
from rim_detector.model.response import Response
from rim_detector.sim.office import Drive, Scenario, simulate

OPEN_LOOP = Response(latency=0.02)
LIMITED = replace(OPEN_LOOP, max_speed=0.5, max_acceleration=1.0, max_deceleration=1.0)


def with_sensors(log, per_metre=12.5, grip=1.0):
    rng = np.random.default_rng(5)
    vx, _, wz = log.twist.T
    channels = {
        "wheel_left": -per_metre * (vx - 0.2 * wz),  # mounted the other way round
        "wheel_right": per_metre * (vx + 0.2 * wz),
        "gyro_wz": grip * 0.8 * wz + rng.normal(0.01, 0.005, len(wz)),
        "loc_vx": grip * vx + np.diff(rng.normal(0, 0.02, len(wz) + 1)),
    }
    return replace(log, channels=channels)


def column(model, name):
    return model.residuals.index(name)


@pytest.mark.parametrize("per_metre", [1.0, 30.3, 20_000.0])
def test_a_wheel_in_any_unit_shows_its_own_fault(per_metre):
    model = calibrate([with_sensors(drive(), per_metre)])
    later = with_sensors(drive(seed=1), per_metre)
    later.channels["wheel_left"] *= 0.95
    prediction = predict(model, later)
    shifts = [
        shift(prediction, later.usable, column(model, f"wheel_{s}")) for s in ("left", "right")
    ]
    assert shifts == pytest.approx([-0.05, 0], abs=0.005)
    assert model.units[column(model, "wheel_left")] == "m/s"
    assert prediction.predicted[:, column(model, "wheel_left")].max() == pytest.approx(0.7, abs=0.1)


def test_slip_shows_only_against_gyro_and_localisation_and_weak_motors_only_against_commands():
    model = calibrate([with_sensors(drive())])
    later = drive(seed=1)
    slipping = predict(model, with_sensors(later, grip=0.8))
    weak = predict(model, with_sensors(scaled(later, later.usable, 0.8)))
    for k, name in enumerate(model.residuals):
        expected = [-0.2, 0] if name in ("gyro_wz", "loc_vx") else [0, -0.2]
        found = [shift(prediction, later.usable, k) for prediction in (slipping, weak)]
        assert found == pytest.approx(expected, abs=0.015), name
    assert len(model.residuals) == 6


def test_readings_that_do_not_follow_the_motion_are_left_out():
    log = drive()
    n = len(log.time)
    channels = {
        "wheel_steering": np.gradient(log.twist[:, 2], log.time),
        "wheel_dummy": np.zeros(n),
        "wheel_rare": np.where(log.time < 5, log.twist[:, 0], np.nan),
        "gyro_wz": np.random.default_rng(0).normal(0, 0.01, n),  # mounted on its side
        "loc_wz": np.full(n, np.nan),
    }
    model = calibrate([replace(log, channels=channels)])
    assert model.residuals == ("vx", "wz")
    unused = [
        note.removesuffix(" was not seen to follow the odometry, and is not used")
        for note in model.notes
    ]
    assert unused == ["the gyro's yaw rate", "joint dummy", "joint steering"]


def test_a_missing_reading_invalidates_only_its_own_residual():
    model = calibrate([with_sensors(drive())])
    later = with_sensors(drive(seed=1))
    del later.channels["gyro_wz"]
    later.channels["loc_vx"][1000:] = np.nan
    prediction = predict(model, later)
    assert not prediction.valid[:, column(model, "gyro_wz")].any()
    assert prediction.valid[:1000, column(model, "loc_vx")].mean() > 0.7
    assert not prediction.valid[1000:, column(model, "loc_vx")].any()
    assert prediction.valid[:, 0].mean() > 0.7


@pytest.mark.parametrize("response", [OPEN_LOOP, LIMITED])
def test_odometry_that_echoes_the_command_is_blind(response):
    log = drive(base=dynamics(vx=response, wz=OPEN_LOOP), noise=0.0)
    model = calibrate([replace(log, twist=log.twist.astype(np.float32).astype(float))])
    assert "echoes the command" in model.blind_reason
    assert model.describe()[-1].startswith("Blind")
    assert not predict(model, log).valid.any()


def test_an_ideal_base_with_a_fault_is_no_echo():
    log = drive(base=dynamics(vx=OPEN_LOOP, wz=OPEN_LOOP), noise=0.0)
    inside = log.time % 30 < 8
    model = calibrate([faulty := scaled(log, inside, 0.9)])
    assert shift(predict(model, faulty), inside) == pytest.approx(-0.1, abs=0.005)


def test_one_echoed_axis_is_left_out():
    log = drive()
    log.twist[:, 2] = drive(base=dynamics(wz=OPEN_LOOP), noise=0.0).twist[:, 2]
    model = calibrate([log])
    assert (model.blind_reason, model.residuals) == (None, ("vx",))
    assert model.notes == ("yaw rate in the odometry only echoes the command",)


def test_encoders_give_sight_to_an_open_loop_base():
    echo = drive(base=dynamics(vx=OPEN_LOOP, wz=OPEN_LOOP), noise=0.0)
    model = calibrate([replace(echo, channels=with_sensors(drive()).channels)])
    assert model.blind_reason is None
    assert {"wheel_left", "wheel_right"} <= set(model.residuals)
    assert not {"vx", "wz"} & set(model.residuals)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_odometry_of_another_robot_is_blind(seed):
    model = calibrate([replace(drive(), twist=drive(errands(seed=seed)).twist)])
    assert "does not follow the commands" in model.blind_reason


def test_a_yaw_rate_that_stays_at_zero_is_blind():
    model = calibrate([drive(gain=(1, 1, 0), noise=0.0)])
    assert "yaw rate does not follow" in model.blind_reason


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_odometry_without_a_twist_is_blind(value):
    log = drive()
    log.twist[:] = value
    assert "shows no motion" in calibrate([log]).blind_reason


def test_open_loop_odometry_takes_its_dynamics_from_the_wheels():
    def echoing(seed):
        run = simulate(Scenario(duration=150, seed=seed, drive=Drive(latency=0.15, lag=0.25)))
        return replace(run.motion_log(channels=True), twist=np.roll(run.trace.command, 1, axis=0))

    model = calibrate([echoing(0)])
    assert model.yaw_echoes and "vx" not in model.residuals
    assert model.dynamics.vx.latency + model.dynamics.vx.lag == pytest.approx(0.4, abs=0.06)
    prediction, gyro = Predictor(model).step(echoing(1)), model.residuals.index("gyro_wz")
    assert prediction.residual[prediction.valid[:, gyro], gyro].std() < 0.04


def test_slow_turns_either_way_are_left_to_the_detector():
    log = simulate(Scenario(duration=240)).motion_log()
    slow = np.abs(Predictor(calibrate([log])).step(log).command[:, 2]) > 0.2
    model = calibrate([replace(log, twist=log.twist * np.where(slow[:, None], (0.7, 1, 1), 1))])
    assert model.sources["vx"].gain.vx == pytest.approx(0.99, abs=0.015)
    assert "turns either way" in model.notes[0]
