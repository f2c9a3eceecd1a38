"""Temporary bags made from real recordings: a fault injected, or a table turned into messages."""

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import self_calibrate
from rim_detector.settings import Settings
from scenarios.scoring import f1

STORE = get_typestore(Stores.ROS2_HUMBLE)
TYPES = {
    "/cmd_vel": "geometry_msgs/msg/Twist",
    "/odom": "nav_msgs/msg/Odometry",
    "/imu": "sensor_msgs/msg/Imu",
}


def calibrated(path):
    with Bag(path, Settings()) as bag:
        return self_calibrate(bag, Settings())


def read(path):
    """(topic, nanoseconds, message) for the commands and odometry of a ROS 2 bag."""
    with rosbag2.Reader(path) as reader:
        return [
            (connection.topic, time, STORE.deserialize_cdr(data, connection.msgtype))
            for connection, time, data in reader.messages()
            if connection.topic in ("/cmd_vel", "/odom")
        ]


def write(path, messages):
    with rosbag2.Writer(path, version=8) as writer:
        topics = sorted({topic for topic, _, _ in messages})
        connections = {t: writer.add_connection(t, TYPES[t], typestore=STORE) for t in topics}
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


def _make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def _vector(x, y, z):
    return _make("geometry_msgs/Vector3", x, y, z)


def _twist(vx, vy, wz):
    return _make("geometry_msgs/Twist", _vector(vx, vy, 0.0), _vector(0.0, 0.0, wz))


def _heading(yaw):
    return _make("geometry_msgs/Quaternion", 0.0, 0.0, np.sin(yaw / 2), np.cos(yaw / 2))


def motion_to_bag(path, commands, odometry, gyro=()):
    """From rows of (t, vx, vy, wz), of (t, x, y, yaw, vx, vy, wz) and of (t, wz)."""

    def stamped(t, frame):
        time = round((1000 + t) * 1e9)
        stamp = _make("builtin_interfaces/Time", *divmod(time, 10**9))
        return time, _make("std_msgs/Header", stamp, frame)

    messages = [("/cmd_vel", stamped(t, "")[0], _twist(*twist)) for t, *twist in commands]
    for t, x, y, yaw, *twist in odometry:
        time, header = stamped(t, "odom")
        pose = _make("geometry_msgs/Pose", _make("geometry_msgs/Point", x, y, 0.0), _heading(yaw))
        pose = _make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        twist = _make("geometry_msgs/TwistWithCovariance", _twist(*twist), np.zeros(36))
        messages.append(
            ("/odom", time, _make("nav_msgs/Odometry", header, "base_link", pose, twist))
        )
    for t, wz in gyro:
        (time, header), none = stamped(t, "base_link"), np.zeros(9)
        fields = _heading(0.0), none, _vector(0.0, 0.0, wz), none, _vector(0.0, 0.0, 9.81), none
        messages.append(("/imu", time, _make("sensor_msgs/Imu", header, *fields)))
    write(path, sorted(messages, key=lambda message: message[1]))


def table_to_bag(table, path):
    """A bag of a table with the columns t, x, y, yaw, cmd_v* and meas_v*."""
    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    motion_to_bag(path, rows[:, [0, 4, 5, 6]], rows[:, [0, 1, 2, 3, 7, 8, 9]])


def warthog_to_bag(table, path):
    """The table has no position, so the odometry's pose is dead reckoning, as on the robot."""
    t, cmd_vx, cmd_wz, vx, wz, gyro = np.loadtxt(table, delimiter=",", skiprows=1).T
    period = np.diff(t, prepend=t[0]).clip(max=0.1)
    yaw, none = np.cumsum(wz * period), np.zeros(len(t))
    position = np.cumsum(vx * period * np.exp(1j * yaw))
    odometry = np.column_stack([t, position.real, position.imag, yaw, vx, none, wz])
    motion_to_bag(
        path, np.column_stack([t, cmd_vx, none, cmd_wz]), odometry, zip(t, gyro, strict=True)
    )


def mrclam_to_bag(folder, robot, path):
    """The "Odometry" file holds the commands. The odometry is the Vicon pose's rate at 10 Hz."""
    commands, truth = (
        np.loadtxt(folder / f"Robot{robot}_{name}.dat") for name in ("Odometry", "Groundtruth")
    )
    start = max(commands[0, 0], truth[0, 0])
    commands[:, 0], truth[:, 0] = commands[:, 0] - start, truth[:, 0] - start
    edges = np.arange(0, min(commands[-1, 0], truth[-1, 0]), 0.1)
    x, y, yaw = (
        np.interp(edges, truth[:, 0], one) for one in (*truth.T[1:3], np.unwrap(truth[:, 3]))
    )
    after = truth[:, 0].searchsorted(edges).clip(1, len(truth) - 1)
    seen = truth[after, 0] - truth[after - 1, 0] < 0.1
    step = np.diff(x + 1j * y) * np.exp(-0.5j * (yaw[1:] + yaw[:-1])) / 0.1
    none = np.zeros(len(step))
    odometry = np.column_stack(
        [edges[1:], x[1:], y[1:], yaw[1:], step.real, none, np.diff(yaw) / 0.1]
    )
    commands = np.insert(commands[commands[:, 0] >= 0], 2, 0.0, axis=1)
    motion_to_bag(path, commands, odometry[seen[1:] & seen[:-1]])
