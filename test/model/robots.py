"""Logs with known parameters."""

from dataclasses import replace

import numpy as np

from rim_detector.model.drive import Drive, Dynamics
from rim_detector.model.motion import MotionLog
from rim_detector.model.predictor import Predictor
from rim_detector.model.response import Response

PLAIN = Response(latency=0.12, lag=0.08)


def dynamics(**changes):
    return Dynamics(**{"vx": PLAIN, "vy": PLAIN, "wz": PLAIN, **changes})


def errands(seconds=120, seed=0, sideways=0.0):
    """Commands at 20 Hz that each last 1 to 5 s: cruising, turning, spinning and standing."""
    rng = np.random.default_rng(seed)
    time = np.arange(0, seconds, 0.05)
    n = int(seconds) + 1
    forward = rng.uniform(0.15, 0.6, n) * (rng.random(n) < 0.8)
    turn = rng.uniform(-1, 1, n) * (rng.random(n) < 0.6)
    levels = np.column_stack([forward, sideways * rng.uniform(-1, 1, n), turn])
    return time, levels[np.cumsum(rng.uniform(1, 5, n)).searchsorted(time)]


def drive(commands=None, base=None, gain=(1, 1, 1), noise=0.01, lag_one=0.0, rate=20, seed=0):
    """The log of a base. Its yaw rate has twice the noise, and it has none at rest."""
    sent, command = commands or errands(seed=seed)
    rng = np.random.default_rng([seed, 1])
    time = np.arange(0.013, sent[-1], 1 / rate)
    twist = Drive(base or dynamics(), sent, command).expect(time).twist * gain
    draws = rng.standard_normal(twist.shape)
    for i in range(1, len(draws) if lag_one else 0):
        draws[i] = lag_one * draws[i - 1] + np.sqrt(1 - lag_one**2) * draws[i]
    draws *= [1, twist[:, 1].any(), 2] * (np.abs(twist) > 1e-4).any(axis=1)[:, None]
    return MotionLog(sent, command, time, twist + noise * draws, np.ones(len(time), bool))


def steady(seconds=20, command=(0.4, 0, 0), **options):
    time = np.arange(0, seconds, 0.05)
    return drive((time, np.tile(np.array(command, float), (len(time), 1))), **options)


def scaled(log, rows, factor):
    return replace(log, twist=np.where(rows[:, None], log.twist * factor, log.twist))


def cut(log, start, end):
    sent = (log.command_time >= start) & (log.command_time < end)
    rows = (log.time >= start) & (log.time < end)
    channels = {name: values[rows] for name, values in log.channels.items()}
    samples = log.time[rows], log.twist[rows], log.usable[rows]
    return MotionLog(log.command_time[sent], log.command[sent], *samples, channels)


def predict(model, log):
    return Predictor(model).step(log)


def shift(prediction, rows, column=0):
    """The residual in these rows as a share of the prediction."""
    weight = (rows & prediction.valid[:, column]) / prediction.variance[:, column]
    weighted = weight * prediction.predicted[:, column]
    return weighted @ prediction.residual[:, column] / (weighted @ prediction.predicted[:, column])


def scores(prediction, time, column=0, width=4.0):
    """Weighted means over windows, in standard errors."""
    window = (time // width).astype(int)
    weight = prediction.valid[:, column] / prediction.variance[:, column]
    total = np.bincount(window, weight)
    sums = np.bincount(window, weight * prediction.residual[:, column])
    return sums[total > 0] / np.sqrt(total[total > 0])
