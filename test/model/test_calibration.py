from dataclasses import replace
from math import inf

import numpy as np
import pytest
from model.robots import (
    PLAIN,
    cut,
    drive,
    dynamics,
    errands,
    predict,
    scaled,
    scores,
    shift,
    steady,
)

from rim_detector.model.calibration import NotEnoughMotion, calibrate, moving_seconds
from rim_detector.model.response import Response


def test_timing_gain_and_bias_are_recovered():
    base = dynamics(vx=Response(latency=0.3, lag=0.2), wz=Response(latency=0.05, lag=0.1))
    log = drive(errands(200), base, gain=(0.97, 1, 0.88), rate=50)
    log.twist[:, 2] += 0.015 + 0.04 * log.twist[:, 0]
    model = calibrate([log])
    for found, true in ((model.dynamics.vx, base.vx), (model.dynamics.wz, base.wz)):
        assert (found.latency, found.lag) == pytest.approx((true.latency, true.lag), abs=0.025)
    vx, wz = model.sources["vx"], model.sources["wz"]
    assert (vx.gain.vx, wz.gain.wz, wz.gain.vx) == pytest.approx((0.97, 0.88, 0.04), abs=0.006)
    assert wz.bias == pytest.approx(0.015, abs=0.003)
    assert model.residuals == ("vx", "wz")
    assert model.units == ("m/s", "rad/s")
    assert any("Yaw rate reaches 0.88 of the command" in line for line in model.describe())


def test_no_limit_is_invented(plain_model):
    found = plain_model.dynamics
    for response in found.responses:
        assert replace(response, latency=0, lag=0) == Response()
    assert (found.base, found.timeout, plain_model.notes) == ("differential", inf, ())
    assert plain_model.drift == (0, 0)
    assert plain_model.blind_reason is None


@pytest.mark.parametrize(
    ("axis", "truth"),
    [
        ("vx", {"max_speed": 0.306}),
        ("vx", {"max_speed": 0.5}),
        ("vx", {"max_acceleration": 0.3, "max_deceleration": 0.9}),
        ("vx", {"resolution": 0.01}),
        ("wz", {"max_speed": 0.6, "max_reverse": 0.6}),
        ("wz", {"max_acceleration": 1.5, "max_deceleration": 1.5}),
    ],
    ids=str,
)
def test_limits_are_recovered(axis, truth):
    base = dynamics(**{axis: replace(PLAIN, **truth)})
    found = getattr(calibrate([drive(errands(200), base, noise=0.005)]).dynamics, axis)
    assert {name: getattr(found, name) for name in truth} == pytest.approx(truth, rel=0.06)
    assert found.latency + found.lag == pytest.approx(0.2, abs=0.03)


def test_a_bias_is_not_a_deadband():
    log = drive(errands(90, 2), seed=2)
    model = calibrate([replace(log, twist=log.twist + np.array([0.01, 0, 0.025]))])
    assert model.dynamics.wz.deadband == 0
    assert [one.bias for one in model.sources.values()] == pytest.approx([0.01, 0.025], abs=0.003)


def test_a_deadband_is_recovered():
    sent, command = errands(200)
    command[:, 2] *= 0.5 + 0.5 * np.sin(sent / 2)
    base = dynamics(wz=replace(PLAIN, deadband=0.15))
    model = calibrate([drive((sent, command), base)])
    assert model.dynamics.wz.deadband == pytest.approx(0.15, rel=0.1)


@pytest.mark.parametrize("timeout", [0.25, 0.5, 2.0, inf])
def test_the_timeout_is_recovered(timeout):
    sent, command = errands()
    keep = sent % 15 < 11
    model = calibrate([drive((sent[keep], command[keep]), dynamics(timeout=timeout))])
    assert model.dynamics.timeout == pytest.approx(timeout, abs=0.06)


def test_an_omnidirectional_base_gets_a_sideways_residual():
    model = calibrate([drive(errands(sideways=0.3), gain=(1, 0.9, 1))])
    assert model.residuals == ("vx", "vy", "wz")
    assert model.sources["vy"].gain.vy == pytest.approx(0.9, abs=0.01)


def test_sideways_commands_that_the_base_ignores_are_ignored():
    log = drive(errands(sideways=0.3), gain=(1, 0, 1))
    model = calibrate([log])
    assert (model.dynamics.base, model.residuals) == ("differential", ("vx", "wz"))
    assert predict(model, log).uncovered == 0


