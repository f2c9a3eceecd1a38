"""A simulated robot's messages, and ways to run them through an Observer."""

import math
from functools import cache
from types import SimpleNamespace

import numpy as np
from rosbags.typesys import Stores, get_typestore

from rim_detector.model.calibration import calibrate
from rim_detector.observations import Observations
from rim_detector.observe.aligner import Aligner
from rim_detector.observe.observer import Observer
from rim_detector.settings import Settings
from rim_detector.sim.messages import messages
from rim_detector.sim.office import Scenario, simulate

STORE = get_typestore(Stores.ROS2_HUMBLE)
START = 1000.0
TOPICS = {
    "map": "map",
    "tf": "tf",
    "pose": "amcl_pose",
    "path": "plan",
    "battery": "battery_state",
    "scan": "scan",
    "depth": "camera/depth/image_raw",
    "joints": "joint_states",
    "imu": "imu",
    "odometry": "odom",
    "command": "cmd_vel",
}


@cache
def run(duration=40.0, seed=1, **scenario):
    return simulate(Scenario(duration=duration, seed=seed, **scenario))


@cache
def model():
    return calibrate([run(300.0, seed=2).motion_log()])


def settings(**values):
    """`topics__scan="none"` sets topics.scan."""
    return Settings().updated({name.replace("__", "."): value for name, value in values.items()})


def events(*extra_roles, of=None):
    """Fresh (role, message, time) for the commands, the odometry and these roles."""
    roles = {TOPICS[role]: role for role in (*extra_roles, "odometry", "command")}
    stream = messages(of or run(), STORE.types, roles, START)
    return [(roles[topic], message, START + time) for time, topic, message in stream]


def odometry(events):
    """Each odometry message, with its time into the run."""
    return [(message, time - START) for role, message, time in events if role == "odometry"]


def without(events, role, start=0.0, end=math.inf):
    return [e for e in events if not (e[0] == role and start <= e[2] - START < end)]


def merged(*streams):
    return sorted((event for stream in streams for event in stream), key=lambda event: event[2])


def restamp(message, seconds):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)


def feed(observer, events, every=200):
    batches = []
    for count, event in enumerate(events, 1):
        observer.add(*event)
        if count % every == 0:
            batches += observer.flush(event[2])
    return batches + observer.flush(math.inf)


def observe(events, **values):
    """All rows under the healthy model, and the observer."""
    observer = Observer(settings(**values), model())
    return Observations.concatenate(feed(observer, events)), observer


def align(events, **values):
    aligner = Aligner(settings(**values))
    for event in events:
        aligner.add(*event)
    return aligner.take(math.inf)


def column(observations, name):
    return observations.context[:, observations.schema.features.index(name)]


def during(observations, start, end=math.inf):
    return (observations.time >= START + start) & (observations.time < START + end)


def assert_healthy(observations, least=0.8):
    """Times rise, most rows are evidence, and no two seconds of it stray from the model."""
    assert (np.diff(observations.time) > 0).all()
    assert len(observations.well_formed()) == len(observations)
    evidence = observations.residual[observations.valid.all(axis=1)]
    assert len(evidence) > least * len(run().time)
    means = evidence[: len(evidence) // 40 * 40].reshape(-1, 40, 2).mean(axis=1)
    assert (np.abs(means) < [0.03, 0.06]).all()


def problems(observer):
    return "\n".join(observer.overall().problems)


def ns(**fields):
    return SimpleNamespace(**fields)


def header(time=0.0, frame=""):
    message = ns(header=ns(stamp=ns(), frame_id=frame))
    restamp(message, time)
    return message.header


def pose(x, y, yaw=0.0):
    turn = ns(x=0.0, y=0.0, z=math.sin(yaw / 2), w=math.cos(yaw / 2))
    return ns(position=ns(x=x, y=y, z=0.0), orientation=turn)


def transform(parent, child, x, y, yaw, time):
    where = pose(x, y, yaw)
    link = ns(translation=where.position, rotation=where.orientation)
    links = [ns(header=header(time, parent), child_frame_id=child, transform=link)]
    return "tf", ns(transforms=links), time
