"""Path following by pure pursuit, from the localised pose, with the controller's own faults."""

from __future__ import annotations

import math

from rim_detector.arrays import Floats
from rim_detector.jit import kernel
from rim_detector.sim.dynamics import (
    MAX_CURVATURE,
    OSCILLATION,
    STOP_AND_GO,
    Body,
    Trace,
    advance,
    clip,
)

_LOOKAHEAD = 14  # path points
_ARRIVED = 3  # path points
_MAX_TURN = 1.0  # rad/s
_WEAVE_PERIOD = 1.3  # s
_STOP_PERIOD, _STOP_LENGTH = 3.0, 0.7  # s


@kernel
def _distance(path: Floats, point: int, pose: Floats) -> float:
    return math.hypot(path[point, 0] - pose[0], path[point, 1] - pose[1])


@kernel
def follow(body: Body, trace: Trace, i: int, path: Floats, cruise: float, crab: float) -> int:
    """Drive from row `i` to the path's end, or to the last row. Returns the row reached.

    An omnidirectional base holds its heading `crab` radians off the way that it is going.
    """
    nearest, last = 0, len(path) - 1
    while i + 1 < len(trace.pose):
        pose, size, now = trace.localised[i], trace.fault_size[i], i * body.period
        while nearest < last and _distance(path, nearest + 1, pose) <= _distance(
            path, nearest, pose
        ):
            nearest += 1
        if nearest >= last - _ARRIVED:
            break
        aim = min(nearest + _LOOKAHEAD, last)
        bearing = math.atan2(path[aim, 1] - pose[1], path[aim, 0] - pose[0]) - pose[2]
        bearing = (bearing + math.pi) % (2 * math.pi) - math.pi
        speed = min(cruise, 0.15 + 0.03 * (last - nearest)) / (1 + 1.5 * bearing**2)
        if now % _STOP_PERIOD < _STOP_LENGTH:
            speed *= 1 - size[STOP_AND_GO]

        curvature = 2 * math.sin(bearing) / max(_distance(path, aim, pose), 0.5)
        vx, vy, wz = speed, 0.0, speed * curvature
        if body.holonomic:
            vx, vy, wz = speed * math.cos(bearing), speed * math.sin(bearing), bearing + crab
        elif body.car:
            wz = speed * clip(curvature, MAX_CURVATURE)
        elif abs(bearing) > 0.8:
            vx, wz = 0.0, bearing
        weave = size[OSCILLATION] * math.sin(2 * math.pi * now / _WEAVE_PERIOD)

        trace.command[i, 0], trace.command[i, 1] = vx, vy
        trace.command[i, 2] = clip(wz, _MAX_TURN) + weave
        trace.command_age[i] = 0.0
        i += 1
        advance(body, trace, i)
    return i


@kernel
def coast(body: Body, trace: Trace, i: int, ticks: int, charging: float) -> int:
    """Let ticks pass with no new command, gaining that much charge in each."""
    last = min(i + ticks, len(trace.pose) - 1)
    while i < last:
        i += 1
        advance(body, trace, i)
        trace.charge[i] = min(trace.charge[i] + charging, 1.0)
    return i
