"""Standing faults of simulated robots: each is named, sized, and not taken for another."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from model.robots import drive, dynamics

from rim_detector.model.calibration import calibrate
from rim_detector.model.changes import reconciled
from rim_detector.model.nominal import NominalModel
from rim_detector.model.predictor import Predictor
from rim_detector.model.response import Response
from rim_detector.sim.office import Drive, Fault, Scenario, simulate
from scenarios.geometry import drift, fix_of

NO_MAP, NO_GYRO = ("map_",), ("gyro_",)


def logged(*faults, seconds=100, **scenario):
    return simulate(Scenario(seconds, 7, faults, **scenario)).motion_log(channels=True)


@cache
def fitted(*faults, without=(), **scenario):
    log = logged(*faults, **scenario)
    without += ("loc_",)  # residuals that no check reads, and that take time to fit
    kept = {name: one for name, one in log.channels.items() if not name.startswith(without)}
    return calibrate([replace(log, channels=kept)])


def causes(model):
    return [fault.cause for fault in model.faults]


def right(name, size=None):
    return Fault(name, size, side="right")


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (["gyro_sign", "latency"], {"latency": "after 0.7", "gyro_sign": "wrong sign"}),
        (
            [right("encoder_reversed"), "gyro_scale"],
            {"encoder_reversed": "the right encoder", "gyro_scale": "reads 0.9"},
        ),
        (["motor_reversed"], {"motors_swapped": "the left motor runs backwards"}),
        (
            ["motors_swapped", "twist_scale"],
            {"twist_scale": "0.8 of the speed", "motors_swapped": "motors are swapped"},
        ),
        (
            ["odometry_sign", "command_scale"],
            {"odometry_sign": "turns the wrong way", "command_scale": "0.49 of its commanded"},
        ),
        (
            [right("encoder", -0.15), "deadband"],
            {"encoder": "right encoder reads 15", "deadband": "rad/s"},
        ),
        ([Fault("corridor", 1.0, place=(-1e3, 1e3, -1e3, 1e3))], {"encoder": "left encoder"}),
        ([right("dragging_wheel", 0.12)], {"weak_wheel": "the right wheel reaches 0.8"}),
        ([Fault("latency", 2.9)], {"latency": "2 s or more, where the fit ends at its cap"}),
    ],
)
def test_each_cause_is_named_and_nothing_else(faults, expected):
    model = fitted(*faults)
    assert causes(model) == list(expected)
    for fault in model.faults:
        assert expected[fault.cause] in fault.description
        assert "either" not in fault.description and not fault.fix
    assert "topics" not in model.blind


@pytest.mark.parametrize("base", ["differential", "omnidirectional", "car"])
def test_a_healthy_robot_has_none(base):
    model = fitted(base=base, drive=Drive(angular_gain=0.88))
    assert model.faults == ()
    assert {"gyro_sign", "command_scale", "latency"} <= {*model.ruled_out}


def test_a_fault_of_one_place_or_of_left_turns_is_not_standing():
    assert fitted("corridor", "slippery", Fault("left_turn", 0.3), seconds=180).faults == ()


def test_the_multipliers_mend_the_odometry():
    faults = Fault("wheel_radius", 0.06), Fault("wheel_separation", 0.15), right("unequal_wheels")
    model = fitted(*faults, seconds=240, noise="independent")
    assert causes(model) == ["wheel_radius", "unequal_wheels", "wheel_separation"]
    assert fix_of(model) == pytest.approx([1.15, 0.94, 0.94 * 0.97], rel=0.005)
    stated = float(re.search(r"± (\S+)\.", model.faults[2].advice)[1])
    assert abs(fix_of(model)[0] - 1.15) < 3 * stated < 0.01
    assert "the right wheel is" in model.faults[1].description
    assert "skid-steer" in model.faults[2].advice

    scenario, fix = Scenario(100, 8, faults, "none"), tuple(fix_of(model))
    assert drift(scenario) > 10 * drift(replace(scenario, multipliers=fix))
    assert fitted(*faults, multipliers=fix).faults == ()


@pytest.mark.parametrize(
    ("fault", "without", "cause", "witness"),
    [
        ("gyro_scale", NO_MAP, "wheel_separation", "Localisation"),
        ("encoder", NO_MAP + NO_GYRO, "weak_wheel", "A gyro"),
        ("motor_reversed", NO_MAP + NO_GYRO + ("wheel_",), "encoder_reversed", "A gyro"),
    ],
)
def test_two_sources_give_both_causes_and_the_sensor_that_would_tell(
    fault, without, cause, witness
):
    model = fitted(fault, without=without)
    (found,) = model.faults
    assert (found.cause, found.description.split()[0]) == (cause, "either")
    assert found.advice.startswith(f"{witness} would tell")
    assert "wheel_radius" in model.diagnosis().unchecked


def test_a_gyro_in_degrees_needs_no_third_source():
    log = logged()
    (fault,) = calibrate(
        [replace(log, channels={"gyro_wz": np.degrees(log.channels["gyro_wz"])})]
    ).faults
    assert fault.cause == "gyro_scale" and "degrees" in fault.advice


@pytest.mark.parametrize("recognised", [True, False])
def test_a_car_gets_its_steering_gain_and_offset(recognised):
    log = logged(base="car", drive=Drive(linear_gain=1, angular_gain=1))
    if recognised:  # its steering is slow, and its yaw rate follows its speed at once
        base = dynamics(base="car", vx=Response(lag=0.45), wz=Response(latency=0.1, lag=0.1))
        log = drive((log.command_time, log.command), base, noise=0.003)
    # A steering servo that needs these commands for the same path has this gain and offset.
    log.command[:, 2] = (log.command[:, 2] - 0.15 * log.command[:, 0]) / 0.7
    fault = calibrate([log]).faults[-1]
    assert (fault.cause, "steering" in fault.description) == ("command_scale", recognised)
    numbers = re.search(r"gain of (\S+) .* offset of (\S+)", str(fault)).groups()
    assert [*map(float, numbers)] == pytest.approx([0.7, 0.15], abs=0.02)


@pytest.mark.parametrize(("faults", "found"), [((), []), (("dragging_wheel",), ["weak_wheel"])])
def test_open_loop_odometry_is_judged_by_its_wheels(faults, found):
    run = simulate(Scenario(100, 7, faults))
    log = replace(run.motion_log(channels=True), twist=np.roll(run.trace.command, 1, axis=0))
    assert causes(calibrate([log])) == found


@pytest.mark.parametrize(
    ("fault", "words"),
    [(Fault("latency", 0.2), "latency rose from 0."), (right("dragging_wheel", 0.12), "right")],
)
def test_a_change_since_calibration_is_a_fault_and_leaves_no_residual(fault, words):
    healthy, log = fitted(), logged(fault)
    model = reconciled(healthy, fitted(fault))
    (found,) = model.faults
    assert words in found.description and "calibrate again" in model.notes[-1]

    def misfit(model):
        prediction = Predictor(model).step(log)
        return np.sqrt(np.mean(prediction.residual[prediction.valid[:, 1], 1] ** 2))

    assert misfit(model) < 0.035 < misfit(healthy) / 2


def test_a_saved_fault_stands_until_a_run_rules_it_out(tmp_path):
    fitted("gyro_sign", "latency").save(tmp_path / "model.yaml")
    model = NominalModel.load(tmp_path / "model.yaml")
    assert model == fitted("gyro_sign", "latency")
    unseen = replace(fitted(), ruled_out=("latency",))
    assert "gyro_sign" in causes(reconciled(model, unseen))
    model = fitted("gyro_sign")
    assert reconciled(model, fitted()).faults == ()
    assert reconciled(model, fitted()).sources["gyro_wz"].gain.wz > 0
    assert reconciled(model, model) == model
