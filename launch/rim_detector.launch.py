"""Run the detector beside a robot."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from rim_detector.nodes.launching import give_up_if_it_cannot_start

ARGUMENTS = (
    ("namespace", "", "The robot's namespace"),
    ("params_file", "", "A ROS parameter file, such as a preset from config/"),
    ("model", "", "File from `rim-detector calibrate`. Empty: calibrate live"),
    ("use_sim_time", "false", "Take the time from /clock"),
    ("rviz", "false", "Open RViz"),
    ("context", "true", "Run context_node. False on a host that only searches"),
    ("detector", "true", "Run detector_node. False if it runs on another host"),
    ("behavior", "false", "Run behavior_node"),
    ("behavior_model", "", "File from `rim-detector behavior learn`"),
    ("persist", "", "Keep the model and RIMs across restarts. Empty: as in params_file"),
    ("cpu_budget", "", "Share of one core for searching. Empty: as in params_file"),
)
# An argument that is not empty overrides its setting in the parameter file.
SETTINGS = (
    ("use_sim_time", "use_sim_time", bool),
    ("model", "live.model", str),
    ("behavior_model", "behavior.model", str),
    ("persist", "live.persist", bool),
    ("cpu_budget", "live.cpu_budget", float),
)


def nodes(context):
    given = context.launch_configurations
    overrides = {
        setting: ParameterValue(LaunchConfiguration(argument), value_type=kind)
        for argument, setting, kind in SETTINGS
        if given[argument]
    }
    # launch_ros would only warn of a missing file, and go on with the defaults.
    files = [Path(given["params_file"]).resolve(strict=True)] if given["params_file"] else []
    for name in ("context", "detector", "behavior"):
        yield Node(
            package="rim_detector",
            executable=f"{name}_node",
            namespace=given["namespace"],
            parameters=[*files, overrides],
            output="screen",
            respawn=True,
            respawn_delay=2.0,
            on_exit=give_up_if_it_cannot_start,
            condition=IfCondition(LaunchConfiguration(name)),
        )
    config = Path(get_package_share_directory("rim_detector"), "config", "rim_detector.rviz")
    yield Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"],
        arguments=["--display-config", str(config)],
        parameters=[{"use_sim_time": overrides["use_sim_time"]}],
        remappings=[("/tf", "tf"), ("/tf_static", "tf_static")],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    start = OpaqueFunction(function=lambda context: list(nodes(context)))
    return LaunchDescription([*arguments, start])
