from pathlib import Path

import pytest
from observe.robot import settings

from rim_detector.observe.context import feature_names
from rim_detector.observe.topics import pick_topics
from rim_detector.settings import Settings

CONFIG = Path(__file__).parents[2] / "config"
NAV2 = (
    "cmd_vel:Twist cmd_vel_nav:Twist cmd_vel_smoothed:Twist odom:Odometry scan:LaserScan"
    " tf:TFMessage tf_static:TFMessage map:OccupancyGrid global_costmap/costmap:OccupancyGrid"
    " plan:Path local_plan:Path goal_pose:PoseStamped amcl_pose:PoseWithCovarianceStamped"
    " initialpose:PoseWithCovarianceStamped joint_states:JointState imu:Imu"
    " battery_state:BatteryState"
)
CLEARPATH = (
    "cmd_vel:TwistStamped joy_teleop/cmd_vel:TwistStamped platform/cmd_vel:TwistStamped"
    " platform/odom:Odometry platform/odom/filtered:Odometry platform/bms/state:BatteryState"
    " platform/joint_states:JointState platform/emergency_stop:Bool sensors/imu_0/data:Imu"
    " sensors/lidar2d_0/scan:LaserScan tf:TFMessage"
)
CONTROL = (
    "cmd_vel:Twist base_controller/cmd_vel_unstamped:Twist base_controller/odom:Odometry"
    " base_controller/cmd_vel_out:TwistStamped odometry/filtered:Odometry joint_states:JointState"
)
VESC = (
    "drive:AckermannDriveStamped vesc/high_level/ackermann_cmd:AckermannDriveStamped"
    " vesc/low_level/ackermann_cmd:AckermannDriveStamped vesc/odom:Odometry"
)
BASE = "cmd_vel:Twist odom:Odometry "


def graph(text, prefix="/"):
    pairs = [entry.split(":") for entry in text.split()]
    return [(prefix + name, f"some_msgs/msg/{kind}") for name, kind in pairs]


def names(picks):
    assert picks.error is None
    return {role: topic.name for role, topic in picks.topics.items()}


@pytest.mark.parametrize("prefix", ["/", "/fleet/robot_7/"])
@pytest.mark.parametrize(
    ("topics", "expected"),
    [
        (NAV2, "command=cmd_vel path=plan pose=amcl_pose map=map tf=tf"),
        (CLEARPATH, "command=platform/cmd_vel odometry=platform/odom imu=sensors/imu_0/data"),
        (CONTROL, "command=base_controller/cmd_vel_unstamped odometry=base_controller/odom"),
        (VESC, "command=vesc/low_level/ackermann_cmd"),
        ("setpoint:Twist encoders:Odometry", "command=setpoint odometry=encoders"),
        (BASE + "zed/odom:Odometry ekf:Odometry", "odometry=odom"),
        (BASE + "camera/imu:Imu imu/data_raw:Imu", "imu=imu/data_raw"),
        (
            BASE + "depth_cam/image_raw:Image depth_cam/depth/image_raw:Image points:PointCloud2",
            "depth=depth_cam/depth/image_raw",
        ),
        (BASE + "cam/image_raw:Image cam/points:PointCloud2", "depth=cam/points"),
    ],
)
def test_conventions_hold_under_any_namespace(topics, expected, prefix):
    picked = names(pick_topics(graph(topics, prefix), Settings()))
    for role, name in (entry.split("=") for entry in expected.split()):
        assert picked[role] == prefix + name


def test_two_robots_are_ambiguous_until_one_is_named():
    both = graph(NAV2, "/a/") + graph(CLEARPATH, "/b/")
    assert "/a/odom, /b/platform/odom; set topics.odometry" in pick_topics(both, Settings()).error
    for picks in (
        pick_topics(both, settings(topics__command="/a/cmd_vel")),
        pick_topics(both, settings(topics__odometry="a/odom")),
        pick_topics(both, Settings(), namespace="/a"),
    ):
        assert names(picks) == names(pick_topics(graph(NAV2, "/a/"), Settings()))


def test_a_namespace_shares_only_tf_and_the_map():
    topics = graph(BASE, "/r1/") + graph(NAV2, "/r10/") + graph(NAV2)
    picked = names(pick_topics(topics, Settings(), "/r1"))
    shared = {"tf": "/tf", "tf_static": "/tf_static", "map": "/map"}
    assert picked == {"odometry": "/r1/odom", "command": "/r1/cmd_vel", **shared}
    assert "no odometry topic" in pick_topics(topics, Settings(), "/r2").error


def test_a_measured_velocity_is_no_command():
    picks = pick_topics(graph("odom:Odometry gps/vel:TwistStamped"), Settings())
    assert "no command topic" in picks.error
    assert list(picks.topics) == ["odometry"]


def test_an_optional_topic_that_is_tied_or_missing_is_a_note():
    topics = graph(BASE + "front/scan:LaserScan rear/scan:LaserScan imu:Imu")
    picks = pick_topics(topics, settings(topics__imu="imu2"))
    assert names(picks)["scan"] == "/front/scan"
    assert "/rear/scan; set topics.scan" in picks.notes[0]
    assert picks.notes[1] == "no imu topic imu2 of type Imu; there is /imu"


@pytest.mark.parametrize(
    ("preset", "topics", "pause"),
    [
        ("turtlebot3", NAV2, None),
        ("turtlebot4", NAV2 + " dock_status:DockStatus", "/r/dock_status"),
        ("clearpath", CLEARPATH, "/r/platform/emergency_stop"),
        ("ros2_control", CONTROL, None),
    ],
)
def test_presets_find_all_that_they_name(preset, topics, pause):
    picks = pick_topics(graph(topics, "/r/"), Settings.load(CONFIG / f"{preset}.yaml"), "/r")
    assert names(picks).get("pause") == pause
    assert picks.notes == []


def test_the_example_file_holds_the_defaults():
    assert Settings.load(CONFIG / "example.yaml") == Settings()


def test_features_follow_from_the_settings():
    assert len(set(feature_names(Settings()))) == 102
    off = {f"topics__{role}": "none" for role in ("battery", "path", "depth", "imu")}
    assert len(feature_names(settings(observe__rays=0, **off))) == 7
