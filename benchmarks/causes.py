"""The cause that each RIM is given, on simulated faults in one corridor and on a real Warthog.

Sections: sensors, bases, others, warthog. All run when none is named.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from benchmarks import recordings
from benchmarks.common import add_data, heading, row
from benchmarks.scoring import detect
from rim_detector.model.calibration import calibrate
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from rim_detector.sim.floor import MAIN_CORRIDOR, Box
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate

# The simulator's faults, and the range of their sizes. A battery that is always low, but matters
# in one place only, is a drag there.
CAUSES = {
    "encoder": ("corridor", 0.05, 0.2),
    "weak_wheel": ("dragging_wheel", 0.05, 0.2),
    "drag": ("low_battery", 0.05, 0.3),
    "slip": ("slippery", 0.1, 0.3),
}
# What each set of sensors lacks, by the start of the residuals' names.
SENSORS = {
    "all": (),
    "no gyro": ("gyro",),
    "no localisation": ("loc",),
    "no wheels": ("wheel",),
    "wheels alone": ("gyro", "loc"),
    "gyro alone": ("wheel", "loc"),
    "localisation alone": ("wheel", "gyro"),
}
JUNCTION = Box(4.4, 6.4, 4.4, 6.4)  # crossed in about 3 s, mostly in a turn


@lru_cache
def _model(base, seed):
    healthy = Scenario(duration=180, seed=10**6 + seed, base=base)
    return calibrate([simulate(healthy).motion_log(channels=True)])


def mirrored(run):
    """Left becomes right. The simulator's faults are all in its left wheel."""
    trace = run.trace
    flipped = "command", "velocity", "twist", "pose", "odom", "localised"
    trace = trace._replace(
        **{name: getattr(trace, name) * (1, -1, -1) for name in flipped},
        wheel_speed=trace.wheel_speed[:, np.arange(len(run.joints)) ^ 1],
    )
    return replace(run, trace=trace, gyro=-run.gyro)


def scaled(run, factor, truly=True):
    """The wheels and the odometry read `factor` times as much, and `truly` the robot moves so."""
    trace, factor = run.trace, factor[:, None]
    trace = trace._replace(twist=trace.twist * factor, wheel_speed=trace.wheel_speed * factor)
    if truly:
        return replace(run, trace=trace, gyro=run.gyro * factor[:, 0])
    (x, y, yaw), step = trace.odom.T, np.diff(trace.odom, axis=0, prepend=trace.odom[:1])
    turned = np.cumsum(step[:, 2] * factor[:, 0])
    way = np.cumsum(step[:, :2] @ [1, 1j] * factor[:, 0] * np.exp(1j * (turned - yaw)))
    odom = np.column_stack([way.real + x[0], way.imag + y[0], turned])
    return replace(run, trace=trace._replace(odom=odom))


def in_corridor(run):
    x, y, _ = run.trace.pose.T
    x0, x1, y0, y1 = MAIN_CORRIDOR
    return (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)


def faulty(sizes, seed, side="left", place=MAIN_CORRIDOR, duration=240, **scenario):
    """A run with a fault of each cause in `sizes`."""
    faults = [Fault(CAUSES[cause][0], size, place=place) for cause, size in sizes.items()]
    run = simulate(Scenario(duration, seed, faults, charge=0.3, battery_life=1e6, **scenario))
    return run if side == "left" else mirrored(run)


def sloping(size, seed, **scenario):
    """The corridor rises to the east."""
    run = faulty({}, seed, **scenario)
    return scaled(run, 1 - size * np.cos(run.trace.pose[:, 2]) * in_corridor(run))


def observed(run, lacking=()):
    model = _model(run.scenario.base, run.scenario.seed % 5)
    sources = {name: one for name, one in model.sources.items() if not name.startswith(lacking)}
    return observations(run, replace(model, sources=sources), features=7)


def rims(run, lacking=()):
    return detect(observed(run, lacking)).history()


def verdict(found, cause, side=""):
    """Right needs the strongest RIM to be right, and no other to name anything else."""
    named = [rim for rim in found if rim.cause]
    sides = {word for rim in named for word in rim.effect.split() if word in ("left", "right")}
    if any(rim.cause != cause for rim in named) or (named and sides != {side} - {""}):
        return "wrong"
    if not found:
        return "no RIM"
    return "right" if max(found, key=lambda rim: rim.anomaly).cause else "null"


def trials(options, cause, lacking=(), **scenario):
    for seed in options.seeds:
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
        row(name, *(tally(trials(options, cause, lacking)) for cause in CAUSES))


def bases(options):
    heading("with all sensors", *CAUSES)
    for name, scenario in {
        "mecanum": {"base": "omnidirectional"},
        "car": {"base": "car"},
        "differential, at a junction": {"place": JUNCTION},
    }.items():
        row(name, *(tally(trials(options, cause, **scenario)) for cause in CAUSES))


def others(options):
    def both_encoders(size, seed):
        run = faulty({}, seed)
        return scaled(run, 1 - size * in_corridor(run), truly=False)

    def gyro(size, seed):
        run = faulty({}, seed)
        return replace(run, gyro=run.gyro + size * in_corridor(run))

    def mixed(size, seed):
        return faulty({"encoder": size, "weak_wheel": size}, seed)

    heading("fault", "cause", "all sensors", "no localisation")
    for name, cause, make in (
        ("A slope", "slope", sloping),
        ("Both encoders read low", None, both_encoders),
        ("The gyro is biased", None, gyro),
        ("One wheel is both weak and misread", None, mixed),
    ):
        runs = [make(np.random.default_rng(s).uniform(0.06, 0.15), s) for s in options.seeds]
        cells = (tally(verdict(rims(run, lacks), cause) for run in runs) for lacks in ((), "loc"))
        row(name, cause or "none", *cells)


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
    sections = {f.__name__: f for f in (sensors, bases, others, warthog)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=93_000, help="the first one")
    add_data(parser)
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + (2 if options.quick else 20))
    for name in options.sections:
        sections[name](options)


if __name__ == "__main__":
    main()
