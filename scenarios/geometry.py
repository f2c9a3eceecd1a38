"""What the multipliers that a model advises do to the odometry."""

import numpy as np

from rim_detector.fault import MULTIPLIERS
from rim_detector.sim.office import simulate


def drift(scenario, length=10.0):
    """The RMS error of the odometry's position after each `length` metres, as a share of that."""
    trace = simulate(scenario).trace
    true, odom = (poses[:, 0] + 1j * poses[:, 1] for poses in (trace.pose, trace.odom))
    travelled = np.abs(np.diff(true, prepend=true[0])).cumsum()
    start = np.flatnonzero(travelled < travelled[-1] - length)
    end = travelled.searchsorted(travelled[start] + length)
    steps = [
        (points[end] - points[start]) * np.exp(-1j * poses[start, 2])
        for points, poses in ((true, trace.pose), (odom, trace.odom))
    ]
    return np.sqrt(np.mean(np.abs(steps[0] - steps[1]) ** 2)) / length


def fix_of(model):
    fixes = [[fault.fix[name] for name in MULTIPLIERS] for fault in model.faults if fault.fix]
    return np.prod([np.ones(3), *fixes], axis=0)
