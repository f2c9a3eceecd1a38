"""Jumps of either pose and Nav2's failures are events, and ordinary corrections are not."""

import math

import numpy as np
import pytest
from observe import robot
from observe.robot import START, STORE, align, events, merged, ns, transform
from observe.test_bags import NAMES, write

from rim_detector.observations import Observations
from rim_detector.observe.geometry import Pose
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import pick_topics
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import observe_bag
from rim_detector.settings import Settings

RATE, SPEED = 20, 0.5
TIME = np.arange(40 * RATE) / RATE
NAVIGATE, SPIN = "navigate_to_pose/_action/status", "spin/_action/status"
EXECUTING, SUCCEEDED, CANCELED, ABORTED = 2, 4, 5, 6


def between(start, end=math.inf):
    return (start <= TIME) & (end > TIME)


def straight(speed=SPEED):
    """The x, y and yaw of a drive along y = 1."""
    x = np.cumsum(speed * np.ones(len(TIME))) / RATE
    return np.column_stack([x, np.ones(len(TIME)), np.zeros(len(TIME))])


def drive(odom, localised, fixes=slice(None, None, 4), speed=SPEED):
    """map→odom changes at the rows `fixes`, and is repeated at 10 Hz between them."""
    stream, anchor, fixed = [], None, np.zeros(len(TIME), bool)
    fixed[fixes], rng = True, np.random.default_rng(1)
    for row, (time, vx) in enumerate(zip(START + TIME, speed * np.ones(len(TIME)), strict=True)):
        if fixed[row]:
            where, local = (
                Pose(complex(*p[row, :2]), np.exp(1j * p[row, 2])) for p in (localised, odom)
            )
            position, heading = where.compose(local.inverse())
            anchor = position.real, position.imag, np.angle(heading)
        if anchor and (fixed[row] or row % 2 == 0):
            stream.append(transform("map", "odom", *anchor, time))
        command, twist = (
            ns(linear=ns(x=x, y=0.0), angular=ns(z=0.0)) for x in (vx, vx + rng.normal(0, 0.005))
        )
        pose, header = ns(pose=robot.pose(*odom[row])), robot.header(time, "odom")
        message = ns(header=header, child_frame_id="base_link", pose=pose, twist=ns(twist=twist))
        stream += [("command", command, time), ("odometry", message, time)]
    return stream


def noisy(truth, sd=0.02):
    return truth + np.random.default_rng(0).normal(0, [sd, sd, sd / 2], truth.shape)


def jump_times(rows):
    return [TIME[column == 1].tolist() for column in rows.places.jumps.T]


def misplaced(rows, truth):
    return np.abs(rows.places.pose[1:, 0] - truth[1:, :2] @ [1, 1j])


@pytest.mark.parametrize(
    "jump", [(2, 0, 0), (0.35, 0, 0), (-0.35, 0, 0), (0, 0.35, 0), (0, 0, 0.35)]
)
def test_a_jump_and_back_is_two_events_and_moves_neither_place_nor_speed(jump):
    truth = straight()
    localised = noisy(truth, 0.01) + np.outer(between(10, 14), jump)
    rows = align(drive(truth, localised, slice(None, None, 10)))
    assert jump_times(rows) == [[10, 14], []]
    assert misplaced(rows, truth).max() < 0.06
    assert np.nanmax(np.abs(rows.places.surplus)) < 0.07
    assert np.isfinite(rows.places.surplus[between(17)]).all()
    assert len(set(rows.places.frames[2:])) == 1


