"""What the launch files share. It needs only ROS, since `ros2 launch` runs outside a venv."""

from __future__ import annotations

import shlex

from launch.action import Action
from launch.actions import DeclareLaunchArgument, EmitEvent, LogInfo, SetEnvironmentVariable
from launch.conditions import IfCondition
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess
from launch.substitutions import LaunchConfiguration

from rim_detector.nodes.isolation import isolated
from rim_detector.nodes.processes import CANNOT_START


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


def give_up_if_it_cannot_start(event: ProcessExited, _: object) -> list[Action]:
    """Call off one node's respawn, since a wrong setting would only repeat its message."""
    if event.returncode != CANNOT_START:
        return []
    return [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(event.action)))]
