"""A part of the model as a `Rim`, with all its figures from its present region."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats, Ints, wrap
from rim_detector.detect.describe import effects, sentence
from rim_detector.detect.joint import JointShiftModel, Part
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass, Rim
from rim_detector.detect.shift import information, shift_at
from rim_detector.detect.window import CONSTANT, CROSS, OWN, ResidualWindow, standard_error
from rim_detector.observations import Attribution, RimEvidence
from rim_detector.region import Region

_MAX_SPOTS = 40


def summarise(
    model: JointShiftModel[Part], part: Part, rim: Rim, weight: Floats, passes: Sequence[Pass]
) -> Rim:
    """`rim`, brought up to date. `weight` is what the standard errors are to rest on."""
    window, extent, clock = model.window, part.extent, model.window.prior.clock
    rows = np.flatnonzero(model.rows[part] & weight.any(axis=1))
    shift = shift_at(window.terms[rows], part.beta)
    left = window.blocks.residual[rows] - model.others(part)[rows] - shift
    diagnosis = _diagnose(window, extent.region, rows, shift, left, weight)
    weight, zeros = weight[rows], np.zeros_like(part.beta[:, 0])
    if isinstance(window, ScoreWindow):
        size, diagnosis = window.measure(rows, model.clearest(part), passes)
        mean, error, offset, gain = zeros, zeros, zeros, np.diag(zeros)
    else:
        size, (mean, error) = {}, _mean_shift(window, rows, shift, left, weight)
        offset, gain = _as_affine(window, part.beta, mean)
    cause, effect, advice = diagnosis or Attribution(None, effects(window, rows, shift, weight))
    spots = window.positions[rows]
    spots = spots[np.isfinite(spots).all(axis=1)]
    region, several = extent.published(clock), clock and len(extent.spells) > 1
    return replace(
        rim,
        kind=window.kind,
        size=size,
        region=region,
        frame_id=window.schema.frame_id,
        residuals=window.schema.residuals,
        offset=offset,
        gain=gain,
        coefficients=part.beta,
        shift=mean,
        shift_sd=error,
        anomaly=float((window.weigh(shift, weight, rows) * shift).sum() / 2),
        support=int(window.blocks.samples[rows].sum()),
        description=sentence(window, effect, extent, passes, part.rivals),
        cause=cause,
        advice=advice,
        effect=effect,
        rivals=part.rivals,
        passes=tuple(passes),
        spots=spots[:: len(spots) // _MAX_SPOTS + 1],
        extent=_ranges(region, window.columns(region.features)[rows]),
        spells=tuple(Region.interval(clock, *spell) for spell in extent.spells) if several else (),
        feature_names=window.names,
    )


def _diagnose(
    window: ResidualWindow, region: Region, rows: Ints, shift: Floats, left: Floats, weight: Floats
) -> Attribution | None:
    """`shift` and what it has `left` are those of `rows`, and `weight` is that of all blocks."""
    schema, blocks = window.schema, window.blocks
    if not schema.diagnose:
        return None
    reach = window.outlier * standard_error(weight[rows])
    own, is_place = shift + np.clip(left, -reach, reach), window.prior.is_place(region.features)
    arrays = blocks.context, blocks.predicted, blocks.residual, weight
    return schema.diagnose(RimEvidence(schema, *arrays, rows, shift, own, is_place))


def _mean_shift(
    window: ResidualWindow, rows: np.ndarray, shift: Floats, left: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """The mean inside, with outliers pulled in, and its standard error."""
    count = np.maximum(np.count_nonzero(weight, axis=0), 1)
    mean = (shift * (weight > 0)).sum(axis=0) / count
    if window.regressors is None:  # terms that were left out still have a mean
        reach = window.outlier / np.sqrt(weight + 1e-300)
        mean += (weight * np.clip(left, -reach, reach)).sum(axis=0) / (weight.sum(axis=0) + 1e-300)
    s2 = information(window, rows, np.ones((*weight.shape, 1)), weight)
    seen = np.diag(s2) > 0
    error = np.zeros(len(mean))
    error[seen] = np.sqrt(np.diag(np.linalg.inv(s2[np.ix_(seen, seen)])))
    return mean, error


def _as_affine(window: ResidualWindow, beta: Floats, mean: Floats) -> tuple[Floats, Floats]:
    if window.regressors is not None:
        return mean, np.zeros((len(mean), len(mean)))
    gain = np.diag(beta[:, OWN])
    for axis, prior in enumerate(window.schema.residual_priors):
        if prior.cross:
            gain[axis, window.schema.residuals.index(prior.cross)] = beta[axis, CROSS]
    return beta[:, CONSTANT], gain


def coefficients(rim: Rim, window: ResidualWindow) -> Floats:
    """A RIM's shift in a window's terms. The window's residuals may be others."""
    names = window.schema.residuals
    beta = np.zeros((len(names), 3))
    for row, name, prior in zip(beta, names, window.schema.residual_priors, strict=True):
        if name in rim.residuals:
            old = rim.residuals.index(name)
            if rim.kind is not Kind.SHIFT:
                row[:] = rim.coefficients[old]
                continue
            row[OWN], row[CONSTANT] = rim.gain[old, old], rim.offset[old]
            if prior.cross in rim.residuals:
                row[CROSS] = rim.gain[old, rim.residuals.index(prior.cross)]
    return beta


def _ranges(region: Region, points: Floats) -> Floats:
    points = np.where(region.angular, region.center + wrap(points - region.center), points)
    ends = np.array([points.min(axis=0), points.max(axis=0)])
    return np.where(region.angular, wrap(ends), ends).T
