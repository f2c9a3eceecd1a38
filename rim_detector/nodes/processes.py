"""Starts the package's nodes without `ros2 launch`, which the ROS wheels lack."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix

STOP_TIMEOUT = 5.0  # s, after which `ros2 launch` also escalates
# A node's exit statuses. Only a crash is worth another start.
CANNOT_START, CRASHED = 1, os.EX_SOFTWARE


def start(
    executable: str, namespace: str, parameters: Mapping[str, Any], *arguments: str, **options: Any
) -> subprocess.Popen[Any]:
    """`arguments` are more ROS arguments, and `options` go to Popen."""
    path = Path(get_package_prefix("rim_detector"), "lib", "rim_detector", executable)
    command = [sys.executable, str(path), "--ros-args", "-r", f"__ns:={namespace}", *arguments]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]  # JSON is YAML
    return subprocess.Popen(command, **options)


def stop(*processes: subprocess.Popen[Any]) -> None:
    """End them as Ctrl-C would, and by force if that takes too long."""
    for process in processes:
        process.send_signal(signal.SIGINT)
    for process in processes:
        try:
            process.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
