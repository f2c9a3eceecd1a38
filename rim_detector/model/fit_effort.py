"""Learns what torque or power a healthy robot needs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.blocks import Blocks, robust_sd, running_median
from rim_detector.model.effort import (
    ACCELERATION,
    FRICTION,
    JOINT_EFFORT,
    POWER,
    SPEED,
    TORQUE,
    TURN_ACCELERATION,
    Effort,
    EffortPredictor,
    Terms,
)
from rim_detector.model.fit_noise import BLOCK, drift, fit_variance, long_run_factor
from rim_detector.model.fit_source import Run
from rim_detector.model.healthy import PREFER_IDEAL, Regression, huber, unshifted
from rim_detector.model.motion import moving
from rim_detector.model.source import WHEEL, Noise, Source, noise_terms
from rim_detector.observations import DRIFT_SDS, GAIN_SDS

# Friction changes with temperature and tyres, and no floor is quite level. A battery's power
# includes the idle draw, so the same change is a smaller share of it.
_WANDER = {TORQUE: 0.27, POWER: 0.18}  # of the usual effort, and again of the predicted one
_UNEVEN = 0.004 * 9.81  # m/s², from a grade of 0.4%
_LEAST_NOISE = 0.1  # of the usual effort
_LEAST_MISFIT = 0.1  # of the effort that a recent change of speed took, per second
_VISCOUS_SD = 0.3  # of the effort, before any data: the part that grows with the speed
_LAGS = (0.0, 0.5, 1.0, 2.0)  # s; a battery reports seldom, and often a mean
_LEAST_BLOCKS = 20
_PIECE = 40  # blocks that are likely to be all healthy, or all faulty
_CRAWL = 0.15  # of the top speed; below it friction is erratic
_BRAKING = -0.05  # m/s²; beyond it the size of an effort says nothing of its sign
_MARGIN = 0.25  # of a term's range, by which it may be extrapolated
_SLIGHT = np.array([1, 0, 0.05, 0.01, 0.05, 0.02, 0.05])  # of each term, judged though never seen
_OVER_IDLE = 1.1


def fit_effort(run: Run, sources: dict[str, Source]) -> Effort | None:
    """The wheels' torque, or else the battery's power, if it was seen to follow the motion."""
    arms = {
        name.removeprefix(WHEEL): source.gain.wz
        for name, source in sources.items()
        if name.startswith(WHEEL)
    }
    arm = float(np.mean(np.abs([*arms.values()]))) if arms else 0.0
    plain = Effort(arm=arm) if arm > 0.02 else Effort()
    driven = [joint for joint in arms if _varies(_in_motion(run, JOINT_EFFORT + joint))]
    # One side alone also holds the torque that steers.
    if driven and abs(np.mean([arms[joint] for joint in driven])) < plain.arm / 2:
        signed = all(_is_signed(run, joint) for joint in driven)
        if learned := _fit(replace(plain, signed=tuple(driven) if signed else ()), run):
            return learned

    if not _varies(power := _in_motion(run, POWER)):
        return None
    battery = replace(plain, name=POWER, scale=float(np.sign(np.median(power))))
    lagged = (replace(battery, lag=lag) for lag in _LAGS)
    learned = _fit(min(lagged, key=lambda one: _misfit(one, run)), run)
    return learned if learned and _feeds_the_drive(learned, run) else None


def _in_motion(run: Run, channel: str) -> Floats:
    values = run.log.reading(channel)[run.rows]
    return values[np.isfinite(values)]


def _varies(values: Floats) -> bool:
    return len(values) > _LEAST_BLOCKS and bool(np.ptp(np.quantile(values, [0.02, 0.98])) > 0)


def _is_signed(run: Run, joint: str) -> bool:
    """Some drivers give the size of the current, and some a sign that is not the speed's."""
    effort = _in_motion(run, JOINT_EFFORT + joint)
    low, high = np.quantile(effort, [0.01, 0.99])
    power = run.log.reading(JOINT_EFFORT + joint) * run.log.reading(WHEEL + joint)
    return bool(min(-low, high) > 0.2 * np.median(np.abs(effort)) and np.nansum(power) > 0)


def _misfit(effort: Effort, run: Run) -> float:
    """Of a plain fit to all motion, since starts and stops show a lag best."""
    balance = EffortPredictor(effort, run.rate).balance(run.log, run.expected.twist)
    if not (rows := run.rows & balance.known).any():
        return np.inf
    design, reading = balance.design[rows], balance.reading[rows]
    return float(np.abs(reading - design @ np.linalg.lstsq(design, reading, rcond=1e-6)[0]).mean())


def _feeds_the_drive(effort: Effort, run: Run) -> bool:
    """The battery that reports may be the computer's."""
    draw = effort.scale * run.log.reading(POWER)[~moving(run.expected.twist)]
    draw = draw[np.isfinite(draw)]
    # Just after a stop, the reading may still be from the motion.
    idle = np.quantile(draw, 0.25) if len(draw) > run.rate else effort.idle
    return bool(effort.usual > _OVER_IDLE * idle)


