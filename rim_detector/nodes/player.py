"""Publishes timed messages at the pace at which they happened."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from rim_detector.nodes.base import LATCHED

_MAX_LAG = 0.05  # s of wall time; a player that falls further behind slows down


class Player:
    """Plays (seconds, topic, message) items. With a `speed` it also publishes /clock."""

    def __init__(
        self,
        node: Node,
        types: Mapping[str, type],
        latched: Collection[str] = (),
        speed: float | None = None,
    ) -> None:
        self._publishers: dict[str, Publisher] = {
            topic: node.create_publisher(kind, topic, LATCHED if topic in latched else 100)
            for topic, kind in types.items()
        }
        if speed:
            self._publishers["/clock"] = node.create_publisher(Clock, "/clock", 100)
        self._clock = self._publishers.get("/clock")
        self.speed = speed or 1.0

    def heard(self, topics: Iterable[str]) -> bool:
        """Whether each of these has a subscriber."""
        return all(self._publishers[topic].get_subscription_count() for topic in topics)

    def play(self, items: Iterable[tuple[float, str, Any]], start: float = 0.0) -> None:
        """`start` is the time on /clock at 0 seconds."""
        began, previous = time.monotonic(), None
        for seconds, topic, message in items:
            if seconds != previous:
                previous = seconds
                wait = began + seconds / self.speed - time.monotonic()
                if self._clock and wait < -_MAX_LAG:
                    began -= wait
                time.sleep(max(wait, 0.0))
                if self._clock:
                    now = Time(nanoseconds=round((start + seconds) * 1e9))
                    self._clock.publish(Clock(clock=now.to_msg()))
            self._publishers[topic].publish(message)
