"""Commands of every type, and the other views of the motion."""

import math

import numpy as np
import pytest
from observe import robot
from observe.robot import START, align, events, header, ns


def as_stamped(twist):
    return ns(header=header(), twist=twist)


def as_ackermann(twist):
    angle = math.atan(2.5 * twist.angular.z / twist.linear.x) if twist.linear.x else 0.0
    return ns(header=header(), drive=ns(speed=twist.linear.x, steering_angle=angle))


@pytest.mark.parametrize("convert", [as_stamped, as_ackermann, lambda t: as_ackermann(t).drive])
def test_every_type_of_command_gives_the_same_log(convert):
    car = robot.run(base="car")
    stream = [(r, convert(m) if r == "command" else m, t) for r, m, t in events(of=car)]
    log = align(stream, observe__wheelbase=2.5).log
    np.testing.assert_allclose(log.command, car.motion_log().command, atol=1e-9)


@pytest.mark.parametrize("base", ["differential", "omnidirectional"])
@pytest.mark.parametrize("in_odom_frame", [False, True])
def test_twist_ends_up_in_the_body_frame(base, in_odom_frame):
    run = robot.run(base=base)
    stream = events(of=run)
    for (message, _), (x, y, yaw) in zip(robot.odometry(stream), run.trace.odom, strict=True):
        place, linear = complex(x, y) * np.exp(2j), message.twist.twist.linear
        message.pose.pose = robot.pose(place.real, place.imag, yaw + 2)
        velocity = complex(linear.x, linear.y) * np.exp(1j * (yaw + 2) * in_odom_frame)
        linear.x, linear.y = velocity.real, velocity.imag
    log = align(stream).log
    np.testing.assert_allclose(log.twist[40:], run.trace.twist[40:], atol=1e-9)


def test_gyro_and_wheels_line_up_though_they_arrive_after_the_odometry():
    late = [(r, m, t + 1e-4 * (r in ("imu", "joints"))) for r, m, t in events("imu", "joints")]
    channels = align(robot.merged(late)).log.channels
    for name, expected in robot.run().motion_log(channels=True).channels.items():
        if not name.startswith(("loc_", "map_")):
            np.testing.assert_allclose(channels[name][1:], expected[1:], atol=0.01)


def test_wheels_are_matched_by_name_and_may_give_only_wrapped_angles():
    stream = events("joints")
    for count, message in enumerate(m for role, m, _ in stream if role == "joints"):
        order = slice(None, None, (-1) ** count)
        message.name = [*message.name, "caster_wheel", "elbow"][order]
        message.position = [*message.position % math.tau, 0.0, 0.0][order]
        message.velocity = [] if count % 3 else [math.nan] * 4
    channels = align(stream).log.channels
    wheels = np.column_stack([channels[f"wheel_{joint}"] for joint in robot.run().joints])
    assert sum("wheel" in name for name in channels) == 2
    np.testing.assert_allclose(wheels[1:], robot.run().trace.wheel_speed[1:], atol=1e-6)
    assert "wheel_elbow" in align(stream, observe__wheels=["elbow"]).log.channels


def test_a_silent_or_absent_gyro_is_nan():
    stream = robot.without(events("imu"), "imu", 10, 20)
    for role, message, time in stream:
        if role == "imu" and time >= START + 30:
            message.angular_velocity_covariance[0] = -1
    missing = np.isnan(align(stream).log.channels["gyro_wz"])
    np.testing.assert_array_equal(missing[:800], np.repeat([False, True, False, True], 200))


@pytest.mark.parametrize("source", ["tf", "pose"])
def test_localisation_shows_slip_that_the_wheels_cannot(source):
    run = robot.run(180.0, faults=("slippery",))
    log = align(events(source, of=run)).log
    slip, surplus = run.truth["slippery"], log.channels["loc_vx"] - log.twist[:, 0]
    assert slip.sum() > 100
    assert np.nanmean(surplus[slip]) / log.twist[slip, 0].mean() == pytest.approx(-0.2, abs=0.04)
    assert abs(np.nanmean(surplus[~slip])) < 0.005
    assert np.isnan(surplus).mean() < 0.02
