"""How a robot answered its commands in one run, whatever its model then took for normal."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.blocks import Blocks
from rim_detector.detect.kinds.delay import lag_term
from rim_detector.detect.shift import shift_at, solve
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.evidence import Segment
from rim_detector.jit import kernel, packed
from rim_detector.model.motion import AXES, VX, WZ
from rim_detector.model.source import axis_of

LAG = len(AXES)  # the term after those of the twist
_TERMS = LAG + 1
_FEWEST, _MOST = 40, 1000  # blocks in a fit
_PRIOR_SD = 0.3  # of a gain, and of a delay in s
_RIDGE = 1e-3  # keeps an axis at 0 that no reading shows
_TUKEY, _ROUNDS = 3.0, 6  # standard deviations; of reweighting
_STRETCH, _DENIED, _AT_TIMES = 12, 3.0, 0.12  # blocks; nats; share of the stretches


@dataclass(frozen=True, eq=False)
class Response:
    """For the k residuals of a model that are speeds."""

    names: tuple[str, ...]
    gain: Floats  # (k, 3) the reading, in the driver's unit, per unit of each axis commanded
    error: Floats  # (k, 3)
    delay: float  # s from a command to the motion
    delay_error: float
    usual: Floats  # (3,) the root mean square of each axis
    spread: dict[str, float]  # the usual standard deviation of each of the odometry's axes


def design(segment: Segment) -> Floats:
    """(n, k, 4): the expected twist and what a second of delay adds. 0 where it is not known."""
    blocks, gains = segment.blocks, _gains(segment)
    k = len(gains)
    measured, squares = blocks.weight[:, :k] > 0, gains[:, :, None] * gains[:, None]
    s2 = np.tensordot(1.0 * measured, squares, 1) + _RIDGE * np.eye(LAG)
    twist = solve(s2, (blocks.predicted[:, :k] * measured) @ gains)
    lag = lag_term(ResidualWindow(blocks, segment.schema))[:, :k]
    return np.dstack([np.repeat(twist[:, None], k, axis=1), lag])


def standing_shift(segment: Segment) -> Floats | None:
    """(k, 4) coefficients of the shift that is everywhere: in left turns and in right ones alike.

    What shows on one side alone, or only at times, is a RIM and is left for the search.
    """
    if not segment.model:
        return None
    blocks, terms = segment.blocks, design(segment)
    left = terms[:, 0, WZ] > np.median(terms[:, 0, WZ])
    one, other = (_regress(blocks, terms, rows)[0] for rows in (left, ~left))
    common = np.where(np.abs(one) < np.abs(other), one, other) * (one * other > 0)
    k, shift = len(common), shift_at(terms[..., :LAG], common[:, :LAG])
    rest = blocks.residual[:, :k] - terms[..., LAG] * common[:, LAG]
    log_ratio = (blocks.weight[:, :k] * shift * (rest - shift / 2)).sum(axis=1)
    nats = np.add.reduceat(log_ratio, np.arange(0, len(blocks), _STRETCH))
    common[:, :LAG] *= np.mean(nats < -_DENIED) < _AT_TIMES
    return common


def shifted(segment: Segment, coefficients: Floats) -> Segment:
    """With (k, 4) coefficients' worth added to the residuals."""
    residual = segment.blocks.residual.copy()
    residual[:, : len(coefficients)] += shift_at(design(segment), coefficients)
    return replace(segment, blocks=replace(segment.blocks, residual=residual))


