import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ruamel.yaml import YAML

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind
from rim_detector.fault import StandingFault
from rim_detector.fleet import levels, robots
from rim_detector.fleet.analysis import analyse
from rim_detector.fleet.evidence import Evidence, Reducer
from rim_detector.fleet.exports import write_masks, write_rims
from rim_detector.fleet.pool import FineWindow, Pool
from rim_detector.fleet.result import Blame
from rim_detector.fleet.scan import clearest_disc
from rim_detector.fleet.stretches import Survey
from rim_detector.model.calibration import calibrate
from rim_detector.observations import Observations, Schema, State, Status
from rim_detector.settings.detect import DetectSettings
from rim_detector.settings.masks import MaskSettings
from rim_detector.sim.fleet import FleetScenario, Trouble
from rim_detector.sim.floor import Box
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate

pytestmark = pytest.mark.xdist_group("fleet_analysis")
WATCHING = Status(State.WATCHING, "watching")
MIDDLE, WEST, EAST = Box(8, 10, 4.4, 6.4), Box(4.4, 6.4, 3, 4.6), Box(11.4, 13.4, 3, 4.6)
LATE = Fault("latency", 0.2)
TROUBLED = FleetScenario(
    robots=4,
    days=6,
    duration=120,
    seed=3,
    troubles=(
        Trouble(Fault("slippery", 0.15, place=MIDDLE), since=2),
        Trouble(Fault("stuck", 2, place=Box(4.4, 6.4, 3.6, 3.9))),
        Trouble(Fault("sill", 0.15, place=EAST), robots=(2,)),
        Trouble(Fault("dragging_wheel", 0.08), robots=(1,), since=1, until=4),
        Trouble(LATE, since=3),
    ),
)


@cache
def model_with(*faults):
    return calibrate([simulate(Scenario(90, faults=faults)).motion_log(channels=True)])


@cache
def rows_of(fleet, robot, day):
    """After a release a robot calibrates again, so that its residuals show no latency."""
    scenario = fleet.scenario(robot, day)
    model = model_with(*(one for one in scenario.faults if one == LATE))
    return observations(simulate(scenario), model, features=7), model


def evidence(fleet, map_of=lambda robot: "office"):
    runs = {f"r{robot}": [] for robot in range(fleet.robots)}
    for robot, day in np.ndindex(fleet.robots, fleet.days):
        rows, model = rows_of(fleet, robot, day)
        reducer = Reducer(f"{robot}-{day}", fleet.start(robot, day))
        reducer.add(replace(rows, schema=replace(rows.schema, map_id=map_of(robot))), model)
        runs[f"r{robot}"].append(reducer.take(WATCHING))
    return runs


@pytest.fixture(scope="module")
def fleet():
    return analyse(evidence(TROUBLED))


def at(fleet, box):
    x, y = np.reshape(box, (2, 2)).mean(axis=1)
    near = [one for one in fleet.rims if one.rim.is_place]
    (found,) = (one for one in near if np.hypot(*one.rim.region.center[:2] - (x, y)) < 1)
    return found


