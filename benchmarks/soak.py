"""A day of messages through the whole pipeline, with two standing faults. Does memory grow?"""

import argparse
import resource
from pathlib import Path

from benchmarks.common import heading, row
from rim_detector.settings import Settings
from scenarios.soak import soak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two hours")
    hours = 2 if parser.parse_args().quick else 24
    heading("hour", "resident memory", "RIMs confirmed so far")
    for time, detector in soak(3600 * hours + 1, Settings()):
        if time / 3600 in (1, 2, 4, 8, 12, 16, 20, 24):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes = pages * resource.getpagesize() / 1e6
            row(round(time / 3600), f"{megabytes:.0f} MB", len(detector.history()))


if __name__ == "__main__":
    main()
