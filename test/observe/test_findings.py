"""From messages to RIMs."""

import numpy as np
from observe import robot
from observe.robot import START, events, merged, ns

from rim_detector.detect.detector import Detector
from rim_detector.model.calibration import calibrate
from rim_detector.observe.observer import Observer
from rim_detector.settings import Settings

SENSORS = ("tf", "imu", "joints")


def rims(stream, model):
    detector = Detector(Settings().detect)
    for batch in robot.feed(Observer(Settings(), model), stream, every=2000):
        detector.add(batch)
    detector.finish()
    return detector.history()


def full_model():
    return calibrate([robot.align(events(*SENSORS, of=robot.run(120.0, seed=2))).log])


def test_a_slippery_patch_is_found_only_with_the_gyro_or_localisation():
    run = robot.run(180.0, faults=("slippery",))
    stream = events(*SENSORS, of=run)
    assert rims(stream, robot.model()) == []
    (rim,) = rims(stream, full_model())
    assert rim.region.features == ("x", "y")
    assert rim.shift[rim.residuals.index("loc_vx")] < -0.03
    assert (
        np.linalg.norm(
            rim.spots.mean(axis=0) - run.trace.pose[run.truth["slippery"], :2].mean(axis=0)
        )
        < 0.5
    )


def test_every_kind_of_trouble_at_once_gives_no_rim():
    stream = events(*SENSORS, of=robot.run(120.0, seed=4))
    for message, time in robot.odometry(stream):
        robot.restamp(message, 0 if time < 20 else time + 96 * 86400 * (time < 90))
        if 70 <= time < 80:
            message.twist.twist.linear.x = message.twist.twist.angular.z = 0.0
    stream = robot.without(robot.without(stream, "command", 25, 33), "odometry", 40, 47)
    stream = [(role, m, START + 58 if 55 < time - START < 58 else time) for role, m, time in stream]
    pauses = [("pause", ns(data=on), START + time) for on, time in ((True, 70), (False, 80))]
    assert rims(merged(stream, pauses) * 2, full_model()) == []
