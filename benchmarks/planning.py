"""What a planner gains from RIMs, and what asking costs."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.common import cpu, heading, row
from examples.closed_loop import close_the_loop
from rim_detector.detect.rim import Stage
from rim_detector.observations import State
from rim_detector.planning.masks import Grid, keepout_mask
from rim_detector.planning.query import RimSet
from rim_detector.settings.masks import MaskSettings

FIRST_SEED = 100


def closed_loop(seeds):
    outcomes = [close_the_loop(FIRST_SEED + seed) for seed in range(seeds)]
    heading("closed loop", "median", "worst", "runs that meet the target")
    falls = np.array([1 - one.after / one.before for one in outcomes])
    for name, fall in zip(("speed", "yaw rate"), falls.T, strict=True):
        met = f"{(fall >= 0.8).sum()} of {seeds}"
        row(f"{name} error falls by ≥ 80%", f"{np.median(fall):.0%}", f"{fall.min():.0%}", met)
    steady = sum([rim.stage for rim in one.history] == [Stage.CONFIRMED] for one in outcomes)
    row("one RIM, never retired", "", "", f"{steady} of {seeds}")
    inside = np.array([one.faulty_seconds["with the mask"] for one in outcomes])
    times = f"{np.median(inside):.1f} s", f"{inside.max():.1f} s"
    row("no time in the fault with the mask", *times, f"{(inside == 0).sum()} of {seeds}")
    return outcomes[0].history[0]


def costs(rim):
    moved = (replace(rim.region, center=rim.region.center + 5 * id) for id in range(10))
    findings = [replace(rim, id=id, region=region) for id, region in enumerate(moved)]
    rims, wanted = RimSet(findings, State.WATCHING), {"vx": 0.5, "wz": 0.1}
    heading("with 10 RIMs", "query", "predict", "command")
    shapes = {"one pose": (), "a path of 500": (500,), "2000 rollouts of 56": (2000, 56)}
    for name, shape in shapes.items():
        context = dict(zip("xy", np.random.default_rng(0).uniform(0, 60, (2, *shape)), strict=True))
        cells = [milliseconds(rims.query, context)]
        cells += [milliseconds(ask, context, wanted) for ask in (rims.predict, rims.command)]
        row(name, *cells)
    mask = milliseconds(keepout_mask, findings, Grid("map", 0.05, 4000, 4000), MaskSettings())
    print(f"\nA mask of 4000 × 4000 cells: {mask}.")


def milliseconds(function, *arguments):
    return f"{1e3 * cpu(function, *arguments, repeat=9):.3g} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    costs(closed_loop(2 if parser.parse_args().quick else 20))
