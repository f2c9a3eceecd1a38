"""Simulated robots for the live benchmarks and tests to listen to."""

import heapq
import math
import time
from array import array
from dataclasses import replace
from functools import cache

from rclpy.serialization import serialize_message
from rosbags.highlevel import AnyReader

from rim_detector.model.calibration import calibrate
from rim_detector.nodes.interfaces import MessageClasses, message_class
from rim_detector.nodes.player import Player
from rim_detector.sim.messages import LATCHED, TOPICS, messages
from rim_detector.sim.office import Scenario, simulate

# Hz
USUAL_RATES = {"odom": 50, "cmd_vel": 20, "scan": 10, "camera/depth/image_raw": 5}
# Those of the paper's context vector.
PAPER_TOPICS = ("map", "amcl_pose", "plan", "battery_state", *USUAL_RATES)


def calibrated(path, scenario):
    """Save the model of this robot when healthy, from ten minutes of another route."""
    healthy = replace(scenario, duration=600, seed=scenario.seed + 1000, faults=())
    model = _model(healthy)
    model.save(path)
    return model


@cache
def _model(healthy):
    return calibrate([simulate(healthy).motion_log()])


def connect(graph, types, speed=None):
    """A player that the context node has subscribed to."""
    player = Player(graph.node, types, LATCHED, speed)
    graph.until(lambda: player.heard([*types, *(["/clock"] if speed else [])]))
    return player


def play_run(graph, run, speed, topics=PAPER_TOPICS):
    """Start to play a run in sim time, and return the thread."""
    player = connect(graph, {name: message_class(TOPICS[name]) for name in topics}, speed)
    return graph.play(player, messages(run, MessageClasses(), topics, start=1.0), start=1.0)


def play_bag(graph, path, speed):
    """Start to publish a bag's bytes with /clock, as `ros2 bag play --clock` does."""
    with AnyReader([path]) as bag:
        types = {one.topic.lstrip("/"): message_class(one.msgtype) for one in bag.connections}
        start = bag.start_time
        items = [
            ((nanoseconds - start) / 1e9, connection.topic.lstrip("/"), bytes(data))
            for connection, nanoseconds, data in bag.messages()
        ]
    return graph.play(connect(graph, types, speed), items, start / 1e9)


def usual_scenario(seconds, factor=1):
    return Scenario(duration=seconds, rate=USUAL_RATES["odom"] * factor)


def play_usual_traffic(graph, seconds, factor=1):
    """Start to publish, in wall time, `factor` times the usual rates, with VGA depth images."""
    run = simulate(usual_scenario(seconds, factor))
    player = connect(graph, {name: message_class(TOPICS[name]) for name in USUAL_RATES})
    start = time.time()

    def timed(name):
        return messages(run, MessageClasses(), [name], start), 1 / (USUAL_RATES[name] * factor)

    def thinned(name):
        """Serialised ahead, since a sender that falls behind would slow the robot itself."""
        (items, period), due, kept = timed(name), 0.0, []
        for at, _, message in items:
            if at >= due - 1e-9 or (name == "cmd_vel" and _is_stop(message)):
                due = (math.floor(at / period + 1e-6) + 1) * period
                kept.append((at, name, serialize_message(message)))
        return kept

    def repeated(name):
        items, period = timed(name)
        _, _, message = next(items)
        if name != "scan":
            message.height, message.width, message.step = 480, 640, 1280
            message.data = array("B", (2000).to_bytes(2, "little") * 480 * 640)
        for tick in range(int(seconds / period)):
            yield tick * period, name, _stamped(message, start + tick * period)

    streams = [(thinned if name in ("odom", "cmd_vel") else repeated)(name) for name in USUAL_RATES]
    return graph.play(player, heapq.merge(*streams, key=lambda item: item[0]))


def _is_stop(command):
    return not (command.linear.x or command.angular.z)


def _stamped(message, seconds):
    stamp = message.header.stamp
    stamp.sec, stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message
