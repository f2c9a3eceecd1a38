"""Learns what the axes of a base share: its kind, its timeout and its rough timing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from rim_detector.model.axis_fit import AxisFit
from rim_detector.model.drive import CAR, OMNIDIRECTIONAL, Drive, Dynamics
from rim_detector.model.fit_response import fit_response
from rim_detector.model.motion import STILL, VX, VY, WZ, MotionLog, moving
from rim_detector.model.response import Response, latest

_USUAL_DELAY = 0.2  # s
_DELAYS = (0.0, 0.05, 0.1, _USUAL_DELAY, 0.3, 0.45, 0.6, 0.8, 1.1, 1.5)
_TIMEOUTS = (0.1, 0.15, 0.2, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0)


def fit_dynamics(log: MotionLog) -> Dynamics:
    """From a log whose spikes are NaN."""
    commanded = [axis for axis in range(3) if (np.abs(log.command[:, axis]) > STILL[axis]).any()]
    dynamics = Dynamics()
    axes = [AxisFit(log, axis, dynamics) for axis in commanded]
    # Axes share a start, so one that hardly changes keeps the timing of the others.
    start = _rough_timing(axes)
    dynamics = _fit_timeout(log, axes, Dynamics(vx=start, vy=start, wz=start), _TIMEOUTS)

    fitted = {axis.axis: fit_response(axis, start) for axis in axes}
    vx, vy, wz = (fitted.get(axis, start) for axis in range(3))
    dynamics = replace(dynamics, vx=vx, vy=vy, wz=wz)
    if dynamics.timeout < inf:
        nearby = dynamics.timeout * np.geomspace(0.6, 1.6, 21)
        dynamics = _fit_timeout(log, axes, dynamics, nearby.tolist())

    by_axis = {axis.axis: axis for axis in axes}
    if VY in by_axis:
        sideways = by_axis[VY]
        if sideways.prefer(ignored := Response(max_speed=0, max_reverse=0), dynamics.vy) != ignored:
            return replace(dynamics, base=OMNIDIRECTIONAL)
        dynamics = replace(dynamics, vy=ignored)
    if WZ in by_axis and VX in by_axis:
        return _differential_or_car(log, by_axis[WZ], dynamics, start)
    return dynamics


def rough_dynamics(log: MotionLog) -> Dynamics:
    """With the rough timing of the forward speed, which a fault of one side distorts least."""
    timing = _rough_timing([AxisFit(log, VX, Dynamics())])
    return Dynamics(vx=timing, vy=timing, wz=timing)


def _rough_timing(axes: list[AxisFit]) -> Response:
    """The delay that suits all axes best, or the usual one if the run never changed speed."""
    costs = {}
    for delay in _DELAYS:
        response = Response(latency=0.6 * delay, lag=0.4 * delay)
        bonus = sum(axis.chance for axis in axes) * (delay == _USUAL_DELAY)
        costs[response] = sum(axis.cost(response) for axis in axes) - bonus
    return min(costs, key=costs.__getitem__)


def _fit_timeout(
    log: MotionLog, axes: list[AxisFit], dynamics: Dynamics, timeouts: Sequence[float]
) -> Dynamics:
    def cost(candidate: Dynamics) -> float:
        for axis in axes:
            axis.use(candidate)
        return sum(axis.cost(candidate.responses[axis.axis]) for axis in axes)

    held = replace(dynamics, timeout=inf)
    time = log.time[log.usable]
    index = latest(log.command_time, time)
    silence = ((time - log.command_time[index]) * moving(log.command)[index]).max()
    candidates = [replace(dynamics, timeout=one) for one in timeouts if one < silence]
    best = min(candidates, key=cost, default=held)
    if cost(best) > cost(held) - sum(axis.chance for axis in axes):
        best = held
    for axis in axes:
        axis.use(best)
    return best


def _differential_or_car(
    log: MotionLog, turn: AxisFit, dynamics: Dynamics, start: Response
) -> Dynamics:
    """A car cannot turn on the spot, and its yaw rate follows its speed."""
    forward = Drive(dynamics, log.command_time, log.command).expect(turn.time).twist[:, VX]
    turning = np.abs(turn.measured) > 10 * STILL[WZ]
    if not turning.any() or np.mean(np.abs(forward[turning]) < 2 * STILL[VX]) > 0.02:
        return dynamics
    car = replace(dynamics, base=CAR)
    steering = AxisFit(log, WZ, car)
    car = replace(car, wz=fit_response(steering, start))
    to_beat = turn.cost(dynamics.wz) - 3 * turn.chance
    turn.use(car)
    return car if turn.cost(car.wz) < to_beat else dynamics
