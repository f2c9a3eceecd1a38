"""How many passes it takes to find a patch: the fleet, against a grid of 1 m cells with a t-test.

Twelve robots take turns at runs of a minute. For each number of runs, the grid's threshold is set
on healthy runs, at the false-alarm rate that the fleet allows itself.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.stats import t as student

from benchmarks.common import heading, row
from benchmarks.fleet_runs import name, reduced
from rim_detector.fleet.analysis import analyse
from rim_detector.fleet.discovery import ALPHA
from rim_detector.fleet.stretches import positions
from rim_detector.sim.fleet import FleetScenario, Trouble
from rim_detector.sim.floor import STRAIGHTS, Box
from rim_detector.sim.office import Fault

RUNS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
SIDE = 1.6  # m


def grid(runs):
    """The centre of each cell, and its least log p-value over the residuals."""
    segments = [segment for _, one in runs for segment in one.segments]
    cells, cell = np.unique(
        np.floor(np.vstack([*map(positions, segments)])) @ [1, 1j], return_inverse=True
    )
    values = np.vstack([one.blocks.residual for one in segments])
    seen = np.vstack([one.blocks.weight for one in segments]) > 0
    n, s1, s2 = (
        np.array([np.bincount(cell, column) for column in (seen * values**power).T])
        for power in (0, 1, 2)
    )
    n = np.maximum(n, 1)
    error = np.sqrt(np.maximum(s2 - s1**2 / n, 1e-30) / np.maximum(n - 1, 1) / n)
    log_p = np.where(n >= 4, student.logsf(np.abs(s1 / n) / error, np.maximum(n - 1, 1)), 0)
    return np.column_stack([cells.real, cells.imag]) + 0.5, log_p.min(axis=0)


def fleet_of(runs):
    by_robot = defaultdict(list)
    for robot, one in runs:
        by_robot[name(robot)].append(one)
    return analyse(by_robot)


def turns(fleet, count, first_day=0):
    for turn in range(count):
        robot = turn % fleet.robots
        yield robot, *reduced(fleet, robot, first_day + turn // fleet.robots)


def thresholds(fleet, rng, draws):
    """The grid's for each number of runs, and how often the fleet reports a RIM in such runs."""
    healthy = [(robot, one) for robot, _, one in turns(fleet, 40 * fleet.robots)]

    def some(count):
        return [healthy[i] for i in rng.choice(len(healthy), count, replace=False)]

    levels = {n: np.quantile([grid(some(n))[1].min() for _ in range(200)], ALPHA) for n in RUNS}
    return levels, sum(bool(fleet_of(some(n)).rims) for n in RUNS for _ in range(draws))


def trial(fleet, fault, first_day, levels):
    """The passes so far, when each method first has a finding on the patch."""
    fleet = replace(fleet, troubles=(Trouble(fault),))
    centre, runs, passes, found = np.reshape(fault.place, (2, 2)).mean(axis=1), [], 0, {}
    for robot, run, one in turns(fleet, RUNS[-1], first_day):
        runs.append((robot, one))
        passes += len(run.spans(fault.name))
        if len(runs) not in RUNS:
            continue
        centres, log_p = grid(runs)
        if (np.abs(centres - centre).max(axis=1) < SIDE)[log_p < levels[len(runs)]].any():
            found.setdefault("grid", passes)
        if "fleet" not in found:
            places = [one.rim.region for one in fleet_of(runs).rims if one.rim.is_place]
            if any(np.abs(place.center[:2] - centre).max() < SIDE for place in places):
                found["fleet"] = passes
        if len(found) == 2:
            break
    return [found.get(method, np.inf) for method in ("fleet", "grid")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--seed", type=int, default=93_000)
    options = parser.parse_args()
    fleet, rng = (
        FleetScenario(days=1000, duration=60, seed=options.seed),
        np.random.default_rng(options.seed),
    )
    draws, trials = (1, 3) if options.quick else (4, 7)
    levels, alarms = thresholds(fleet, rng, draws)
    print(f"The fleet reports a RIM in {alarms} of {draws * len(RUNS)} healthy sets of runs.")
    heading("patch", "median passes: fleet", "grid")
    for kind, size in [
        (kind, size) for kind in ("slippery", "sill") for size in (0.025, 0.05, 0.1)
    ]:
        results = []
        for number in range(trials):
            box, _ = STRAIGHTS[number % len(STRAIGHTS)]
            x, y = np.reshape(box, (2, 2)).mean(axis=1) + rng.uniform(-0.3, 0.3, 2) - SIDE / 2
            fault = Fault(kind, size, place=Box(x, x + SIDE, y, y + SIDE))
            results.append(trial(fleet, fault, 100 + 10 * number, levels))
        row(f"{kind}, {size:.1%}", *(f"{one:g}" for one in np.median(results, axis=0)))


if __name__ == "__main__":
    main()
