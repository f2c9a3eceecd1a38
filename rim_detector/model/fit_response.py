"""Learns the response of one axis. A limit enters it only if the data demand that."""

from __future__ import annotations

from dataclasses import replace
from math import inf

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.axis_fit import STEP, TIMING, AxisFit
from rim_detector.model.motion import STILL, VX
from rim_detector.model.response import Response

MAX_DEADBAND = 24 * STILL
RAMP = ("max_acceleration", "max_deceleration")
_FALL = 0.08
_SAME_GAIN = 0.05
_RESOLUTION = 0.01  # of a TurtleBot3's commands


def fit_response(axis: AxisFit, start: Response) -> Response:
    axis.rescale(start)
    response = axis.refine(_with_speed_limits(axis, start), TIMING)
    axis.rescale(response)
    response = _with_ramp(axis, response)
    axis.rescale(response)
    response = _with_speed_limits(axis, replace(response, max_speed=inf, max_reverse=inf))
    response = axis.prefer(response, replace(response, resolution=_RESOLUTION))
    response = _with_deadband(axis, response)
    limits = [name for name in RAMP if getattr(response, name) < inf]
    return axis.refine(response, [*TIMING, *limits])


def _with_speed_limits(axis: AxisFit, response: Response) -> Response:
    """Only forward speed may have two limits: weak left turns are a fault, not a limit."""
    sides = (
        [("max_speed",), ("max_reverse",)] if axis.axis == VX else [("max_speed", "max_reverse")]
    )
    asked = axis.asked()
    for names, sign in zip(sides, (1, -1), strict=False):
        size = sign * asked if axis.axis == VX else np.abs(asked)
        fast = size > 4 * STILL[axis.axis]
        if np.count_nonzero(fast) * STEP < 1:
            continue
        top, reached = size.max(), np.quantile(axis.reached()[fast], 0.95)
        limit, ratio = max(reached, STILL[axis.axis]), 2.5
        for _ in range(4):  # ever finer grids
            grid = np.minimum(limit * ratio ** np.linspace(-1, 1, 7), top).tolist()
            limited = axis.best(replace(response, **dict.fromkeys(names, one)) for one in grid)
            limit, ratio = getattr(limited, names[0]), ratio ** (1 / 3)
        if (ratio := _gain_at_limit(axis, response, limited)) > 1 + _SAME_GAIN:
            limited = replace(response, **dict.fromkeys(names, limit * ratio))
        if _is_ceiling(axis, response, limited):
            response = axis.prefer(response, limited)
    return response


def _gain_at_limit(axis: AxisFit, free: Response, limited: Response) -> float:
    """Against that of steady commands below it. Too low a limit fits too, with too high a gain."""
    unclamped, clamped = axis.speed(free), axis.speed(limited)
    cut = np.abs(unclamped) > np.abs(clamped) + STILL[axis.axis] / 10
    below = ~cut & (np.abs(clamped - axis.asked()) < _SAME_GAIN * np.abs(clamped))
    gain = axis.gain(clamped * below) if np.count_nonzero(below) * STEP >= 1 else 0.0
    return axis.gain(clamped * cut) / gain if gain else 1.0


def _is_ceiling(axis: AxisFit, free: Response, limited: Response) -> bool:
    """A base never beats its limit. One that does so at times has a fault the rest of the time."""
    unclamped, clamped = axis.speed(free), axis.speed(limited)
    cut = (np.abs(unclamped) > 1.03 * np.abs(clamped)) & (np.abs(clamped) > STILL[axis.axis])
    gain = axis.gain(clamped)
    if np.count_nonzero(cut) * STEP < 1 or abs(gain) < 0.25:
        return False
    size = clamped[cut]
    excess, gained = unclamped[cut] / size - 1, axis.measured[cut] / gain / size - 1
    seconds = np.array_split(gained / excess, max(len(excess) // 20, 1))
    beaten = float(np.mean([np.median(one) > 0.6 for one in seconds])) >= 0.15
    return not (beaten or _follows(excess, gained))


def _follows(excess: Floats, gained: Floats) -> bool:
    """Whether speed still depends on the command, both as shares above a supposed limit.

    It may also fall, if the fastest commands come with a fault such as slow turns.
    """
    low, _, high = np.array_split(np.argsort(excess), 3)
    asked, rise = (np.median(one[high]) - np.median(one[low]) for one in (excess, gained))
    return bool(asked > 0.03 and (rise > asked / 2 or rise < -_FALL))


def _with_deadband(axis: AxisFit, response: Response) -> Response:
    deadbands = MAX_DEADBAND[axis.axis] * np.geomspace(1 / 12, 1, 12)
    dead = axis.best(replace(response, deadband=one) for one in deadbands.tolist())
    # A bias also brings the small commands of one sign to nothing, so it is taken out first.
    speed, left = axis.speed(response), axis.speed(dead)
    ignored, gain = np.abs(left) < np.abs(speed) / 10, axis.gain(left)
    ignored &= np.abs(speed) > STILL[axis.axis] / 2
    if not ignored.any():
        return response
    measured = axis.measured[ignored] - np.median(axis.measured - gain * left)
    followed = measured @ speed[ignored] / (speed[ignored] @ speed[ignored])
    if not abs(followed) < abs(gain) / 2:
        return response
    nearby = np.minimum(dead.deadband * np.geomspace(0.8, 1.25, 11), deadbands[-1])
    return axis.prefer(response, axis.best(replace(dead, deadband=one) for one in nearby.tolist()))


def _with_ramp(axis: AxisFit, response: Response) -> Response:
    """Acceleration limits. They trade against the lag, so each trial gets its own timing."""
    size = np.quantile(np.abs(axis.asked()), 0.98)
    if size < STILL[axis.axis]:
        return response
    size = min(size, response.max_speed)
    delay = response.latency + response.lag
    trials = []
    for seconds in (0.2, 0.6, 2.0, 6.0):  # to reach full speed
        quicker = replace(response, latency=min(response.latency, delay / 2), lag=response.lag / 2)
        ramped = replace(quicker, **dict.fromkeys(RAMP, float(size / seconds)))
        trials.append(axis.refine(ramped, TIMING, rounds=1))
    ramped = axis.refine(axis.best(trials), [*TIMING, *RAMP])
    for name in RAMP:
        ramped = axis.prefer(replace(ramped, **{name: inf}), ramped)
    return axis.prefer(response, ramped)
