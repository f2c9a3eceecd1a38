"""A linear fit to the healthy part of a run, of which some stretches may hold a fault."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, best_path
from rim_detector.model.blocks import running_median, window_sum
from rim_detector.model.fit_noise import drift, fit_variance, long_run_factor, window_mean

_SMALLEST_FAULT = 0.035  # of the prediction; a stretch that is off by half of this is left out
_APART = 6.0  # SDs of wander between a fault and the healthy part
_SWITCH = 5.0  # log likelihood that it costs to enter or to leave a fault
_LEAST_HEALTHY = 0.2  # share of the run; with less, no part of it is the normal one
_REACH = 4  # blocks to either side, in the windows that vote
_STEP_LAG = 24  # blocks
_SLACK = 1000  # floors are applied after a fit, or a term held up by one would push others down
PREFER_IDEAL = 1.5  # how much more of the run a weaker gain must hold to count as the healthy one


@dataclass(frozen=True, eq=False)
class Regression:
    """reading = design @ coefficients + noise, in b blocks. The first coefficient is the gain."""

    reading: Floats  # (b,)
    design: Floats  # (b, p)
    prior: Floats  # (p,)
    prior_sd: Floats  # (p,)
    terms: Floats  # (b, t) that the variance of a block is a weighted sum of
    floor: Floats  # (t,) the least weights
    smallest_shift: float  # that is looked for as a fault
    suspect: Bools | None = None  # blocks with a gain of their own, whose misfit is no drift

    def solve(self, weight: Floats) -> tuple[Floats, Floats]:
        """Coefficients and their covariance."""
        weighted, precision = self.design.T * weight, self.prior_sd**-2.0
        covariance = np.linalg.inv(weighted @ self.design + np.diag(precision))
        return covariance @ (weighted @ self.reading + precision * self.prior), covariance

    def size(self) -> Floats:
        """Of each block's reading, for an ideal robot."""
        return np.abs(self.design @ self.prior)

    def error(self, coefficients: Floats) -> Floats:
        return self.reading - self.design @ coefficients


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: Floats
    covariance: Floats
    noise: Floats  # weights of the terms, for the long-run variance
    drift: float
    possible_drift: float
    healthy: Bools


def fit_healthy(problem: Regression) -> Fit:
    """Start from the commonest behaviour, and leave out the stretches that depart from it."""
    coefficients, variance = _rough_fit(problem)
    coefficients = _commonest(problem, coefficients, variance)
    least = max(problem.smallest_shift, float(np.sqrt(np.quantile(variance, 0.25))))
    wander = _first_wander(problem.error(coefficients), variance)
    for _ in range(8):
        # Wander sets how wide the healthy range is, and a fault stands apart from it.
        size = problem.size() * abs(coefficients[0])
        fault = np.maximum(_SMALLEST_FAULT * size, max(least, _APART * wander))
        error = _bounded(problem.error(coefficients), variance)
        healthy = unshifted(error, variance, fault)
        coefficients, _ = problem.solve(healthy * huber(error, variance + wander**2))
        wander = _wander(problem.error(coefficients)[healthy], variance[healthy])

    error, terms = problem.error(coefficients)[healthy], problem.terms[healthy]
    noise = fit_variance(error**2, terms, problem.floor / _SLACK)
    noise = np.maximum(noise * long_run_factor(error, terms @ noise), problem.floor)
    _, covariance = problem.solve(healthy / (problem.terms @ noise))
    sound = ~problem.suspect[healthy] if problem.suspect is not None else healthy[healthy]
    sound |= sound.mean() < _LEAST_HEALTHY
    return Fit(
        coefficients, covariance, noise, *drift(error[sound], (terms @ noise)[sound]), healthy
    )


