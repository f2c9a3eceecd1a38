"""What a planner gains from RIMs, and what asking costs."""

import argparse
import time
import timeit
from dataclasses import replace

import numpy as np

from examples.closed_loop import close_the_loop
from rim_detector.observations import State
from rim_detector.planning.masks import Grid, keepout_mask
from rim_detector.planning.query import RimSet
from rim_detector.settings.masks import MaskSettings
from rim_detector.track.finding import Stage

FIRST_SEED = 100


def closed_loop(seeds):
    outcomes = [close_the_loop(FIRST_SEED + seed) for seed in range(seeds)]
    print("| closed loop | median | worst | runs that meet the target |\n| --- | --- | --- | --- |")
    falls = np.array([1 - one.after / one.before for one in outcomes])
    for name, fall in zip(("speed", "yaw rate"), falls.T, strict=True):
        met = f"{(fall >= 0.8).sum()} of {seeds}"
        print(f"| {name} error falls by ≥ 80% | {np.median(fall):.0%} | {fall.min():.0%} | {met} |")
    steady = sum([rim.stage for rim in one.history] == [Stage.CONFIRMED] for one in outcomes)
    print(f"| one RIM, never retired | | | {steady} of {seeds} |")
    inside = np.array([one.faulty_seconds["with the mask"] for one in outcomes])
    times = f"{np.median(inside):.1f} s | {inside.max():.1f} s | {(inside == 0).sum()} of {seeds}"
    print(f"| no time in the fault with the mask | {times} |\n")
    return outcomes[0].history[0]


def costs(rim):
    moved = (replace(rim.region, center=rim.region.center + 5 * id) for id in range(10))
    findings = [replace(rim, id=id, region=region) for id, region in enumerate(moved)]
    rims, wanted = RimSet(findings, State.WATCHING), {"vx": 0.5, "wz": 0.1}
    print("| with 10 RIMs | query | predict | command |\n| --- | --- | --- | --- |")
    shapes = {"one pose": (), "a path of 500": (500,), "2000 rollouts of 56": (2000, 56)}
    for name, shape in shapes.items():
        context = dict(zip("xy", np.random.default_rng(0).uniform(0, 60, (2, *shape)), strict=True))
        cells = [milliseconds(rims.query, context)]
        cells += [milliseconds(ask, context, wanted) for ask in (rims.predict, rims.command)]
        print(f"| {name} | {' | '.join(cells)} |")
    mask = milliseconds(keepout_mask, findings, Grid("map", 0.05, 4000, 4000), MaskSettings())
    print(f"\nA mask of 4000 × 4000 cells: {mask}.")


def milliseconds(function, *arguments):
    runs = timeit.repeat(lambda: function(*arguments), timer=time.process_time, repeat=9, number=1)
    return f"{1e3 * min(runs):.3g} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    costs(closed_loop(2 if parser.parse_args().quick else 20))
