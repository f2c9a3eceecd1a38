"""What the live nodes cost, read from /proc for whole processes, DDS threads included."""

import re
import subprocess
import sys
import time
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from rim_detector.nodes.interfaces import MessageClasses, message_class
from rim_detector.sim.messages import TOPICS, messages
from rim_detector.sim.office import simulate
from scenarios.live_robot import (
    PAPER_TOPICS,
    calibrated,
    connect,
    play_usual_traffic,
    usual_scenario,
)
from scenarios.live_trials import settle


def cpu_seconds(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def cpu_shares(graph, processes, seconds):
    before, began = list(map(cpu_seconds, processes)), time.monotonic()
    graph.spin(seconds)
    elapsed = time.monotonic() - began
    return [(cpu_seconds(p) - old) / elapsed for p, old in zip(processes, before, strict=True)]


def context_cpu(graph, seconds):
    """The shares of a core that the context node and the baseline use on the same traffic."""
    model = graph.folder / "model.yaml"
    calibrated(model, usual_scenario(seconds))
    context = graph.start("context_node", {"live.model": str(model)})
    program = f"from benchmarks.live_idle import idle; idle({graph.namespace!r})"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL) as baseline:
        try:
            graph.until(lambda: "idle" in graph.node.get_node_names())
            play_usual_traffic(graph, seconds + 20)
            graph.diagnostic("context_node", "watching")
            graph.spin(5)
            return cpu_shares(graph, [context, baseline], seconds)
        finally:
            baseline.terminate()


def full_buffer(graph, fill, seconds):
    """After `fill` s of a faulty robot, played fast, and with default settings at real time:
    the detector's share of a core, the searches that it skipped then, and both nodes' peak MB."""
    scenario = replace(usual_scenario(fill + seconds + 200), faults=("corridor", "left_turn"))
    model = graph.folder / "model.yaml"
    calibrated(model, scenario)
    context = graph.start("context_node", {"live.model": str(model), "use_sim_time": True})
    detector = graph.start("detector_node")
    types = {name: message_class(TOPICS[name]) for name in PAPER_TOPICS}
    items = messages(simulate(scenario), MessageClasses(), PAPER_TOPICS, start=1.0)
    player = connect(graph, types, speed=15)
    filling = graph.play(player, takewhile(lambda item: item[0] < fill, items), start=1.0)
    graph.until(lambda: not filling.is_alive(), patience=fill)
    settle(graph)

    player.speed = 1
    graph.play(player, ((at - fill, *rest) for at, *rest in items), start=1.0 + fill)
    graph.spin(10)
    skipped = int(graph.details("detector_node")["skipped searches"])
    (share,) = cpu_shares(graph, [detector], seconds)
    skipped = int(graph.details("detector_node")["skipped searches"]) - skipped
    return share, skipped, peak_megabytes(context), peak_megabytes(detector)
