"""Standing faults: whether each is named, how good the multipliers are, and false alarms.

Sections: single, changes, pairs, sensors, multipliers, healthy, local, real. All run by default.
"""

import re
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from rim_detector.fault import CAUSES, MULTIPLIERS
from rim_detector.model.calibration import calibrate
from rim_detector.model.changes import reconciled
from rim_detector.observe.observer import LOOKS
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Drive, Fault, Scenario, simulate
from rim_detector.sim.scenario import BASES, NOISES, SIDES
from scenarios import recordings
from scenarios.geometry import drift, fix_of
from scenarios.scoring import detect

SECONDS = 240.0
# The simulator's fault for each cause, its least and greatest size, and whether it may be negative.
SIZES = {
    "wheel_radius": (0.02, 0.2, True),
    "wheel_separation": (0.02, 0.2, True),
    "unequal_wheels": (0.02, 0.2, False),
    "gyro_scale": (0.05, 0.5, True),
    "twist_scale": (0.1, 0.5, True),
    "command_scale": (0.15, 0.6, False),
    "latency": (0.4, 1.0, False),
    "deadband": (0.2, 0.45, False),
    "encoder": (0.03, 0.2, True),
    "weak_wheel": (0.05, 0.3, False),
}
GEOMETRY = ("wheel_radius", "wheel_separation", "unequal_wheels")
SIDED = ("unequal_wheels", "encoder", "weak_wheel", "encoder_reversed")


def draw(cause, rng):
    """A fault with this cause, of a random size and side."""
    size, side = None, str(rng.choice(SIDES))
    if cause in SIZES:
        low, high, signed = SIZES[cause]
        size = low * (high / low) ** rng.random() * (rng.choice((-1, 1)) if signed else 1)
    return Fault("dragging_wheel" if cause == "weak_wheel" else cause, size, side=side)


def calibrated(scenario, without=()):
    run = simulate(scenario)
    log = run.motion_log(channels=True)
    kept = {name: one for name, one in log.channels.items() if not name.startswith(without)}
    return run, calibrate([replace(log, channels=kept)])


def named(model, truth):
    """Whether the faults are those of `truth`, by cause, and each names its side first."""
    sides = all(
        re.search("left|right", fault.description)[0] == truth[fault.cause].side
        for fault in model.faults
        if fault.cause in SIDED and fault.cause in truth
    )
    return sides and sorted(fault.cause for fault in model.faults) == sorted(truth)


def trial(causes, seed, options, without=(), base="differential"):
    rng = np.random.default_rng([seed, *map(CAUSES.index, causes)])
    truth = {cause: draw(cause, rng) for cause in causes}
    run, model = calibrated(Scenario(SECONDS, seed, [*truth.values()], base=base), without)
    right = named(model, truth)
    if options.verbose and not right:
        sizes = [(cause, one.size and round(one.size, 3), one.side) for cause, one in truth.items()]
        print(seed, sizes, [(one.cause, one.description) for one in model.faults], model.blind)
    return run, model, right


def single(options):
    heading("cause", "named, and nothing else", "runs with a RIM", "blind")
    for cause in options.causes:
        trials = [trial([cause], seed, options) for seed in options.seeds]
        seeing = [(run, model) for run, model, _ in trials if not model.blind]
        rims = [detect(observations(run, model, 7)).history() for run, model in seeing]
        if options.verbose and any(rims):
            print([[rim.description for rim in one] for one in rims])
        right = f"{sum(right for *_, right in trials)} of {len(trials)}"
        row(f"`{cause}`", right, sum(map(bool, rims)), len(trials) - len(seeing))


def changes(options):
    """Against the model of a healthy run on another route."""
    cases = {
        "none": ({}, []),
        "latency 0.15 s longer": ({"faults": [Fault("latency", 0.15)]}, ["latency"]),
        "latency 0.65 s longer": ({"faults": ["latency"]}, ["latency"]),
        "lag 0.2 s longer": ({"drive": Drive(lag=0.28)}, ["latency"]),
        "a third of the acceleration": ({"drive": Drive(max_acceleration=0.33)}, ["latency"]),
        "deadband of 0.3 rad/s": ({"faults": ["deadband"]}, ["deadband"]),
        "a wheel 10% weak": ({"faults": ["dragging_wheel"]}, ["weak_wheel"]),
        "separation 10% wider": ({"faults": ["wheel_separation"]}, ["wheel_separation"]),
    }
    heading("change", "right faults", "runs with a RIM", "the same under the model as given")
    seeds = options.seeds[:5]
    given = [calibrated(Scenario(SECONDS, seed + 2000))[1] for seed in seeds]
    for name, (change, causes) in cases.items():
        counts = np.zeros(3, int)
        for seed, healthy in zip(seeds, given, strict=True):
            run, own = calibrated(Scenario(SECONDS, seed, **change))
            model = reconciled(healthy, own)
            rims = (bool(detect(observations(run, one, 7)).history()) for one in (model, healthy))
            counts += [[fault.cause for fault in model.faults] == causes, *rims]
        row(name, f"{counts[0]} of {len(seeds)}", *counts[1:])


def pairs(options):
    heading("two causes at once", "both named, and nothing else", "the pairs that missed")
    drawn = [(a, b) for a in options.causes for b in CAUSES[CAUSES.index(a) + 1 :]]
    drawn = drawn[:: 15 if options.quick else 1]
    missed = [
        " + ".join(pair)
        for seed, pair in enumerate(drawn, options.seed)
        if not trial(pair, seed, options)[2]
    ]
    row("each pair once", f"{len(drawn) - len(missed)} of {len(drawn)}", ", ".join(missed))


