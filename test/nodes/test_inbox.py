"""Messages collected in bulk keep their order and their times of arrival."""

import time

import pytest
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Int32

from rim_detector.nodes.base import QUEUE_DEPTH
from rim_detector.nodes.inbox import CLOCK, Inbox


@pytest.fixture
def received():
    return []


def open_inbox(graph, received, kinds, depth=QUEUE_DEPTH):
    """An inbox, and a publisher for each of its roles."""
    inbox = Inbox(graph.node, lambda role, message, at: received.append((role, message.data, at)))
    publishers = []
    for number, (role, kind) in enumerate(kinds.items()):
        inbox.subscribe(role, kind, f"topic_{number}", QoSProfile(depth=depth))
        publishers.append(graph.node.create_publisher(kind, f"topic_{number}", QUEUE_DEPTH))
        graph.until(publishers[-1].get_subscription_count)
    return inbox, *publishers


def test_a_node_that_was_held_up_loses_and_mistimes_nothing(graph, received):
    inbox, *publishers = open_inbox(graph, received, {"even": Int32, "odd": Int32})
    began = time.time()
    for number in range(QUEUE_DEPTH):
        publishers[number % 2].publish(Int32(data=number))
    graph.spin(0.3)
    assert not received
    collected = time.time()
    inbox.collect()
    assert [number for _, number, _ in received] == list(range(QUEUE_DEPTH))
    assert began <= received[0][2] < received[-1][2] < collected <= inbox.now
    assert not inbox.overflows


def test_an_overflow_is_counted(graph, received):
    inbox, publisher = open_inbox(graph, received, {"odometry": Int32}, depth=10)
    for number in range(30):
        publisher.publish(Int32(data=number))
    graph.spin(0.3)
    inbox.collect()
    assert [number for _, number, _ in received] == list(range(20, 30))
    assert inbox.overflows == {"odometry": 1}


def test_every_static_transform_waits_for_the_clock(graph, received):
    graph.node.set_parameters([Parameter("use_sim_time", value=True)])
    inbox, clock, publisher = open_inbox(graph, received, {CLOCK: Clock, "tf_static": Int32})
    for number in range(2):
        publisher.publish(Int32(data=number))
    clock.publish(Clock(clock=Time(seconds=5).to_msg()))
    graph.spin(0.3)
    inbox.collect()
    assert [entry[1:] for entry in received] == [(0, 5), (1, 5)]


def test_in_sim_time_a_message_takes_the_clock_before_it(graph, received):
    graph.node.set_parameters([Parameter("use_sim_time", value=True)])
    inbox, clock, publisher = open_inbox(graph, received, {CLOCK: Clock, "map": Int32})
    publisher.publish(Int32(data=0))
    for second in (5, 6, 7):
        clock.publish(Clock(clock=Time(seconds=second).to_msg()))
        publisher.publish(Int32(data=second))
    graph.spin(0.3)
    inbox.collect()
    assert [entry[1:] for entry in received] == [(0, 5), (5, 5), (6, 6), (7, 7)]
