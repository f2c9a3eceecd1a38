"""No trouble with time may look like a fault."""

import copy

import numpy as np
import pytest
from observe import robot
from observe.robot import START, assert_healthy, during, events, merged, ns, observe, problems

from rim_detector.observations import Observations, State
from rim_detector.observe.observer import Observer


@pytest.mark.parametrize(
    ("stamp", "problem"),
    [
        (lambda t: 0.0, "stamps of zero"),
        (lambda t: START + t + 15, "15 s ahead"),
        (lambda t: START + t - 96 * 86400, "96 days behind"),
        (lambda t: 5.0, "behind"),
        (lambda t: START + int(t), ""),
        (lambda t: 1 + 0.4 * t, "behind"),  # a slow simulator under a wall clock
        (lambda t: 1 + 3 * t, "behind"),
        (lambda t: START + t - 3600 * (t > 20), "3600 s behind"),
        (lambda t: START + t + 1e6 * (20 < t < 20.07), ""),
    ],
)
def test_stamps_need_not_be_right(stamp, problem):
    stream = events()
    for message, time in robot.odometry(stream):
        robot.restamp(message, stamp(time))
    rows, observer = observe(stream)
    assert_healthy(rows)
    np.testing.assert_allclose(rows.time, START + robot.run().time, atol=1e-6, rtol=0)
    assert observer.overall().state == State.WATCHING
    assert problem in problems(observer)


def test_repeats_and_stragglers_are_dropped():
    stream = events()
    samples = [one for one in robot.odometry(stream)[::10] if one[0].twist.twist.linear.x]
    repeats = [("odometry", message, START + time + 0.01) for message, time in samples]
    stragglers = [("odometry", message, START + time + 0.12) for message, time in samples]
    rows, observer = observe(merged(stream, repeats, stragglers))
    np.testing.assert_allclose(rows.residual, observe(events())[0].residual, atol=1e-9)
    assert f"dropped {len(samples)} messages: odometry out of order" in problems(observer)
    assert f"dropped {len(samples)} messages: odometry repeated" in problems(observer)


def test_a_coarse_clock_loses_no_samples():
    rows, _ = observe(
        [(role, message, round(time * 20) // 2 / 10) for role, message, time in events()]
    )
    assert len(rows) >= len(robot.run().time) - 2
    assert np.abs(np.diff(rows.time)[5:] - 0.05).max() < 0.015
    assert_healthy(rows)


def test_samples_that_arrive_in_pairs_without_stamps_are_all_kept():
    stream = [(role, message, round(time * 20) // 2 / 10) for role, message, time in events()]
    for message, _ in robot.odometry(stream):
        robot.restamp(message, 0)
    rows, observer = observe(stream)
    assert len(rows) == len(robot.run().time)
    assert int(observer.overall().details["missed odometry samples"]) <= 1
    assert_healthy(rows)


def test_short_stalls_are_no_odometry_resets():
    rows = robot.align([(role, m, max(time, time // 3 * 3 + 0.95)) for role, m, time in events()])
    assert len(set(rows.places.frames)) == 1


def test_a_backlog_after_a_stall_is_no_evidence():
    stalled = [(r, m, START + 16 if 10 < t - START < 16 else t) for r, m, t in events()]
    rows, observer = observe(stalled)
    assert_healthy(rows, least=0.6)
    assert not rows.valid[during(rows, 10.01, 17)].any()
    assert "odometry dropouts: 1, of up to 6.0 s" in problems(observer)


def test_lost_samples_are_counted():
    stream = events()
    lost = {id(message) for message, _ in robot.odometry(stream)[50:750:20]}
    rows, observer = observe([event for event in stream if id(event[1]) not in lost])
    assert_healthy(rows)
    assert observer.overall().details["missed odometry samples"] == str(len(lost))


def test_lost_commands_are_not_a_fault():
    rows, observer = observe(robot.without(events(), "command", 10, 20))
    assert not rows.valid[during(rows, 11.1, 21)].any()
    assert rows.valid[during(rows, 22)].mean() > 0.9
    assert "moves without commands" in problems(observer)


def test_slow_commands_are_trusted_between_messages():
    kept = [e for e in events() if e[0] != "command" or round(e[2] * 20) % 30 == 0]
    assert robot.align(kept).log.usable[100:].all()


@pytest.mark.parametrize("clock_loops", [False, True])
@pytest.mark.parametrize("stamped", [False, True])
def test_replayed_laps_are_not_evidence(clock_loops, stamped):
    lap = events()
    for message, time in robot.odometry(lap):
        robot.restamp(message, (START + time) * stamped)
    shift = 0 if clock_loops else 40.5
    rows, observer = observe([(r, m, t + n * shift) for n in range(3) for r, m, t in lap])
    n = len(robot.run().time)
    assert len(rows) == 3 * n
    assert_healthy(rows)
    assert not rows.valid[n:].any()
    assert "loops" in observer.status(lap[-1][2] + 2 * shift).reason
    assert observer.overall().state == State.WATCHING


def test_a_restarted_simulator_is_new_evidence():
    rows, observer = observe(events() + events(of=robot.run(seed=3)))
    assert_healthy(rows, least=1.6)
    assert "jumps back in time: 1" in problems(observer)


def test_paused_sim_time_adds_no_rows():
    stream = events()
    frozen = copy.deepcopy([event for event in stream if event[2] == START + 20]) * 500
    rows, _ = observe(merged(stream, frozen))
    assert len(rows) == len(robot.run().time)
    assert_healthy(rows)


def test_an_emergency_stop_is_no_evidence():
    stream = events()
    for message, time in robot.odometry(stream):
        if 10 <= time < 20:
            message.twist.twist.linear.x = message.twist.twist.angular.z = 0.0
    pauses = [("pause", ns(stop=True), START + 10.1), ("pause", ns(stop=False), START + 20)]
    rows, _ = observe(merged(stream, pauses), observe__pause_field="stop")
    assert_healthy(rows, least=0.6)
    assert not rows.valid[during(rows, 10, 20)].any()
    assert np.isnan(robot.column(rows, "cmd_vx")[during(rows, 10, 19.5)]).all()


def test_odometry_over_the_rate_limit_is_thinned_and_counted():
    rows, observer = observe(events(of=robot.run(4.0, rate=500.0)))
    assert len(rows) == pytest.approx(4 * 250, rel=0.03)
    assert "over 250 Hz" in problems(observer)


@pytest.mark.parametrize("every", [7, 10**6])
def test_rows_do_not_depend_on_when_they_are_flushed(every):
    rng = np.random.default_rng(0)
    stream = events(*list(robot.TOPICS)[:-2], of=robot.run(50.0))
    stream = robot.without(robot.without(stream, "odometry", 8, 10), "command", 44, 46)
    stream = merged(
        [(role, message, time + rng.uniform(0, 0.04)) for role, message, time in stream]
    )

    def modelled_and_not(every):
        observer = Observer(robot.settings(observe__calibration_duration=30))
        batches = [b for b in robot.feed(observer, stream, every) if b.schema.frame_id == "map"]
        parts = [[b for b in batches if bool(b.schema.model_id) == has] for has in (True, False)]
        return map(Observations.concatenate, parts)

    for got, expected in zip(modelled_and_not(every), modelled_and_not(300), strict=True):
        assert got.schema == expected.schema
        for name in ("time", "context", "residual", "covariance", "valid"):
            np.testing.assert_allclose(getattr(got, name), getattr(expected, name), atol=1e-6)
