"""One tick of the base: from the commands so far to its motion, and to what its sensors read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.jit import kernel
from rim_detector.sim.scenario import FAULTS, Drive

(
    CORRIDOR, LEFT_TURN, LOW_BATTERY, SLIPPERY, WEAK_TURNS, DRAGGING, OSCILLATION, STOP_AND_GO,
    RADIUS, SEPARATION, UNEQUAL, ENCODER, GYRO_SCALE, TWIST_SCALE, COMMAND_SCALE, LATENCY, DEADBAND,
    GYRO_SIGN, ENCODER_REVERSED, ODOMETRY_SIGN, MOTOR_REVERSED, MOTORS_SWAPPED,
    STUCK, SILL, STICTION, REVERSE_LIMIT, JUDDER, TURN_JUDDER, DEAD_ZONE, JUMPS, COUNTER_WRAP,
    EMERGENCY_STOPS,
) = range(len(FAULTS))  # fmt: skip
WHEEL_RADIUS = 0.08  # m
MAX_CURVATURE = 2.5  # 1/m, of the car
EMPTY_VOLTAGE, FULL_VOLTAGE, LOW_VOLTAGE = 22.0, 25.2, 23.0
SLOW_TURNS = 0.15, 0.45  # rad/s
_ON_THE_SPOT = 0.02  # m/s
_BRAKING = 2.5  # times the drive's own acceleration limits
_SAG = 0.15  # V at full speed
_SUBSTEPS = 5


class Body(NamedTuple):
    """What stays the same through a run."""

    drive: Drive
    period: float  # s
    holonomic: bool
    car: bool
    battery_life: float
    localise_every: int  # ticks
    wheels: Floats  # (w, 3) rim speeds per twist, as configured; left and right alternate
    radii: Floats  # (w,) m, as configured
    wheel_twists: Floats  # (w, 3) the twist that each rim speed alone stands for, as configured
    sound_twists: Floats  # (w, 3) the same for the wheels as a sound robot has them
    faults: Floats  # (f, 10) of Fault.row
    noise: Floats  # (n, 6) of twist_noise
    pose_noise: Floats  # (n, 3) of the localiser


class Trace(NamedTuple):
    """A row per tick. Poses are x, y and unwrapped yaw; twists are vx, vy and wz."""

    command: Floats  # (n, 3) the latest one, sent just after this row's readings
    command_age: Floats  # (n,) s; 0 where one was sent
    delayed: Floats  # (n, 3) the command that the wheels are following
    driven: Floats  # (n, 3) the wheels' twist as configured, before noise
    velocity: Floats  # (n, 3) the true twist
    counted: Floats  # (n, 3) the twist by the encoders
    twist: Floats  # (n, 3) the same as odometry reports it
    wheel_speed: Floats  # (n, w) rad/s, as the encoders report it
    pose: Floats  # (n, 3) true
    odom: Floats  # (n, 3) integrated from `counted`
    localised: Floats  # (n, 3) the latest fix, carried forward by odometry
    charge: Floats  # (n,) 0 to 1
    voltage: Floats  # (n,)
    fault_size: Floats  # (n, kinds) 0 where a fault is not acting
    stuck_for: Floats  # (n,) s until the wheels come free
    backed: Floats  # (n,) m reversed, less what was driven forward since
    distance: Floats  # (n,) m forward by the encoders, from an arbitrary start


def wheel_matrix(base: str) -> tuple[tuple[str, ...], Floats]:
    """Joint names, and each wheel's rim speed per unit of twist."""
    if base == "omnidirectional":  # mecanum
        names = ("front_left", "front_right", "rear_left", "rear_right")
        matrix = [[1, -1, -0.4], [1, 1, 0.4], [1, 1, -0.4], [1, -1, 0.4]]
        return tuple(f"{name}_wheel_joint" for name in names), np.array(matrix)
    return ("left_wheel_joint", "right_wheel_joint"), np.array([[1, 0, -0.2], [1, 0, 0.2]])


@kernel
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def _integrate(poses: Floats, twists: Floats, i: int, period: float) -> None:
    vx = (twists[i - 1, 0] + twists[i, 0]) / 2 * period
    vy = (twists[i - 1, 1] + twists[i, 1]) / 2 * period
    turn = (twists[i - 1, 2] + twists[i, 2]) / 2 * period
    cos, sin = math.cos(poses[i - 1, 2] + turn / 2), math.sin(poses[i - 1, 2] + turn / 2)
    poses[i, 0] = poses[i - 1, 0] + cos * vx - sin * vy
    poses[i, 1] = poses[i - 1, 1] + sin * vx + cos * vy
    poses[i, 2] = poses[i - 1, 2] + turn


@kernel
def _rim_speed(body: Body, wheel: int, twist: Floats) -> float:
    row = body.wheels[wheel]
    return row[0] * twist[0] + row[1] * twist[1] + row[2] * twist[2]


