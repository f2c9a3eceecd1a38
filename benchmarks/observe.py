"""What it costs to turn messages into observations: from a bag, and as the live node does."""

from __future__ import annotations

import argparse
import tempfile
import time
import tracemalloc
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import cpu, heading, row
from rim_detector.model.nominal import NominalModel
from rim_detector.observe.observer import Observer
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import observe_bag, self_calibrate
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Scenario, simulate

SETTINGS = Settings()
FLUSH_PERIOD = 0.25  # s, as in context_node


def peak_megabytes(bag: Bag, model: NominalModel | None) -> float:
    tracemalloc.start()
    deque(observe_bag(bag, Observer(SETTINGS, model)), maxlen=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def from_bag(path: Path) -> None:
    with Bag(path, SETTINGS) as bag:
        model = self_calibrate(bag, SETTINGS)
        reading = cpu(deque, bag.messages(), maxlen=0)
        calibrating = cpu(self_calibrate, bag, SETTINGS)
        observing = cpu(deque, observe_bag(bag, Observer(SETTINGS, model)), maxlen=0)
        row(
            f"{bag.duration / 60:.0f} min",
            *(f"{seconds:.1f} s" for seconds in (reading, observing, calibrating)),
            f"{bag.duration / (observing + calibrating):.0f}×",
            f"{peak_megabytes(bag, model):.0f} MB",
        )


def live(path: Path) -> None:
    with Bag(path, SETTINGS) as bag:
        observer = Observer(SETTINGS, self_calibrate(bag, SETTINGS))
        stream, duration = list(bag.messages()), bag.duration
    vga = np.random.default_rng(0).integers(500, 5000, 640 * 480, np.uint16).view(np.uint8)
    spent, calls, due = Counter(), Counter(), 0.0
    for role, message, now in stream:
        if role == "depth":
            message = replace(message, width=640, height=480, step=1280, data=vga)
        start = time.process_time()
        observer.add(role, message, now)
        spent[f"`add` {role}"] += time.process_time() - start
        calls[f"`add` {role}"] += 1
        if now >= due:
            due = now + FLUSH_PERIOD - 1e-6
            start = time.process_time()
            observer.flush(now)
            observer.status(now)
            spent["`flush` and `status`"] += time.process_time() - start
            calls["`flush` and `status`"] += 1
    heading("call", "per second", "CPU per call", "share of a core")
    for name, seconds in spent.most_common():
        each = f"{1e6 * seconds / calls[name]:.0f} µs"
        row(name, f"{calls[name] / duration:.1f}", each, f"{seconds / duration:.3%}")
    row("all", "", "", f"{sum(spent.values()) / duration:.3%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="shorter bags")
    minutes = (1, 3) if parser.parse_args().quick else (3, 30)
    with tempfile.TemporaryDirectory() as folder:
        heading(
            "bag", "reading alone", "reading and observing", "self-calibration", "speed", "heap"
        )
        for length in minutes:
            write_bag(path := Path(folder, str(length)), simulate(Scenario(duration=60 * length)))
            from_bag(path)
        write_bag(path := Path(folder, "live"), simulate(Scenario(duration=60, rate=50)))
        live(path)


if __name__ == "__main__":
    main()