def test_a_localiser_that_jumps_from_the_start_is_not_excused_for_good():
    truth = straight()
    rows = align(drive(truth, truth + np.outer(TIME // 2 % 2, (0, 1, 0))))
    assert jump_times(rows) == [list(range(4, 40, 2)), []]


def test_a_jump_that_stays_is_accepted_and_a_late_return_is_known_as_one():
    truth = straight()
    rows = align(drive(truth, truth + np.outer(between(5, 30), (0, 2, 0))))
    assert jump_times(rows) == [[5, 30], []]
    np.testing.assert_allclose(misplaced(rows, truth), 2.0 * between(20, 30)[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("grip", "sd", "fixes"),
    [
        (1, 0.04, slice(None, None, 10)),  # AMCL
        (0.95, 0.03, slice(None, None, 80)),  # slow fixes
        (0.9, 0.02, np.flatnonzero(~between(10, 18))[::10]),  # a long gap
        (1, 0.02, slice(300, None, 4)),  # a late first fix
        (0.5, 0.02, slice(None, None, 10)),
        (0.0, 0.01, slice(None, None, 12)),
        (0.2, 0.02, slice(None, None, 30)),
    ],
)
def test_an_ordinary_localiser_gives_no_event(grip, sd, fixes):
    truth = straight(SPEED * np.where(between(10, 20), grip, 1))
    rows = align(drive(straight() + np.array([5, 5, 0]), noisy(truth, sd), fixes))
    assert jump_times(rows) == [[], []]
    assert (rows.places.jumps[between(25)] == 0).all()
    assert misplaced(rows, truth)[-100:].max() < 0.2
    if grip == 0.5:
        assert rows.places.surplus[between(12, 20), 0].mean() == pytest.approx(-0.25, abs=0.03)


@pytest.mark.parametrize("standing", [False, True])
def test_a_pose_that_was_given_is_taken_at_once(standing):
    speed = SPEED * ~(between(10, 25) & standing)
    truth = straight(speed) + np.outer(between(20), (3, 3, 0))
    stream = drive(straight(speed), truth, speed=speed)
    given = [] if standing else [("initialpose", ns(), START + 19.9)]
    observed, _ = robot.observe(merged(stream, given))
    assert not (observed.events[:, 1:] == 1).any()
    np.testing.assert_allclose(robot.column(observed, "y"), truth[:, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("jump", "delay", "spike"), [(0.35, 0.2, True), (-2, 3, False), (40, 0, True), (2, -0.1, False)]
)
def test_a_jump_of_the_odometry_is_not_blamed_on_localisation(jump, delay, spike):
    truth, offset = straight(), np.array([jump, 0, 0])
    odom = truth + np.outer(between(10), offset)
    localised = noisy(truth, 0.005) + odom - truth - np.outer(between(10 + delay), offset)
    stream = drive(
        odom, localised, slice(None, None, 2), SPEED + spike * jump * RATE * (TIME == 10)
    )
    rows = align(stream)
    assert jump_times(rows) == [[], [10]]
    assert misplaced(rows, truth).max() < 0.05
    assert np.nanmax(np.abs(rows.places.surplus)) < 0.05
    assert len(set(rows.places.frames[2:])) == 1
    told = robot.problems(robot.observe(stream)[1])
    assert "odometry jumps: 1" in told
    assert "localisation" not in told


def test_a_late_correction_is_excused_and_none_at_all_starts_an_epoch(monkeypatch):
    odom = straight() + np.outer(between(5), (0, 3, 0))
    rows = align(drive(odom, odom - np.outer(between(30), (0, 3, 0))))
    assert jump_times(rows) == [[], [5]]
    assert misplaced(rows, straight()).max() < 0.05
    monkeypatch.setattr("rim_detector.observe.excursions._REMEMBERED", 20.0)
    frames = align(drive(odom, odom)).places.frames
    assert frames[-1].epoch == frames[2].epoch + 1


def test_a_jump_that_could_be_slip_is_no_speed_and_its_return_is_known():
    truth = straight()
    rows = align(
        drive(
            truth,
            noisy(truth, 0.005) - np.outer(between(10, 14), (0.45, 0, 0)),
            slice(None, None, 20),
        )
    )
    assert jump_times(rows) == [[14], []]
    assert misplaced(rows, truth)[between(14)[1:]].max() < 0.05
    assert np.nanmax(np.abs(rows.places.surplus)) < 0.05


def test_a_pose_that_is_updated_less_often_than_it_is_sent_does_not_jump():
    odom = np.repeat(straight(1.0)[::10], 10, axis=0)
    assert jump_times(align(drive(odom, odom, speed=1.0))) == [[], []]


def status(role, time, **goals):
    def make(name, **fields):
        return STORE.types[name.replace("/", "/msg/")](**fields)

    def entry(name, state):
        uuid = make("unique_identifier_msgs/UUID", uuid=np.full(16, ord(name), np.uint8))
        stamp = make("builtin_interfaces/Time", sec=0, nanosec=0)
        info = make("action_msgs/GoalInfo", goal_id=uuid, stamp=stamp)
        return make("action_msgs/GoalStatus", goal_info=info, status=state)

    entries = [entry(*goal) for goal in goals.items()]
    return role, make("action_msgs/GoalStatusArray", status_list=entries), START + time - 0.01


NAV2 = [
    status(NAVIGATE, 1, a=ABORTED, b=EXECUTING),  # a is from before
    status(NAVIGATE, 5, a=ABORTED, b=EXECUTING, c=EXECUTING),
    status(NAVIGATE, 5.05, a=ABORTED, b=ABORTED, c=EXECUTING),  # preempted
    status(SPIN, 15, s=EXECUTING),
    status(SPIN, 17, s=SUCCEEDED),
    status(SPIN, 20, s=SUCCEEDED, t=EXECUTING),
    status(SPIN, 21, s=SUCCEEDED, t=ABORTED),
    status(NAVIGATE, 22, a=ABORTED, b=ABORTED, c=ABORTED),
    status(NAVIGATE, 23, b=ABORTED, c=ABORTED, d=EXECUTING),
    status(NAVIGATE, 25, b=ABORTED, c=ABORTED, d=CANCELED),
]


def event(observed, name):
    return observed.events[:, observed.schema.events.index(name)]


def test_aborts_and_recoveries_count_once_and_parking_is_no_evidence():
    speed = SPEED * between(0, 10)
    stream = merged(drive(straight(speed), straight(speed), speed=speed), NAV2)
    observed, observer = robot.observe(stream)
    assert TIME[event(observed, "goal_aborted") == 1].tolist() == [22]
    assert TIME[event(observed, "recovery") == 1].tolist() == [15, 20]
    assert observed.seen[between(1, 22)].all()
    assert not observed.seen[between(25)].any()
    assert np.isfinite(robot.column(observed, "x")).all()
    assert "status" not in robot.problems(observer)
    assert np.isnan(robot.observe(events())[0].events[:, 3:]).all()


def test_events_and_places_do_not_depend_on_the_flushes():
    odom = straight() + np.outer(between(30), (1, 0, 0))
    stream = merged(drive(odom, noisy(straight()) + np.outer(between(10, 14), (2, 0, 0))), NAV2)
    often, once = (
        Observations.concatenate(robot.feed(Observer(Settings(), robot.model()), stream, every))
        for every in (23, 10**6)
    )
    assert np.nansum(once.events[:, 1:], axis=0).tolist() == [2, 1, 1, 2]
    np.testing.assert_array_equal(often.events, once.events)
    np.testing.assert_allclose(often.context, once.context)


def test_status_topics_are_found_in_a_bag(tmp_path):
    names = {role: f"/r1/{role}" for role in (NAVIGATE, SPIN)} | {"other": f"/r2/{SPIN}"}
    names |= {role: f"/r1{name}" for role, name in NAMES.items()}
    write(tmp_path / "bag", merged(events(), NAV2, [status("other", 9, z=EXECUTING)]), names=names)
    with Bag(tmp_path / "bag", Settings()) as bag:
        batches = list(observe_bag(bag, Observer(Settings(), robot.model())))
    observed = Observations.concatenate(batches)
    assert observed.time[event(observed, "recovery") == 1] == pytest.approx([15, 20])
    assert (event(observed, "recovery")[observed.time < 15] == 0).mean() > 0.8
    assert np.nansum(event(observed, "goal_aborted")) == 1


@pytest.mark.parametrize(("setting", "found"), [("", "/r/"), ("nav", "/r/nav/"), ("none", None)])
def test_the_namespace_of_nav2_can_be_named(setting, found):
    graph = [("/r/base/odom", "nav_msgs/msg/Odometry"), ("/r/cmd_vel", "geometry_msgs/msg/Twist")]
    graph += [(home + SPIN, "action_msgs/msg/GoalStatusArray") for home in ("/", "/r/", "/r/nav/")]
    topic = pick_topics(graph, robot.settings(topics__navigation=setting), "/r").topics.get(SPIN)
    assert (topic and topic.name) == (found and found + SPIN)