@kernel
def _scaled(body: Body, twist: Floats, shares: Floats, axis: int) -> float:
    """One axis of the twist, once each wheel is down to its share of its speed."""
    speed = twist[axis]
    for wheel in range(len(shares)):
        missed = (1 - shares[wheel]) * _rim_speed(body, wheel, twist)
        speed -= missed * body.wheel_twists[wheel, axis]
    return speed


@kernel
def _follow_commands(body: Body, trace: Trace, i: int, motors: Floats) -> None:
    """Latency, timeout, speed limits, gain, lag and acceleration limits, and drive faults."""
    drive, size = body.drive, trace.fault_size[i]
    delayed, driven = trace.delayed[i], trace.driven[i]
    step = body.period / _SUBSTEPS
    closing = 1 - math.exp(-step / max(drive.lag, 1e-9))
    for axis in range(3):
        driven[axis] = trace.driven[i - 1, axis]
    for substep in range(_SUBSTEPS):
        then = (i - 1) * body.period + (substep + 0.5) * step - drive.latency - size[LATENCY]
        if size[DEAD_ZONE]:
            then -= size[DEAD_ZONE]
        row = max(int(then / body.period), 0)
        fresh = then >= 0 and trace.command_age[row] + then - row * body.period < drive.timeout
        for axis in range(3):
            delayed[axis] = trace.command[row, axis] if fresh else 0.0
        reach = (1 - size[LOW_BATTERY]) * (1 - size[LEFT_TURN] * (delayed[2] > 0))
        if abs(delayed[2]) < size[DEADBAND]:
            delayed[2] = 0.0
        delayed[2] *= 1 - 2 * size[MOTORS_SWAPPED]
        for axis in range(3):
            wanted = _scaled(body, delayed, motors, axis) * (1 - size[COMMAND_SCALE])
            if axis == 2:
                target = clip(wanted, drive.max_turn) * drive.angular_gain * (1 - size[WEAK_TURNS])
                limit = drive.max_turn_acceleration
            else:
                target = clip(wanted, drive.max_speed) * drive.linear_gain
                limit = drive.max_acceleration if axis == 0 or body.holonomic else 0.0
            driven[axis] += clip((reach * target - driven[axis]) * closing, limit * step)
        if body.car:
            driven[2] = clip(driven[2], MAX_CURVATURE * abs(driven[0]))
    if delayed[2] <= 0:
        size[LEFT_TURN] = 0.0


@kernel
def _covers(fault: Floats, pose: Floats) -> bool:
    return fault[4] <= pose[0] < fault[5] and fault[6] <= pose[1] < fault[7]


@kernel
def _hold_wheels(body: Body, trace: Trace, i: int) -> None:
    """Stop the axes that a fault keeps from following their command."""
    size, delayed, drive = trace.fault_size[i], trace.delayed[i], body.drive
    if (
        math.hypot(delayed[0], delayed[1]) > _ON_THE_SPOT
        or not 0 < abs(delayed[2]) < size[STICTION]
    ):
        size[STICTION] = 0.0
    if delayed[0] >= 0 or trace.backed[i - 1] < size[REVERSE_LIMIT]:
        size[REVERSE_LIMIT] = 0.0
    size[STUCK] = trace.stuck_for[i]
    for axis in range(3):
        if size[STUCK]:
            trace.driven[i, axis] = 0.0
        elif size[EMERGENCY_STOPS] or size[STICTION if axis == 2 else REVERSE_LIMIT]:
            limit = drive.max_turn_acceleration if axis == 2 else drive.max_acceleration
            before = trace.driven[i - 1, axis]
            trace.driven[i, axis] = before - clip(before, _BRAKING * limit * body.period)
    trace.backed[i] = max(trace.backed[i - 1] - trace.driven[i, 0] * body.period, 0.0)


@kernel
def _load_wheels(trace: Trace, i: int, waves: Floats, leads: Floats) -> None:
    """Changes of speed that come from the floor, too fast for the drive to answer."""
    size = trace.fault_size[i]
    if not SLOW_TURNS[0] <= abs(trace.delayed[i, 2]) < SLOW_TURNS[1]:
        size[TURN_JUDDER] = 0.0
    swing = size[JUDDER] * waves[JUDDER] + size[TURN_JUDDER] * waves[TURN_JUDDER]
    for wheel in range(len(leads)):
        leads[wheel] *= (1 - size[SILL]) * (1 + swing)


@kernel
def _shift(pose: Floats, distance: float, heading: float) -> None:
    pose[0] += distance * math.cos(heading)
    pose[1] += distance * math.sin(heading)


