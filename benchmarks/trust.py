"""Are confirmed RIMs real, and do they name the right cause?

Sections: healthy, budget, faults, mixed, robots, real. All run when none is named.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from rim_detector.detect.rim import Stage
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from rim_detector.settings.detect import DetectSettings
from rim_detector.sim.scenario import BASES, Fault
from scenarios import recordings
from scenarios.office import CAUSES, NOISES, in_time
from scenarios.scoring import Trial

HOUR = 3600.0


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def false_alarms(noise, hours, seed, settings=None):
    """Runs take turns through the three bases, with and without the other residual sources."""
    count = 0
    for index, length in enumerate(hours, NOISES.index(noise)):
        robot = {"noise": noise, "base": BASES[index % 3], "sources": index % 2 == 1}
        seed_of_run = seed + 100 * NOISES.index(noise) + index
        trial = Trial(100, settings, duration=length * HOUR, seed=seed_of_run, **robot)
        count += len(trial.rims) + trial.withdrawn
    return count


def healthy(options):
    hours = [0.25] if options.quick else options.hours
    heading("noise", "hours", "confirmed RIMs")
    for noise in NOISES:
        row(noise, sum(hours), false_alarms(noise, hours, options.seed))


def budget(options):
    """The smallest shift gives a wide margin, so the budget is also tried without it."""
    hours = [0.25] if options.quick else [1, 1]
    loose = DetectSettings(false_alarms_per_hour=1.0)
    bare = replace(loose, min_shift=0.0, min_shift_linear=0.0, min_shift_angular=0.0)
    heading("noise", "hours", "RIMs at 1 per hour", "the same with no smallest shift")
    for noise in NOISES:
        counts = (false_alarms(noise, hours, options.seed + 50, one) for one in (loose, bare))
        row(noise, sum(hours), *counts)


def summary(trials, fault):
    matches = [trial.match(fault) for trial in trials]
    return (
        f"{np.mean([match.f1 for match in matches]):.3f}",
        share([match.features == CAUSES[fault] for match in matches]),
        share([len(trial.rims) == len(trial.run.truth) for trial in trials]),
    )


def faults(options):
    heading("fault", "features", "mean F1", "exact features", "one RIM", "by the second pass")
    for fault in ("corridor", "left_turn"):
        for features in (7, 15, 30, 100):
            trials = [Trial(features, seed=seed, faults=(fault,)) for seed in options.seeds]
            timely = share([in_time(t, fault) for t in trials]) if fault == "corridor" else "–"
            row(fault, features, *summary(trials, fault), timely)


def mixed(options):
    heading("case", "mean F1", "exact features", "one RIM per fault", "also")
    trials = [Trial(seed=seed, faults=("corridor", "left_turn")) for seed in options.seeds]
    for fault in ("corridor", "left_turn"):
        row(f"both at once: {fault}", *summary(trials, fault), "")
    trials = [Trial(seed=seed, faults=("low_battery",)) for seed in options.seeds]
    row("low battery", *summary(trials, "low_battery"), "")
    for fault in ("corridor", "left_turn"):
        trials = [
            Trial(seed=s, faults=(Fault(fault, start=300),), duration=600) for s in options.seeds
        ]
        early = share([any(rim.confirmed_at < 300 for rim in trial.rims) for trial in trials])
        row(f"{fault} from 300 s of 600", *summary(trials, fault), f"too early in {early}")
        trials = [
            Trial(seed=s, faults=(Fault(fault, end=300),), duration=600) for s in options.seeds
        ]
        ends = [
            [rim.stage is Stage.RETIRED and rim.retired_at > 300 for rim in t.rims] for t in trials
        ]
        retired = share([bool(flags) and all(flags) for flags in ends])
        row(f"{fault} until 300 s of 600", *summary(trials, fault), f"retired in {retired}")


def robots(options):
    heading("fault", "robot", "mean F1", "exact features", "one RIM")
    variants = [{"noise": noise} for noise in NOISES[:-1]] + [{"base": base} for base in BASES[1:]]
    variants += [{"sources": True}, {"base": "omnidirectional", "sources": True}]
    for fault in ("corridor", "left_turn"):
        for variant in variants:
            trials = [
                Trial(seed=seed, faults=(fault,), **variant)
                for seed in options.seeds[: options.runs // 2]
            ]
            label = ", ".join("all sources" if v is True else v for v in variant.values())
            row(fault, label, *summary(trials, fault))
    trials = [
        Trial(seed=s, faults=("slippery",), sources=True, duration=600)
        for s in options.seeds[: options.runs // 2]
    ]
    row("slippery, 600 s", "all sources", *summary(trials, "slippery"))


def real(options):
    if options.data is None:
        print("\nNo real recordings: set RIM_DETECTOR_DATA.")
        return
    with tempfile.TemporaryDirectory() as name:
        folder, laps = Path(name), [options.data / "tb3-loop-a", options.data / "tb3-loop-b"]
        runs = [folder / "normal_plan", folder / "normal_plan_1"]
        for run in runs:
            recordings.table_to_bag(options.data / "kairos-motion" / f"{run.name}.csv", run)
        models = {bag: recordings.calibrated(bag) for bag in laps + runs}
        heading("recording", "calibrated on", "state", "RIMs")
        for bag, other in (laps, laps[::-1], runs, runs[::-1]):
            result = replay(bag, Settings(), models[other])
            row(bag.name, other.name, result.status.state.value, len(result.findings))

        heading("slowdown", "found", "mean F1 when found", "lowest", "other RIMs")
        for slowdown in (0.1, 0.05, 0.03):
            scores, extra = [], 0
            for bag, other in (laps, laps[::-1]):
                for along in (0.15, 0.3, 0.45, 0.6, 0.75):
                    path = folder / f"{bag.name}-{slowdown}-{along}"
                    score = recordings.inject(bag, path, slowdown, along)
                    found = replay(path, Settings(), models[other]).spans.values()
                    scores.append(max(map(score, found), default=0.0))
                    extra += max(len(found) - 1, 0)
            hits = [score for score in scores if score > 0]
            figures = (f"{np.mean(hits):.3f}", f"{min(hits):.3f}") if hits else ("–", "–")
            row(f"{slowdown:.0%}", share([score > 0 for score in scores]), *figures, extra)


def main():
    parser = sections_parser(__doc__, 72_000, healthy, budget, faults, mixed, robots, real)
    parser.add_argument("--runs", type=int, default=20, help="of each fault")
    parser.add_argument("--hours", type=float, nargs="+", default=[8, 2, 2, 1, 1, 1, 1, 1])
    options = parser.parse_args()
    options.seeds = range(options.seed, options.seed + (3 if options.quick else options.runs))
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
