"""Stalls, jumps, swings and delays happen as stated, where the truth says."""

from dataclasses import replace

import numpy as np
import pytest

from rim_detector.arrays import stretches
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.region import Region
from rim_detector.sim import ranging
from rim_detector.sim.floor import Box
from rim_detector.sim.layout import laid_out
from rim_detector.sim.office import Drive, Fault, Robot, Scenario, simulate
from scenarios import kinds

IDEAL = Drive(latency=0, lag=0, linear_gain=1, angular_gain=1)
STRIP, ZONE = Box(1.0, 1.3, -1, 1), Box(1.0, 4.0, -1, 1)


def driven(fault, *legs):
    """A noiseless robot from the origin. Each leg is vx, wz and seconds."""
    robot = Robot(Scenario(60, faults=[fault], noise="none", drive=IDEAL), (0.0, 0.0, 0.0))
    for vx, wz, seconds in legs:
        for _ in range(round(20 * seconds)):
            robot.step((vx, 0, wz))
    return robot.run()


def test_a_threshold_stalls_the_wheels_once_on_each_pass():
    run = driven(Fault("stuck", place=STRIP), (0.5, 0, 8), (-0.5, 0, 9))
    stuck = run.truth["stuck"]
    assert np.diff(stretches(stuck)).tolist() == [[60], [60]]
    assert not run.trace.wheel_speed[stuck].any() and not run.trace.velocity[stuck].any()
    assert np.abs(run.trace.pose[stuck, 0] - 1.15).max() < 0.15


def test_a_sill_costs_speed_while_on_it():
    run = driven(Fault("sill", place=STRIP), (0.5, 0, 5))
    assert run.trace.twist[run.truth["sill"], 0] == pytest.approx([0.3] * 20)
    assert run.trace.twist[-1, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(("vx", "wz", "turns"), [(0, -0.35, 0), (0, 0.45, 0.45), (0.2, 0.3, 0.3)])
def test_stiction_stops_only_slow_turns_on_the_spot(vx, wz, turns):
    run = driven("stiction", (vx, wz, 2))
    assert run.trace.twist[-1, 2] == pytest.approx(turns)
    assert run.truth["stiction"][-1] == (turns == 0)


def test_reverse_stops_until_the_robot_has_driven_forward():
    run = driven("reverse_limit", (-0.2, 0, 3), (0.3, 0, 2), (-0.2, 0, 3))
    x = run.trace.pose[:, 0]
    assert [-x[60], x.max() - x[-1]] == pytest.approx([0.16, 0.16], abs=0.01)
    assert len(run.spans("reverse_limit")) == 2


def test_a_judder_keeps_the_mean():
    run = driven(Fault("judder", place=ZONE, frequency=2), (0.5, 0, 10))
    speed = run.trace.twist[run.truth["judder"], 0]
    assert (speed.mean(), speed.std()) == pytest.approx((0.5, 0.15 / np.sqrt(2)), rel=0.02)
    assert speed[10:] == pytest.approx(speed[:-10])
    turns = driven(Fault("turn_judder", frequency=1), (0, -0.3, 3), (0, 0.7, 3)).trace.twist[:, 2]
    assert (np.ptp(turns[20:60]), np.ptp(turns[80:])) == pytest.approx((0.18, 0))


def test_commands_come_later_in_a_dead_zone_only():
    run = driven(Fault("dead_zone", place=ZONE), (0.5, 0, 4), (0.3, 0, 10), (0.5, 0, 2))
    sent, followed = (
        np.flatnonzero(np.diff(c[1:, 0])) for c in (run.trace.command, run.trace.delayed)
    )
    assert (followed - sent).tolist() == [1 + 12, 1]


@pytest.mark.parametrize("size", [2, 0.35])
def test_localisation_jumps_back_and_forth(size):
    run = driven(Fault("localisation_jumps", size, place=ZONE, frequency=0.47), (0.5, 0, 10))
    steps = np.diff(run.trace.localised[:, 0] - run.trace.pose[:, 0])
    jumps = steps[np.abs(steps) > 0.1]
    assert jumps == pytest.approx([-size, size] * 3, abs=0.03)
    assert np.abs(np.diff(run.trace.odom[:, 0])).max() < 0.03


def test_a_wrap_moves_the_odometrys_pose_alone():
    run = driven(Fault("counter_wrap", 5), (0.5, 0, 20.25))
    steps = np.diff(run.trace.odom[:, 0], prepend=0)
    assert steps[run.truth["counter_wrap"]] == pytest.approx([-4.975] * 2)
    assert run.trace.twist[:, 0].min() >= 0
    assert np.abs(run.trace.localised - run.trace.pose).max() < 0.1


def test_emergency_stops_come_every_one_to_five_minutes():
    run = simulate(Scenario(1800, faults=["emergency_stops"]))
    gaps = np.diff([start for start, _ in run.spans("emergency_stops")])
    assert len(gaps) > 4 and gaps.min() > 60 and gaps.max() < 300
    for start, stop in stretches(run.truth["emergency_stops"]):
        assert not run.trace.twist[start + 8 : stop].any()


@pytest.mark.parametrize("name", kinds.TROUBLES)
def test_errands_meet_each_trouble_and_keep_clear_of_walls(name):
    fault = kinds.TROUBLES[name].fault
    run = simulate(Scenario(600, 2, [fault]))
    assert len(run.spans(fault.name)) >= 3
    assert ranging.distances(run.trace.pose[::20], ranging.SCAN_BEARINGS[::6]).min() > 0.3


def test_the_seed_sets_place_and_frequency():
    faults = [laid_out(Scenario(seed=seed, faults=["judder"]))[0] for seed in range(20)]
    assert len({fault.place for fault in faults}) > 4
    frequencies = [fault.frequency for fault in faults]
    assert 0.4 < min(frequencies) < 1 < 2 < max(frequencies) < 2.5


def test_the_benchmark_takes_only_the_right_rim():
    run = simulate(Scenario(600, 2, ["stuck"]))
    trial, box = kinds.Trial("stuck", run, []), run.places["stuck"]
    there = Region.interval("x", box.x0 - 0.4, box.x1 + 0.4).intersection(
        Region.interval("y", box.y0 - 0.4, box.y1 + 0.4)
    )
    third = run.spans("stuck")[2][1]
    rim = Rim(1, Stage.CONFIRMED, there, kind=Kind.EVENTS, size={"stall": 1}, confirmed_at=third)
    assert kinds.score(trial, [rim]) == (None, 3)
    wrong = {
        "several RIMs": [rim, rim],
        "kind": [replace(rim, kind=Kind.SHIFT)],
        "features": [replace(rim, region=there.marginal([0]))],
        "place": [replace(rim, region=replace(there, shape=400 * there.shape))],
    }
    assert [kinds.score(trial, rims).miss for rims in wrong.values()] == list(wrong)
