"""The behavior monitor beside its baselines: `python -m benchmarks.behavior [PART...]`."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.common import add_data, cpu, heading, row
from rim_detector.behavior.comparison import compare
from rim_detector.behavior.features import MOTION, Samples
from rim_detector.behavior.learning import learn
from rim_detector.behavior.monitor import Monitor
from rim_detector.offline.behavior_runs import learn_runs, read_run
from rim_detector.settings import Settings
from rim_detector.sim.scenario import BASES, NOISES, Fault
from rim_detector.sim.scenario import FAULTS as SIZES
from scenarios.behavior_peers import Peers, by_bic, literal_score
from scenarios.behavior_runs import FAULTS, SETTINGS, learned, samples

FIRST_SEED = 5000  # development used seeds below 1000
STRIDE = 20  # windows are compared every so many samples
OURS = "rim_detector"


def show(header, rows):
    heading(*header)
    for cells in rows:
        row(*cells)


def scores(model, run):
    return Monitor(model, SETTINGS.margin).add(run)


def faults(arguments):
    """Each robot is learned on one route and judged on others, three minutes each."""
    cases = [(name, share) for share in (1, 0.5) for name in FAULTS]
    auc, right = defaultdict(list), defaultdict(list)
    for trial in range(1 if arguments.quick else 9):
        seeds, base = iter(range(FIRST_SEED + 100 * trial, 10**6)), BASES[trial % 3]
        seed = next(seeds)
        model = learned(seed=seed, base=base)
        peers = Peers(model, samples(model.features, duration=600, seed=seed, base=base).values)

        def judged(*faults, model=model, peers=peers, seeds=seeds, base=base):
            run = samples(model.features, seed=next(seeds), faults=faults, base=base)
            online = {OURS: scores(model, run).score[::STRIDE], **peers.online(run.values, STRIDE)}
            whole = compare(model, run, SETTINGS.margin)
            return online, {OURS: whole.anomalous, **peers.offline(run.values)}

        # The peers have no threshold of their own, so they get ten more healthy runs to set one.
        spare = [judged()[1] for _ in range(10)]
        limits = {name: max(one[name] for one in spare) for name in spare[0]} | {OURS: False}
        runs = {"healthy": [judged() for _ in range(8)]}
        for name, share in cases:
            runs[name, share] = [judged(Fault(name, SIZES[name] * share)) for _ in range(2)]
        for method, limit in limits.items():
            healthy = np.concatenate([online[method] for online, _ in runs["healthy"]])
            for case, results in runs.items():
                faulty = case != "healthy"
                right[case, method] += [(one[method] > limit) == faulty for _, one in results]
                both = np.concatenate([healthy, *(online[method] for online, _ in results)])
                auc[case, method].append(roc_auc_score(np.arange(len(both)) >= len(healthy), both))

    def rows(results, cases, form):
        for case in cases:
            label = case if case == "healthy" else f"{case[0]}, {SIZES[case[0]] * case[1]:g}"
            yield label, *(format(np.mean(results[case, method]), form) for method in limits)

    show(["online AUC", *limits], rows(auc, cases, ".4f"))
    show(["right verdicts", *limits], rows(right, ["healthy", *cases], ".0%"))


def healthy(arguments):
    hours, rows = 1 if arguments.quick else 5, []
    for number, noise in enumerate(name for name in NOISES if name != "none"):
        alarms, highest = 0, 0
        for index, base in enumerate(BASES):
            seed = FIRST_SEED + 2000 + 10 * number + 2 * index
            model = learned(seed=seed, base=base, noise=noise)
            scenario = {"duration": 3600 * hours, "seed": seed + 1, "base": base, "noise": noise}
            result = scores(model, samples(model.features, **scenario))
            alarms += len(result.alarms())
            highest = max(highest, result.score.max() / result.threshold)
        rows.append([noise, hours * len(BASES), alarms, f"{highest:.2f}"])
    show(["noise", "hours", "alarms", "highest score / threshold"], rows)


def recordings(arguments):
    if not arguments.data:
        print("No recordings: give --data or set RIM_DETECTOR_DATA.\n")
        return
    header = ["learned on", "judged", "distance", "threshold", "verdict", "windows in alarm"]

    def judged(trained, name, model, run):
        whole = compare(model, run, SETTINGS.margin)
        numbers = f"{whole.distance:.3f}", f"{whole.threshold:.3f}"
        verdict = "anomalous" if whole.anomalous else "nominal"
        return [trained, name, *numbers, verdict, f"{whole.in_alarm:.0%}"]

    def read(model, name):
        return read_run(arguments.data / name, Settings(), model).samples

    rows, names = [], ["nominal_0", "nominal_1", "anomaly_0", "anomaly_1"]
    for trained in names[:2]:
        model, _ = learn_runs([arguments.data / f"kairos-behavior/{trained}.csv"], Settings())
        runs = {name: read(model, f"kairos-behavior/{name}.csv") for name in names}
        peers = Peers(model, runs.pop(trained).values)
        for name, run in runs.items():
            others = peers.offline(run.values)
            rows.append(
                [*judged(trained, name, model, run), *(f"{x:.3g}" for x in others.values())]
            )
    show([*header, *others], rows)

    rows = []
    for pair in (
        ("tb3-loop-a", "tb3-loop-b"),
        ("kairos-motion/normal_plan.csv", "kairos-motion/normal_plan_1.csv"),
    ):
        for trained, name in (pair, pair[::-1]):
            model, _ = learn_runs([arguments.data / trained], Settings())
            rows.append(judged(Path(trained).stem, Path(name).stem, model, read(model, name)))
    show(header, rows)

    rows, terrains = [], ["flooring", "ice", "asphalt", "snow", "sandy-loam"]
    model, _ = learn_runs([arguments.data / "husky-terrain/ice.csv"], Settings())
    runs = {name: read(model, f"husky-terrain/{name}.csv") for name in terrains}
    for trained in terrains[:3]:
        half = len(runs[trained].time) // 2
        part = learn([runs[trained].values[:half]], model.features, SETTINGS)
        rest = {"the other half": Samples(*(column[half:] for column in runs[trained]))}
        for name, run in (
            rest | {name: runs[name] for name in terrains if name != trained}
        ).items():
            rows.append(judged(f"half of {trained}", name, part, run))
    show(header, rows)


def speed(arguments):
    def timed(name, ours, theirs):
        ours, theirs = cpu(ours, repeat=3), cpu(theirs, repeat=3)
        return [name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}×"]

    model, rows = learned(seed=FIRST_SEED), []
    for minutes in (2, 10) if arguments.quick else (2, 10, 60):
        run = samples(duration=60 * minutes, seed=FIRST_SEED).values
        z = model.standardised(run[:, [MOTION.index(one) for one in model.features]])
        ours, theirs = (
            lambda run=run: learn([run], MOTION, SETTINGS),
            lambda z=z: by_bic(z, SETTINGS.max_states),
        )
        rows.append(timed(f"learn from {minutes} minutes", ours, theirs))

    run = samples(model.features, duration=600, seed=FIRST_SEED + 1)
    peer, z = by_bic(z, len(model.hmm)), model.standardised(run.values)
    windows = [z[end - model.window : end] for end in range(model.window, len(z) + 1)]

    def stream(size):
        monitor = Monitor(model, SETTINGS.margin)
        for start in range(0, len(z), size):
            monitor.add(Samples(*(column[start : start + size] for column in run)))

    def literal():
        return [literal_score(peer, window) for window in windows]

    rows.append(timed(f"score {len(windows)} windows at once", lambda: stream(len(z)), literal))
    rows.append(timed("the same, three at a time, as live", lambda: stream(3), literal))
    show(["CPU time, ms", OURS, "hmmlearn", "ratio"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faults, healthy, recordings, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--quick", action="store_true")
    add_data(parser)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments)
