"""Run the live nodes on `ros2 bag play`, in sim time. Takes rim_detector.launch.py's arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription
from rim_detector.nodes.launching import isolation_actions


def generate_launch_description():
    play = ["ros2", "bag", "play", LaunchConfiguration("bag"), "--clock", "200", "--delay", "5"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time"),
            # A bag's commands would drive any robot that hears them.
            *isolation_actions(),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("rim_detector.launch.py")),
                launch_arguments={"use_sim_time": "true", "persist": "false"}.items(),
            ),
            ExecuteProcess(cmd=[*play, "--rate", LaunchConfiguration("rate")], output="screen"),
        ]
    )
