import array
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from observe import robot
from observe.robot import START, column, during, events, header, merged, ns, observe, settings

from rim_detector.errors import RimError
from rim_detector.observe.depth import depth_features, read_depth
from rim_detector.observe.observer import Observer
from rim_detector.observe.scan import MAX_RAYS, read_scan, scan_features


def scan(ranges, first=0.0, step=None):
    step = step or 2 * math.pi / len(ranges)
    ranges = array.array("f", ranges)  # as in rclpy
    layout = {"angle_min": first, "angle_increment": step, "range_min": 0.1, "range_max": 8.0}
    return ns(header=header(frame="laser"), ranges=ranges, **layout)


@given(st.integers(1, 500), st.integers(1, 100), st.integers(0, 2**32 - 1))
def test_scan_bins_match_a_loop_over_rays(rays, bins, seed):
    rng = np.random.default_rng(seed)
    ranges = rng.uniform(0.2, 7, rays)
    odd = rng.random(rays) < 0.3
    ranges[odd] = rng.choice([0, 0.05, -1, 9, np.nan, np.inf, -np.inf], odd.sum())
    message = scan(ranges, rng.uniform(-4, 4), rng.uniform(-7, 7) / rays)

    expected = np.full(bins, np.nan)
    for ray, value in enumerate(message.ranges):
        bearing = message.angle_min + ray * message.angle_increment
        index = round(bearing / (2 * math.pi) * bins) % bins
        if value == -math.inf or value >= 0.1:
            expected[index] = np.fmin(expected[index], min(max(value, 0.1), 8.0))
    np.testing.assert_allclose(scan_features([read_scan(message, bins)])[0], expected, rtol=1e-6)


def test_the_first_ray_looks_ahead_and_the_next_left():
    messages = (
        scan([4, 3, 1, 2], first=-math.pi),
        scan([4, 3, 1, 2], first=0),
        scan([5, 6, 7, 8], 0),
    )
    nearest = scan_features([read_scan(message, 4) for message in messages])
    assert nearest.tolist() == [[1, 2, 4, 3], [4, 3, 1, 2], [5, 6, 7, 8]]


def tilted_wall():
    """Depth in m, with the left quarter invalid."""
    depth = np.tile(1 / np.linspace(0.7, 0.3, 64), (48, 1))
    depth[:, :16] = 0
    return depth


def image(depth, encoding, order="<", padding=0):
    pixels = depth.astype(order + "f4")
    if encoding == "16UC1":
        pixels = (depth * 1000).round().astype(order + "u2")
    rows = np.pad(pixels.view(np.uint8), ((0, 0), (0, padding)), constant_values=77)
    data = array.array("B", rows.tobytes())
    return ns(
        header=header(),
        height=48,
        width=64,
        step=rows.shape[1],
        encoding=encoding,
        is_bigendian=order == ">",
        data=data,
    )


def cloud(depth, order, kind):
    v, u = np.mgrid[-0.4:0.4:48j, -0.55:0.55:64j]
    layout = {"names": list("xyz"), "formats": [order + kind] * 3, "offsets": [17, 1, 9]}
    points = np.zeros(depth.shape, {**layout, "itemsize": 29})
    depth = np.where(depth > 0, depth, np.nan)
    points["x"], points["y"], points["z"] = u * depth, v * depth, depth
    rows = np.pad(points.view(np.uint8), ((0, 0), (0, 5)))
    fields = [
        ns(name=name, offset=offset, datatype={"f4": 7, "f8": 8}[kind])
        for name, offset in zip("xyz", layout["offsets"], strict=True)
    ]
    return ns(
        header=header(frame="camera_optical_frame"),
        height=48,
        width=64,
        fields=fields,
        is_bigendian=order == ">",
        point_step=29,
        row_step=rows.shape[1],
        data=rows.ravel(),
    )


@pytest.mark.parametrize(
    "message",
    [
        image(tilted_wall(), "16UC1"),
        image(tilted_wall(), "16UC1", ">", padding=3),
        image(tilted_wall(), "32FC1", padding=8),
        cloud(tilted_wall(), "<", "f4"),
        cloud(tilted_wall(), ">", "f8"),
    ],
)
def test_every_depth_format_gives_the_statistics_of_the_whole_image(message):
    valid = tilted_wall()[:, 16:]
    expected = [0.75, np.quantile(valid, 0.05), np.median(valid), 1.0]
    np.testing.assert_allclose(depth_features([read_depth(message)])[0], expected, rtol=0.04)