def _wander(error: Floats, variance: Floats) -> float:
    """How far means over a few seconds typically stray, beyond what their blocks explain."""
    mean, noise = window_mean(error, 1 / variance, _REACH)
    typical = np.quantile(np.abs(mean) / np.sqrt(noise), 0.4) / 0.524  # 1 for a normal variable
    return float(np.sqrt(max(typical**2 - 1, 0) * np.median(noise)))


def _first_wander(error: Floats, variance: Floats) -> float:
    """Wander goes on all the time, while a fault steps and then stays. So changes over a dozen
    seconds bound the wander even when a fault fills half of the run."""
    lag = min(_STEP_LAG, len(error) // 2)
    changes = _wander(error[lag:] - error[:-lag], variance[lag:] + variance[:-lag])
    return min(_wander(error, variance), changes)


def _rough_fit(problem: Regression) -> tuple[Floats, Floats]:
    """Coefficients that faults still pull on, and block variances that they do not inflate."""
    coefficients = problem.prior
    variance = problem.terms @ problem.floor + (0.05 * np.std(problem.reading)) ** 2
    for _ in range(3):
        for _ in range(3):
            coefficients, _ = problem.solve(huber(problem.error(coefficients), variance))
        error = problem.error(coefficients)
        local = error - running_median(error, 5)
        noise = fit_variance(1.2 * local**2, problem.terms, problem.floor / _SLACK, cap=9.0)
        variance = problem.terms @ np.maximum(noise, problem.floor)
    return coefficients, variance


def _commonest(problem: Regression, coefficients: Floats, variance: Floats) -> Floats:
    """Move each coefficient in turn to the value that the most windows agree with."""
    coefficients = coefficients.copy()
    # An offset that a fault has pulled along would hide that fault.
    coefficients[-1] = 0.0
    for column in (0, *range(1, len(coefficients) - 1), 0):
        error = _bounded(problem.error(coefficients), variance)
        mean, noise = window_mean(error, 1 / variance, _REACH)
        slope, _ = window_mean(problem.design[:, column], 1 / variance, _REACH)
        telling = np.abs(slope) > 0.3 * np.quantile(np.abs(slope), 0.9) + 1e-9
        if not telling.any():
            continue
        wish, sd = mean[telling] / slope[telling], np.sqrt(noise[telling]) / np.abs(slope[telling])
        moves = np.quantile(wish, np.linspace(0.02, 0.98, 49))
        votes = np.array([(np.exp(-0.5 * ((wish - move) / sd) ** 2)).sum() for move in moves])
        distance = np.abs(coefficients[column] + moves - problem.prior[column])
        nearer = distance < distance[votes.argmax()] - 3 * np.median(sd)
        coefficients[column] += moves[np.argmax(votes * np.where(nearer, PREFER_IDEAL, 1.0))]
    return coefficients


def unshifted(error: Floats, variance: Floats, fault: Floats) -> Bools:
    """The blocks outside any stretch that is off by half of `fault`. All, if too few are left."""
    healthy = ~(_shifted(error, variance, fault) | _shifted(error, variance, -fault))
    return healthy | (healthy.mean() < _LEAST_HEALTHY)


def _shifted(error: Floats, variance: Floats, shift: Floats) -> Bools:
    """The stretches that `shift` explains better than zero does, with a block to either side."""
    evidence = shift * (error - shift / 2) / variance
    shifted = best_path(evidence, _SWITCH)
    if shifted.mean() > 0.08:  # a fault that is certain needs less proof at each further visit
        shifted = best_path(evidence, _SWITCH / 2)
    return window_sum(shifted, 1) > 0


def _bounded(error: Floats, variance: Floats) -> Floats:
    """Errors with lone wild blocks pulled in to their neighbours."""
    local, bound = running_median(error, 2), 3 * np.sqrt(variance)
    return np.clip(error, local - bound, local + bound)


def huber(error: Floats, variance: Floats) -> Floats:
    return 1 / (variance * np.maximum(np.abs(error) / (2.5 * np.sqrt(variance)), 1))
