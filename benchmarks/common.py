"""What the benchmarks share: Markdown tables, a CPU timer, and where the recordings are."""

import os
import time
import timeit
from functools import partial
from pathlib import Path


def heading(*titles):
    """Start a table."""
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cpu(function, *arguments, repeat=1, **options):
    """Seconds of process CPU time for one call: the least of `repeat`."""
    call = partial(function, *arguments, **options)
    return min(timeit.repeat(call, "gc.enable()", time.process_time, repeat, number=1))


def add_data(parser):
    default = os.environ.get("RIM_DETECTOR_DATA")
    parser.add_argument("--data", type=Path, default=default, help="the folder of real recordings")
