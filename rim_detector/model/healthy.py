"""A linear fit to the healthy part of a run, of which some stretches may hold a fault."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.blocks import robust_sd, running_median
from rim_detector.model.fit_noise import fit_variance, long_run_factor, window_mean

_SMALLEST_FAULT = 0.02  # of the prediction
_SLACK = 1000  # floors are applied after a fit, or a term held up by one would push others down
_PREFER_IDEAL = 1.5  # how much more of the run a weaker gain must hold to count as the healthy one


@dataclass(frozen=True, eq=False)
class Regression:
    """reading = design @ coefficients + noise, in b blocks. The first coefficient is the gain."""

    reading: Floats  # (b,)
    design: Floats  # (b, p)
    prior: Floats  # (p,)
    prior_sd: Floats  # (p,)
    terms: Floats  # (b, t) that the variance of a block is a weighted sum of
    floor: Floats  # (t,) the least weights
    still: float  # a shift below which nothing is a fault

    def solve(self, weight: Floats) -> tuple[Floats, Floats]:
        """Coefficients and their covariance."""
        weighted, precision = self.design.T * weight, self.prior_sd**-2.0
        covariance = np.linalg.inv(weighted @ self.design + np.diag(precision))
        return covariance @ (weighted @ self.reading + precision * self.prior), covariance

    def error(self, coefficients: Floats) -> Floats:
        return self.reading - self.design @ coefficients


@dataclass(frozen=True, eq=False)
class Fit:
    coefficients: Floats
    covariance: Floats
    noise: Floats  # weights of the terms, for the long-run variance
    healthy: Bools


def fit_healthy(problem: Regression) -> Fit:
    """Start from the commonest behaviour, and leave out the stretches that depart from it."""
    coefficients, variance = _rough_fit(problem)
    # Windows are long enough to show a small fault, and no longer, so that they fit inside one.
    size = np.abs(problem.design[:, 0] * coefficients[0])
    wanted = max(_SMALLEST_FAULT * np.quantile(size, 0.75), problem.still) / 3
    reach = int(np.clip(np.median(variance) / wanted**2 / 2, 2, 8))
    coefficients = _commonest(problem, coefficients, variance, reach)

    healthy, spread = np.ones(len(variance), bool), 1.0
    for _ in range(8):
        error = problem.error(coefficients)
        mean, noise = window_mean(_bounded(error, variance), 1 / variance, reach)
        z = mean / np.sqrt(noise)
        # Drift widens the healthy range step by step, while a fault stands apart from it.
        spread = max(robust_sd(z[np.abs(z) < 3 * spread]) if (np.abs(z) < 3).any() else 0, 1.0)
        matters = np.abs(mean) > np.maximum(_SMALLEST_FAULT * size, problem.still)
        departs = _runs(z / spread, matters)
        healthy = ~departs if np.mean(departs) < 0.8 else np.ones_like(departs)
        coefficients, _ = problem.solve(healthy * _huber(error, variance * spread**2))

    error, terms = problem.error(coefficients), problem.terms
    noise = fit_variance(error[healthy] ** 2, terms[healthy], problem.floor / _SLACK)
    factor = long_run_factor(error[healthy], terms[healthy] @ noise)
    noise = np.maximum(noise * factor, problem.floor)
    coefficients, covariance = problem.solve(healthy * _huber(error, terms @ noise))
    return Fit(coefficients, covariance, noise, healthy)


def _rough_fit(problem: Regression) -> tuple[Floats, Floats]:
    """Coefficients that faults still pull on, and block variances that they do not inflate."""
    coefficients = problem.prior
    variance = problem.terms @ problem.floor + (0.05 * np.std(problem.reading)) ** 2
    for _ in range(3):
        for _ in range(3):
            coefficients, _ = problem.solve(_huber(problem.error(coefficients), variance))
        error = problem.error(coefficients)
        local = error - running_median(error, 5)
        noise = fit_variance(1.2 * local**2, problem.terms, problem.floor / _SLACK, cap=9.0)
        variance = problem.terms @ np.maximum(noise, problem.floor)
    return coefficients, variance


def _commonest(problem: Regression, coefficients: Floats, variance: Floats, reach: int) -> Floats:
    """Move each coefficient in turn to the value that the most windows agree with."""
    coefficients = coefficients.copy()
    # An offset that a fault has pulled along would hide that fault.
    coefficients[-1] = 0.0
    for column in (0, *range(1, len(coefficients) - 1), 0):
        error = _bounded(problem.error(coefficients), variance)
        mean, noise = window_mean(error, 1 / variance, reach)
        slope, _ = window_mean(problem.design[:, column], 1 / variance, reach)
        telling = np.abs(slope) > 0.3 * np.quantile(np.abs(slope), 0.9) + 1e-9
        if not telling.any():
            continue
        wish, sd = mean[telling] / slope[telling], np.sqrt(noise[telling]) / np.abs(slope[telling])
        moves = np.quantile(wish, np.linspace(0.02, 0.98, 49))
        votes = np.array([(np.exp(-0.5 * ((wish - move) / sd) ** 2)).sum() for move in moves])
        distance = np.abs(coefficients[column] + moves - problem.prior[column])
        nearer = distance < distance[votes.argmax()] - 3 * np.median(sd)
        coefficients[column] += moves[np.argmax(votes * np.where(nearer, _PREFER_IDEAL, 1.0))]
    return coefficients


def _runs(z: Floats, matters: Bools) -> Bools:
    """Whole stretches that stay to one side, and somewhere go far enough to be a fault."""
    side = np.sign(z) * (np.abs(z) > 1.5)
    run = np.cumsum(np.diff(side, prepend=0) != 0)
    return np.isin(run, run[(np.abs(z) > 4) & matters])


def _bounded(error: Floats, variance: Floats) -> Floats:
    """Errors with lone wild blocks pulled in to their neighbours."""
    local, bound = running_median(error, 2), 3 * np.sqrt(variance)
    return np.clip(error, local - bound, local + bound)


def _huber(error: Floats, variance: Floats) -> Floats:
    return 1 / (variance * np.maximum(np.abs(error) / (2.5 * np.sqrt(variance)), 1))
