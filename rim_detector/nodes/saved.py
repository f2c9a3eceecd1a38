"""A file in which a node keeps what it has learned about one robot."""

from __future__ import annotations

import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from rim_detector.errors import RimError
from rim_detector.nodes.base import RimNode

Content = TypeVar("Content")


def robot_folder(node: RimNode) -> Path:
    """Robots differ in domain or namespace, and a simulated one never shares with a real one."""
    default = Path(os.environ.get("ROS_HOME") or "~/.ros", "rim_detector")
    root = Path(node.settings.live.state_dir or default).expanduser()
    simulated = "sim_" if node.get_parameter("use_sim_time").value else ""
    domain = f"{simulated}domain_{os.environ.get('ROS_DOMAIN_ID') or 0}"
    return root / domain / node.get_namespace().lstrip("/")


class SavedState:
    """Trouble with the file becomes `problems`: the node goes on, and nothing is destroyed."""

    def __init__(self, node: RimNode, name: str) -> None:
        self._path = robot_folder(node) / name if node.settings.live.persist else None
        self._read_problem = self._write_problem = ""

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(filter(None, (self._read_problem, self._write_problem)))

    def load(self, read: Callable[[Path], Content]) -> Content | None:
        if not self._path or not os.path.exists(self._path):
            return None
        try:
            return read(self._path)
        except RimError as error:
            aside = self._path.with_name(f"{self._path.name}.unreadable-{uuid.uuid4().hex[:8]}")
            try:
                self._path.rename(aside)
                self._read_problem = f"saved state not restored, and kept as {aside.name}: {error}"
            except OSError:
                self._path = None
                self._read_problem = f"saved state not restored, and none will be saved: {error}"
            return None

    def save(self, write: Callable[[Path], None]) -> bool:
        """False if it should be tried again."""
        try:
            if self._path:
                write(self._path)
            self._write_problem = ""
        except RimError as error:
            self._write_problem = f"state not saved: {error}"
        return not self._write_problem
