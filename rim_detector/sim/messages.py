"""A run as the ROS messages that a real robot would have published."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.sim import floor, ranging
from rim_detector.sim.run import PLAN_STRIDE, RATES, Run

TOPICS = {
    "map": "nav_msgs/msg/OccupancyGrid",
    "tf": "tf2_msgs/msg/TFMessage",
    "amcl_pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "plan": "nav_msgs/msg/Path",
    "battery_state": "sensor_msgs/msg/BatteryState",
    "scan": "sensor_msgs/msg/LaserScan",
    "camera/depth/image_raw": "sensor_msgs/msg/Image",
    "joint_states": "sensor_msgs/msg/JointState",
    "imu": "sensor_msgs/msg/Imu",
    "odom": "nav_msgs/msg/Odometry",
    "cmd_vel": "geometry_msgs/msg/Twist",
}
LATCHED = ("map", "amcl_pose")
_MAP_CELLS = 2  # per side of a floor cell

Stream = Iterator[tuple[int, Any]]  # rows and their messages


def messages(
    run: Run, types: Any, topics: Iterable[str] = TOPICS, start: float = 0.0
) -> Iterator[tuple[float, str, Any]]:
    """Seconds into the run, topic and message, in time order. Stamps count from `start`.

    `types["nav_msgs/msg/Odometry"]` must give that class, from rosbags or from rclpy.
    """
    writer = _Writer(run, types, start)
    streams: Mapping[str, Stream] = {
        "map": writer.map(),
        "tf": writer.tf(),
        "amcl_pose": writer.localised(),
        "plan": writer.plans(),
        "battery_state": writer.battery(),
        "scan": writer.scans(),
        "camera/depth/image_raw": writer.depth(),
        "joint_states": writer.joints(),
        "imu": writer.imu(),
        "odom": writer.odometry(),
        "cmd_vel": writer.commands(),
    }

    def timed(topic: str) -> Iterator[tuple[float, str, Any]]:
        return ((float(run.time[row]), topic, message) for row, message in streams[topic])

    return heapq.merge(*map(timed, topics), key=lambda item: item[0])


class _Writer:
    """A generator per topic. Every field is given, since rosbags' classes have no defaults."""

    def __init__(self, run: Run, types: Any, start: float) -> None:
        self.run, self.trace, self.types, self.start = run, run.trace, types, start

    def make(self, name: str, /, **fields: Any) -> Any:
        kind = self.types[name.replace("/", "/msg/")]
        if not hasattr(kind, "__msgtype__"):  # rosbags needs arrays, which rclpy may refuse
            fields = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields.items()}
        return kind(**fields)

    def header(self, row: int, frame: str, ahead: float = 0.0) -> Any:
        nanoseconds = round(self.start * 1e9) + round((self.run.time[row] + ahead) * 1e9)
        sec, nanosec = divmod(nanoseconds, 10**9)
        stamp = self.make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
        return self.make("std_msgs/Header", stamp=stamp, frame_id=frame)

    def vector(self, x: float, y: float, z: float, kind: str = "Vector3") -> Any:
        return self.make(f"geometry_msgs/{kind}", x=float(x), y=float(y), z=float(z))

    def rotation(self, yaw: float) -> Any:
        z, w = math.sin(yaw / 2), math.cos(yaw / 2)
        return self.make("geometry_msgs/Quaternion", x=0.0, y=0.0, z=z, w=w)

    def pose(self, x: float, y: float, yaw: float) -> Any:
        point = self.vector(x, y, 0, "Point")
        return self.make("geometry_msgs/Pose", position=point, orientation=self.rotation(yaw))

    def uncertain_pose(self, pose: Floats) -> Any:
        kind = "geometry_msgs/PoseWithCovariance"
        return self.make(kind, pose=self.pose(*pose), covariance=np.zeros(36))

    def twist(self, vx: float, vy: float, wz: float) -> Any:
        linear, angular = self.vector(vx, vy, 0), self.vector(0, 0, wz)
        return self.make("geometry_msgs/Twist", linear=linear, angular=angular)

    def commands(self) -> Stream:
        for row in np.flatnonzero(self.trace.command_age == 0).tolist():
            yield row, self.twist(*self.trace.command[row])

    def odometry(self) -> Stream:
        for row, twist in enumerate(self.trace.twist):
            kind = "geometry_msgs/TwistWithCovariance"
            message = self.make(
                "nav_msgs/Odometry",
                header=self.header(row, "odom"),
                child_frame_id="base_link",
                pose=self.uncertain_pose(self.trace.odom[row]),
                twist=self.make(kind, twist=self.twist(*twist), covariance=np.zeros(36)),
            )
            yield row, message

    def tf(self) -> Stream:
        rows = self.run.rows("localiser")
        for row, (x, y, yaw) in zip(rows, self.run.map_to_odom(rows), strict=True):
            shift, turn = self.vector(x, y, 0), self.rotation(yaw)
            stamped = self.make(
                "geometry_msgs/TransformStamped",
                header=self.header(row, "map", ahead=1.0),  # post-dated, as AMCL's is
                child_frame_id="odom",
                transform=self.make("geometry_msgs/Transform", translation=shift, rotation=turn),
            )
            yield row, self.make("tf2_msgs/TFMessage", transforms=[stamped])

    def localised(self) -> Stream:
        for row in self.run.rows("localiser"):
            header, pose = self.header(row, "map"), self.uncertain_pose(self.trace.localised[row])
            yield (
                row,
                self.make("geometry_msgs/PoseWithCovarianceStamped", header=header, pose=pose),
            )

    def plans(self) -> Stream:
        for row, path in self.run.plans:
            header = self.header(row, "map")
            poses = [
                self.make("geometry_msgs/PoseStamped", header=header, pose=self.pose(x, y, 0))
                for x, y in path[::PLAN_STRIDE]
            ]
            yield row, self.make("nav_msgs/Path", header=header, poses=poses)

    def map(self) -> Stream:
        cells = np.kron(floor.walls(), np.full((_MAP_CELLS, _MAP_CELLS), 100, np.int8))
        header = self.header(0, "map")
        info = self.make(
            "nav_msgs/MapMetaData",
            map_load_time=header.stamp,
            resolution=floor.CELL / _MAP_CELLS,
            width=cells.shape[1],
            height=cells.shape[0],
            origin=self.pose(0, 0, 0),
        )
        yield 0, self.make("nav_msgs/OccupancyGrid", header=header, info=info, data=cells.ravel())

    def battery(self) -> Stream:
        unmeasured = ("temperature", "current", "charge", "capacity", "design_capacity")
        unknown = ("power_supply_status", "power_supply_health", "power_supply_technology")
        for row in self.run.rows("battery"):
            message = self.make(
                "sensor_msgs/BatteryState",
                header=self.header(row, "base_link"),
                voltage=float(self.run.battery_voltage[row]),
                percentage=float(self.trace.charge[row]),
                present=True,
                cell_voltage=np.zeros(0, np.float32),
                cell_temperature=np.zeros(0, np.float32),
                location="",
                serial_number="",
                **dict.fromkeys(unmeasured, math.nan),
                **dict.fromkeys(unknown, 0),
            )
            yield row, message

    def scans(self) -> Stream:
        rng = np.random.default_rng([self.run.scenario.seed, 2])
        for row in self.run.rows("scan"):
            message = self.make(
                "sensor_msgs/LaserScan",
                header=self.header(row, "base_link"),
                time_increment=0.0,
                scan_time=1 / RATES["scan"],
                ranges=ranging.scans(self.trace.pose[row : row + 1], rng)[0],
                intensities=np.zeros(0, np.float32),
                **ranging.SCAN_LAYOUT,
            )
            yield row, message

    def depth(self) -> Stream:
        rng = np.random.default_rng([self.run.scenario.seed, 3])
        for row in self.run.rows("depth"):
            image = ranging.depth_images(self.trace.pose[row : row + 1], rng)
            message = self.make(
                "sensor_msgs/Image",
                header=self.header(row, "camera_depth_optical_frame"),
                data=image.ravel().view(np.uint8),
                **ranging.DEPTH_LAYOUT,
            )
            yield row, message

    def joints(self) -> Stream:
        angles = np.cumsum(self.trace.wheel_speed, axis=0) / self.run.scenario.rate
        names = list(self.run.joints)
        for row, speeds in enumerate(self.trace.wheel_speed):
            message = self.make(
                "sensor_msgs/JointState",
                header=self.header(row, ""),
                name=names,
                position=angles[row],
                velocity=speeds,
                effort=np.zeros(0),
            )
            yield row, message

    def imu(self) -> Stream:
        absent = np.r_[-1.0, np.zeros(8)]  # how Imu marks what it does not measure
        for row, turn in enumerate(self.run.gyro):
            message = self.make(
                "sensor_msgs/Imu",
                header=self.header(row, "base_link"),
                orientation=self.rotation(0),
                orientation_covariance=absent,
                angular_velocity=self.vector(0, 0, turn),
                angular_velocity_covariance=np.zeros(9),
                linear_acceleration=self.vector(0, 0, 0),
                linear_acceleration_covariance=absent,
            )
            yield row, message