def test_a_cloud_in_a_fixed_frame_is_no_depth():
    message = cloud(tilted_wall(), "<", "f4")
    message.header.frame_id = "odom"
    with pytest.raises(RimError, match="not a sensor's"):
        read_depth(message)


def test_clutter_has_no_dominant_plane_and_an_empty_image_no_depth():
    clutter = np.random.default_rng(0).uniform(1, 5, (48, 64))
    readings = [read_depth(image(depth, "32FC1")) for depth in (clutter, clutter * np.inf)]
    features = depth_features(readings)
    assert features[0, 3] < 0.2
    np.testing.assert_array_equal(features[1], [0, np.nan, np.nan, np.nan])


def test_a_full_robot_fills_all_100_features():
    rows, _ = observe(events(*list(robot.TOPICS)[:-2]))
    truth = robot.run().trace
    assert rows.context.shape == (len(truth.pose), 102)  # its IMU is only a gyro
    assert np.isfinite(rows.context[:, :100]).mean(axis=0).min() > 0.9
    np.testing.assert_array_equal(column(rows, "time"), rows.time)
    assert np.abs(rows.context[:, 1:3] - truth.pose[:, :2]).max() < 0.15
    assert np.nanmedian(column(rows, "path_distance")) < 0.1
    assert "yaw" in rows.schema.angles


def test_absent_and_silent_sources_are_nan():
    rows, observer = observe(robot.without(events("scan"), "scan", start=10))
    assert np.isnan(column(rows, "battery_voltage")).all()
    assert np.isfinite(column(rows, "ray_00")[during(rows, 0, 10)]).mean() > 0.9
    assert np.isnan(column(rows, "ray_00")[during(rows, 13)]).all()
    assert "scan has been silent for 30 s" in robot.problems(observer)


def plan(points, time, frame="odom"):
    poses = [ns(pose=robot.pose(x, y)) for x, y in points]
    return "path", ns(header=header(frame=frame), poses=poses), START + time


def test_path_features_survive_replanning_and_need_the_right_frame():
    stream = events()
    for message, time in robot.odometry(stream):
        message.pose.pose = robot.pose(time / 4, 0.5, 0.2)
    plans = [
        plan([(x, 0) for x in np.linspace(0, 10, 1000)], 0),
        plan([(2.5, 0), (2.5, 0), (10, 0)], 10),
        plan([], 20),
        plan([(0, 0), (10, 0)], 30, "elsewhere"),
    ]
    rows, _ = observe(merged(plans, stream))
    first, features = during(rows, 0, 20), rows.context[:, 8:11]
    expected = [[(time - START) / 40, 0.5, 0.2] for time in rows.time[first]]
    np.testing.assert_allclose(features[first], expected, atol=1e-6)
    assert np.isnan(features[~first]).all()


def test_any_numeric_field_can_be_a_feature():
    message = ns(motors=[ns(current=1.0), ns(current=np.float32(2.5))], level=b"\x02")
    extras = {"amps": "motors[1].current", "level": "level", "typo": "motors[2].current"}
    stream = merged(events(), [(name, message, START + 5) for name in extras])
    rows, observer = observe(stream, observe__extras=[f"{n}=status:{f}" for n, f in extras.items()])
    np.testing.assert_array_equal(rows.context[-1, -3:], [2.5, 2, np.nan])
    assert np.isnan(rows.context[0, -3:]).all()
    assert "typo malformed" in robot.problems(observer)


@pytest.mark.parametrize("entry", ["amps", "a=t:__class__", "x=t:data", "scan=t:data", "a=t:b()"])
def test_a_bad_extra_is_one_clear_error(entry):
    with pytest.raises(RimError, match=r"observe\.extras"):
        Observer(settings(observe__extras=[entry]))


def test_malformed_and_oversized_messages_are_dropped_and_counted():
    short = image(tilted_wall(), "16UC1")
    short.data = short.data[:100]
    bad = [
        ("depth", short),
        ("depth", image(tilted_wall(), "rgb8")),
        ("scan", scan([1.0] * (MAX_RAYS + 1))),
        ("scan", scan([1.0], first=math.nan)),
        ("command", ns(linear=ns(x=math.inf, y=0), angular=ns(z=0))),
        ("odometry", ns()),
        ("map", ns(info=ns(width=9, height=9), data=b"\0")),
    ]
    rows, observer = observe(merged(events(), [(*event, START + 9) for event in bad]))
    robot.assert_healthy(rows)
    assert observer.overall().details["dropped messages"] == str(len(bad))
    assert "rgb8" in robot.problems(observer)
