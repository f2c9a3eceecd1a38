"""The `ros2 bag play` command that puts the nodes on a bag's time."""

from __future__ import annotations

from collections.abc import Collection


def play_command(bag: str, topics: Collection[str], rate: str) -> list[str]:
    """The player's own clock is the only one, whether or not the bag's `topics` hold another."""
    command = ["ros2", "bag", "play", bag, "--clock", "200", "--delay", "5", "--rate", rate]
    if "/clock" in topics:  # Humble's player would publish both, and cannot exclude a topic
        command += ["--topics", *(topic for topic in topics if topic != "/clock")]
    return command
