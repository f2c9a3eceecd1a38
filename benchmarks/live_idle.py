"""The baseline for the context node's CPU: the same subscriptions, with empty callbacks."""

import rclpy

from rim_detector.nodes.base import QUEUE_DEPTH
from rim_detector.nodes.interfaces import message_class
from rim_detector.sim.messages import TOPICS
from scenarios.live_robot import USUAL_RATES


def idle(namespace):
    rclpy.init()
    node = rclpy.create_node("idle", namespace=namespace)
    for name in USUAL_RATES:
        node.create_subscription(message_class(TOPICS[name]), name, lambda _: None, QUEUE_DEPTH)
    rclpy.spin(node)
