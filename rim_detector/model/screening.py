"""Checks on raw readings that need no model: spikes, and odometry that echoes the command."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.blocks import Blocks, running_median
from rim_detector.model.motion import STILL, MotionLog
from rim_detector.model.response import latest
from rim_detector.model.source import WHEEL

ECHO = "odometry only echoes the command, so it cannot show a fault"
_ECHO_DELAYS = np.arange(-0.1, 0.5, 0.005)  # s
_ECHO_SAMPLES = 2000
_STEADY = 5.0  # s, over which a lag hardly shows


def without_spikes(reading: Floats, active: Bools) -> Floats:
    """NaN for absurd numbers, and for samples that stand far out from their neighbours."""
    present = np.abs(reading) < 1e9
    values, cleaned = reading[present], np.full(len(reading), np.nan)
    if np.count_nonzero(active[present]) > 5:
        usual_step = np.quantile(np.abs(np.diff(values[active[present]])), 0.8)
        local = running_median(values, 2)
        limit = 4 * usual_step + 0.25 * np.quantile(np.abs(local[active[present]]), 0.9) + 1e-6
        cleaned[present] = np.where(np.abs(values - local) > limit, np.nan, values)
    return cleaned


def echoes(log: MotionLog, axis: int) -> bool:
    """Whether an axis of the odometry repeats commands to the digit, or ramps between them.

    An open-loop controller still applies its limits. What it never does is to dwell at a speed
    that nobody asked for, as anything with noise, a lag or a fault does.
    """
    speed = log.twist[:, axis]
    rows = np.flatnonzero((log.usable & (np.abs(speed) > STILL[axis]))[1:]) + 1
    rows = rows[:: len(rows) // _ECHO_SAMPLES + 1]
    if len(rows) < 10:
        return False
    sent = log.command[latest(log.command_time, log.time[rows] - _ECHO_DELAYS[:, None]), axis]
    sent = sent.clip(min(speed[rows].min(), 0), max(speed[rows].max(), 0))
    repeats = np.isclose(sent, speed[rows], rtol=2e-7, atol=0).any(axis=0)
    step, period = np.abs(speed[rows] - speed[rows - 1]), log.time[rows] - log.time[rows - 1]
    dwells = ~repeats & (step <= 4 * STILL[axis] * period)
    return bool(repeats.mean() > 0.4 and dwells.mean() < 0.01)


def with_wheel_twist(log: MotionLog, axes: list[int]) -> MotionLog:
    """With the motion that the wheels show in place of these axes, which only echo the command.

    An echo has no lag, so dynamics learned from it are wrong whenever the speed changes.
    """
    wheels = [values for name, values in log.channels.items() if name.startswith(WHEEL)]
    if not wheels or not axes:
        return log
    speeds = np.column_stack(wheels)
    rows = log.usable & np.isfinite(np.hstack([speeds, log.twist])).all(axis=1)
    if np.count_nonzero(rows) < _ECHO_SAMPLES / 20:
        return log
    blocks, twist = Blocks(log.time, rows, _STEADY), log.twist.copy()
    mix = np.linalg.lstsq(blocks.mean(speeds), blocks.mean(twist[:, axes]), rcond=1e-3)[0]
    twist[:, axes] = speeds @ mix
    return replace(log, twist=twist)