def test_a_car_is_recognised_with_its_tightest_turn():
    slow, steering = (
        replace(PLAIN, max_acceleration=0.4),
        replace(PLAIN, max_speed=2, max_reverse=2),
    )
    base = dynamics(base="car", vx=slow, wz=steering)
    model = calibrate([drive(errands(200), base)])
    assert model.dynamics.base == "car"
    assert model.dynamics.wz.max_speed == pytest.approx(2, rel=0.05)
    later = drive(base=base, seed=1)
    assert np.std(scores(predict(model, later), later.time, 1)) < 1.4


@pytest.mark.parametrize(("rate", "lag_one"), [(5, 0), (20, -0.87), (20, 0), (20, 0.9), (100, 0.8)])
def test_the_variance_is_that_of_means_over_a_few_seconds(rate, lag_one):
    model = calibrate([drive(errands(300), rate=rate, lag_one=lag_one, noise=0.03)])
    later = steady(1200, rate=rate, lag_one=lag_one, noise=0.03, seed=1)
    prediction = predict(model, later)
    for column in range(2):
        assert 0.6 < np.std(scores(prediction, later.time, column)) < 1.3


def test_noise_that_grows_with_speed_is_learned():
    clean, noisy = (drive(errands(300), noise=noise) for noise in (0.0, 0.08))
    twist = clean.twist + (noisy.twist - clean.twist) * clean.twist[:, :1]
    model = calibrate([replace(clean, twist=twist)])
    slow, fast = (predict(model, steady(command=(v, 0, 0))).variance[-1, 0] for v in (0.2, 0.6))
    assert np.sqrt([slow, fast]) == pytest.approx([0.016, 0.048], rel=0.3)


def test_a_rolling_mean_and_stamps_in_bursts_leave_honest_residuals():
    def recorded(seed):
        log = drive(errands(seed=seed), rate=50, seed=seed)
        twist = np.column_stack([np.convolve(one, np.ones(10) / 10)[:-9] for one in log.twist.T])
        return replace(log, twist=twist, time=np.ceil(log.time / 0.1) * 0.1 + log.time * 1e-5)

    later = recorded(1)
    prediction = predict(calibrate([recorded(0)]), later)
    assert np.std(scores(prediction, later.time)) < 1.5
    assert abs(shift(prediction, later.usable)) < 0.005


def test_drift_is_told_from_noise():
    log = drive(errands(400))
    log.twist[:, 2] += 0.02 * np.sin(log.time / 11) + 0.02 * np.sin(log.time / 17)
    model = calibrate([log])
    assert model.drift == pytest.approx((0, 0.02), rel=0.3)
    assert any("hides shifts under" in line for line in model.describe())


def test_a_fault_that_drift_may_hide_is_noted():
    log = drive(errands(400))
    log.twist[:, 2] += 0.012 * np.sin(log.time / 17) + 0.08 * (log.time % 60 < 8)
    model = calibrate([log])
    assert model.drift[1] == pytest.approx(0.009, rel=0.3)
    assert any("yaw rate drifts by" in note for note in model.notes)


@pytest.mark.parametrize("factor", [0.95, 0.9, 1.1, 0.0])
@pytest.mark.parametrize("where", ["a third, once", "a third, often", "left turns"])
def test_a_fault_in_part_of_the_data_changes_nothing(plain_model, where, factor):
    log = drive(errands(200))
    inside = {
        "a third, once": (log.time > 50) & (log.time < 117),
        "a third, often": log.time % 24 < 8,
        "left turns": predict(plain_model, log).command[:, 2] > 0,
    }[where]
    faulty = scaled(log, inside, factor)
    model = calibrate([faulty])
    prediction, healthy = predict(model, faulty), predict(plain_model, log)
    for column in range(2):
        assert shift(prediction, ~inside, column) == pytest.approx(0, abs=0.008)
    if factor:
        assert shift(prediction, inside) == pytest.approx(factor - 1, abs=0.008)
    else:  # a stall
        assert prediction.valid[inside].mean() < 0.1
    assert np.median(prediction.variance / healthy.variance) < 1.5
    assert max(model.drift) < 0.003


def test_an_emergency_stop_for_most_of_the_run_changes_nothing():
    log = drive()
    model = calibrate([scaled(log, (log.time > 20) & (log.time < 95), 0.0)])
    assert [model.sources["vx"].gain.vx, model.sources["wz"].gain.wz] == pytest.approx(
        [1, 1], abs=0.01
    )
    assert replace(model.dynamics.wz, latency=0, lag=0) == Response()