def sensors(options):
    """Other bases, and fewer sensors. A cause in brackets came with "either … or"."""
    setups = {
        "mecanum": {"base": "omnidirectional"},
        "no localisation": {"without": ("loc_", "map_")},
        "no gyro or joints": {"without": ("gyro_", "wheel_")},
        "odometry alone": {"without": ("loc_", "map_", "gyro_", "wheel_")},
    }
    heading("cause", *setups)
    for cause in options.causes:
        cells = []
        for setup in setups.values():
            answers = Counter()
            for seed in options.seeds[:3]:
                _, model, right = trial([cause], seed, options, **setup)
                found = [
                    f"({one.cause})" if one.description.startswith("either") else one.cause
                    for one in model.faults
                ]
                wrong = cause in model.ruled_out
                answer = " + ".join(found) or ("**ruled out**" if wrong else "not checked")
                answers["named" if right and found == [cause] else answer] += 1
            cells.append(", ".join(f"{answer} {count}" for answer, count in answers.items()))
        row(f"`{cause}`", *cells)


def true_multipliers(faults):
    truth = np.ones(3)
    for fault in faults:
        if fault.name == "wheel_separation":
            truth[0] *= 1 + fault.size
        else:
            wheels = [1, 2] if fault.name == "wheel_radius" else [1 + SIDES.index(fault.side)]
            truth[wheels] *= 1 - fault.size
    return truth


def multipliers(options):
    falls = "drift falls tenfold", "least fall", "median fall with noise"
    heading("wrong", "within 0.5%", "worst error", "within 2 SE", *falls, "fault gone")
    for causes in [*([one] for one in GEOMETRY), GEOMETRY]:
        results, covered = [], []
        for seed in options.seeds:
            run, model, _ = trial(causes, seed + 500, options)
            fix, truth = fix_of(model), true_multipliers(run.scenario.faults)
            if len(causes) == 1 == len(model.faults):
                stated = re.findall(r"(\w+) by (\S+) ± ([\d.]+\d)", model.faults[0].advice)
                errors = dict(zip(MULTIPLIERS, np.abs(fix - truth), strict=True))
                covered += [errors[name] <= 2 * float(sd) for name, _, sd in stated]
            later = replace(run.scenario, seed=seed + 1000)
            mended = replace(later, multipliers=tuple(fix))
            exact = drift(replace(later, noise="none")) / drift(replace(mended, noise="none"))
            gone = not calibrated(mended)[1].faults
            results.append((abs(fix / truth - 1).max(), exact, drift(later) / drift(mended), gone))
        error, exact, noisy, gone = np.transpose(results)
        row(
            ", ".join(f"`{cause}`" for cause in causes),
            f"{np.sum(error < 0.005)} of {len(error)}",
            f"{error.max():.2%}",
            f"{sum(covered)} of {len(covered)}" if covered else "",
            f"{np.sum(exact >= 10)}",
            f"{exact.min():.1f}×",
            f"{np.median(noisy):.1f}×",
            f"{gone.sum():.0f}",
        )


def false_faults(models, options):
    if options.verbose:
        print(*(f"{fault}\n" for model in models for fault in model.faults), end="")
    return f"{sum(bool(model.faults) for model in models)} of {len(models)}"


def healthy(options):
    lengths = [f"{seconds:.0f} s" for seconds in LOOKS]
    heading("healthy runs with a fault", *lengths, "each under the other's model")
    noises = [noise for noise in NOISES if noise != "none"]
    for base in BASES:
        runs = [*enumerate(noises * (1 if options.quick else 4), options.seed)]
        short, long = (
            [calibrated(Scenario(t, seed + round(t), (), noise, base))[1] for seed, noise in runs]
            for t in LOOKS
        )
        given = [*map(reconciled, short + long, long + short)]
        row(base, *(false_faults(models, options) for models in (short, long, given)))


def local(options):
    heading("a RIM taken for a standing fault", *(f"{seconds:.0f} s" for seconds in LOOKS))
    for fault in (
        Fault("corridor"),
        Fault("slippery"),
        Fault("left_turn", 0.3),
        Fault("low_battery", 0.2),
    ):
        seeds = options.seeds[:10]
        columns = [[calibrated(Scenario(t, seed, [fault]))[1] for seed in seeds] for t in LOOKS]
        row(f"`{fault.name}`", *(false_faults(models, options) for models in columns))


def real(options):
    if options.data is None:
        print("\nNo real recordings: set RIM_DETECTOR_DATA.")
        return
    heading("recording", "causes ruled out", "faults")
    bags = sorted([*options.data.glob("tb3-*"), *options.data.glob("*.bag")])
    makers = {
        "kairos-motion": recordings.table_to_bag,
        "warthog-terrain": recordings.warthog_to_bag,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, make in makers.items():
            for table in sorted((options.data / name).glob("*.csv")):
                bags.append(Path(folder, f"{name.split('-')[0]}-{table.stem}"))
                make(table, bags[-1])
        for bag in bags:
            model = recordings.calibrated(bag)
            found = "<br>".join(f"`{one.cause}`: {one.description}" for one in model.faults)
            row(bag.name, len(model.ruled_out), found or "none")


def main():
    parts = single, changes, pairs, sensors, multipliers, healthy, local, real
    parser = sections_parser(__doc__, 130_000, *parts)
    parser.add_argument("--verbose", action="store_true", help="also print each miss")
    parser.add_argument("--runs", type=int, default=20, help="of each case")
    parser.add_argument("--causes", nargs="+", choices=CAUSES, default=CAUSES)
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + (1 if options.quick else options.runs))
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
