"""Tables with known faults, other than golf, and series of healthy noise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from rim_detector.search import Evidence
from rim_detector.sim.golf import NOISE, golf


@dataclass(frozen=True, eq=False)
class Case:
    """Residuals have unit variance. `truths` holds one mask for each fault."""

    context: np.ndarray
    residuals: np.ndarray
    truths: list[np.ndarray]
    features: set[str]
    names: list[str]

    @property
    def truth(self):
        return np.any(self.truths, axis=0)


def golf_case(seed, **options):
    field = golf(seed=seed, **options)
    return Case(
        field.context, field.residuals / NOISE, [field.truth], {"x", "y"}, list(field.names)
    )


def without_fault(case):
    noise = np.random.default_rng(abs(hash(case.residuals[0]))).standard_normal(len(case.residuals))
    return replace(case, residuals=noise)


def _case(rng, context, used, truths, shifts=(2.0,)):
    """Adds noise and shuffles the columns, of which the first `used` matter."""
    residuals = rng.standard_normal(len(context)) + np.transpose(truths) @ shifts
    order = rng.permutation(context.shape[1])
    features = {f"c{i}" for i in range(used)}
    shuffled = np.ascontiguousarray(context[:, order])
    return Case(shuffled, residuals, truths, features, [f"c{i}" for i in order])


def _nearest(distance, share):
    return distance < np.quantile(distance, share)


def ball(seed, m, n=1000, d=100, share=0.08, shift=2.0):
    rng = np.random.default_rng(seed)
    context = rng.random((n, d))
    truth = _nearest(np.linalg.norm(context[:, :m] - rng.uniform(0.3, 0.7, m), axis=1), share)
    return _case(rng, context, m, [truth], [shift])


def box(seed, n=1000, d=100, shift=2.0):
    rng = np.random.default_rng(seed)
    context = rng.random((n, d))
    truth = _nearest(np.abs(context[:, :2] - rng.uniform(0.2, 0.8, 2)).max(axis=1), 0.12)
    return _case(rng, context, 2, [truth], [shift])


def thin(seed, n=1000, d=100):
    """A slanted ellipse, 12 times as long as it is wide, across most of the field."""
    rng = np.random.default_rng(seed)
    context = rng.random((n, d))
    slant = np.exp(1j * rng.choice([-1, 1]) * np.radians(rng.uniform(25, 65)))
    offset = ((context[:, :2] - rng.uniform(0.4, 0.6, 2)) @ [1, 1j]) * slant
    return _case(rng, context, 2, [np.hypot(offset.real / 0.5, offset.imag / 0.04) < 1])


def correlated(seed, n=1000, d=100):
    """Every pair of features has correlation 0.8."""
    rng = np.random.default_rng(seed)
    context = np.sqrt(0.8) * rng.standard_normal((n, 1)) + np.sqrt(0.2) * rng.normal(size=(n, d))
    centre = context[rng.integers(n), :2]
    truth = _nearest(np.linalg.norm(context[:, :2] - centre, axis=1), 0.08)
    return _case(rng, context, 2, [truth])


def heavy_tailed(seed, n=1000, d=100):
    """Cauchy and log-normal features; the fault is a disc in their ranks."""
    rng = np.random.default_rng(seed)
    context = rng.standard_cauchy((n, d))
    context[:, ::2] = rng.lognormal(0, 2, context[:, ::2].shape)
    ranks = context[:, :2].argsort(axis=0).argsort(axis=0) / n
    truth = _nearest(np.linalg.norm(ranks - rng.uniform(0.2, 0.8, 2), axis=1), 0.1)
    return _case(rng, context, 2, [truth])


def opposite(seed, n=1000, d=100):
    """Four adjacent squares of alternating sign, which cancel in every single feature."""
    rng = np.random.default_rng(seed)
    context = rng.random((n, d))
    x, y = (context[:, :2] - rng.uniform(0.3, 0.7, 2)).T
    near = np.maximum(abs(x), abs(y)) < 0.2
    truths = [near & (a * x > 0) & (b * y > 0) for a, b in [(1, 1), (-1, -1), (1, -1), (-1, 1)]]
    return _case(rng, context, 2, truths, [2.0, 2.0, -2.0, -2.0])


def _ar(innovations, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], innovations, axis=0)


SERIES_NOISE = {
    "independent": lambda rng, n: rng.standard_normal(n),
    "correlated": lambda rng, n: _ar(rng.standard_normal(2 * n), 0.95)[n:],
    "alternating": lambda rng, n: np.diff(rng.standard_normal(n + 1)) / np.sqrt(2),
    "heavy-tailed, correlated": lambda rng, n: _ar(rng.standard_t(3, 2 * n) / np.sqrt(3), 0.9)[n:],
    "drifting": lambda rng, n: (
        rng.standard_normal(n) + 0.5 * _ar(rng.normal(size=9 * n), 0.998)[-n:]
    ),
    "random walk": lambda rng, n: rng.standard_normal(n) + rng.normal(0, 0.03, n).cumsum(),
}

INDEPENDENT_NOISE = {
    "normal": lambda rng, x: rng.standard_normal(len(x)),
    "Student's t, 3 degrees": lambda rng, x: rng.standard_t(3, len(x)) / np.sqrt(3),
    "skewed (exponential)": lambda rng, x: rng.exponential(size=len(x)) - 1,
    "hit or miss": lambda rng, x: ((rng.random(len(x)) < 0.8) - 0.8) / 0.4,
    "3 times as large in a region": lambda rng, x: (
        rng.standard_normal(len(x)) * np.where(x[:, 0] < np.quantile(x[:, 0], 0.2), 3, 1) / 1.6
    ),
}


def laps(seed, noise, shift=0.0, n=1200, d=10):
    """Six uneven laps of a loop, with time and smooth extra features, and a fault on one side."""
    rng = np.random.default_rng(seed)
    angle = np.cumsum(1 + 0.3 * _ar(rng.standard_normal(n), 0.98)) * 12 * np.pi / n
    context = _ar(rng.standard_normal((n, d)), 0.98)
    context[:, :3] = np.column_stack([5 * np.cos(angle), 3 * np.sin(angle), np.arange(n)])
    truth = np.cos(angle - rng.uniform(0, 2 * np.pi)) > 0.9
    residuals = SERIES_NOISE[noise](rng, n) + shift * truth
    return Case(
        context, residuals, [truth], {"x", "y"}, ["x", "y", "time", *map(str, range(d - 3))]
    )


def evidence_of(case):
    return Evidence(case.residuals[:, None], np.ones((len(case.residuals), 1, 1)))
