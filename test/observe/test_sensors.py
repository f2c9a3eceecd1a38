"""Sensors are read in the base's frame and in the robot's time, or a note says why not."""

import math
from dataclasses import replace

import numpy as np
import pytest
from observe import robot
from observe.robot import START, align, column, events, header, merged, ns, observe
from scipy.spatial.transform import Rotation

from rim_detector.model.source import Gain, Source
from rim_detector.observations import Observations
from rim_detector.observe import context
from rim_detector.observe.geometry import UNKNOWN
from rim_detector.observe.jumps import size
from rim_detector.observe.observer import Observer
from rim_detector.settings import Settings


def static(parent, child, rotation):
    turn = ns(rotation=ns(**dict(zip("xyzw", rotation.as_quat(), strict=True))))
    link = ns(header=header(frame=parent), child_frame_id=child, transform=turn)
    return "tf_static", ns(transforms=[link]), START


def mounted(mount):
    plate = Rotation.from_euler("xz", [0.4, 1.0])
    return [static("base_link", "plate", plate), static("plate", "sensor", plate.inv() * mount)]


@pytest.mark.parametrize("angles", [(180, 0, 0), (90, 0, 0), (0, 90, 30)])
def test_a_gyro_is_read_in_the_base_frame(angles):
    mount, stream = Rotation.from_euler("xyz", angles, degrees=True), events("imu")
    for role, message, _ in stream:
        if role == "imu":
            rate, message.header.frame_id = message.angular_velocity, "sensor"
            rate.x, rate.y, rate.z = mount.inv().apply([0, 0, rate.z])
    gyro = align(mounted(mount) + stream).log.channels["gyro_wz"]
    np.testing.assert_allclose(gyro, robot.run().gyro, atol=1e-4)


@pytest.mark.parametrize(
    ("angles", "expected"),
    [((180, 0, 0), [1, 4, 3, 2]), ((0, 0, 90), [4, 1, 2, 3]), ((90, 0, 0), [1, np.nan, 3, np.nan])],
)
def test_a_laser_is_read_in_the_base_frame(angles, expected):
    layout = {"angle_min": 0.0, "angle_increment": math.pi / 2, "range_min": 0.1, "range_max": 8}
    scan = "scan", ns(header=header(frame="sensor"), ranges=[1, 2, 3, 4], **layout), START + 39
    mount = Rotation.from_euler("xyz", angles, degrees=True)
    rows, _ = observe(merged(mounted(mount), events(), [scan]), observe__rays=4)
    np.testing.assert_array_equal(rows.context[-1, -6:-2], expected)


def test_dropped_sensors_get_notes():
    stream = events("imu", "joints")
    for role, message, _ in stream:
        if role == "imu":
            message.angular_velocity_covariance[0] = -1
        elif role == "joints":  # as from a bare joint_state_publisher
            message.velocity, message.position = [], [0.0, 0.0]
    notes = robot.problems(observe(stream)[1])
    assert "the IMU gives no yaw rate" in notes
    assert "not using wheel_" in notes


def test_a_bug_in_a_reader_is_not_a_malformed_message(monkeypatch):
    monkeypatch.setattr(context, "read_scan", lambda *_: [][0])
    with pytest.raises(IndexError):
        observe(events("scan", of=robot.run(4.0)))


def test_an_unknown_pose_has_a_size_after_an_underflow():
    assert math.exp(-1e6) == 0 and math.isnan(size(UNKNOWN))


def test_a_simulator_of_varying_speed_is_timed_by_its_stamps():
    time = robot.run().time
    wall = np.cumsum(0.05 / np.where(time % 6 < 3, 0.9, 0.35))
    rows, observer = observe([(r, m, np.interp(t - START, time, wall)) for r, m, t in events()])
    np.testing.assert_allclose(np.diff(rows.time)[200:], 0.05, atol=1e-4)
    np.testing.assert_allclose(rows.residual[300:], observe(events())[0].residual[300:], atol=0.02)
    assert "simulated time" in robot.problems(observer)


@pytest.mark.parametrize("roles", [(), ("tf",)])
def test_a_missing_pose_is_carried_by_the_twist(roles):
    stream = [e for e in events(*roles) if e[0] != "tf" or (e[2] - START) % 10 < 7]
    whole = align(stream)
    for message, time in robot.odometry(stream):
        if 7 <= time % 10 < 9:
            message.pose.pose.position.x = math.nan
    rows = align(stream)
    assert rows.places.frames == whole.places.frames
    assert np.abs(rows.places.pose - whole.places.pose).max() < 0.15


@pytest.mark.parametrize(
    ("gain", "roles", "known"), [(0.57, (), False), (0.57, ("tf",), True), (-0.9, (), True)]
)
def test_dead_reckoning_with_a_wrong_heading_is_no_place(gain, roles, known):
    sources = robot.model().sources | {"gyro_wz": Source(gain=Gain(wz=gain))}
    observer = Observer(Settings(), replace(robot.model(), sources=sources))
    rows = Observations.concatenate(robot.feed(observer, events(*roles)))
    assert all((np.isfinite(column(rows, name)[5:]) == known).all() for name in ("x", "y", "yaw"))
    assert ("place is unknown" not in robot.problems(observer)) == known
