"""Every command as a whole process: on a small and a tenfold input, cold and warm."""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.common import heading, process, row
from rim_detector.sim.bag import write_bag
from rim_detector.sim.golf import golf
from rim_detector.sim.messages import TOPICS
from rim_detector.sim.office import Scenario, simulate
from rim_detector.sim.run import RATES

SEED = 90_000
CONTEXT_TOPICS = [name for name in TOPICS if name not in ("amcl_pose", "joint_states", "imu")]


def commands(folder, minutes):
    """Makes inputs of this size, and gives the commands that read them, in a workable order."""
    folder.mkdir()
    healthy, faulty, table = folder / "healthy", folder / "faulty", folder / "shots.csv"
    with patch.dict(RATES, scan=10.0):
        for seed, (bag, faults) in enumerate({healthy: (), faulty: ("corridor",)}.items(), SEED):
            write_bag(bag, simulate(Scenario(60 * minutes, seed, faults)), topics=CONTEXT_TOPICS)
    shots = golf(dimensions=30, seed=SEED, shots=1000 * minutes)
    header = ",".join([*shots.names, "error"])
    np.savetxt(
        table, np.c_[shots.context, shots.residuals], "%.6f", ",", header=header, comments=""
    )
    model, hmm = folder / "model.yaml", folder / "hmm.yaml"
    return {
        "--help": ["--help"],
        "simulate": ["simulate", "--duration", 60 * minutes, "-o", folder / "{}.mcap"],
        "check": ["check", healthy],
        "calibrate": ["calibrate", healthy, "-o", model],
        "replay, healthy": ["replay", healthy, "--model", model],
        "replay, a fault": ["replay", faulty, "--model", model],
        "replay, a fault, no model": ["replay", faulty],
        "replay, a fault, report": [
            "replay",
            faulty,
            "--model",
            model,
            "--report",
            folder / "r.html",
        ],
        "scan": ["scan", table, "--residual", "error"],
        "behavior learn": ["behavior", "learn", healthy, "-o", hmm],
        "behavior score": ["behavior", "score", hmm, faulty],
        "behavior compare": ["behavior", "compare", hmm, faulty],
    }


def timed(arguments, label, cache):
    arguments = [str(argument).replace("{}", label) for argument in arguments]
    _, seconds, megabytes = process(*arguments, NUMBA_CACHE_DIR=str(cache))
    return f"{seconds:.1f} s, {megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a third of the sizes")
    minutes = 1 if parser.parse_args().quick else 3
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = (commands(folder / str(m), m) for m in (minutes, 10 * minutes))
        heading("command", f"{minutes} min, cold", "warm", f"{10 * minutes} min, warm")
        for command in small:
            cache = folder / f"cache-{command.split(',')[0]}"  # only the first replay is cold
            cold = "–" if cache.exists() else timed(small[command], "cold", cache)
            row(command, cold, *(timed(size[command], "warm", cache) for size in (small, large)))


if __name__ == "__main__":
    main()
