"""A fleet's bags on one worker, on two, and on a separate cluster that loses one of them."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import heading, process, row
from rim_detector.fleet.cluster import local_workers
from rim_detector.fleet.reduction import Reduction
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Scenario, simulate

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def reducing(options):
    count, seconds = (4, 120) if options.quick else (8, 180)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "fleet")
        for index in range(count):
            run = simulate(Scenario(seconds, options.seed + index, ["corridor"]))
            write_bag(folder / f"robot{index % 4}" / f"run{index}", run)
        heading("workers", "wall time", "CPU time", "the busiest worker's", "tasks at once")
        for workers in (1, 2):
            forget(folder)
            row(workers, *timed(folder, workers))
        size = sum(path.stat().st_size for path in folder.rglob("*.parquet"))
        print(f"\nStored: {size / 1e6 / (count * seconds / 3600):.2f} MB for each robot-hour.")
        local = json.loads(process("fleet", folder, "--json", "--workers", 0)[0])
        forget(folder)
        same = with_a_kill(folder) == local
        print(f"With a worker killed, the same result ({len(local['rims'])} RIMs): {same}.")


def forget(folder):
    for evidence in folder.glob("*/evidence"):
        shutil.rmtree(evidence)


def timed(folder, count):
    """From the cluster's start on. The workers' CPU time includes their imports."""
    from dask.distributed import get_task_stream

    with local_workers(count, count) as workers, get_task_stream(workers.client) as stream:
        before, start = workers.client.run(time.process_time), time.monotonic()
        Reduction(folder, Settings()).run(workers, lambda message: None)
        wall, after = time.monotonic() - start, workers.client.run(time.process_time)
    spent = [after[worker] - before[worker] for worker in before]
    spans = [span for task in stream.data for span in task["startstops"]]
    busy = sum(span["stop"] - span["start"] for span in spans)
    return f"{wall:.1f} s", f"{sum(spent):.1f} s", f"{max(spent):.1f} s", f"{busy / wall:.2f}"


def with_a_kill(folder):
    """The result, when one of two workers is killed once the first bag is done."""
    contact = folder.with_name("scheduler.json")
    with ExitStack() as stack, ThreadPoolExecutor() as thread:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", contact]
            child = subprocess.Popen([*command, *LOOPBACK], stderr=subprocess.DEVNULL)
            stack.callback(child.wait)
            stack.callback(child.kill)
            return child

        scheduler = start("scheduler", "--port", "0")
        victim, _ = (start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))
        while scheduler.poll() is None and not (contact.exists() and contact.stat().st_size):
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        job = thread.submit(process, "fleet", folder, "--json", "--scheduler", address)
        while not (job.done() or any(folder.rglob("*.parquet"))):
            time.sleep(0.1)
        victim.kill()
        return json.loads(job.result()[0])
