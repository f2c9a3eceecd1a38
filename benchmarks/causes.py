"""The cause that each RIM is given, on simulated faults in one corridor and on a real Warthog.

Sections: bases, sensors, others, warthog. All run when none is named.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from scenarios import recordings
from scenarios.causes import (
    CAUSES,
    JUNCTION,
    biased_gyro,
    both_misread,
    faulty,
    one_slipping,
    rims,
    skidding,
    sloping,
    under_turning,
    weak_and_misread,
    wrong_twist,
)

# What each set of sensors lacks, by the start of the residuals' names.
SENSORS = {
    "no gyro": ("gyro",),
    "no localisation": ("loc",),
    "no wheels": ("wheel",),
    "wheels alone": ("gyro", "loc"),
    "gyro alone": ("wheel", "loc"),
    "localisation alone": ("wheel", "gyro"),
}
FEW = 6  # seeds for each case but those with all sensors


def verdict(found, cause, side=""):
    """Right needs the strongest RIM to be right, and no other to name anything else."""
    named = [rim for rim in found if rim.cause]
    sides = {word for rim in named for word in rim.effect.split() if word in ("left", "right")}
    if any(rim.cause != cause for rim in named) or (named and sides != {side} - {""}):
        return "wrong"
    if not found:
        return "no RIM"
    return "right" if max(found, key=lambda rim: rim.anomaly).cause else "null"


def trials(seeds, cause, lacking=(), **scenario):
    for seed in seeds:
        size = np.random.default_rng(seed).uniform(*CAUSES[cause][1:])
        side = ("left", "right")[seed % 2]
        found = rims(faulty({cause: size}, seed, side, **scenario), lacking)
        yield verdict(found, cause, side if cause in ("encoder", "weak_wheel") else "")


def tally(verdicts):
    counts = Counter(verdicts)
    return ", ".join(
        f"{counts[one]} {one}" for one in ("right", "null", "no RIM", "wrong") if counts[one]
    )


def sensors(options):
    heading("sensors", *CAUSES)
    for name, lacking in SENSORS.items():
        row(name, *(tally(trials(options.seeds[:FEW], cause, lacking)) for cause in CAUSES))


def bases(options):
    heading("with all sensors", *CAUSES)
    for name, scenario in {
        "differential": {},
        "mecanum": {"base": "omnidirectional"},
        "car": {"base": "car"},
        "differential, at a junction": {"place": JUNCTION},
    }.items():
        row(name, *(tally(trials(options.seeds, cause, **scenario)) for cause in CAUSES))


def others(options):
    heading("fault", "cause", "all sensors", "no localisation")
    for name, make, cause, side in (
        ("A slope", sloping, "slope", ""),
        ("The left wheel slips", one_slipping, "slip", "left"),
        ("The wheels slip in turns", skidding, "slip", ""),
        ("It under-turns", under_turning, None, ""),
        ("The odometry's speed alone is wrong", wrong_twist, None, ""),
        ("Both encoders read low", both_misread, None, ""),
        ("The gyro is biased", biased_gyro, None, ""),
        ("One wheel is both weak and misread", weak_and_misread, None, ""),
    ):
        runs = [make(np.random.default_rng(s).uniform(0.06, 0.15), s) for s in options.seeds[:FEW]]
        cells = ((verdict(rims(run, lacks), cause, side) for run in runs) for lacks in ((), "loc"))
        row(name, cause or "none", *map(tally, cells))


def warthog(options):
    if options.data is None:
        print("\nNo real recordings: set RIM_DETECTOR_DATA.")
        return
    heading("Warthog run", "RIMs under the model of asphalt-c", "causes")
    with tempfile.TemporaryDirectory() as folder:
        for table in sorted((options.data / "warthog-terrain").glob("*.csv")):
            recordings.warthog_to_bag(table, Path(folder, table.stem))
        model = recordings.calibrated(Path(folder, "asphalt-c"))
        for bag in sorted(Path(folder).iterdir()):
            found = replay(bag, Settings(), model).findings
            row(bag.name, len(found), ", ".join(rim.cause for rim in found if rim.cause) or "none")


def main():
    parser = sections_parser(__doc__, 93_000, bases, sensors, others, warthog)
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + (2 if options.quick else 20))
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
