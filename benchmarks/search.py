"""`find_rims` beside its peers: accuracy, false alarms and speed."""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np

from benchmarks import search_peers as peers
from rim_detector.search import find_rims
from rim_detector.search.interval import best_interval
from scenarios import search_cases as cases
from scenarios.scoring import f1

GOLF = {
    "2-D": {"dimensions": 2},
    "100-D": {},
    "1000-D": {"dimensions": 1000},
    "100-D, half the shift": {"shift": -0.1},
}
HARD = {
    "thin, slanted": cases.thin,
    "3-D ball": partial(cases.ball, m=3),
    "4-D ball": partial(cases.ball, m=4),
    "1-D range": partial(cases.ball, m=1),
    "square": cases.box,
    "correlated features": cases.correlated,
    "heavy-tailed features": cases.heavy_tailed,
    "four squares of alternating sign": cases.opposite,
}
# Each peer's most seeds, and the golf cases that it can take in reasonable time.
PEERS = {
    "scikit-learn tree": (peers.tree, 200, list(GOLF)),
    "pysubgroup": (peers.subgroups, 20, ["2-D", "100-D"]),
    "pyscan": (peers.spatial_scan, 100, ["2-D"]),
    "FARO without feature selection": (peers.no_selection, 20, ["2-D", "100-D"]),
    "FS-RIM in plain NumPy": (peers.plain, 40, ["2-D", "100-D", "100-D, half the shift"]),
}


def ours(case, **options):
    return find_rims(case.context, case.residuals, 1.0, case.names, **options)


