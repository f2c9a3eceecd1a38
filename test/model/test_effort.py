"""Torque and power, from a rigid body that the model knows nothing of."""

from dataclasses import replace

import numpy as np
import pytest
from model.robots import cut, drive, errands, predict
from observe.robot import align, events, feed, problems, settings

from rim_detector.detect.detector import Detector
from rim_detector.model import effort_causes
from rim_detector.model.calibration import calibrate
from rim_detector.model.nominal import NominalModel
from rim_detector.model.predictor import Predictor
from rim_detector.observations import Observations, Schema
from rim_detector.observe.observer import Observer

ARM, RADIUS = 0.2, 0.1


def robot(seed=0, seconds=150, mass=lambda t: 20.0, rolling=lambda t: 0.03, report="torque"):
    """The right wheel's joint is mirrored."""
    sent, command = errands(seconds, seed)
    gentle = np.column_stack([np.convolve(one, np.ones(12) / 12, "same") for one in command.T])
    log, true = (drive((sent, gentle), noise=noise, seed=seed) for noise in (0.003, 0.0))
    time, rng = log.time, np.random.default_rng(seed)
    forward, _, turn = np.gradient(true.twist, time, axis=0).T
    channels, power = {}, 0.0
    for joint, side, mirror in (("left", -1, 1), ("right", 1, -1)):
        speed, read = (one.twist @ [1, 0, side * ARM] / RADIUS for one in (true, log))
        pull = forward + side * 0.1 * turn + 9.81 * rolling(time) * np.tanh(20 * speed)
        torque = mass(time) * pull * RADIUS / 2 + 0.01 * speed
        power += np.maximum(torque * speed, 0) / 0.6
        channels[f"wheel_{joint}"] = mirror * read
        if report != "power":
            torque += rng.normal(0, 0.02, len(time))
            channels[f"effort_{joint}"] = abs(torque) if report == "size" else mirror * torque
    if report == "power":  # once a second
        channels["battery_power"] = np.repeat((4 + power)[::20], 20)[: len(time)]
    else:
        sizes = np.abs([*channels.values()])
        channels["drive_effort"] = (sizes[::2] * sizes[1::2]).sum(0) / (sizes[::2].sum(0) + 1e-9)
    return replace(log, channels=channels)


def surplus(prediction, rows):
    rows = rows & prediction.valid[:, -1]
    return prediction.residual[rows, -1].sum() / prediction.predicted[rows, -1].sum()


def carpeted(time):
    return time % 40 > 30


def carpet(time):
    return np.where(carpeted(time), 0.09, 0.03)


def rims(model, log, pitch=0.0):
    one = predict(model, log)
    schema = Schema(
        ("time", "lap", "pitch"), model.residuals, model.units, (), model.drift, model.gain_sd
    )
    schema = replace(schema, diagnose=effort_causes.diagnose)
    covariance = one.variance[:, :, None] * np.eye(len(model.residuals))
    context, detector = np.column_stack([log.time, log.time % 40, pitch + 0 * log.time]), Detector()
    arrays = one.residual, one.predicted, covariance, one.valid
    detector.add(Observations(schema, log.time, context, *arrays))
    detector.finish()
    return detector.history()


@pytest.fixture(scope="module")
def model():
    return calibrate([robot()])


@pytest.mark.parametrize(("report", "least"), [("torque", 1.3), ("size", 1.0), ("power", 0.6)])
def test_carpet_shows_whatever_the_robot_reports(report, least):
    model, log = calibrate([robot(report=report)]), robot(1, rolling=carpet, report=report)
    assert bool(model.effort.signed) == (report == "torque")
    prediction = predict(model, log)
    assert abs(surplus(prediction, ~carpeted(log.time))) < 0.08
    assert surplus(prediction, carpeted(log.time)) > least


def test_carpet_is_drag_and_a_cold_morning_is_nothing(model):
    (rim,) = rims(model, robot(1, 200, rolling=carpet))
    assert (rim.features, rim.cause) == (("lap",), "drag")
    assert rim.effect.startswith("needs 1") and rim.effect.endswith("0% more torque")
    assert not rims(model, robot(2, rolling=lambda t: 0.03 * (1 + 0.35 * np.exp(-t / 100))))


def test_with_its_nose_up_it_is_on_a_slope(model):
    log = robot(1, 200, rolling=carpet)
    (rim,) = rims(model, log, pitch=-0.06 * carpeted(log.time))
    assert rim.cause == "slope"


def test_a_load_and_carpet_in_half_of_the_run_are_not_learned(model):
    log = robot(3, 300, mass=lambda t: np.where(t % 150 < 55, 45, 20), rolling=carpet)
    own = calibrate([log]).effort
    assert own.gain.acceleration == pytest.approx(20 * RADIUS / 2, rel=0.1)
    assert own.usual == pytest.approx(model.effort.usual, rel=0.1)
    assert own.drift < 1.3 * model.effort.drift


@pytest.mark.parametrize("value", [0.0, 1.5, np.nan])
def test_a_constant_is_no_residual(value):
    log = robot(seconds=50)
    names = ("effort_left", "effort_right", "drive_effort", "battery_power")
    dead = dict.fromkeys(names, np.full(len(log.time), value))
    assert calibrate([replace(log, channels=log.channels | dead)]).effort is None


def test_the_computers_battery_is_no_residual():
    log = robot(seconds=80, report="power")
    log.channels["battery_power"] = np.random.default_rng(0).normal(30, 1, len(log.time))
    assert calibrate([log]).effort is None


def test_pieces_gaps_and_the_file_change_nothing(model, tmp_path):
    model.save(tmp_path / "model.yaml")
    assert NominalModel.load(tmp_path / "model.yaml") == model
    log = robot(1, 30)
    log.channels["effort_left"][200:240], log.twist[400] = np.nan, np.inf
    whole, predictor = predict(model, log), Predictor(model)
    pieces = [predictor.step(cut(log, start, start + 0.7)) for start in np.arange(44) * 0.7]
    assert np.isfinite([whole.residual, whole.predicted]).all()
    assert not whole.valid[200:244, -1].any() and whole.valid[:, -1].mean() > 0.4
    assert (np.vstack([one.valid for one in pieces]) == whole.valid).all()
    assert np.allclose(np.vstack([one.residual for one in pieces]), whole.residual)


def test_a_stall_at_full_torque_is_still_a_stall(model):
    log = robot(1, 60)
    held = (log.time > 20) & (log.time < 30)
    for name, values in log.channels.items():
        values[held] = 0.0 if name.startswith("wheel") else 5.0
    log.twist[held] = 0.0
    prediction = predict(model, log)
    assert np.nanmax(prediction.stall[held]) == 1
    assert not prediction.valid[held][20:].any()


def test_messages_give_the_channels():
    stream = events("joints", "battery")
    assert not {"drive_effort", "battery_power"} & align(stream).log.channels.keys()
    for role, message, _ in stream:
        if role == "joints":
            message.effort = np.array([0.5, -0.5])
        elif role == "battery":
            message.voltage, message.current = 24.0, -2.0
    channels = align(stream).log.channels
    assert np.nanmedian(channels["drive_effort"]) == pytest.approx(0.5)
    assert (channels["battery_power"][1:] == 48).all()


def test_a_model_misses_its_effort(model):
    observer = Observer(settings(), model)
    feed(observer, events())
    assert "drive_effort" in problems(observer)
