"""What the MuJoCo robot publishes, as a ROS 2 bag."""

import math

import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from rim_detector.sim.bag import START

PAYLOAD = "payload=/payload:data"  # for observe.extras
_STORE = get_typestore(Stores.ROS2_HUMBLE)
_SLOW = 5  # samples between messages of the localisation and of the scales


def write_bag(path, samples):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
    writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, sample in enumerate(samples):
            time = START * 10**9 + round(sample.time * 1e9)
            for topic, message in _messages(sample, time, slow=index % _SLOW == 0):
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=_STORE)
                writer.write(connections[topic], time, _STORE.serialize_cdr(message, kind))


def _messages(sample, time, slow):
    stamp = _make("builtin_interfaces/Time", *divmod(time, 10**9))
    base, odom, world = (_make("std_msgs/Header", stamp, f) for f in ("base_link", "odom", "map"))
    if slow:
        yield "/payload", _make("std_msgs/Float32", sample.load)
        pose = _pose(*sample.localised)
        yield "/amcl_pose", _make("geometry_msgs/PoseWithCovarianceStamped", world, pose)

    wheels = ["left_wheel_joint", "right_wheel_joint"], sample.angles, sample.speeds, sample.torques
    yield "/joint_states", _make("sensor_msgs/JointState", base, *wheels)
    unknown = np.zeros(9)
    imu = (
        *(_make("geometry_msgs/Quaternion", *np.roll(sample.orientation, -1)), unknown),
        *(_make("geometry_msgs/Vector3", *sample.gyro), unknown),
        *(_make("geometry_msgs/Vector3", *sample.acceleration), unknown),
    )
    yield "/imu", _make("sensor_msgs/Imu", base, *imu)
    twist = _make("geometry_msgs/TwistWithCovariance", _twist(*sample.twist), np.zeros(36))
    yield "/odom", _make("nav_msgs/Odometry", odom, "base_link", _pose(*sample.odometry), twist)
    yield "/cmd_vel", _twist(*sample.command)


def _make(name, *fields):
    return _STORE.types[name.replace("/", "/msg/")](*fields)


def _twist(speed, turn):
    linear, angular = (_make("geometry_msgs/Vector3", *v) for v in ((speed, 0, 0), (0, 0, turn)))
    return _make("geometry_msgs/Twist", linear, angular)


def _pose(place, yaw):
    point = _make("geometry_msgs/Point", place.real, place.imag, 0.0)
    turn = _make("geometry_msgs/Quaternion", 0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
    pose = _make("geometry_msgs/Pose", point, turn)
    return _make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
