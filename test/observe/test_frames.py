"""Positions stay in the frame that the schema names."""

import copy

import numpy as np
import pytest
from observe import robot
from observe.robot import START, align, events, merged, transform


def frames(rows):
    return list(dict.fromkeys(rows.places.frames))


def error(rows, truth):
    return np.abs(rows.places.pose[:, 0] - truth[:, :2] @ [1, 1j])


def reset_odometry(stream, at):
    """Start the odometry again from its origin, and return the pose that it had."""
    x, y, yaw = robot.run().trace.odom[round(at * 20)]
    for (message, time), odom in zip(robot.odometry(stream), robot.run().trace.odom, strict=True):
        if time >= at:
            place = complex(odom[0] - x, odom[1] - y) * np.exp(-1j * yaw)
            message.pose.pose = robot.pose(place.real, place.imag, odom[2] - yaw)
    return x, y, yaw


def anchors(start, end, x=0.0, y=0.0, yaw=0.0):
    return [transform("map", "odom", x, y, yaw, START + t) for t in np.arange(start, end, 0.1)]


@pytest.mark.parametrize("source", ["tf", "pose"])
def test_localisation_gives_the_map_frame(source):
    rows = align(events(source))
    assert rows.places.frames[-1][::2] == ("map", "frame:map")
    assert error(rows, robot.run().trace.pose)[5:].max() < 0.15


def test_a_sparse_late_pose_is_matched_with_the_odometry_of_its_stamp():
    poses = [(r, m, t + 0.6) for r, m, t in events("pose") if r == "pose"][::5]
    assert error(align(merged(events(), poses)), robot.run().trace.pose)[20:].max() < 0.15


def test_odometry_alone_drifts_and_a_reset_starts_an_epoch():
    stream = events("map")
    assert frames(align(stream)) == [("odom", 0, "")]
    reset_odometry(stream, 20)
    epochs = [frame.epoch for frame in align(stream).places.frames]
    assert epochs == [0] * 400 + [1] * (len(epochs) - 400)


def test_a_dropout_is_no_reset():
    assert len(frames(align(robot.without(events(), "odometry", 10, 25)))) == 1


def test_the_place_is_unknown_from_a_reset_until_the_localiser_catches_up():
    stream = events()
    moved = reset_odometry(stream, 20)
    rows = align(merged(stream, anchors(0, 22), anchors(22, 40, *moved)))
    off = error(rows, robot.run().trace.odom)
    assert np.isnan(off[401:440]).all()
    assert np.argwhere(rows.places.jumps == 1).tolist() == [[400, 1]]
    assert off[400] < 0.05
    assert np.delete(off, range(400, 440)).max() < 1e-6
    assert len(set(rows.places.frames[1:])) == 1


def test_a_map_that_ignores_a_reset_gets_a_new_epoch():
    stream = events()
    reset_odometry(stream, 10)
    rows = align(merged(stream, anchors(0, 40)))
    assert rows.places.frames[-1].epoch == rows.places.frames[1].epoch + 1
    assert np.isfinite(rows.places.pose[-1]).all()


def test_a_relocalisation_is_not_motion():
    rows = align(merged(events(), anchors(0, 20), anchors(20, 40, x=3.0)))
    assert np.nanmax(np.abs(rows.places.surplus)) < 1e-6
    assert np.isfinite(rows.places.surplus[450:]).all()
    assert len(set(rows.places.frames[1:])) == 1
    assert error(rows, robot.run().trace.odom)[-1] == pytest.approx(3)


def test_a_dead_localiser_leaves_the_place_unknown():
    rows, observer = robot.observe(robot.without(events("tf"), "tf", start=5))
    assert np.isnan(robot.column(rows, "x")[-1])
    assert rows.schema.frame_id == "map"
    assert "place is unknown" in robot.problems(observer)


def test_a_filtered_odom_transform_wins_over_the_wheels_pose():
    run, stream = robot.run(), events()
    filtered = run.trace.odom * [0.9, 0.9, 1]
    links = [
        transform("/odom", "/base_link", *pose, START + time)
        for pose, time in zip(filtered, run.time, strict=True)
    ]
    other_robot = [transform("map", "r2/odom", 9, 9, 0, START + t + 0.01) for t in run.time]
    rows = align(merged(stream, links, anchors(0, 40, x=2.0), other_robot))
    assert error(rows, filtered + np.array([2, 0, 0])).max() < 1e-6


def maps(*versions):
    """The office's map, changed by each function in turn, ten seconds apart."""
    _, grid, _ = events("map")[0]
    stream = []
    for count, change in enumerate(versions):
        cells = change(grid.data.reshape(grid.info.height, -1).copy())
        version = copy.deepcopy(grid)
        version.data, (version.info.height, version.info.width) = cells.ravel(), cells.shape
        stream.append(("map", version, START + 5 + 10 * count))
    return frames(align(merged(events(), anchors(0, 40), stream)))


def test_a_map_keeps_its_name_across_restarts_and_its_epoch_as_it_grows():
    unnamed, whole = maps(np.copy, np.copy)
    assert unnamed.map_id == "frame:map" != whole.map_id
    growing = maps(lambda cells: cells[:20], lambda cells: cells[:40], np.copy)
    assert growing[-1] == whole
    assert len(growing) == 4
    assert {frame.epoch for frame in growing} == {unnamed.epoch}


def test_another_map_starts_an_epoch():
    _, first, second = maps(np.copy, lambda cells: cells[:, :30].T.copy())
    assert second.epoch == first.epoch + 1
    assert second.map_id != first.map_id


def test_the_user_can_name_the_map():
    assert align(events("tf", "map"), observe__map_name="floor 2").places.frames[-1][2] == "floor 2"