def _fit(effort: Effort, run: Run) -> Effort | None:
    predictor = EffortPredictor(effort, run.rate)
    balance = predictor.balance(run.log, run.expected.twist)
    least = np.full(len(_SLIGHT), -np.inf)
    least[SPEED] = _CRAWL * np.quantile(balance.asked[run.rows, SPEED], 0.9)
    if not effort.signed:
        least[[ACCELERATION, TURN_ACCELERATION]] = _BRAKING
    rows = run.rows & balance.known & predictor.throughout(balance.asked >= least)
    if np.count_nonzero(rows) < _LEAST_BLOCKS * BLOCK * run.rate:
        return None

    blocks = Blocks(run.log.time, rows, BLOCK)
    reading, design = blocks.mean(balance.reading), blocks.mean(balance.design)
    if not (size := float(np.abs(reading).mean())):
        return None
    shortfall = np.maximum(BLOCK * run.rate / blocks.count, 1.0)
    prior_sd = np.full(design.shape[1], 30 * size)
    prior_sd[SPEED] = _VISCOUS_SD * size / design[:, SPEED].mean()
    problem = Regression(
        reading=reading,
        design=design,
        prior=np.zeros(design.shape[1]),
        prior_sd=prior_sd,
        terms=blocks.mean(noise_terms(run.expected)) * shortfall[:, None] / BLOCK,
        floor=np.append((0.01 * size) ** 2, np.full(4, (1e-4 * size) ** 2)),
        smallest_shift=0.0,
    )
    coefficients, healthy = _fit_healthy(problem, _WANDER[effort.name])
    if coefficients[FRICTION] < 0:  # the speed hardly varied, and stands in for something else
        prior_sd[SPEED] *= 1e-6
        coefficients, healthy = _fit_healthy(problem, _WANDER[effort.name])

    predicted, terms = (design @ coefficients)[healthy], problem.terms[healthy]
    error, usual = reading[healthy] - predicted, float(np.median(predicted))
    if np.mean(predicted**2) < np.mean(error**2):
        return None
    inertia = abs(coefficients[ACCELERATION]) * np.median(design[:, FRICTION])
    noise = fit_variance(error**2, terms, problem.floor)
    floor = np.array([_LEAST_NOISE * usual, 0, 0, *_LEAST_MISFIT * inertia * np.r_[1, effort.arm]])
    noise = np.maximum(noise * long_run_factor(error, terms @ noise), floor**2)
    normal = _normal_wander(problem, coefficients, _WANDER[effort.name])

    low, high = np.quantile(balance.asked[blocks.spread(healthy)], [0.01, 0.99], axis=0)
    margin = _MARGIN * np.maximum(high, -low) + _SLIGHT
    return replace(
        effort,
        gain=Terms(*coefficients[:-1].tolist()),
        idle=float(coefficients[-1]),
        least=Terms(*np.maximum(low - margin, least).tolist()),
        most=Terms(*(high + margin).tolist()),
        usual=usual,
        gain_sd=_WANDER[effort.name] / GAIN_SDS,
        noise=Noise(*np.sqrt(noise).tolist()),
        drift=max(normal / DRIFT_SDS, drift(error, terms @ noise)[0]),
    )


def _normal_wander(problem: Regression, coefficients: Floats, share: float) -> float:
    """The shift that is no news even where the predicted effort is zero."""
    usual = np.median(problem.design @ coefficients)
    inertia = coefficients[ACCELERATION] * np.median(problem.design[:, FRICTION])
    return float(np.hypot(share * usual, _UNEVEN * inertia))


def _fit_healthy(problem: Regression, share: float) -> tuple[Floats, Bools]:
    """The coefficients, and the blocks that they hold in.

    A load changes all coefficients at once, so each piece of the run proposes a whole set. Of
    those that much of the run agrees with, the one with the least effort is healthy.
    """
    count = len(problem.reading)
    everything = np.ones(count, bool)
    variance = np.full(count, np.var(problem.reading) / 10 + problem.floor[0])
    overall = problem.prior
    for _ in range(3):
        overall = _robust(problem, everything, variance, overall)
        variance = _local_variance(problem, overall, everything)

    def tolerance(coefficients: Floats) -> Floats:
        predicted = problem.design @ coefficients
        return np.hypot(_normal_wander(problem, coefficients, share), share * predicted)

    width = variance + (tolerance(overall) / 3) ** 2
    apart = np.minimum(np.abs(overall) + robust_sd(problem.reading), problem.prior_sd)
    near = replace(problem, prior=overall, prior_sd=apart)
    pieces = np.arange(count) // max(_PIECE, count // 60)
    sets = np.array([_robust(near, pieces == piece, width, overall) for piece in np.unique(pieces)])
    predicted = sets @ problem.design.T
    votes = np.exp(-0.5 * (problem.reading - predicted) ** 2 / width).sum(axis=1)
    needs = np.abs(predicted).mean(axis=1)
    lighter = needs < (1 - share) * needs[votes.argmax()]
    coefficients = sets[np.argmax(votes * np.where(lighter, PREFER_IDEAL, 1.0))]

    for _ in range(6):
        allowed = tolerance(coefficients)
        healthy = unshifted(problem.error(coefficients), variance + (allowed / 4) ** 2, 2 * allowed)
        coefficients = _robust(problem, healthy, variance + (allowed / 10) ** 2, coefficients)
        variance = _local_variance(problem, coefficients, healthy)
    return coefficients, healthy


def _robust(problem: Regression, rows: Bools, variance: Floats, coefficients: Floats) -> Floats:
    for _ in range(4):
        coefficients, _ = problem.solve(rows * huber(problem.error(coefficients), variance))
    return coefficients


def _local_variance(problem: Regression, coefficients: Floats, rows: Bools) -> Floats:
    """Of each block about its neighbours, which a lasting fault does not inflate."""
    error = problem.error(coefficients)[rows]
    squares = 1.2 * (error - running_median(error, 5)) ** 2
    return problem.terms @ fit_variance(squares, problem.terms[rows], problem.floor, cap=9.0)
