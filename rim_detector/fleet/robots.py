"""Each robot's state and standing faults over its runs, and their ranking."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from rim_detector.arrays import stretches
from rim_detector.fault import StandingFault
from rim_detector.fleet.response import Response
from rim_detector.fleet.result import Change, Robot, Run, counted
from rim_detector.fleet.stretches import Survey
from rim_detector.model.source import axis_of
from rim_detector.model.standing.geometry import GEOMETRY
from rim_detector.observations import State

_UNEXPLAINED = 0.2  # share of the motion, as for a stream
_LEAST_MOTION = 10.0  # s


def run_of(survey: Survey, sites: Sequence[str], response: Response | None) -> Run:
    evidence, figures = survey.run, {}
    state, reason = evidence.status.state, evidence.status.reason
    if state is State.WATCHING and survey.seconds < _LEAST_MOTION:
        state, reason = State.WAITING, "too little motion was compared with a model"
    if response:
        gains = zip(response.names, response.gain.tolist(), strict=True)
        figures = {"delay": response.delay} | {name: gain[axis_of(name)] for name, gain in gains}
    return Run(evidence.run, evidence.start, evidence.end, state, reason, tuple(sites), figures)


def state_of(runs: Sequence[Run], unexplained: float) -> tuple[State, str]:
    """Idle runs aside, a robot is blind if it was so in its latest run or in most."""
    if not runs:
        return State.BLIND, "none of its runs could be read"
    telling = [one for one in runs if one.state in (State.WATCHING, State.BLIND)]
    blind = [one for one in telling if one.state is State.BLIND]
    if not telling:
        return runs[-1].state, runs[-1].reason
    share = f"in {len(blind)} of {counted(len(runs), 'run')}"
    if blind and (blind[-1] is telling[-1] or 2 * len(blind) > len(telling)):
        return State.BLIND, f"{share}: {blind[-1].reason}"
    if unexplained > _UNEXPLAINED:
        departs = f"{unexplained:.0%} of its latest motion departs from the model"
        return State.BLIND, f"{departs}, and no feature explains it"
    return State.WATCHING, f"watched in {len(telling) - len(blind)} of {counted(len(runs), 'run')}"


def standing(surveys: Sequence[Survey]) -> tuple[tuple[StandingFault, ...], list[Change]]:
    """A fault stands from the run that finds it until one rules it out.

    A small one is found in some runs only, as on a route over slippery floor. So it must be in the
    latest run, or else in most since it came. One run alone makes no change.
    """
    surveys = [one for one in surveys if one.run.status.faults or one.ruled_out]
    found = [{fault.cause: fault for fault in one.run.status.faults} for one in surveys]
    faults, changes = [], []
    for cause in sorted({cause for some in found for cause in some}):
        has = np.array([cause in some for some in found])
        possible = has | [cause not in one.ruled_out for one in surveys]
        for start, stop in stretches(possible):
            runs = start + np.flatnonzero(has[start:stop])
            if not len(runs):
                continue
            fault, robot = found[runs[-1]][cause], surveys[0].robot
            in_most, in_latest = 2 * len(runs) > stop - runs[0], runs[-1] == len(has) - 1
            repeated = in_most and len(runs) >= min(len(has), 2)
            if not (repeated if _is_slight(fault) else in_most or in_latest):
                continue
            faults += [fault] * int(stop == len(has))
            ends = [("onset", "", runs[0])] * int(start > 0)
            ends += [("repair", "no longer: ", stop)] * int(stop < len(has))
            for kind, gone, run in ends if len(runs) > 1 or stop == len(has) else ():
                what = f"{gone}{fault.description}, on {robot}"
                changes.append(Change(kind, surveys[run].run.start, what, (robot,)))
    return tuple(faults), changes


def _is_slight(fault: StandingFault) -> bool:
    """Of many sound robots near the limit, some seem to be past it in any one run."""
    return bool(fault.fix) and all(abs(one - 1) < 2 * GEOMETRY for one in fault.fix.values())


def ranked(
    robots: Sequence[Robot], shared_by: Mapping[int, int], apart: Mapping[str, float]
) -> tuple[Robot, ...]:
    """By their faults and RIMs, of which one that others share counts for less; then those that
    could not see; then by how far each is from its peers."""

    def rank(one: Robot) -> tuple[float, bool, float, str]:
        troubles = len(one.faults) + sum(1 / shared_by[id] for id in one.rims)
        return -troubles, one.state is State.WATCHING, -apart.get(one.name, 0.0), one.name

    return tuple(sorted(robots, key=rank))
