"""Learns the gain, bias and noise of one residual."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.blocks import Blocks
from rim_detector.model.drive import Expected
from rim_detector.model.fit_noise import BLOCK
from rim_detector.model.healthy import Fit, Regression, fit_healthy
from rim_detector.model.motion import AXES, STILL, VX, VY, WZ, MotionLog, sharp_turn
from rim_detector.model.source import (
    WHEEL,
    Gain,
    Noise,
    Source,
    against_odometry,
    axis_of,
    noise_terms,
)

LEFT, RIGHT, EITHER = "left turns", "right turns", "turns either way"
_LEAST_EXTRA = 0.025  # share by which the gain of turns must differ
_GAIN_SD = 0.3  # before any data
_LEAST_NOISE = 0.003  # of the speed, so that a perfect simulator still has a variance
_LEAST_MISFIT = 0.2  # of a recent change: a latency that is off by 70 ms, as between two runs
_SMALLEST_SHIFT = (0.005, 0.005, 0.04)  # per axis; a healthy gyro's bias wanders by half of this
_SLOW = 0.04  # of the usual speed, where that is less
_DRIFT_TIME = 60.0  # s of data that make one independent look at the drift


@dataclass(frozen=True, eq=False)
class Run:
    """A log, and what the dynamics make of its commands."""

    log: MotionLog
    expected: Expected
    turn: Floats  # (n,) the commanded yaw rate, lined up with the motion
    rows: Bools  # (n,) the samples to learn from
    rate: float
    yaw_echoes: bool = False
    coupled: bool = False  # whether a standing fault ties the speed and the yaw rate together
    weak_turns: str = ""  # LEFT, RIGHT or EITHER, once such turns are known to be faulty


@dataclass(frozen=True, eq=False)
class Learned:
    source: Source
    unexplained: float  # the size of the residual over that of the reading
    excited: bool  # whether the run asked enough of this reading for that to mean anything
    faulty: Bools  # the samples that were left out
    weak_turns: str


def fit_source(name: str, run: Run, rows: Bools) -> Learned:
    """From `rows`, in which the reading and the odometry are numbers."""
    axis, wheel = axis_of(name), name.startswith(WHEEL)
    against = against_odometry(name, run.yaw_echoes)
    twist = run.log.twist if against else run.expected.twist
    columns = [VX, VY, WZ] if wheel else [WZ, VX] if axis == WZ else [axis]
    if run.coupled and columns == [VX]:
        columns = [VX, WZ]
    design = np.column_stack([twist[:, columns], np.ones(len(twist))])
    blocks = Blocks(run.log.time, rows, BLOCK)
    reading, scale, prior = run.log.reading(name), 1.0, np.eye(len(columns) + 1)[0]
    if wheel:  # its unit and its place on the base are not known
        rough = np.linalg.lstsq(blocks.mean(twist), blocks.mean(reading), rcond=1e-3)[0]
        scale = float(1 / rough[VX]) if 1e-6 < abs(rough[VX]) < 1e6 else 1.0
        reading, prior[1:-1] = scale * reading, scale * rough[1:]

    # A block that is cut short has fewer samples to average.
    terms = noise_terms(run.expected)
    shortfall = np.maximum(BLOCK * run.rate / blocks.count, 1.0)
    usual = float(np.quantile(np.abs(run.expected.twist[rows, VX]), 0.75))
    problem = Regression(
        reading=blocks.mean(reading),
        design=blocks.mean(design),
        prior=prior,
        prior_sd=np.array(
            [_GAIN_SD, *[1.0 if wheel or run.coupled else 0.05] * len(columns[1:]), STILL[axis] / 2]
        ),
        terms=blocks.mean(terms) * shortfall[:, None] / BLOCK,
        floor=_least_noise(name, against) ** 2,
        smallest_shift=min(_SMALLEST_SHIFT[axis], np.inf if axis == WZ else _SLOW * usual),
    )
    side, sided, fit = _fit_turns_apart(name, problem, blocks, design @ prior, run)
    healthy, error = fit.healthy, sided.error(fit.coefficients)
    coefficients = np.append(fit.coefficients[: len(columns)], fit.coefficients[-1])
    looks = max(np.count_nonzero(healthy) * BLOCK / _DRIFT_TIME, 1.0)

    gain = np.zeros(3)
    gain[columns] = coefficients[:-1]
    # Noise that was only ever seen at speed may well be there at a crawl, too.
    steady = np.median(terms[rows, :3] @ fit.noise[:3])
    noise = np.append(max(fit.noise[0], steady / 8), fit.noise[1:])
    z = (reading - design @ coefficients) / np.sqrt(terms @ noise * run.rate)
    source = Source(
        scale=scale,
        gain=Gain(*gain.tolist()),
        bias=round(float(coefficients[-1]), 6),
        gain_sd=_gain_sd(sided, fit, fit.possible_drift**2 / looks),
        noise=Noise(*np.sqrt(noise).round(5).tolist()),
        # The fit took up the mean of the drift, which a later run is off by as well.
        drift=fit.drift * float(np.sqrt(1 + 2 / looks)),
        spike=max(4 * float(np.quantile(np.abs(z[blocks.spread(healthy)]), 0.9)), 3.0),
    )
    size = problem.size()
    asked = size >= np.quantile(size, 0.95) / 2
    unexplained = np.abs(error[asked]).mean() / (np.abs(problem.reading[asked]).mean() + 1e-12)
    excited = bool(size[asked].mean() > 6 * STILL[axis])
    return Learned(source, float(unexplained), excited, blocks.spread(~healthy), side)


def _least_noise(name: str, against: bool) -> Floats:
    axis = axis_of(name)
    # How much of the speed and of the yaw rate a reading holds; a wheel sits off the centre.
    holds = np.array([1.0, 0.2] if name.startswith(WHEEL) else [axis != WZ, axis == WZ], float)
    misfit = _LEAST_MISFIT / (4 if against else 1)
    return np.array([STILL[axis] / 10, *(_LEAST_NOISE * holds), *(misfit * holds)])


def _fit_turns_apart(
    name: str, problem: Regression, blocks: Blocks, speed: Floats, run: Run
) -> tuple[str, Regression, Fit]:
    """Give some turns a gain of their own, if that clearly is further from the ideal.

    Such a fault can fill most of a run, and come and go with each steering correction.
    """
    sharp = sharp_turn(run.turn[run.rows])
    left, right = run.turn > sharp, run.turn < -sharp
    turns = {LEFT: [run.turn > 0], RIGHT: [run.turn < 0], EITHER: [left, right]}

    def apart(kind: str, least: float) -> tuple[Regression, Fit, Bools, Bools]:
        """The fit, and whether each further gain is clear, and further from the ideal."""
        count = len(turns[kind])
        columns = [blocks.mean(speed * rows) for rows in turns[kind]]
        split = replace(
            problem,
            design=np.column_stack([problem.design[:, :-1], *columns, problem.design[:, -1]]),
            prior=np.insert(problem.prior, -1, [0.0] * count),
            prior_sd=np.insert(problem.prior_sd, -1, [_GAIN_SD / 3] * count),
            suspect=np.any(columns, axis=0),
        )
        fit, own = fit_healthy(split), slice(-1 - count, -1)
        gain, extra = fit.coefficients[0], fit.coefficients[own]
        error = np.sqrt(np.diag(fit.covariance)[own])
        clear = np.abs(extra) > np.maximum(least * abs(gain), 4 * error)
        return split, fit, clear, np.abs(gain + extra - 1) > abs(gain - 1)

    # A yaw rate has no straights to learn its gain from.
    if run.weak_turns and (run.weak_turns != EITHER or axis_of(name) != WZ):
        return run.weak_turns, *apart(run.weak_turns, 0.0)[:2]
    if name == AXES[VX]:
        split, fit, clear, worse = apart(EITHER, 2 * _LEAST_EXTRA)
        if (clear & worse).all():
            return EITHER, split, fit
    for side in (LEFT, RIGHT):
        split, fit, clear, worse = apart(side, _LEAST_EXTRA)
        if clear and worse:
            return side, split, fit
        if not clear:
            break
    return "", problem, fit_healthy(problem)


def _gain_sd(problem: Regression, fit: Fit, drift_variance: float) -> float:
    """The standard error of the prediction over its size, both as root mean squares."""
    design = problem.design[fit.healthy]
    variance = np.mean(np.sum(design @ fit.covariance * design, axis=1)) + drift_variance
    size = np.mean((problem.size()[fit.healthy] * fit.coefficients[0]) ** 2)
    return min(float(np.sqrt(variance / (size + 1e-12))), _GAIN_SD)
