"""Learns how a base follows commands. A limit enters the model only if the data demand it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.blocks import Blocks, robust_sd, weighted_median
from rim_detector.model.drive import CAR, OMNIDIRECTIONAL, Drive, Dynamics
from rim_detector.model.motion import STILL, VX, VY, WZ, MotionLog, moving
from rim_detector.model.response import MAX_DELAY, Response, Trajectory, latest

_BLOCK = 0.1  # s
_PIECE = 6.0  # s that share a gain, so that a slow stretch is not mistaken for a limit
_MAX_FAULT = 0.25  # by how much the gain of a piece may differ from the whole run's
_TIMING = ("latency", "lag")
_RAMP = ("max_acceleration", "max_deceleration")
_RESOLUTION = 0.01  # of a TurtleBot3's commands
_DELAYS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.1, 1.5)
_TIMEOUTS = (0.1, 0.15, 0.2, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0)


class _Axis:
    """One axis's odometry, and how well a response explains it under the best gain."""

    def __init__(self, log: MotionLog, axis: int, dynamics: Dynamics) -> None:
        reading = log.twist[:, axis]
        blocks = Blocks(log.time, log.usable & np.isfinite(reading), _BLOCK)
        self.axis, self.time, self.measured = axis, blocks.time, blocks.mean(reading)
        self._log = log
        _, self._piece = np.unique(self.time // _PIECE, return_inverse=True)
        self._sd = 10 * STILL[axis]
        self.use(dynamics)
        self.rescale(dynamics.responses[axis])

    def use(self, dynamics: Dynamics) -> None:
        """Take the base and the timeout from these dynamics."""
        sent = self._log.command_time, self._log.command
        self._command_time, inputs = dynamics.inputs(*sent)
        self._command = inputs[:, self.axis]
        self._factor: Floats = np.ones(len(self.time))
        if dynamics.base == CAR and self.axis == WZ:
            self._factor = Trajectory(dynamics.vx, self._command_time, inputs[:, VX]).at(self.time)

    def rescale(self, response: Response) -> None:
        """Set the size of an ordinary error, and the gain in cost that is more than chance."""
        speed = self.speed(response)
        error = self.error(speed)
        active = np.abs(speed) > STILL[self.axis]
        self._sd = max(robust_sd(error[active]) if active.any() else 0.0, STILL[self.axis] / 2)
        z = np.clip(error / self._sd, -2, 2)
        correlation = np.clip(z[1:] @ z[:-1] / (z @ z + 1e-9), 0, 0.9)
        self.chance = 5 + 4 * (1 + correlation) / (1 - correlation)

    def asked(self) -> Floats:
        """The command in force at each measurement."""
        return self._command[latest(self._command_time, self.time)]

    def speed(self, response: Response) -> Floats:
        return Trajectory(response, self._command_time, self._command).at(self.time) * self._factor

    def gain(self, speed: Floats) -> float:
        """A median, so that neither a wild command nor a stall moves it far."""
        both = (np.abs(speed) > STILL[self.axis]) & (np.abs(self.measured) > STILL[self.axis])
        if not both.any():
            return 1.0
        weight = np.minimum(np.abs(speed[both]), np.abs(self.measured[both]))
        return weighted_median(self.measured[both] / speed[both], weight)

    def error(self, speed: Floats) -> Floats:
        """What is left once each piece of the run has a gain of its own."""
        predicted = self.gain(speed) * speed
        error = left = self.measured - predicted
        for _ in range(2):
            weighted = self._weight(left) * predicted
            share = np.bincount(self._piece, weighted * error) / (
                np.bincount(self._piece, weighted * predicted) + _MAX_FAULT**-2
            )
            left = error - predicted * share.clip(-_MAX_FAULT, _MAX_FAULT)[self._piece]
        return left

    def cost(self, response: Response) -> float:
        return self._cost(self.speed(response))

    def _cost(self, speed: Floats) -> float:
        """The negative log likelihood of Student's t with four degrees of freedom."""
        return 2.5 * float(np.log1p((self.error(speed) / self._sd) ** 2 / 4).sum())

    def _weight(self, error: Floats) -> Floats:
        return 5 / (4 * self._sd**2 + error**2)

    def best(self, responses: Iterable[Response]) -> Response:
        return min(responses, key=self.cost)

    def prefer(self, simple: Response, richer: Response) -> Response:
        return richer if self.cost(richer) < self.cost(simple) - self.chance else simple

    def refine(self, response: Response, names: Sequence[str], rounds: int = 6) -> Response:
        """Gauss-Newton steps on these fields, and on the gain."""
        speed = self.speed(response)
        cost = self._cost(speed)
        for _ in range(rounds):
            gain = self.gain(speed)
            slopes = [gain * (self.speed(_moved(response, {name: 1})) - speed) for name in names]
            jacobian = np.column_stack([*slopes, speed])
            error = self.error(speed)
            weighted = jacobian.T * self._weight(error)
            # The damping leaves a field alone when the data say nothing about it.
            damping = 0.02 * np.eye(len(names) + 1)
            steps = np.linalg.solve(weighted @ jacobian + damping, weighted @ error)[:-1]
            for share in (1.5, 0.5, 0.15):
                trial = _moved(response, dict(zip(names, share * steps, strict=True)))
                trial_speed = self.speed(trial)
                if (gained := cost - self._cost(trial_speed)) > 0:
                    response, speed, cost = trial, trial_speed, cost - gained
                    break
            if gained < 1 + cost * 1e-3:
                break
        return response


def _moved(response: Response, steps: dict[str, float]) -> Response:
    """Times move by 10 ms a step, and limits by 3%."""
    values = {}
    for name, step in steps.items():
        value, step = getattr(response, name), float(np.clip(step, -30, 30))
        if name in _TIMING:
            values[name] = min(max(value + 0.01 * step, 0.0), MAX_DELAY)
        else:
            values[name] = max(value * 1.03**step, 0.01)
    return replace(response, **values)


def fit_dynamics(log: MotionLog) -> Dynamics:
    """From a log whose spikes are NaN."""
    commanded = [axis for axis in range(3) if (np.abs(log.command[:, axis]) > STILL[axis]).any()]
    dynamics = Dynamics()
    axes = [_Axis(log, axis, dynamics) for axis in commanded]
    # Axes share a start, so one that hardly changes keeps the timing of the others.
    starts = [Response(latency=0.6 * delay, lag=0.4 * delay) for delay in _DELAYS]
    start = min(starts, key=lambda response: sum(axis.cost(response) for axis in axes))
    dynamics = _fit_timeout(log, axes, Dynamics(vx=start, vy=start, wz=start), _TIMEOUTS)

    fitted = {axis.axis: _fit_response(axis, start) for axis in axes}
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


def _fit_timeout(
    log: MotionLog, axes: list[_Axis], dynamics: Dynamics, timeouts: Sequence[float]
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


def _fit_response(axis: _Axis, start: Response) -> Response:
    axis.rescale(start)
    response = axis.refine(_with_speed_limits(axis, start), _TIMING)
    axis.rescale(response)
    response = _with_ramp(axis, response)
    axis.rescale(response)
    response = _with_speed_limits(axis, replace(response, max_speed=inf, max_reverse=inf))
    response = axis.prefer(response, replace(response, resolution=_RESOLUTION))
    deadbands = STILL[axis.axis] * np.geomspace(2, 24, 12)
    dead = axis.best(replace(response, deadband=one) for one in deadbands.tolist())
    response = axis.prefer(response, dead)
    limits = [name for name in _RAMP if getattr(response, name) < inf]
    return axis.refine(response, [*_TIMING, *limits])


def _with_speed_limits(axis: _Axis, response: Response) -> Response:
    """Only forward speed may have two limits: weak left turns are a fault, not a limit."""
    sides = (
        [("max_speed",), ("max_reverse",)] if axis.axis == VX else [("max_speed", "max_reverse")]
    )
    asked = axis.asked()
    for names, sign in zip(sides, (1, -1), strict=False):
        size = sign * asked if axis.axis == VX else np.abs(asked)
        size = size[size > 4 * STILL[axis.axis]]
        if len(size) * _BLOCK < 1:
            continue
        top = np.quantile(size, 0.995)
        limit, ratio = 0.5 * top, 2.0
        for _ in range(4):  # ever finer grids
            grid = np.minimum(limit * ratio ** np.linspace(-2, 1, 7), top).tolist()
            limited = axis.best(replace(response, **dict.fromkeys(names, one)) for one in grid)
            limit, ratio = getattr(limited, names[0]), ratio**0.3
        if _is_ceiling(axis, response, limited):
            response = axis.prefer(response, limited)
    return response


def _is_ceiling(axis: _Axis, free: Response, limited: Response) -> bool:
    """A base never beats its limit. One that does so at times has a fault the rest of the time."""
    unclamped, clamped = axis.speed(free), axis.speed(limited)
    cut = (np.abs(unclamped) > 1.03 * np.abs(clamped)) & (np.abs(clamped) > STILL[axis.axis])
    if np.count_nonzero(cut) * _BLOCK < 1:
        return False
    gain = axis.gain(clamped)
    regained = (axis.measured / gain - clamped)[cut] / (unclamped - clamped)[cut]
    seconds = np.array_split(regained, max(len(regained) // 20, 1))
    return float(np.mean([np.median(one) > 0.6 for one in seconds])) < 0.15


def _with_ramp(axis: _Axis, response: Response) -> Response:
    """Acceleration limits. They trade against the lag, so each trial gets its own timing."""
    size = np.quantile(np.abs(axis.asked()), 0.98)
    if size < STILL[axis.axis]:
        return response
    size = min(size, response.max_speed)
    delay = response.latency + response.lag
    trials = []
    for seconds in (0.2, 0.5, 1.2, 3.0):  # to reach full speed
        quicker = replace(response, latency=min(response.latency, delay / 2), lag=response.lag / 2)
        ramped = replace(quicker, **dict.fromkeys(_RAMP, float(size / seconds)))
        trials.append(axis.refine(ramped, _TIMING, rounds=1))
    ramped = axis.refine(axis.best(trials), [*_TIMING, *_RAMP])
    for name in _RAMP:
        ramped = axis.prefer(replace(ramped, **{name: inf}), ramped)
    return axis.prefer(response, ramped)


def _differential_or_car(
    log: MotionLog, turn: _Axis, dynamics: Dynamics, start: Response
) -> Dynamics:
    """A car cannot turn on the spot, and its yaw rate follows its speed."""
    forward = Drive(dynamics, log.command_time, log.command).expect(turn.time).twist[:, VX]
    turning = np.abs(turn.measured) > 10 * STILL[WZ]
    if not turning.any() or np.mean(np.abs(forward[turning]) < 2 * STILL[VX]) > 0.02:
        return dynamics
    car = replace(dynamics, base=CAR)
    steering = _Axis(log, WZ, car)
    car = replace(car, wz=_fit_response(steering, start))
    to_beat = turn.cost(dynamics.wz) - 3 * turn.chance
    turn.use(car)
    return car if turn.cost(car.wz) < to_beat else dynamics
