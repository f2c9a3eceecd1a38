"""Temporary bags made from real recordings: a fault injected, or a table turned into messages."""

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from benchmarks.scoring import f1
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import self_calibrate
from rim_detector.settings import Settings

STORE = get_typestore(Stores.ROS2_HUMBLE)
TYPES = {"/cmd_vel": "geometry_msgs/msg/Twist", "/odom": "nav_msgs/msg/Odometry"}


def calibrated(path):
    with Bag(path, Settings()) as bag:
        return self_calibrate(bag, Settings())


def read(path):
    """(topic, nanoseconds, message) for the commands and odometry of a ROS 2 bag."""
    with rosbag2.Reader(path) as reader:
        return [
            (connection.topic, time, STORE.deserialize_cdr(data, connection.msgtype))
            for connection, time, data in reader.messages()
            if connection.topic in TYPES
        ]


def write(path, messages):
    with rosbag2.Writer(path, version=8) as writer:
        connections = {t: writer.add_connection(t, TYPES[t], typestore=STORE) for t in TYPES}
        for topic, time, message in messages:
            writer.write(connections[topic], time, STORE.serialize_cdr(message, TYPES[topic]))


def inject(source, path, slowdown, along, radius=0.6):
    """Slow the odometry within `radius` of the point a share `along` the lap.

    Returns a function that gives the F1 of a RIM's spans.
    """
    messages = read(source)
    odometry = [(time, message) for topic, time, message in messages if topic == "/odom"]
    poses = [message.pose.pose.position for _, message in odometry]
    points = np.array([complex(pose.x, pose.y) for pose in poses])
    travelled = np.cumsum(np.abs(np.diff(points, prepend=points[0])))
    truth = np.abs(points - points[np.searchsorted(travelled, along * travelled[-1])]) < radius
    for (_, message), inside in zip(odometry, truth, strict=True):
        message.twist.twist.linear.x *= 1 - slowdown * inside
    write(path, messages)
    times = np.array([(time - messages[0][1]) / 1e9 for time, _ in odometry])
    return lambda spans: f1(truth, np.any([(a <= times) & (times <= b) for a, b in spans], axis=0))


def table_to_bag(table, path):
    """A bag of a table with the columns t, x, y, yaw, cmd_v* and meas_v*."""

    def make(name, *values):
        return STORE.types[name.replace("/", "/msg/")](*values)

    def twist(vx, vy, wz):
        linear, angular = ((vx, vy, 0.0), (0.0, 0.0, wz))
        vectors = (make("geometry_msgs/Vector3", *vector) for vector in (linear, angular))
        return make("geometry_msgs/Twist", *vectors)

    messages = []
    for t, x, y, yaw, *speeds in np.loadtxt(table, delimiter=",", skiprows=1):
        time = round((1000 + t) * 1e9)
        pose = make(
            "geometry_msgs/Pose",
            make("geometry_msgs/Point", x, y, 0.0),
            make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2)),
        )
        odometry = make(
            "nav_msgs/Odometry",
            make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(time, 10**9)), "odom"),
            "base_link",
            make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
            make("geometry_msgs/TwistWithCovariance", twist(*speeds[3:]), np.zeros(36)),
        )
        messages += [("/cmd_vel", time, twist(*speeds[:3])), ("/odom", time, odometry)]
    write(path, messages)
