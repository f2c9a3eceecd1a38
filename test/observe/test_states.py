import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from observe import robot
from observe.robot import START, events, feed, merged, ns, observe, settings, without

from rim_detector.model.calibration import calibrate
from rim_detector.observations import State
from rim_detector.observe import buffer
from rim_detector.observe.buffer import RollingBuffer
from rim_detector.observe.observer import Observer

END = START + 40


def scaled(factor, stream):
    for message, _ in robot.odometry(stream):
        message.twist.twist.linear.x *= factor
        message.twist.twist.angular.z *= factor
    return stream


def echoed(stream):
    command = next(message for role, message, _ in stream if role == "command")
    for role, message, _ in stream:
        if role == "command":
            command = message
        elif role == "odometry":
            message.twist.twist = command
    return stream


def parked(start, seconds, noise=0.015):
    rng, message = np.random.default_rng(0), robot.odometry(events())[-1][0]
    for time in np.arange(start, start + seconds, 0.05):
        robot.restamp(message, time)
        message.twist.twist.linear.x, message.twist.twist.angular.z = rng.normal(0, noise, 2)
        yield "odometry", message, time


def test_from_waiting_through_calibrating_to_a_frozen_model():
    observer, stream = Observer(settings(observe__calibration_duration=30)), events()
    assert observer.status(START).reason == "waiting for odometry and command"
    early = feed(observer, stream[:1])
    assert observer.status(START).state == State.WAITING
    early += feed(observer, stream[1:800])
    assert observer.status(START + 20).state == State.CALIBRATING
    assert not any(batch.valid.any() for batch in early)
    np.testing.assert_allclose(early[-1].predicted[-1], robot.run().trace.command[399], atol=0.05)

    late = feed(observer, stream[800:])
    assert observer.status(END).state == State.WATCHING
    assert late[-1].valid.mean() > 0.8
    assert observer.model.seconds == pytest.approx(30, abs=0.5)
    later = feed(observer, scaled(0.9, events(of=robot.run(seed=3))))
    assert later[-1].schema.model_id == late[-1].schema.model_id

    observer.recalibrate()
    assert observer.status(END).state == State.CALIBRATING


def test_calibration_on_a_thread_holds_up_no_rows():
    stream, release = events(), Event()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(release.wait, 30)
        observer = Observer(settings(observe__calibration_duration=30), executor=executor)
        rows = sum(map(len, feed(observer, stream[:1400])))
        release.set()
    assert rows == len(robot.odometry(stream[:1400]))
    assert observer.model is None
    assert feed(observer, stream[1400:])[0].valid.mean() > 0.8


@pytest.mark.parametrize("given", [False, True])
def test_echoed_odometry_is_blind(given):
    model = robot.model() if given else None
    observer = Observer(settings(observe__calibration_duration=30), model)
    assert not feed(observer, echoed(events()))[-1].valid.any()
    for status in observer.status(END), observer.overall():
        assert status.state == State.BLIND
        assert "echoes" in status.reason
    assert observer.model is model


def test_an_echo_is_told_before_calibration_ends_unless_the_wheels_can_stand_in():
    for roles, state in ((), State.BLIND), (("joints",), State.CALIBRATING):
        observer = Observer(settings())
        feed(observer, echoed(events(*roles)))
        assert observer.status(END).state == state


def test_faster_odometry_is_no_more_evidence_per_second():
    def information(rate):
        rows, _ = observe(events(of=robot.run(rate=rate)))
        return (rows.valid[:, 0] / rows.covariance[:, 0, 0]).sum()

    assert information(60.0) == pytest.approx(information(20.0), rel=0.15)


def test_a_calibration_that_cannot_see_is_tried_again():
    observer = Observer(settings(observe__calibration_duration=30))
    feed(observer, scaled(0, events())[:1300])
    assert observer.status(START + 32).state == State.BLIND
    feed(observer, events(of=robot.run(seed=3)))
    assert observer.status(END).state == State.WATCHING


def too_fast(stream):
    for role, message, _ in stream:
        if role == "command":
            message.linear.x += 2
    return stream


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda stream: without(stream, "odometry", start=10), "silent"),
        (lambda stream: without(stream, "command", start=10), "without commands"),
        (lambda stream: merged(stream, [("pause", ns(data=True), START + 10)]), "paused"),
        (lambda stream: scaled(-1, stream), "does not fit"),
        (lambda stream: scaled(0, stream), "ignored its commands"),
        (lambda stream: [e for e in stream if e[0] == "command" or e[2] % 2 < 0.7], "drops out"),
        (lambda stream: [e for e in stream if e[0] == "command" or e[2] % 1.5 == 0], "odometry"),
        (too_fast, "does not cover"),
    ],
)
def test_blind_with_its_reason(trouble, reason):
    stream = trouble(events())
    _, observer = observe(stream)
    assert reason in observer.status(stream[-1][2]).reason
    assert observer.status(stream[-1][2]).state == observer.overall().state == State.BLIND


