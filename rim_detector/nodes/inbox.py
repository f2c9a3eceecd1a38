"""The robot's messages, collected in bulk and timed by when they reached this host.

A callback per message would cost most of the node's CPU, and would see each message only when
Python gets to it. The middleware queues them anyway, and notes each one's arrival.
"""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.subscription import Subscription
from rclpy.utilities import get_rmw_implementation_identifier

from rim_detector.nodes.base import QUEUE_DEPTH, every

CLOCK = "/clock"  # the role of sim time

# Other middleware may not note arrivals, so there the time of collection has to be close enough.
_NOTES_ARRIVALS = "rmw_fastrtps"
_FAST_PERIOD = 0.01  # s


class _NeverExecuted(CallbackGroup):
    """Keeps the executor away from its subscriptions."""

    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """Hands on (role, message, time on the node's clock), in the order of arrival."""

    def __init__(self, node: Node, receive: Callable[[str, Any, float], None]) -> None:
        self.now = 0.0  # all that arrived by this time has been handed on
        self.overflows: Counter[str] = Counter()  # by role: how often its queue was found full
        self.sim_time = bool(node.get_parameter("use_sim_time").value)
        self._node, self._receive = node, receive
        self._group = _NeverExecuted()
        self._subscriptions: dict[str, Subscription] = {}
        self._held: list[tuple[int, str, Any]] = []
        self._before_clock: dict[str, deque[Any]] = {}  # by role: a latched message comes only once
        if not get_rmw_implementation_identifier().startswith(_NOTES_ARRIVALS):
            every(node, _FAST_PERIOD, self.collect)

    def subscribe(self, role: str, kind: type, topic: str, qos: QoSProfile) -> None:
        """Replace the role's subscription, since a node cannot hold two types on one topic."""
        if role in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(role))
        self._subscriptions[role] = self._node.create_subscription(
            kind, topic, lambda message: None, qos, callback_group=self._group
        )

    def collect(self) -> None:
        # What arrives from here on waits a round, or it could overtake a topic already read.
        cutoff, due = time.time_ns(), self._held
        self._held = []
        for role, subscription in self._subscriptions.items():
            for message, info in self._take(role, subscription):
                arrived = info["received_timestamp"] or cutoff
                (due if arrived <= cutoff else self._held).append((arrived, role, message))

        for arrived, role, message in sorted(due, key=itemgetter(0)):
            if role == CLOCK:
                self.now = message.clock.sec + 1e-9 * message.clock.nanosec
                while self.now and self._before_clock:
                    early_role, early = self._before_clock.popitem()
                    for one in early:
                        self._receive(early_role, one, self.now)
            elif self.sim_time and not self.now:
                # Each publisher of static transforms has its own part to tell.
                kept = QUEUE_DEPTH if role == "tf_static" else 1
                self._before_clock.setdefault(role, deque(maxlen=kept)).append(message)
            else:
                self._receive(role, message, self.now if self.sim_time else 1e-9 * arrived)
        if not self.sim_time:
            self.now = 1e-9 * cutoff

    def _take(self, role: str, subscription: Subscription) -> list[tuple[Any, Any]]:
        taken = []
        with subscription.handle:
            while item := subscription.handle.take_message(subscription.msg_type, False):
                taken.append(item)
                if len(taken) == subscription.qos_profile.depth:
                    self.overflows[role] += 1
                    break
        return taken