@kernel
def _count_distance(body: Body, trace: Trace, i: int) -> None:
    """The odometry's pose takes a wrap of its counter for motion. Its twist does not."""
    span, before = trace.fault_size[i, COUNTER_WRAP], trace.distance[i - 1]
    trace.distance[i] = before + trace.counted[i, 0] * body.period
    if span > 0:
        wraps = math.floor(trace.distance[i] / span) - math.floor(before / span)
        _shift(trace.odom[i], -wraps * span, trace.odom[i, 2])
        trace.fault_size[i, COUNTER_WRAP] *= abs(wraps)


@kernel
def advance(body: Body, trace: Trace, i: int) -> None:
    """Fill row `i` from the rows before it. It holds their command until a new one is sent."""
    size, driven, counted = trace.fault_size[i], trace.driven[i], trace.counted[i]
    velocity, twist, count = trace.velocity[i], trace.twist[i], len(body.wheels)
    motors, leads, encoders, tyres = np.ones(count), np.ones(count), np.ones(count), np.ones(count)
    now, waves = i * body.period, np.zeros(len(size))
    trace.stuck_for[i] = max(round(trace.stuck_for[i - 1] - body.period, 9), 0.0)
    for f in range(len(body.faults)):
        fault = body.faults[f]
        if fault[2] <= now < fault[3] and _covers(fault, trace.pose[i - 1]):
            kind, wheel = int(fault[0]), int(fault[8])
            size[kind], waves[kind] = fault[1], math.sin(2 * math.pi * fault[9] * now)
            if kind == DRAGGING:
                motors[wheel] = 1 - fault[1]
            elif kind == MOTOR_REVERSED:
                leads[wheel] = -1
            elif kind in (CORRIDOR, ENCODER, ENCODER_REVERSED):
                encoders[wheel] *= -1 if kind == ENCODER_REVERSED else 1 - fault[1]
            elif kind == UNEQUAL:
                tyres[wheel] *= 1 - fault[1]
            elif kind == STUCK and i > 1 and not _covers(fault, trace.pose[i - 2]):
                trace.stuck_for[i] = fault[1]
            elif kind == DEAD_ZONE:  # the last command stays in force until the late ones come
                size[kind] = min(fault[1], trace.fault_size[i - 1, kind] + body.period)
    if trace.voltage[i - 1] >= LOW_VOLTAGE:
        size[LOW_BATTERY] = 0.0
    _follow_commands(body, trace, i, motors)
    _hold_wheels(body, trace, i)
    _load_wheels(trace, i, waves, leads)

    # Wheels that stand still read exactly zero, and noise grows with their speed.
    effort = (math.hypot(driven[0], driven[1]) + 0.2 * abs(driven[2])) / body.drive.max_speed
    moving, turning, read = effort > 1e-3, np.empty(3), np.empty(3)
    for axis in range(3):
        level = (0.5 + 0.5 * effort) * moving * (axis != 1 or body.holonomic)
        turning[axis] = _scaled(body, driven, leads, axis) * moving + level * body.noise[i, axis]
        read[axis] = turning[axis] + level * body.noise[i, 3 + axis]
    for wheel in range(count):
        radius = WHEEL_RADIUS * tyres[wheel] * (1 - size[RADIUS])
        rolled = _rim_speed(body, wheel, turning) / body.radii[wheel] * radius
        for axis in range(3):
            velocity[axis] += rolled * (1 - size[SLIPPERY]) * body.sound_twists[wheel, axis]
        rim = _rim_speed(body, wheel, read)
        trace.wheel_speed[i, wheel] = encoders[wheel] * rim / body.radii[wheel]
    velocity[2] /= 1 + size[SEPARATION]
    read_sign = 1 - 2 * size[ODOMETRY_SIGN]
    for axis in range(3):
        counted[axis] = _scaled(body, read, encoders, axis) * (read_sign if axis == 2 else 1)
        twist[axis] = counted[axis] * (1 - size[TWIST_SCALE])
        trace.command[i, axis] = trace.command[i - 1, axis]
    trace.command_age[i] = trace.command_age[i - 1] + body.period

    _integrate(trace.pose, trace.velocity, i, body.period)
    _integrate(trace.odom, trace.counted, i, body.period)
    _integrate(trace.localised, trace.counted, i, body.period)
    if moving and i % body.localise_every == 0:
        for axis in range(3):
            trace.localised[i, axis] = trace.pose[i, axis] + body.pose_noise[i, axis]
        if waves[JUMPS] > 0:  # one stretch of a corridor looks like the last
            along = round(trace.pose[i, 2] / (math.pi / 2)) * math.pi / 2
            _shift(trace.localised[i], -size[JUMPS], along)
    _count_distance(body, trace, i)

    trace.charge[i] = max(trace.charge[i - 1] - body.period / body.battery_life, 0.0)
    resting = EMPTY_VOLTAGE + (FULL_VOLTAGE - EMPTY_VOLTAGE) * trace.charge[i]
    trace.voltage[i] = resting - _SAG * effort
