"""The detector away from the office: a warehouse, corners, and real robots' own errors.

Sections: warehouse, corners, warthog, mrclam. All run when none is named.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from rim_detector.detect.warm_up import warm_up
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from scenarios import floors, recordings
from scenarios.scoring import detect, f1


def warehouse(options):
    warm_up()
    heading("patches", "seed", "found of those crossed twice", "wrong", "× real time", "CPU s")
    for patches, seed in ((4, options.seed), (40, options.seed), (40, options.seed + 1)):
        rows, centres = floors.warehouse(seed, patches, minutes=15 if options.quick else 90)
        began = time.process_time()
        rims = detect(rows).history()
        seconds = time.process_time() - began
        found, crossed, wrong = floors.score(rows, centres, rims)
        speed = f"{rows.time[-1] / seconds:.0f}", f"{seconds:.1f}"
        row(patches, seed, f"{found} of {crossed}", wrong, *speed)


def corners(options):
    heading("5% in left turns, at corners only", "found", "mean F1")
    for seconds in (180, 600):
        scores = []
        for seed in range(options.seed, options.seed + (2 if options.quick else 10)):
            run, rows = floors.corner_rows(seed, ("left_turn",), seconds)
            found = (rim.contains(rows.context) for rim in detect(rows).history())
            scores.append(max((f1(run.truth["left_turn"], one) for one in found), default=0.0))
        row(
            f"{seconds} s", f"{np.count_nonzero(scores)} of {len(scores)}", f"{np.mean(scores):.3f}"
        )


def sentences(bag, model=None):
    result = replay(bag, Settings(), model)
    rims = [rim.description.split(";")[0] for rim in result.findings]
    row(bag.name, "<br>".join(rims) or f"{result.status.state.value}: {result.status.reason}")


def warthog(options):
    if options.data is None:
        print("\nNo real recordings: set RIM_DETECTOR_DATA.")
        return
    heading("Warthog run", "RIMs under the model of asphalt-c")
    with tempfile.TemporaryDirectory() as folder:
        bags = [Path(folder, name) for name in ("asphalt-c", "asphalt-d", "ice")]
        for bag in bags:
            recordings.warthog_to_bag(options.data / "warthog-terrain" / f"{bag.name}.csv", bag)
        model = recordings.calibrated(bags[0])
        for bag in bags:
            sentences(bag, model)


def mrclam(options):
    if options.mrclam is None:
        print("\nNo MRCLAM logs: give --mrclam.")
        return
    heading("set and robot", "RIMs, self-calibrated")
    with tempfile.TemporaryDirectory() as folder:
        for number in (6, 7):
            for robot in range(1, 6):
                bag = Path(folder, f"{number}-{robot}")
                recordings.mrclam_to_bag(options.mrclam / f"MRCLAM_Dataset{number}", robot, bag)
                sentences(bag)


def main():
    parser = sections_parser(__doc__, 81_000, warehouse, corners, warthog, mrclam)
    parser.add_argument("--mrclam", type=Path, help="the folder that holds MRCLAM_Dataset6 and 7")
    options = parser.parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
