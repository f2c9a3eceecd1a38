"""Faults in one corridor that look alike in the odometry, and differ in their cause."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.integrate import cumulative_trapezoid

from rim_detector.model.calibration import calibrate
from rim_detector.sim.dynamics import WHEEL_RADIUS, wheel_matrix
from rim_detector.sim.floor import MAIN_CORRIDOR, Box
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate
from scenarios.scoring import detect

# The simulator's faults, and the range of their sizes. A battery that is always low, but matters
# in one place only, is a drag there.
CAUSES = {
    "encoder": ("corridor", 0.05, 0.2),
    "weak_wheel": ("dragging_wheel", 0.05, 0.2),
    "drag": ("low_battery", 0.05, 0.3),
    "slip": ("slippery", 0.1, 0.3),
}
JUNCTION = Box(4.4, 6.4, 4.4, 6.4)  # crossed in about 3 s, mostly in a turn


@lru_cache
def _model(base, seed):
    healthy = Scenario(duration=180, seed=10**6 + seed, base=base)
    return calibrate([simulate(healthy).motion_log(channels=True)])


def mirrored(run):
    """Left becomes right. The simulator's faults are all in its left wheel."""
    trace = run.trace
    flipped = "command", "velocity", "twist", "pose", "odom", "localised"
    trace = trace._replace(
        **{name: getattr(trace, name) * (1, -1, -1) for name in flipped},
        wheel_speed=trace.wheel_speed[:, np.arange(len(run.joints)) ^ 1],
    )
    return replace(run, trace=trace, gyro=-run.gyro)


def misread(run, speeds):
    """The wheels read these (n, w) speeds instead, and the odometry follows them."""
    trace, wheels = run.trace, wheel_matrix(run.scenario.base)[1]
    twist = speeds * WHEEL_RADIUS @ np.linalg.pinv(wheels).T
    yaw = cumulative_trapezoid(twist[:, 2], run.time, initial=0)
    way = cumulative_trapezoid(twist[:, :2] @ [1, 1j] * np.exp(1j * yaw), run.time, initial=0)
    odom = np.column_stack([way.real, way.imag, yaw])
    return replace(run, trace=trace._replace(wheel_speed=speeds, twist=twist, odom=odom))


def in_corridor(run):
    """(n, 1)"""
    x, y, _ = run.trace.pose.T[..., None]
    x0, x1, y0, y1 = MAIN_CORRIDOR
    return (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)


def faulty(sizes, seed, side="left", place=MAIN_CORRIDOR, duration=240, **scenario):
    """A run with a fault of each cause in `sizes`."""
    faults = [Fault(CAUSES[cause][0], size, place=place) for cause, size in sizes.items()]
    run = simulate(Scenario(duration, seed, faults, charge=0.3, battery_life=1e6, **scenario))
    return run if side == "left" else mirrored(run)


def sloping(size, seed, **scenario):
    """The corridor rises to the east."""
    run = faulty({}, seed, **scenario)
    trace, factor = run.trace, 1 - size * np.cos(run.trace.pose[:, 2:]) * in_corridor(run)
    trace = trace._replace(twist=trace.twist * factor, wheel_speed=trace.wheel_speed * factor)
    return replace(run, trace=trace, gyro=run.gyro * factor[:, 0])


def one_slipping(size, seed, **scenario):
    """The left wheel moves the robot as a weak one would, but turns as commanded."""
    run = faulty({"weak_wheel": size}, seed, **scenario)
    return misread(run, run.trace.wheel_speed / (1 - size * in_corridor(run) * (1, 0)))


def both_misread(size, seed, **scenario):
    run = faulty({}, seed, **scenario)
    return misread(run, run.trace.wheel_speed * (1 - size * in_corridor(run)))


def biased_gyro(size, seed, **scenario):
    run = faulty({}, seed, **scenario)
    return replace(run, gyro=run.gyro + size * in_corridor(run)[:, 0])


def wrong_twist(size, seed):
    """The odometry's speed is low, though its wheels and its pose are right."""
    run = faulty({}, seed)
    run.trace.twist[:, :1] *= 1 - size * in_corridor(run)
    return run


def under_turning(size, seed):
    return simulate(Scenario(240, seed, [Fault("weak_turns", 3 * size, place=JUNCTION)]))


def skidding(size, seed):
    """It turns as little as if it under-turned, but the wheels turn as commanded."""
    run = under_turning(size, seed)
    lost = run.trace.twist[:, 2] * run.truth["weak_turns"] * 3 * size / (1 - 3 * size)
    lever = wheel_matrix(run.scenario.base)[1][:, 2] / WHEEL_RADIUS
    return misread(run, run.trace.wheel_speed + lost[:, None] * lever)


def weak_and_misread(size, seed, **scenario):
    return faulty({"encoder": size, "weak_wheel": size}, seed, **scenario)


def observed(run, lacking=()):
    model = _model(run.scenario.base, run.scenario.seed % 5)
    sources = {name: one for name, one in model.sources.items() if not name.startswith(lacking)}
    return observations(run, replace(model, sources=sources), features=7)


def rims(run, lacking=()):
    return detect(observed(run, lacking)).history()
