"""What a Python planner holds to ask about RIMs."""

from __future__ import annotations

import time

from rclpy.node import Node

from rim_detector.msg import RimArray
from rim_detector.nodes.base import LATCHED
from rim_detector.nodes.convert import rim_finding
from rim_detector.observations import State
from rim_detector.planning.query import RimSet

STALE_AFTER = 5.0  # s; the detector publishes at least once a second


class RimClient:
    """Follows `rim/regions` while `node` spins. Ask `rims.query`, `.predict` or `.command`."""

    def __init__(self, node: Node, topic: str = "rim/regions") -> None:
        self._rims = RimSet()
        self._heard = time.monotonic()
        node.create_subscription(RimArray, topic, self._receive, LATCHED)

    @property
    def rims(self) -> RimSet:
        """The latest RIMs. If the detector has gone silent they stay, in the state `WAITING`."""
        if time.monotonic() - self._heard > STALE_AFTER:
            return RimSet(self._rims.findings, State.WAITING)
        return self._rims

    def _receive(self, message: RimArray) -> None:
        self._rims = RimSet(map(rim_finding, message.rims), State(message.state))
        self._heard = time.monotonic()