def test_an_emergency_stop_without_a_pause_topic_is_a_problem():
    stream = events()
    scaled(0, [event for event in stream if 10 < event[2] - START < 18])
    _, observer = observe(stream)
    assert observer.overall().state == State.WATCHING
    assert "the base ignored its commands for" in robot.problems(observer)


def test_motion_somewhat_beyond_calibration_is_watched_and_told():
    model = robot.model()
    slower = replace(model.coverage, forward=0.6 * model.coverage.forward)
    observer = Observer(settings(), replace(model, coverage=slower))
    feed(observer, events())
    assert observer.overall().state == State.WATCHING
    assert "judged with caution: the calibration does not cover" in robot.problems(observer)


def test_a_robot_that_is_mostly_too_fast_is_watched_for_the_rest():
    stream = events()
    too_fast([event for event in stream if event[2] > START + 15])
    _, observer = observe(stream)
    assert observer.overall().state == State.WATCHING
    assert "not seen: the calibration does not cover" in robot.problems(observer)


def test_a_large_fault_in_most_of_the_run_is_no_misfit():
    stream = events()
    scaled(0.3, [event for event in stream if event[2] > START + 10])
    _, observer = observe(stream)
    assert observer.status(END).state == observer.overall().state == State.WATCHING


def test_a_model_says_which_of_its_sensors_are_missing():
    observer = Observer(settings(), calibrate([robot.run().motion_log(channels=True)]))
    feed(observer, events("joints"))
    assert observer.overall().state == State.WATCHING
    assert "nothing has come in for the model's gyro_wz" in robot.problems(observer)


def test_an_incident_is_told_for_a_minute_and_counted_for_good():
    _, observer = observe(without(events(), "odometry", 10, 12))
    assert observer.status(END).problems == ("odometry dropouts: 1, of up to 2.0 s",)
    feed(observer, parked(END, 61))
    assert observer.status(END + 61).problems == ()
    assert observer.status(END + 61).details["odometry dropouts"] == "1"


def test_a_run_is_not_judged_by_its_last_seconds():
    _, observer = observe(without(events(), "odometry", start=33))
    assert (observer.status(END).state, observer.overall().state) == (State.BLIND, State.WATCHING)
    _, observer = observe(without(events(), "odometry", 2, 30))
    assert (observer.status(END).state, observer.overall().state) == (State.WATCHING, State.BLIND)


@pytest.mark.parametrize("says_stop", [False, True])
def test_a_parked_robot_with_silent_commands_is_watching(says_stop):
    stop = ns(linear=ns(x=0.0, y=0.0), angular=ns(z=0.0))
    _, observer = observe(events() + [("command", stop, END)] * says_stop)
    batches = feed(observer, parked(END + 0.05, 100))
    assert not any(batch.valid.any() for batch in batches[1:])
    assert observer.status(END + 100).state == observer.overall().state == State.WATCHING


def test_waiting_to_calibrate_takes_no_memory():
    def held():
        gc.collect()  # which also empties Python's free lists
        return tracemalloc.get_traced_memory()[0]

    observer = Observer(settings())
    feed(observer, events())
    tracemalloc.start()
    feed(observer, parked(END + 0.05, 30))
    before = held()
    feed(observer, parked(END + 31, 300))
    grown = held() - before
    tracemalloc.stop()
    assert grown < 100_000


def second_of_rows(valid):
    rows = observe(events())[0][:20]
    rows.valid[:] = valid
    return rows


def test_the_buffer_rolls_on_evidence_only():
    rolling, moving, idle = RollingBuffer(10), second_of_rows(True), second_of_rows(False)
    assert [rolling.append(moving) for _ in range(30)] == list(range(30))
    kept = [number for number, _ in rolling.since(0)]
    assert kept in (list(range(19, 30)), list(range(20, 30)))
    for _ in range(1000):
        rolling.append(idle)
    assert [number for number, _ in rolling.since(0)] == kept + list(range(1010, 1030))
    ((number, batch),) = rolling.since(1029)
    assert (number, batch.schema) == (1029, idle.schema)
    np.testing.assert_equal(batch.arrays(), idle.arrays())


def test_the_buffer_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(buffer, "MAX_BYTES", 100_000)
    rolling, moving = RollingBuffer(7200), second_of_rows(True)
    moving.context[:] = np.random.default_rng(0).normal(size=moving.context.shape)  # incompressible
    for _ in range(100):
        rolling.append(moving)
    assert 50_000 < sum(batch.context.nbytes for _, batch in rolling.since(0)) <= 100_000
