"""Simulated robots on other floors than the office: a warehouse, and a loop with corners."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from rim_detector.model.calibration import calibrate
from rim_detector.sim.floor import smooth_path
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Drive, Robot, Scenario
from scenarios.scoring import f1, model_for

AISLE = 10.0  # m between junctions
RADIUS = 1.2  # m, of a patch


def with_more_features(rows, count, rng):
    """Smooth features that mean nothing, up to `count` in all."""
    extra = count - len(rows.schema.features)
    noise = lfilter([0.14], [1, -0.99], rng.standard_normal((len(rows), extra)), axis=0)
    names = rows.schema.features + tuple(f"other_{index}" for index in range(extra))
    schema = replace(rows.schema, features=names)
    return replace(rows, schema=schema, context=np.hstack([rows.context, noise]))


def warehouse(seed, patches=40, size=(70, 50), minutes=90, slowdown=0.15, features=100):
    """A random walk through a grid of aisles. Returns the rows, and the patches' centres."""
    rng, last = np.random.default_rng(seed), np.array(size) // AISLE
    scenario = Scenario(minutes * 60, seed, battery_life=1e9)
    robot, node, before = Robot(scenario, (0.0, 0.0, 0.0)), np.zeros(2), None
    while not robot.done:
        route = [node]
        for _ in range(6):
            steps = [node + step for step in ((1, 0), (-1, 0), (0, 1), (0, -1))]
            steps = [
                s for s in steps if (s >= 0).all() and (s <= last).all() and (s != before).any()
            ]
            before, node = node, steps[rng.integers(len(steps))]
            route.append(node)
        corners = AISLE * np.array(route) + rng.uniform(-0.2, 0.2, (len(route), 2))
        corners[0] = robot.pose[:2]
        robot.follow(smooth_path(corners), speed=rng.uniform(0.5, 0.75))
        robot.wait(2.0)
    centres = []
    while len(centres) < patches:
        centre = rng.uniform(0, size)
        axis = rng.integers(2)
        centre[axis] = AISLE * np.round(centre[axis] / AISLE)
        if all(np.linalg.norm(centre - other) > 6 for other in centres):
            centres.append(centre)
    rows = observations(robot.run(), model_for(scenario), features=7)
    inside = np.any([on_patch(rows, centre) for centre in centres], axis=0)
    rows.residual[inside] -= slowdown * rows.predicted[inside]
    return with_more_features(rows, features, rng), centres


def on_patch(rows, centre):
    return np.linalg.norm(rows.context[:, 1:3] - centre, axis=1) < RADIUS


def corners(seed, faults, seconds):
    """Straights, and quarter turns either way whose steps hit the acceleration limits."""
    rng, drive = np.random.default_rng(seed), Drive(max_turn_acceleration=1.0, max_acceleration=0.5)
    robot = Robot(Scenario(seconds, seed, faults, drive=drive), (0.0, 0.0, 0.0))
    while not robot.done:
        turn = 0.6 * rng.choice([-1, 1])
        legs = ((0.6, 0.0, 0.0), rng.uniform(4, 9)), ((0.4, 0.0, turn), np.pi / 2 / abs(turn))
        for command, duration in legs:
            for _ in range(round(duration * Scenario.rate)):
                robot.step(command)
    return robot.run()


def corner_rows(seed, faults, seconds):
    run = corners(seed, faults, seconds)
    model = calibrate([corners(seed + 10**6, (), 600).motion_log()])
    return run, observations(run, model, features=7)


def score(rows, centres, rims):
    """Patches found among those crossed twice, how many were, and RIMs that are no patch."""
    truths = [on_patch(rows, centre) for centre in centres]
    twice = np.array([np.count_nonzero(np.diff(one.astype(int)) == 1) >= 2 for one in truths])
    masks = [rim.contains(rows.context) for rim in rims]
    matches = np.reshape([[f1(t, mask) > 0.5 for t in truths] for mask in masks], (-1, len(truths)))
    return matches.any(axis=0)[twice].sum(), twice.sum(), len(rims) - matches.any(axis=0).sum()
