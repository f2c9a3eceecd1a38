"""The live nodes on real DDS: cost, cold start, agreement with replay, kills and load."""

import argparse
import tempfile

from benchmarks import live_cost
from benchmarks.common import heading, row
from rim_detector.sim.office import Scenario
from scenarios import live_trials
from scenarios.graph import Graph


def context_cpu(graph, quick):
    ours, baseline = live_cost.context_cpu(graph, 10 if quick else 40)
    measured = f"{ours / baseline:.2f}× ({ours:.1%} against {baseline:.1%} of a core)"
    yield "`context_node` CPU against empty callbacks", "≤ 2×", measured


def full_buffer(graph, quick):
    share, skipped, context, detector = live_cost.full_buffer(
        graph, *((100, 10) if quick else (750, 60))
    )
    yield "`detector_node` CPU, full buffer", "≤ 5%", f"{share:.1%}; {skipped} searches skipped"
    measured = f"{context + detector:.0f} MB ({context:.0f} + {detector:.0f})"
    yield "Peak memory, both nodes", "≤ 400 MB", measured


def cold_start(_, quick):
    cases = {"after an install": {}, "with kernels for another CPU": {"NUMBA_CPU_NAME": "generic"}}
    for case, cpu in cases.items():
        with tempfile.TemporaryDirectory() as folder, Graph(folder) as graph:
            load = live_trials.load(graph, 10 if quick else 30, 1, NUMBA_CACHE_DIR=folder, **cpu)
            context, detector = (
                live_cost.peak_megabytes(graph.running[name]) for name in live_trials.NODES
            )
        measured = f"{load.rows} of {load.sent} reach the worker; {load.dropped} dropped"
        yield f"Odometry samples at the first start, {case}", "none lost", measured
        measured = f"{context + detector:.0f} MB ({context:.0f} + {detector:.0f})"
        yield f"Peak memory at the first start, {case}", "≤ 400 MB", measured


def agreement(graph, quick):
    runs = [(101, ["corridor", "left_turn"]), (102, ["corridor"]), (103, [])]
    for seed, faults in runs[:1] if quick else runs:
        with tempfile.TemporaryDirectory() as folder, Graph(folder) as own:
            scores = live_trials.agreement(own, Scenario(300, seed, faults), speed=20)
        found = "; ".join(f"{', '.join(names)}: F1 {score:.3f}" for names, score in scores.items())
        case = f"Live against replay, {' and '.join(faults) or 'healthy'}"
        yield case, "same features, F1 ≥ 0.9", found or "no RIM in either"


def kills(graph, quick):
    count = 4 if quick else 50
    confirmed, lost = live_trials.kills(graph, count, seed=104, speed=5)
    yield f"{count} random `kill -9`s", "no RIM lost", f"{len(lost)} of {len(confirmed)} lost"


def load(graph, quick):
    load = live_trials.load(graph, 5 if quick else 30)
    measured = (
        f"both stay up; of {load.sent} odometry messages at {load.rate:.0f} Hz, {load.rows} used"
        f" and {load.dropped} reported as dropped; {load.rims} RIMs"
    )
    yield "10× the usual rates", "stay up, report drops", measured


CASES = {
    case.__name__: case for case in (context_cpu, full_buffer, cold_start, agreement, kills, load)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    heading("case", "target", "measured")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder, Graph(folder) as graph:
            for cells in CASES[name](graph, arguments.quick):
                row(*cells)


if __name__ == "__main__":
    main()