def head(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print(
        "|",
        " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def seeds(options, count):
    return range(options.seed, options.seed + max(round(count * options.share), 2))


def score(case, rims):
    """The mean of each fault's F1 with its best RIM, and whether the features are right."""
    masks = [rim.contains(case.context) for rim in rims[: len(case.truths)]]
    scores = [max((f1(truth, mask) for mask in masks), default=0.0) for truth in case.truths]
    return np.mean(scores), bool(rims) and set(rims[0].features) == case.features


def peer_f1(peer, make, numbers):
    """Mean F1, with 0 below the 5% threshold of as many tables (at least 19) with no fault."""
    healthy = [cases.without_fault(make(seed)) for seed in range(max(len(numbers) - 1, 19))]
    null = sorted((peer(case)[0] for case in healthy), reverse=True)
    threshold = null[(len(null) + 1) // 20 - 1]
    results = [(case, *peer(case)) for case in map(make, numbers)]
    return np.mean(
        [
            (value > threshold) * max(f1(t, rows) for t in case.truths)
            for case, value, rows in results
        ]
    )


def golf(options):
    numbers = seeds(options, 200)
    head("golf", "F1", "exactly x and y", "found", "more than one RIM")
    for name, field in {**GOLF, "100-D, no fault": {"shift": 0}}.items():
        results = []
        for seed in numbers:
            rims = ours(case := cases.golf_case(seed, **field), seed=seed)
            results.append((*score(case, rims), len(rims) > 0, len(rims) > 1))
        total, *counts = np.sum(results, axis=0)
        row(name, total / len(numbers), *(f"{count:.0f} of {len(numbers)}" for count in counts))


def golf_peers(options):
    head("peer", "golf", "seeds", "F1")
    for name, (peer, count, fields) in PEERS.items():
        for field in fields:
            numbers = seeds(options, count)
            row(
                name,
                field,
                len(numbers),
                peer_f1(peer, partial(cases.golf_case, **GOLF[field]), numbers),
            )


def hard(options):
    numbers = seeds(options, 30)
    head("1,000 × 100, shift 2σ", "F1", "exact features", "one RIM a fault", "tree's F1")
    for name, make in HARD.items():
        results = []
        for seed in numbers:
            rims = ours(case := make(seed), seed=seed)
            results.append((*score(case, rims), len(rims) == len(case.truths)))
        total, *counts = np.sum(results, axis=0)
        counts = [f"{count:.0f} of {len(numbers)}" for count in counts]
        row(name, total / len(numbers), *counts, peer_f1(peers.tree, make, numbers))


def alarms(options):
    numbers = seeds(options, 200)
    head("independent noise, 300 × 10", "alarms, variance given", "alarms, variance left out")
    for name, noise in cases.INDEPENDENT_NOISE.items():
        counts = np.zeros(2, int)
        for seed in numbers:
            rng = np.random.default_rng([seed, 1])
            residuals = noise(rng, context := rng.random((300, 10)))
            counts += [bool(find_rims(context, residuals, v, seed=seed)) for v in (1.0, None)]
        row(name, *(f"{count} of {len(numbers)}" for count in counts))


def large_alarms(options):
    numbers = seeds(options, 100)
    head("independent noise, 20,000 × 5", "alarms")
    pocket = {
        "4 times as large in 0.5% of the rows": lambda rng, x: (
            rng.standard_normal(len(x)) * np.where(x[:, 0] < 0.005, 4, 1)
        )
    }
    for name, noise in {**cases.INDEPENDENT_NOISE, **pocket}.items():
        count = 0
        for seed in numbers:
            rng = np.random.default_rng([seed, 2])
            context = rng.random((20_000, 5))
            count += bool(find_rims(context, noise(rng, context), seed=seed))
        row(name, f"{count} of {len(numbers)}")


def series(options):
    def run(seed, noise, shift, timed=True):
        case = cases.laps(seed, noise, shift)
        return case, ours(case, seed=seed, times=case.context[:, 2] if timed else None)

    numbers, few = seeds(options, 100), seeds(options, 10)
    head("noise over six laps", "alarms with `times`", "without", "F1 at 1σ", "F1 at 2σ")
    for noise in cases.SERIES_NOISE:
        timed = sum(bool(run(seed, noise, 0)[1]) for seed in numbers)
        untimed = sum(bool(run(seed, noise, 0, False)[1]) for seed in few)
        power = [np.mean([score(*run(seed, noise, shift))[0] for seed in few]) for shift in (1, 2)]
        row(noise, f"{timed} of {len(numbers)}", f"{untimed} of {len(few)}", *power)


def seconds(function, inputs, clock=time.process_time):
    """The mean time of a call, after calls that load what it needs."""
    for item in inputs[:3] if len(inputs) > 1 else ():
        function(item)
    start = clock()
    for item in inputs:
        function(item)
    return (clock() - start) / len(inputs)


def ratio(work, ours_seconds, other, other_seconds):
    times = (f"{value * 1e3:,.1f} ms" for value in (ours_seconds, other_seconds))
    row(work, next(times), other, next(times), f"{other_seconds / ours_seconds:.1f}")


def speed(options):
    search, tested = partial(ours, alpha=None), partial(ours, threads=1)
    small = [cases.golf_case(seed) for seed in seeds(options, 40)]
    large = [cases.golf_case(seed, shots=12_000) for seed in seeds(options, 20)]
    long = [cases.golf_case(s, shots=300_000, dimensions=20) for s in seeds(options, 6)]

    def by_default(case):
        return find_rims(case.context, case.residuals, threads=1)

    head("work", "ours", "against", "its time", "ratio")
    for name, tables in (("12,000 × 100", large), ("300,000 × 20", long)):
        whole, peer = seconds(by_default, tables), seconds(peers.histogram_tree, tables)
        ratio(f"{name}, with its p-value", whole, "LightGBM tree", peer)
        ratio(f"{name}, one search", seconds(search, tables), "LightGBM tree", peer)
        ratio(f"{name}, with its p-value", whole, "exact tree", seconds(peers.tree, tables[:1]))
    beam, one = seconds(peers.subgroups, small[:4]), seconds(search, small)
    ratio("golf 100-D, with its p-value", seconds(tested, small), "pysubgroup", beam)
    ratio("golf 100-D, one search", one, "pysubgroup", beam)
    ratio("golf 100-D, one search", one, "FS-RIM in plain NumPy", seconds(peers.plain, small[:8]))

    lines = [
        (case.context[:, case.names.index("y")].copy(), peers.evidence_of(case)) for case in large
    ]

    def scan_all_pairs(line):
        return peers.all_pairs(
            *np.pad(line[1].stats[:, np.argsort(line[0])].cumsum(axis=1), ((0, 0), (1, 0)))
        )

    for values, evidence in lines:
        low, high = best_interval(values, evidence)
        found = evidence.anomaly((values > low) & (values < high))
        np.testing.assert_allclose(found, scan_all_pairs((values, evidence)))
    exact = seconds(lambda line: best_interval(*line), lines)
    ratio(
        "exact 1-D search, 12,000 rows",
        exact,
        "all pairs, compiled",
        seconds(scan_all_pairs, lines),
    )


def scaling(options):
    search = partial(ours, alpha=None)

    def cost(shots, dimensions):
        tables = [cases.golf_case(s, shots=shots, dimensions=dimensions) for s in seeds(options, 4)]
        taken = seconds(search, tables)
        tracemalloc.start()  # it sees numba's arrays too
        search(tables[0])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([taken, peak])

    head("from", "to", "time ×", "memory ×")
    steps = [
        (1200, 100, 10, 1),
        (12_000, 100, 10, 1),
        (200, 10, 1, 10),
        (200, 100, 1, 10),
        (12_000, 100, 1, 10),
    ]
    for n, d, rows, features in steps:
        growth = cost(n * rows, d * features) / cost(n, d)
        row(f"{n:,} × {d}", f"{n * rows:,} × {d * features}", *(f"{x:.1f}" for x in growth))


def main():
    parts = golf, golf_peers, hard, alarms, large_alarms, series, speed, scaling
    sections = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    parser.add_argument("--quick", action="store_const", dest="share", const=0.1, default=1.0)
    parser.add_argument("--seed", type=int, default=50_000, help="the first one")
    options = parser.parse_args()
    for name in options.sections:
        sections[name](options)


if __name__ == "__main__":
    main()
