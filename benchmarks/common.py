"""What the benchmarks share: Markdown tables, CPU timers, and where the recordings are."""

import argparse
import os
import re
import resource
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

# A child's ru_maxrss starts at its parent's, so it reports its own peak.
_MAIN = """import sys
from rim_detector.cli import main
try: sys.exit(main())
finally: print(open("/proc/self/status").read(), file=sys.stderr)"""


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


def process(*arguments, **environment):
    """The output, CPU seconds and peak megabytes of a whole `rim-detector` process."""
    command = [sys.executable, "-c", _MAIN, *map(str, arguments)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | environment
    )
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return done.stdout, seconds, int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1e3


def add_data(parser):
    default = os.environ.get("RIM_DETECTOR_DATA")
    parser.add_argument("--data", type=Path, default=default, help="the folder of real recordings")


def sections_parser(description, seed, *sections):
    """The options of a benchmark in sections. `options.sections` are the functions to call."""
    named = {section.__name__: section for section in sections}

    def section(name):
        if name not in named:
            raise argparse.ArgumentTypeError(f"choose from {', '.join(named)}")
        return named[name]

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", type=section, default=sections)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=seed, help="the first one")
    add_data(parser)
    return parser
