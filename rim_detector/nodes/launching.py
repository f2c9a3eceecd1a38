"""What the launch files share. It needs only ROS, since `ros2 launch` runs outside a venv."""

from __future__ import annotations

import shlex

from launch.action import Action
from launch.actions import DeclareLaunchArgument, LogInfo, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration

from rim_detector.nodes.isolation import isolated


def isolation_actions() -> list[Action]:
    """Keep what is launched after them away from real robots, unless `isolate` is false."""
    variables, wanted = isolated(), IfCondition(LaunchConfiguration("isolate"))
    export = shlex.join(["export", *(f"{name}={value}" for name, value in variables.items())])
    return [
        DeclareLaunchArgument(
            "isolate", default_value="true", description="Use a ROS domain that no robot hears"
        ),
        *(SetEnvironmentVariable(*variable, condition=wanted) for variable in variables.items()),
        LogInfo(msg=f"To listen from another shell: {export}", condition=wanted),
    ]
