"""What the live nodes must survive. The tests run short versions of these."""

import random
import signal
import time
from typing import NamedTuple

import numpy as np

from rim_detector.detect.rim import Stage
from rim_detector.nodes.convert import rim_finding
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Scenario, simulate
from scenarios.graph import PATIENCE
from scenarios.live_robot import (
    PAPER_TOPICS,
    USUAL_RATES,
    calibrated,
    play_bag,
    play_run,
    play_usual_traffic,
    usual_scenario,
)
from scenarios.scoring import f1

NODES = ("context_node", "detector_node")


def start_nodes(graph, scenario, sim_time=True, **environment):
    """Start both nodes, calibrated and unthrottled. Returns the model and their parameters."""
    path = graph.folder / "model.yaml"
    model = calibrated(path, scenario)
    parameters = {"use_sim_time": sim_time, "live.model": str(path), "live.cpu_budget": 1}
    for name in NODES:
        graph.start(name, parameters, **environment)
    return model, parameters


def settle(graph):
    """Wait until the worker has taken in all that there is."""
    deadline, seen = time.monotonic() + 3 * PATIENCE, None
    while time.monotonic() < deadline:
        graph.spin(1.5)
        details = graph.details("detector_node")
        idle = details.get("rows waiting") == details.get("batches behind") == "0"
        if idle and details == seen and details["rows received"] != "0":
            return
        seen = details
    raise AssertionError(f"the worker never came to rest: {seen}")


def agreement(graph, scenario, speed):
    """The RIMs of a live run and of a replay of one bag: {features: F1 of their memberships}.

    A RIM that only one of them has scores 0.
    """
    bag = graph.folder / "bag"
    write_bag(bag, simulate(scenario), topics=(*PAPER_TOPICS, "tf"))
    model, _ = start_nodes(graph, scenario)
    player = play_bag(graph, bag, speed)
    graph.until(lambda: not player.is_alive(), patience=10 * scenario.duration)
    settle(graph)
    live = [rim_finding(rim) for rim in graph.rims().rims]
    replayed = replay(bag, Settings(), model)

    def members(findings):
        return {
            one.region.features: np.concatenate(
                [one.region.contains(b.context, b.schema.features) for b in replayed.batches()]
            )
            for one in findings
            if one.stage is Stage.CONFIRMED
        }

    ours, theirs = members(live), members(replayed.findings)
    both = ours.keys() & theirs.keys()
    return {key: f1(theirs[key], ours[key]) if key in both else 0.0 for key in ours | theirs}


class Kills(NamedTuple):
    confirmed: set[int]
    lost: set[int]  # missing from any RimArray of a detector that was watching


def kills(graph, count, seed, speed=10):
    """SIGKILL a node at a random moment and start it again, `count` times."""
    rng = random.Random(seed)
    scenario = Scenario(600 + count * 40 * speed, seed, ("corridor", "left_turn"))
    _, parameters = start_nodes(graph, scenario)
    play_run(graph, simulate(scenario), speed)
    both = {("x", "y"), ("cmd_wz",)}
    graph.until(
        lambda: graph.regions and {tuple(r.features) for r in graph.regions[-1].rims} == both
    )
    del graph.regions[:-1]
    for name in rng.sample(NODES * count, count) if count > 2 else NODES:
        graph.spin(rng.uniform(0, 2))
        graph.end(name, signal.SIGKILL)
        graph.start(name, parameters)
        if rng.random() < 0.7:  # else the next kill may come while it starts
            graph.diagnostic(name, "watching")
    for name in NODES:
        graph.diagnostic(name, "watching")
    graph.rims("watching")

    confirmed, lost = set(), set()
    for message in graph.regions:
        present = {rim.id for rim in message.rims}
        if message.state == "watching":
            lost |= confirmed - present
        confirmed |= present
    return Kills(confirmed, lost)


class Load(NamedTuple):
    sent: int  # odometry messages
    rate: float  # Hz, at which the machine managed to send them
    rows: int  # that reached the worker
    dropped: int  # messages, by the context node's own count
    diagnostic: str
    rims: int


def load(graph, seconds, factor=10, **environment):
    """A healthy robot at `factor` times the usual message rates. Raises if a node ends."""
    start_nodes(graph, usual_scenario(seconds), sim_time=False, **environment)
    player = play_usual_traffic(graph, seconds, factor)
    began, sent = time.monotonic(), seconds * USUAL_RATES["odom"] * factor
    graph.until(lambda: not player.is_alive(), patience=10 * seconds + 60)
    rate = sent / (time.monotonic() - began)
    settle(graph)
    return Load(
        sent=sent,
        rate=rate,
        rows=int(graph.details("detector_node")["rows received"]),
        dropped=int(graph.details("context_node")["dropped messages"]),
        diagnostic=graph.diagnostic("context_node").message,
        rims=len(graph.rims().rims),
    )