def test_commands_far_beyond_the_limits_reveal_them():
    sent, command = errands()
    command[sent % 20 < 3] *= 100
    base = dynamics(
        vx=replace(PLAIN, max_speed=0.8), wz=replace(PLAIN, max_speed=1.5, max_reverse=1.5)
    )
    found = calibrate([drive((sent, command), base)]).dynamics
    assert (found.vx.max_speed, found.wz.max_speed) == pytest.approx((0.8, 1.5), rel=0.02)


def test_encoders_that_read_zero_between_ticks_keep_their_gain():
    log = drive(rate=50)
    ticking = replace(log, twist=log.twist * (2 * (np.arange(len(log.time)) % 2))[:, None])
    model = calibrate([ticking])
    assert model.sources["vx"].gain.vx == pytest.approx(1, abs=0.01)
    assert predict(model, ticking).spikes == 0


def test_a_slow_stretch_at_the_one_cruising_speed_is_not_a_speed_limit():
    sent, command = errands(200)
    command[:, 0] = np.where(sent % 20 < 14, 0.5, 0.25)
    log = drive((sent, command))
    model = calibrate([scaled(log, log.time % 40 < 14, 0.9)])
    assert model.dynamics.vx.max_speed == inf
    assert model.sources["vx"].gain.vx == pytest.approx(1, abs=0.01)


def test_a_loss_above_some_speed_is_not_a_speed_limit():
    log = drive(errands(200))
    model = calibrate([scaled(log, drive(errands(200), noise=0.0).twist[:, 0] > 0.48, 0.9)])
    assert model.dynamics.vx.max_speed == inf
    assert model.sources["vx"].gain.vx == pytest.approx(1, abs=0.01)


def test_spikes_and_hours_of_parking_change_nothing(plain_model):
    log = drive(errands(200))
    log.twist[::97, 2] = 125
    model = calibrate([log, steady(3600, (0, 0, 0))])
    later = drive(seed=1)
    found, clean = predict(model, later), predict(plain_model, later)
    assert found.predicted == pytest.approx(clean.predicted, abs=0.02)
    assert np.median(found.variance / clean.variance, axis=0) == pytest.approx(1, abs=0.2)


def test_a_simulator_without_noise_keeps_a_variance():
    log = drive(noise=0.0)
    model = calibrate([log])
    prediction = predict(model, log)
    assert model.blind_reason is None
    assert prediction.variance.min() >= 0.002**2
    assert prediction.spikes == 0


def test_a_rough_model_admits_its_error():
    errors = []
    for seed in range(12):
        model = calibrate([drive(errands(45, seed), noise=0.03, lag_one=0.8, seed=seed)])
        prediction = predict(model, clean := drive(noise=0.0, seed=seed))
        errors.append([shift(prediction, clean.usable, k) / model.gain_sd[k] for k in range(2)])
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.6


def test_a_short_run_allows_for_drift_that_it_cannot_prove():
    errors = []
    for seed in range(8):
        log = steady(60, noise=0.05, seed=seed)
        log.twist[:, 0] += 0.008 * np.sin(log.time / 25 + seed)
        model = calibrate([log])
        clean = steady(noise=0.0)
        errors.append(shift(predict(model, clean), clean.usable) / model.gain_sd[0])
    assert np.sqrt(np.mean(np.square(errors))) < 1.8


def test_an_axis_that_was_never_used_is_uncertain_and_hardly_covered():
    model = calibrate([steady(60)])
    assert model.gain_sd[0] < 0.01 < 0.2 < model.gain_sd[1]
    assert predict(model, steady(seed=1)).valid[50:].all()
    assert not predict(model, steady(command=(0.4, 0, 0.5))).valid.any()


def test_half_a_minute_of_motion_is_needed_and_may_come_from_several_logs():
    short, parked = steady(20), steady(100, (0, 0, 0))
    assert moving_seconds(short) == pytest.approx(20, abs=0.2)
    for logs in ([], [short], [short, parked], [cut(short, 50, 60)]):
        with pytest.raises(NotEnoughMotion, match="half a minute"):
            calibrate(logs)
    assert calibrate([short, steady(20, seed=1)]).seconds == pytest.approx(40, abs=0.5)


def test_calibration_repeats_whatever_the_clock(plain_model):
    log = drive(errands(200))
    assert calibrate([log]).id == plain_model.id
    epoch = replace(log, time=log.time + 1.8e9, command_time=log.command_time + 1.8e9)
    assert predict(calibrate([epoch]), epoch).residual == pytest.approx(
        predict(plain_model, log).residual, abs=0.01
    )
