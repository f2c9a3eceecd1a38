"""How a robot answered its commands in one run, whatever its model then took for normal."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.blocks import Blocks
from rim_detector.detect.kinds.delay import lag_term
from rim_detector.detect.shift import shift_at
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.evidence import Segment
from rim_detector.model.motion import AXES, VX, WZ
from rim_detector.model.source import axis_of

LAG = len(AXES)  # the term after those of the twist
_FEWEST, _MOST = 40, 1000  # blocks in a fit
_PRIOR_SD = 0.3  # of a gain, and of a delay in s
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
    assert segment.model
    blocks, names = segment.blocks, tuple(segment.model.sources)
    gains, k = _gains(segment), len(names)
    measured, twist = blocks.weight[:, :k] > 0, np.zeros((len(blocks), LAG))
    pattern = measured @ 2 ** np.arange(k)
    for first in np.unique(pattern, return_index=True)[1]:
        rows, solve = pattern == pattern[first], np.linalg.pinv(gains.T * measured[first], 1e-2)
        twist[rows] = blocks.predicted[rows, :k] @ solve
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
    return np.array([astuple(one.gain) for one in segment.model.sources.values()])


def _regress(blocks: Blocks, terms: Floats, rows: Bools) -> tuple[Floats, Floats]:
    """Coefficients and their standard errors, by Tukey's biweight, which bad places do not pull."""
    k, index = terms.shape[1], np.flatnonzero(rows & terms[:, 0].any(axis=1))
    if len(index) < _FEWEST:
        return np.zeros(terms.shape[1:]), np.full(terms.shape[1:], _PRIOR_SD)
    index = index[:: len(index) // _MOST + 1]
    root = np.sqrt(blocks.weight[index, :k].T)
    x, y = terms[index].transpose(1, 0, 2) * root[..., None], blocks.residual[index, :k].T * root
    # Of the blocks in which a residual was measured.
    middle = (len(index) + np.count_nonzero(root == 0, axis=1)) // 2 % len(index)
    robust, prior = np.ones_like(y), np.eye(LAG + 1) / _PRIOR_SD**2
    for round in range(_ROUNDS):
        weighted = (x * robust[..., None]).transpose(0, 2, 1)
        covariance = np.linalg.inv(weighted @ x + prior)
        beta = covariance @ weighted @ y[..., None]
        misfit = np.abs(y - (x @ beta)[..., 0])
        scale = 1.48 * np.sort(misfit)[np.arange(k), middle, None] + 1e-9
        # Least absolute deviations come first, since the biweight needs a good start.
        tukey = np.maximum(1 - (misfit / scale / _TUKEY) ** 2, 0) ** 2
        robust = tukey if round >= _ROUNDS / 2 else 1 / np.maximum(4 * misfit / scale, 1)
    return beta[..., 0], np.sqrt(np.einsum("kii->ki", covariance)) * np.maximum(scale, 1)
