"""Pitch, vibration and text as context features."""

import math

import numpy as np
import pytest
from observe import robot
from observe.robot import START, STORE, column, during, events, merged, ns
from observe.test_bags import NAMES, write
from scipy.spatial.transform import Rotation

from rim_detector.observations import MAX_CATEGORIES, Observations
from rim_detector.observe.context import feature_names
from rim_detector.observe.observer import Observer
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import observe_bag
from rim_detector.region import category_code

MOUNT = Rotation.from_euler("xyz", [math.pi, 0.3, 1.5])
FLOOR = ["floor=floor:data"]


def parts(names, values):
    return ns(**dict(zip(names, map(float, values), strict=True)))


def imu(orientation, accelerometer):
    """On a ramp that is 0.1 rad nose up, shaken from 20 s on, and mounted askew."""
    run, rng = robot.run(), np.random.default_rng(0)
    turn = ns(rotation=parts("xyzw", MOUNT.as_quat()))
    link = ns(header=robot.header(0, "base_link"), child_frame_id="imu", transform=turn)
    body = Rotation.from_euler("ZY", [2.0, -0.1])
    shake = np.where(run.time > 20, 1.0, 0.05) * rng.normal(size=len(run.time))
    ahead = np.gradient(run.trace.velocity[:, 0], run.time)
    forces = body.inv().apply([0, 0, 9.81]) + np.column_stack([ahead, 0 * ahead, shake])
    stream = [("tf_static", ns(transforms=[link]), START)]
    for time, force in zip(START + run.time, MOUNT.inv().apply(forces), strict=True):
        message = ns(
            header=robot.header(time, "imu"),
            orientation=parts("xyzw", (body * MOUNT).as_quat() if orientation else (0, 0, 0, 1)),
            orientation_covariance=[0.0],
            angular_velocity=parts("xyz", (0, 0, 0)),
            angular_velocity_covariance=[0.0],
            linear_acceleration=parts("xyz", force),
            linear_acceleration_covariance=[0.0 if accelerometer else -1.0],
        )
        stream.append(("imu", message, time))
    return merged(events(), stream)


@pytest.mark.parametrize("orientation", [False, True])
@pytest.mark.parametrize("accelerometer", [False, True])
def test_pitch_and_vibration_after_the_mounting(orientation, accelerometer):
    rows, _ = robot.observe(imu(orientation, accelerometer))
    pitch, vibration = column(rows, "pitch")[during(rows, 1)], column(rows, "vibration")
    if orientation or accelerometer:
        assert np.abs(pitch + 0.1).max() < (1e-6 if orientation else 0.03)
    else:
        assert np.isnan(pitch).all()
    if accelerometer:
        assert vibration[during(rows, 2, 20)].mean() == pytest.approx(0.05, rel=0.2)
        assert vibration[during(rows, 22)].mean() == pytest.approx(1.0, rel=0.2)
    else:
        assert np.isnan(vibration).all()


def test_an_extra_may_still_be_called_pitch():
    names = feature_names(robot.settings(observe__extras=["pitch=tilt:data"]))
    assert names[-2:] == ("vibration", "pitch")
    assert names.count("pitch") == 1


def texts(*values, period=10.0):
    kind = STORE.types["std_msgs/msg/String"]
    return [("floor", kind(text), START + 1 + period * n) for n, text in enumerate(values)]


def test_text_in_a_bag_is_a_category(tmp_path):
    values = "tile", "töppich <b>", "tile", "12"
    write(tmp_path / "bag", merged(events(), texts(*values)), names=NAMES | {"floor": "/floor"})
    settings = robot.settings(observe__extras=FLOOR)
    with Bag(tmp_path / "bag", settings) as bag:
        rows = Observations.concatenate(list(observe_bag(bag, Observer(settings, robot.model()))))
    assert rows.schema.categories == {"floor": ("tile", "töppich <b>", "12")}
    codes = column(rows, "floor")
    assert np.isnan(codes[rows.time < 1]).all()
    assert codes[[100, 300, 500, 700]].tolist() == [category_code(text) for text in values]


def test_text_beyond_the_limits_is_missing_and_told_once():
    stream = texts("x" * 101, *map(str, range(70)), period=0.5)
    rows, observer = robot.observe(merged(events(), stream), observe__extras=FLOOR)
    assert rows.schema.categories["floor"] == tuple(map(str, range(MAX_CATEGORIES)))
    assert np.isnan(column(rows, "floor")[during(rows, 0, 1.4) | during(rows, 34)]).all()
    assert robot.problems(observer).count("floor is missing") == 1
    assert len(rows.well_formed()) == len(rows)
