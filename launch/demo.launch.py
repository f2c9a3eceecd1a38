"""Run the detector on a simulated robot. Takes rim_detector.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node, SetRemap
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from rim_detector.nodes.launching import isolation_actions


def generate_launch_description():
    detector = {"use_sim_time": "true", "persist": "false", "cpu_budget": "1.0"}
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "namespace", default_value="rim_demo", description="The robot's namespace"
            ),
            DeclareLaunchArgument("rate", default_value="5.0", description="Times real time"),
            *isolation_actions(),
            Node(
                package="rim_detector",
                executable="sim_robot",
                namespace=LaunchConfiguration("namespace"),
                parameters=[
                    {
                        "use_sim_time": True,
                        "fault_start": 180.0,  # after the calibration
                        "rate": ParameterValue(LaunchConfiguration("rate"), value_type=float),
                    }
                ],
                output="screen",
            ),
            SetRemap("map", "sim/map"),
            SetRemap("plan", "sim/plan"),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("rim_detector.launch.py")),
                launch_arguments=detector.items(),
            ),
        ]
    )