def day(time):
    return int((time - TROUBLED.start(0, 0)) // 86_400)


def test_a_new_place_and_a_threshold_are_the_floors(fleet):
    slip, stall = at(fleet, MIDDLE), at(fleet, WEST)
    assert (slip.blame, slip.rim.cause, day(slip.since), slip.until) == ("floor", "slip", 2, None)
    assert (stall.blame, stall.rim.kind, stall.since) == ("floor", Kind.EVENTS, None)
    assert slip.robots == ("r0", "r1", "r2", "r3") and len(fleet.rims) == 5


def test_a_place_that_other_robots_pass_well_is_the_robots(fleet):
    assert (at(fleet, EAST).blame, at(fleet, EAST).robots) == (Blame.ROBOT, ("r2",))
    assert fleet.robots[0].name == "r2"


def test_a_weak_wheel_has_an_onset_and_a_repair(fleet):
    (weak,) = (one for one in fleet.rims if one.rim.cause == "weak_wheel")
    assert (weak.blame, weak.robots, day(weak.since), day(weak.until)) == ("robot", ("r1",), 1, 4)
    assert [one.kind for one in fleet.changes if one.rim == weak.rim.id] == ["onset", "repair"]


def test_a_release_shows_although_each_model_has_taken_it_up(fleet):
    (late,) = (one for one in fleet.rims if one.rim.kind is Kind.DELAY)
    (change,) = (one for one in fleet.changes if one.rim == late.rim.id)
    assert (change.kind, day(change.time), len(change.robots)) == ("release", 3, 4)
    assert late.rim.size["wz"] == pytest.approx(0.2, abs=0.04)
    content = json.loads(json.dumps(fleet.content(), allow_nan=False))
    assert content["rims"][late.rim.id - 1]["since"] == change.time
    assert change.description in fleet.text()


def test_nav2_gets_the_floors_places_alone(fleet, tmp_path):
    for path, values in zip(
        write_masks(tmp_path, fleet, MaskSettings()), [(90, 255), (50, 0)], strict=True
    ):
        about = YAML(typ="safe").load(path)
        _, size, _, pixels = (tmp_path / about["image"]).read_bytes().split(b"\n", 3)
        cells = np.frombuffer(pixels, np.uint8).reshape([*map(int, size.split())][::-1])[::-1]
        points = np.subtract([(9, 5.4), (12.4, 3.8)], about["origin"][:2]) / about["resolution"]
        assert tuple(cells[tuple(points.astype(int).T[::-1])]) == values


def test_a_new_robot_knows_the_floor_on_its_own_map_alone(fleet, tmp_path):
    write_rims(tmp_path / "rims.yaml", fleet)
    rows, _ = rows_of(TROUBLED, 0, 5)
    for map_id, known in (("office", {"slip", "stuck"}), ("depot", set())):
        detector = Detector()
        detector.restore(tmp_path / "rims.yaml")
        detector.add(replace(rows[:200], schema=replace(rows.schema, map_id=map_id)))
        assert {rim.cause for rim in detector.findings()} == known


PATCH = FleetScenario(2, 2, 120, 4, (Trouble(Fault("slippery", 0.15, place=MIDDLE)),))


def test_two_maps_are_never_pooled_and_one_robots_runs_do_not_blame_the_floor():
    fleet = analyse(evidence(PATCH, lambda robot: f"../map {robot}"))
    found = {(one.site, one.blame, one.robots) for one in fleet.rims}
    assert found == {("_map_0", "unclear", ("r0",)), ("_map_1", "unclear", ("r1",))}


def test_a_drifting_frame_gives_no_place():
    fleet = analyse(evidence(PATCH, lambda robot: ""))
    assert not fleet.sites and not any(one.rim.region.needs_frame for one in fleet.rims)
    assert "drifts" in fleet.problems[0]


def test_neither_the_order_nor_the_workers_nor_a_copy_changes_the_result():
    def remote(function, items):
        tasks = pickle.loads(pickle.dumps([(function, one) for one in items]))
        return pickle.loads(pickle.dumps([call(one) for call, one in tasks]))

    runs = evidence(PATCH)
    fleet = analyse(runs)
    again = analyse({"r1": [*runs["r1"][::-1], runs["r0"][0]], "r0": runs["r0"]}, map=remote)
    assert [one.blame for one in fleet.rims] == [Blame.FLOOR]
    assert [one.robot for one in again.skipped] == ["r1"]
    assert again.content() == fleet.content() | {"skipped": again.content()["skipped"]}


def test_robots_that_were_always_worse_stand_out():
    slow = Trouble(Fault("command_scale", 0.08), robots=(2,))
    turns = Trouble(Fault("left_turn", 0.1), robots=(0,))
    shakes = Trouble(Fault("judder", 0.08, place=Box(0, 99, 0, 99), frequency=0.7), robots=(3,))
    fleet = analyse(evidence(FleetScenario(4, 2, 90, 5, (slow, turns, shakes))))
    found = {(*one.robots, one.rim.kind, one.rim.features) for one in fleet.rims}
    assert found == {("r2", "shift", ()), ("r0", "shift", ("cmd_wz",)), ("r3", "spread", ())}
    assert fleet.robots[-1].name == "r1" and not fleet.changes


def test_of_two_robots_the_far_worse_stands_out():
    slow = Trouble(Fault("command_scale", 0.12), robots=(1,))
    (found,) = analyse(evidence(FleetScenario(2, 1, 90, 5, (slow,)))).rims
    assert (found.robots, found.rim.features) == (("r1",), ())


def test_a_few_passes_show_a_faint_place_and_one_pass_shows_none():
    faint = Trouble(Fault("sill", 0.02, place=MIDDLE))
    fleet = analyse(evidence(FleetScenario(3, 1, 90, 8, (faint,))))
    assert at(fleet, MIDDLE).blame is not Blame.ROBOT and len(fleet.rims) == 1
    once = FleetScenario(1, 1, 60, 8, (Trouble(Fault("sill", 0.1, place=MIDDLE)),))
    assert len(simulate(once.scenario(0, 0)).spans("sill")) == 1
    pool = Pool.of(evidence(once)["r0"][0].segments, DetectSettings())
    disc = clearest_disc(FineWindow.of(pool.window, runs=1))
    assert disc.region.center == pytest.approx([9, 5.4], abs=1.5) and disc.p_value > 0.05


def test_own_residuals_need_no_model_and_a_spell_of_one_run_is_told():
    rng, time = np.random.default_rng(0), np.arange(0, 200, 0.1)
    schema, runs = Schema(("reach",), ("torque",)), {"a": [], "b": []}
    for robot, number in ((robot, number) for robot in runs for number in range(3)):
        reach, torque = np.sin(time / 3), rng.normal(0, 1, len(time))
        torque += 2.0 * (reach > 0.7) * (robot == "a") * (number > 0)
        torque -= 3.0 * (np.abs(time - 90) < 15) * ((robot, number) == ("b", 1))
        reducer = Reducer(f"{robot}{number}", TROUBLED.start(0, number))
        reducer.add(Observations.of(schema, time, reach[:, None], torque[:, None]))
        runs[robot].append(reducer.take(WATCHING))
    found = {
        (r.robots, r.rim.features, day(r.since), r.until and day(r.until))
        for r in analyse(runs).rims
    }
    assert found == {(("a",), ("reach",), 1, None), (("b",), ("time",), 1, 1)}


def test_a_standing_fault_that_one_run_of_many_found_does_not_stand():
    fault = StandingFault("wheel_radius", "small wheels", "")

    def standing(pattern, fault=fault):
        statuses = (replace(WATCHING, faults=(fault,) * (one == "F")) for one in pattern)
        runs = (Evidence("run", time, time, one) for time, one in enumerate(statuses))
        ruled_out = (("wheel_radius" if one == "-" else "latency",) for one in pattern)
        faults, changes = robots.standing(
            [Survey("r", *one, [], 60) for one in zip(runs, ruled_out, strict=True)]
        )
        return len(faults), [(one.kind, one.time) for one in changes]

    assert standing("-?F???") == (0, [])
    assert standing("--?FF?") == (1, [("onset", 3)])
    assert standing("FF?--") == (0, [("repair", 3)])
    assert standing("----F") == (1, [("onset", 4)])
    slight = replace(fault, fix={"left_wheel_radius_multiplier": 1.015})
    assert standing("?-F-?F", slight) == standing("F????F", slight) == (0, [])
    assert standing("--FF", slight) == (1, [("onset", 2)])
    assert standing("F", slight) == (1, [])


def test_a_fleet_that_could_not_see_or_compare_does_not_look_healthy(tmp_path):
    runs = evidence(FleetScenario(2, 1, 120, 6))
    assert (analyse(runs).state, analyse(runs).rims) == (State.WATCHING, ())
    assert analyse({"r0": runs["r0"]}).state is not State.WATCHING
    assert analyse({}).state is State.BLIND
    fault = StandingFault("motors_swapped", "the motors are swapped", "Swap them.")
    blind = Evidence("last", 2e9, 2e9 + 60, Status(State.BLIND, "no model fits", faults=(fault,)))
    fleet = analyse({**runs, "r1": [*runs["r1"], blind], "r2": [tmp_path / "absent"]})
    states = [(one.name, one.state.value, one.faults) for one in fleet.robots]
    assert states == [("r1", "blind", (fault,)), ("r2", "blind", ()), ("r0", "watching", ())]
    assert fleet.state is State.BLIND and len(fleet.skipped) == 1


def test_steps_and_a_trend_are_told_apart():
    time, noise = np.arange(30.0), np.random.default_rng(0).normal(0, 0.1, (30, 1))
    weight, tolerance = np.full((30, 1), 100.0), np.ones(1)
    bump = noise + 2 * ((time >= 10) & (time < 18))[:, None] + 0.5 * (time >= 25)[:, None]
    found = levels.steps(bump, weight, tolerance, z=5)
    assert [one.start for one in found] == [0, 10, 18]
    wear = noise + 0.2 * np.maximum(time - 9, 0)[:, None]
    fit, stairs = levels.trend(time, wear, weight, 0), levels.steps(wear, weight, tolerance, z=5)
    assert fit.start == 10 and fit.change == pytest.approx(4, abs=0.2)
    assert fit.misfit < levels.misfit(stairs, wear, weight)
