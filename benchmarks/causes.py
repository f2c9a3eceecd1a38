"""The cause that each RIM is given, on simulated faults in one corridor and on a real Warthog.

Sections: bases, sensors, others, warthog. All run when none is named.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid

from benchmarks import recordings
from benchmarks.common import heading, row, sections_parser
from benchmarks.scoring import detect
from rim_detector.model.calibration import calibrate
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from rim_detector.sim.dynamics import WHEEL_RADIUS, wheel_matrix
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
    "no gyro": ("gyro",),
    "no localisation": ("loc",),
    "no wheels": ("wheel",),
    "wheels alone": ("gyro", "loc"),
    "gyro alone": ("wheel", "loc"),
    "localisation alone": ("wheel", "gyro"),
}
FEW = 6  # seeds for each case but those with all sensors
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


def misread(run, speeds):
    """The wheels read these (n, w) speeds instead, and the odometry follows them."""
    trace, wheels = run.trace, wheel_matrix(run.scenario.base)[1]
    twist = speeds * WHEEL_RADIUS @ np.linalg.pinv(wheels).T
    yaw = cumulative_trapezoid(twist[:, 2], run.time, initial=0)
    way = cumulative_trapezoid(twist[:, :2] @ [1, 1j] * np.exp(1j * yaw), run.time, initial=0)
    odom = np.column_stack([way.real, way.imag, yaw])
    return replace(run, trace=trace._replace(wheel_speed=speeds, twist=twist, odom=odom))


def in_corridor(run):
    """(n, 1)"""
    x, y, _ = run.trace.pose.T[..., None]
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
    trace, factor = run.trace, 1 - size * np.cos(run.trace.pose[:, 2:]) * in_corridor(run)
    trace = trace._replace(twist=trace.twist * factor, wheel_speed=trace.wheel_speed * factor)
    return replace(run, trace=trace, gyro=run.gyro * factor[:, 0])


def one_slipping(size, seed, **scenario):
    """The left wheel moves the robot as a weak one would, but turns as commanded."""
    run = faulty({"weak_wheel": size}, seed, **scenario)
    return misread(run, run.trace.wheel_speed / (1 - size * in_corridor(run) * (1, 0)))


def both_misread(size, seed, **scenario):
    run = faulty({}, seed, **scenario)
    return misread(run, run.trace.wheel_speed * (1 - size * in_corridor(run)))


def biased_gyro(size, seed, **scenario):
    run = faulty({}, seed, **scenario)
    return replace(run, gyro=run.gyro + size * in_corridor(run)[:, 0])


def wrong_twist(size, seed):
    """The odometry's speed is low, though its wheels and its pose are right."""
    run = faulty({}, seed)
    run.trace.twist[:, :1] *= 1 - size * in_corridor(run)
    return run


def under_turning(size, seed):
    return simulate(Scenario(240, seed, [Fault("weak_turns", 3 * size, place=JUNCTION)]))


def skidding(size, seed):
    """It turns as little as if it under-turned, but the wheels turn as commanded."""
    run = under_turning(size, seed)
    lost = run.trace.twist[:, 2] * run.truth["weak_turns"] * 3 * size / (1 - 3 * size)
    lever = wheel_matrix(run.scenario.base)[1][:, 2] / WHEEL_RADIUS
    return misread(run, run.trace.wheel_speed + lost[:, None] * lever)


def weak_and_misread(size, seed, **scenario):
    return faulty({"encoder": size, "weak_wheel": size}, seed, **scenario)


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
