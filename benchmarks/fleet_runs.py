"""Simulated fleets as evidence, with no bags in between."""

from dataclasses import replace
from functools import cache

from rim_detector.fleet.evidence import Reducer
from rim_detector.model.calibration import calibrate
from rim_detector.observations import State, Status
from rim_detector.sim.observed import observations
from rim_detector.sim.office import simulate

CALIBRATION = 180.0  # s


@cache
def first_model(fleet, robot):
    """From before any trouble. A live node keeps it."""
    scenario = replace(fleet.scenario(robot, -1), duration=CALIBRATION)
    return calibrate([simulate(scenario).motion_log(channels=True)])


def reduced(fleet, robot, day, own_model=False):
    """A run, and its evidence. With its `own_model` it calibrates on itself, as a bag does."""
    run = simulate(fleet.scenario(robot, day))
    if own_model:
        model = calibrate([run.motion_log(channels=True)])
    else:
        model = first_model(type(fleet)(seed=fleet.seed), robot)
    rows, reducer = (
        observations(run, model, features=7),
        Reducer(f"{robot}-{day}", fleet.start(robot, day)),
    )
    reducer.add(rows, model)
    return run, reducer.take(Status(State.WATCHING, "watching", faults=model.faults))


def evidence(fleet, own_models=False, first_day=0):
    days = range(first_day, first_day + fleet.days)
    return {
        name(robot): [reduced(fleet, robot, day, own_models)[1] for day in days]
        for robot in range(fleet.robots)
    }


def name(robot):
    return f"r{robot:02}"
