"""Every command as a whole process: on a small and a tenfold input, at its first start."""

import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from rosbags.highlevel import AnyReader

from benchmarks.common import cpu, heading, process, row, sections_parser
from benchmarks.reducing import reducing
from rim_detector.detect.detector import Detector
from rim_detector.detect.warm_up import warm_up
from rim_detector.offline import bag_runs
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.golf import golf
from rim_detector.sim.messages import TOPICS
from rim_detector.sim.office import Scenario, simulate
from rim_detector.sim.run import RATES

SEED = 90_000
CONTEXT_TOPICS = [name for name in TOPICS if name not in ("amcl_pose", "joint_states", "imu")]
STAGES = {
    "the detector": [(Detector, "add"), (Detector, "finish")],
    "fitting the model": [(bag_runs, "calibrate")],
    "reading for the model": [(bag_runs, "motion_log")],
}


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


def first_start(arguments, folder, **environment):
    """Its cost with only the installed kernels, and how many more it had to compile."""
    with tempfile.TemporaryDirectory(dir=folder) as cache:
        arguments = [str(argument).replace("{}", Path(cache).name) for argument in arguments]
        _, seconds, megabytes = process(*arguments, NUMBA_CACHE_DIR=cache, **environment)
        return f"{seconds:.1f} s, {megabytes:.0f} MB", len([*Path(cache).rglob("*.nbc")])


def processes(options):
    """Run it after an install, which `make bench-commands` does."""
    minutes = 1 if options.quick else 3
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = (commands(folder / str(m), m) for m in (minutes, 10 * minutes))
        heading("command", f"{minutes} min", f"{10 * minutes} min", "kernels compiled")
        for command in small:
            costs, counts = zip(
                *(first_start(one[command], folder) for one in (small, large)), strict=True
            )
            row(command, *costs, max(counts))
        command = "replay, a fault"
        cost, count = first_start(small[command], folder, NUMBA_CPU_NAME="generic")
        row(f"{command}, kernels for another CPU", cost, "–", count)


def decode(path):
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def reading(options):
    """An hour's replay against only decoding its messages, and the shares of its stages."""
    warm_up()
    with tempfile.TemporaryDirectory() as folder, patch.dict(RATES, scan=10.0):
        path, spent = Path(folder, "bag"), Counter()
        run = simulate(Scenario(300 if options.quick else 3600, options.seed))
        write_bag(path, run, topics=CONTEXT_TOPICS)
        before = cpu(decode, path)
        with ExitStack() as stack:
            for stage, targets in STAGES.items():
                for owner, name in targets:
                    counted = counting(getattr(owner, name), spent, stage)
                    stack.enter_context(patch.object(owner, name, counted))
            total = cpu(replay, path, Settings())
        decoding = (before + cpu(decode, path)) / 2
    parts = {"reading and observing": total - spent.total(), **spent}
    heading("work", "CPU time", "against decoding")
    for name, seconds in {"only decoding": decoding, "replay": total, **parts}.items():
        row(name, f"{seconds:.1f} s", f"{seconds / decoding:.1f}×")


def counting(function, spent, stage):
    def call(*arguments, **options):
        start = time.process_time()
        try:
            return function(*arguments, **options)
        finally:
            spent[stage] += time.process_time() - start

    return call


def main():
    options = sections_parser(__doc__, SEED, processes, reading, reducing).parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