def measure(segment: Segment, rows: Bools) -> Response | None:
    """The model's own figures, corrected by the residuals in `rows`. None if these are too few."""
    if not (model := segment.model):
        return None
    terms = design(segment)
    if np.count_nonzero(rows := rows & terms[:, 0].any(axis=1)) < _FEWEST:
        return None
    names, sources = tuple(model.sources), model.sources.values()
    shift, error = _regress(segment.blocks, terms, rows)
    usual = np.sqrt(np.mean(terms[rows, 0, :LAG] ** 2, axis=0))
    gain = _gains(segment) + shift[:, :LAG]
    # A calibration can hardly tell a bias from a gain, so only their sum is steady.
    speed = terms[rows, 0, VX]
    gain[:, VX] += np.array([one.bias for one in sources]) * speed.sum() / (speed @ speed + 1e-9)
    scale = np.array([[one.scale or 1.0] for one in sources])

    timed = [i for i, name in enumerate(names) if name in AXES] or [0]
    axes = (model.dynamics.responses[axis_of(names[i])] for i in timed)
    delays = [axis.latency + axis.lag for axis in axes] + shift[timed, LAG]
    weight = error[timed, LAG] ** -2
    delay = float(weight @ delays / weight.sum()), float(weight.sum() ** -0.5)

    left = segment.blocks.residual[:, timed] - shift_at(terms, shift)[:, timed]
    squares = segment.blocks.scatter[:, timed] + left**2
    spread = {
        names[i]: float(np.median(square[seen]) ** 0.5)
        for i, square in zip(timed, squares.T, strict=True)
        if np.count_nonzero(seen := rows & (square > 0)) >= _FEWEST
    }
    return Response(names, gain / scale, error[:, :LAG] / np.abs(scale), *delay, usual, spread)


def _gains(segment: Segment) -> Floats:
    assert segment.model
    return np.array([[*vars(one.gain).values()] for one in segment.model.sources.values()])


def _regress(blocks: Blocks, terms: Floats, rows: Bools) -> tuple[Floats, Floats]:
    """Coefficients and their standard errors, by Tukey's biweight, which bad places do not pull."""
    k, index = terms.shape[1], np.flatnonzero(rows & terms[:, 0].any(axis=1))
    if len(index) < _FEWEST:
        return np.zeros(terms.shape[1:]), np.full(terms.shape[1:], _PRIOR_SD)
    index = index[:: len(index) // _MOST + 1]
    x, y, weight = map(packed, (terms[index], blocks.residual[index, :k], blocks.weight[index, :k]))
    # Of the blocks in which a residual was measured.
    middle = (len(index) + np.count_nonzero(weight == 0, axis=0)) // 2 % len(index)
    misfit: Floats = np.zeros((k, len(index)))
    scale, prior = np.ones(k), np.eye(_TERMS) / _PRIOR_SD**2
    for round in range(_ROUNDS):
        # Least absolute deviations come first, since the biweight needs a good start.
        s1, s2 = _normal_equations(x, y, weight, misfit / scale[:, None], round > _ROUNDS / 2)
        misfit = _misfit(x, y, weight, beta := solve(s2 + prior, s1))
        scale = 1.48 * np.sort(misfit)[np.arange(k), middle] + 1e-9
    variance = np.einsum("kii->ki", np.linalg.inv(s2 + prior))
    return beta, np.sqrt(variance) * np.maximum(scale, 1)[:, None]


@kernel
def _misfit(x: Floats, y: Floats, weight: Floats, beta: Floats) -> Floats:
    """(k, n), in declared standard deviations."""
    n, k = y.shape
    misfit = np.empty((k, n))
    for i in range(n):
        for axis in range(k):
            error = y[i, axis]
            for a in range(_TERMS):
                error -= x[i, axis, a] * beta[axis, a]
            misfit[axis, i] = abs(error) * np.sqrt(weight[i, axis])
    return misfit


@kernel
def _normal_equations(
    x: Floats, y: Floats, weight: Floats, misfit: Floats, tukey: bool
) -> tuple[Floats, Floats]:
    """With each block weighted down by its misfit, in robust standard deviations."""
    n, k = y.shape
    s1, s2 = np.zeros((k, _TERMS)), np.zeros((k, _TERMS, _TERMS))
    for i in range(n):
        for axis in range(k):
            size = misfit[axis, i]
            share = max(1 - (size / _TUKEY) ** 2, 0) ** 2 if tukey else 1 / max(4 * size, 1)
            for a in range(_TERMS):
                weighted = x[i, axis, a] * weight[i, axis] * share
                s1[axis, a] += weighted * y[i, axis]
                for b in range(_TERMS):
                    s2[axis, a, b] += weighted * x[i, axis, b]
    return s1, s2
