"""The office robot does what its scenario says."""

import numpy as np
import pytest

from rim_detector.errors import RimError
from rim_detector.sim import floor, ranging
from rim_detector.sim.dynamics import LOW_VOLTAGE, MAX_CURVATURE
from rim_detector.sim.office import Drive, Fault, Robot, Scenario, simulate
from rim_detector.sim.scenario import BASES

IDEAL = Drive(latency=0, lag=0, linear_gain=1, angular_gain=1)


def driven(command, **scenario):
    """A noiseless robot under one command, inside the main corridor."""
    robot = Robot(Scenario(3, **{"noise": "none", "drive": IDEAL, **scenario}), (8.0, 5.4, 0.0))
    while not robot.done:
        robot.step(command)
    return robot.run()


def test_a_seed_fixes_the_run():
    first, again, other = (simulate(Scenario(30, seed)).trace.pose for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 1


@pytest.mark.parametrize("base", BASES)
def test_errands_keep_clear_of_walls_and_cross_the_corridor(base):
    for seed in range(10):
        run = simulate(Scenario(seed=seed, base=base, faults=["corridor"]))
        assert ranging.distances(run.trace.pose[::10], ranging.SCAN_BEARINGS).min() > 0.3
        assert len(run.spans("corridor")) >= 2
        assert run.truth["corridor"].mean() < 0.35
        assert np.abs(run.trace.localised - run.trace.pose).max() < 0.2
        assert run.trace.twist[:, 1].any() == (base == "omnidirectional")
        assert not run.trace.twist[100:].any(axis=1).all()


def test_a_car_cannot_turn_on_the_spot():
    assert not driven((0, 0, 1), base="car").trace.twist.any()
    assert driven((0.2, 0, 1), base="car").trace.twist[-1, 2] == pytest.approx(0.2 * MAX_CURVATURE)


def test_latency_lag_and_gain():
    run = driven((0, 0, 0.2), drive=Drive(latency=0.2, lag=0.3, angular_gain=0.9))
    expected = 0.18 * (1 - np.exp(-np.maximum(run.time - 0.2, 0) / 0.3))
    np.testing.assert_allclose(run.trace.twist[:, 2], expected, atol=1e-9)


def test_speed_and_acceleration_limits():
    run = driven((5, 0, 0))
    np.testing.assert_allclose(run.trace.twist[:, 0], np.minimum(run.time, 0.8), atol=1e-9)
    assert run.trace.pose[-1, 0] - 8 == pytest.approx(0.32 + 0.8 * (run.time[-1] - 0.8))


def test_the_base_stops_when_commands_time_out():
    robot = Robot(Scenario(2, noise="none", drive=IDEAL))
    robot.step((0.1, 0, 0))
    while not robot.done:
        robot.step(None)
    run = robot.run()
    assert run.trace.twist[[10, 12], 0] == pytest.approx([0.1, 0])
    assert run.motion_log().command_time.tolist() == [0]


@pytest.mark.parametrize(
    ("fault", "command", "odometry", "real"),
    [
        ("corridor", (0.4, 0), (0.39, 0.05), (0.4, 0)),
        ("left_turn", (0.4, 0.2), (0.38, 0.19), (0.38, 0.19)),
        ("left_turn", (0.4, -0.2), (0.4, -0.2), (0.4, -0.2)),
        (Fault("slippery", place=floor.MAIN_CORRIDOR), (0.4, 0.2), (0.4, 0.2), (0.32, 0.16)),
        ("weak_turns", (0.4, -0.2), (0.4, -0.15), (0.4, -0.15)),
        (Fault("dragging_wheel", 0.2), (0.4, 0), (0.36, 0.2), (0.36, 0.2)),
    ],
)
def test_faults_have_their_stated_effect(fault, command, odometry, real):
    run = driven((command[0], 0, command[1]), faults=[fault])
    assert run.trace.twist[-1, ::2] == pytest.approx(odometry)
    assert run.trace.velocity[-1, ::2] == pytest.approx(real)
    assert run.gyro[-20:].mean() == pytest.approx(real[1], abs=0.01)
    left, right = run.trace.wheel_speed[-1] * 0.08
    assert ((left + right) / 2, (right - left) / 0.4) == pytest.approx(odometry)
    (truth,) = run.truth.values()
    assert truth[-1] == (odometry != command or real != command)


def test_faults_combine_and_keep_to_their_times():
    run = simulate(Scenario(faults=[Fault("weak_turns", start=20, end=50), "left_turn"]))
    assert run.spans("weak_turns") == [[20, 49.95]]
    np.testing.assert_array_equal(run.truth["left_turn"], run.trace.delayed[:, 2] > 0)
    assert len(run.spans("left_turn")) > 30  # small steering corrections count


def test_controller_faults_show_in_the_commands():
    def roughness(*faults):
        return np.abs(np.diff(simulate(Scenario(faults=faults)).trace.command[::6], axis=0)).mean(0)

    assert roughness("oscillation")[2] > 1.5 * roughness()[2]
    assert roughness("stop_and_go")[0] > 3 * roughness()[0]


def test_the_battery_runs_low_and_is_recharged():
    run = simulate(Scenario(700, faults=["low_battery"], battery_life=600, charge=0.8))
    low = run.truth["low_battery"]
    assert 0.1 < low.mean() < 0.5 and not low[-1]
    np.testing.assert_array_equal(low[1:], run.trace.voltage[:-1] < LOW_VOLTAGE)
    assert 0.3 < simulate(Scenario(faults=["low_battery"])).truth["low_battery"].mean() < 0.7


@pytest.mark.parametrize(
    ("noise", "sd", "lag_one", "heavy"),
    [
        ("realistic", 0.016, 0.58, True),
        ("independent", 0.016, 0, False),
        ("correlated", 0.016, 0.95, False),
        ("alternating", 0.024, -0.87, False),
        ("heavy_tailed", 0.016, 0, True),
        ("drifting", 0.016, 0.32, False),
    ],
)
def test_noise_kinds(noise, sd, lag_one, heavy):
    trace = simulate(Scenario(1200, noise=noise)).trace
    error = (trace.twist - trace.driven)[trace.driven[:, 0] > 0.45, 0]
    assert error.std() == pytest.approx(0.9 * sd, rel=0.15)
    assert np.corrcoef(error[1:], error[:-1])[0, 1] == pytest.approx(lag_one, abs=0.05)
    assert (np.mean(error**4) / error.var() ** 2 > 6) == heavy


def test_rays_agree_with_small_steps():
    poses, bearings = simulate(Scenario(60)).trace.pose[::100], np.linspace(-3, 3, 11)
    steps, walls = np.arange(0, 25, 0.001), floor.walls()
    for (x, y, yaw), ranges in zip(poses, ranging.distances(poses, bearings), strict=True):
        for bearing, found in zip(yaw + bearings, ranges, strict=True):
            columns = ((x + steps * np.cos(bearing)) / floor.CELL).astype(int).clip(0, 89)
            rows = ((y + steps * np.sin(bearing)) / floor.CELL).astype(int).clip(0, 54)
            assert found == pytest.approx(steps[walls[rows, columns].argmax()], abs=0.002)


def test_a_robot_driven_off_the_floor_sees_nothing():
    assert not ranging.distances(np.array([[-5.0, 3, 0], [np.nan, 0, 0]]), np.zeros(1)).any()


@pytest.mark.parametrize(
    "bad",
    [{"duration": np.nan}, {"duration": 1e9}, {"seed": -1}, {"base": "boat"}, {"faults": ["x"]}],
)
def test_a_bad_scenario_is_refused(bad):
    with pytest.raises(RimError):
        Scenario(**bad)
