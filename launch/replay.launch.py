"""Run the live nodes on `ros2 bag play`, in sim time. Takes rim_detector.launch.py's arguments."""

from pathlib import Path

import rosbag2_py
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
)

from launch import LaunchDescription
from rim_detector.nodes.bag_play import play_command
from rim_detector.nodes.launching import isolation_actions


def player(context):
    given = context.launch_configurations
    recorded = rosbag2_py.Info().read_metadata(given["bag"], "").topics_with_message_count
    topics = [one.topic_metadata.name for one in recorded]
    return [ExecuteProcess(cmd=play_command(given["bag"], topics, given["rate"]), output="screen")]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
            # A bag's commands would drive any robot that hears them.
            *isolation_actions(),
            OpaqueFunction(function=player),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("rim_detector.launch.py")),
                launch_arguments={"use_sim_time": "true", "persist": "false"}.items(),
            ),
        ]
    )
