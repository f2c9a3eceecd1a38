"""From nominal runs to a model, with its thresholds set on data that it was not fitted to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rim_detector.arrays import Bools, Floats, stretches
from rim_detector.behavior.comparison import adapt, state_terms
from rim_detector.behavior.features import Feature
from rim_detector.behavior.fitting import VARIANCE_FLOOR, fit, select
from rim_detector.behavior.hmm import HMM
from rim_detector.behavior.model import MAX_FEATURES, BehaviorModel, combine, standardise
from rim_detector.behavior.window import WindowScorer
from rim_detector.errors import RimError
from rim_detector.model.motion import AXES
from rim_detector.settings.behavior import BehaviorSettings

MIN_SAMPLES = 50
_FOLDS = 5
_BLOCKS = 10  # stretches of the runs, dealt out to the folds
_WINDOW = 100  # samples, or less where the runs hold under seven of them
_USUAL = 0.95  # the quantile of a held-out term that sets its weight
_SLACK = 0.1  # of the usual speed: the least SD of a state's error from the command
_UNSEEN = 1.0  # over the root of the sample count: allows for what the runs happened not to show
_NEGLIGIBLE = 0.005  # a Bhattacharyya distance; that of a shift by a fifth of an SD


def learn(
    runs: Sequence[Floats],
    features: Sequence[Feature],
    settings: BehaviorSettings,
    period: float = 0.0,
) -> BehaviorModel:
    """The model of these (n, d) runs. It leaves out features that are constant or too sparse."""
    runs = [run for run in runs if len(run)]
    size = sum(map(len, runs))
    window = settings.window or max(min(_WINDOW, size // 7), MIN_SAMPLES // _FOLDS)
    if size < (needed := max(MIN_SAMPLES, _FOLDS * window)):
        raise RimError(f"{size} samples are too few to learn from; {needed} are needed")
    if len(features) > MAX_FEATURES:
        raise RimError(f"{len(features)} features are over the limit of {MAX_FEATURES}")
    center, scale = np.transpose([_spread(column) for column in np.vstack(runs).T])
    if not (kept := scale > 0).any():
        raise RimError("every feature is constant or nearly empty, so there is nothing to learn")
    center, scale = center[kept], np.maximum(scale, _least_scales(features, center, scale))[kept]
    runs = [standardise(run[:, kept], center, scale) for run in runs]

    hmm = select(runs, settings.max_states)
    folds = np.arange(size) * _BLOCKS // size % _FOLDS
    held_out = [_held_out(hmm, runs, folds == fold, window) for fold in range(_FOLDS)]
    windows, parts = (np.vstack(terms) for terms in zip(*held_out, strict=True))
    weights = 1 / (np.quantile(windows, _USUAL, axis=0) + _NEGLIGIBLE)
    weights /= weights.mean()
    peaks = [combine(terms, weights)[0].max() for terms in (windows, parts, parts.mean(axis=0))]
    return BehaviorModel(
        tuple(feature for feature, keep in zip(features, kept, strict=True) if keep),
        center,
        scale,
        hmm,
        weights,
        period,
        lengths=np.array([window, size // _FOLDS, size]),
        peaks=np.add(peaks, _UNSEEN / size**0.5),
    )


def _spread(column: Floats) -> tuple[float, float]:
    """The mean and SD, with spikes pulled in. The SD is 0 for a column that tells nothing."""
    values = column[~np.isnan(column)]
    if len(values) < MIN_SAMPLES // 2:
        return 0.0, 0.0
    low, high = np.quantile(values, [0.01, 0.99])
    if high > low:  # else the rare values are all that there is to see
        values = values.clip(2 * low - high, 2 * high - low)
    varies = values.std() > 1e-9 * np.abs(values).max()
    return values.mean(), values.std() * varies


def _least_scales(features: Sequence[Feature], center: Floats, scale: Floats) -> Floats:
    """Healthy runs differ by a few percent in speed, which one run cannot show."""
    size = dict(zip(features, np.hypot(center, scale), strict=True))
    vx, vy, wz = (size.get(Feature("motion", (axis,)), 0.0) for axis in AXES)
    speeds = {"vx_error": np.hypot(vx, vy), "vy_error": np.hypot(vx, vy), "wz_error": wz}
    return np.array([speeds.get(one.name, 0.0) for one in features]) * _SLACK / VARIANCE_FLOOR**0.5


def _held_out(hmm: HMM, runs: list[Floats], held: Bools, window: int) -> tuple[Floats, Floats]:
    """Under a model of the other samples, the terms of windows centred on `held`, and of it all."""
    samples = np.vstack(runs)
    starts = np.union1d(np.cumsum([0, *map(len, runs[:-1])]), np.flatnonzero(np.diff(held)) + 1)
    pieces = list(zip(np.split(samples, starts[1:]), held[starts], strict=True))
    hmm = fit(hmm, [piece for piece, out in pieces if not out])
    part = [piece for piece, out in pieces if out]

    blocks = stretches(held)
    widened = [samples[max(a - window // 2, 0) : b + (window - 1) // 2] for a, b in blocks]
    windows = np.vstack([WindowScorer(hmm, window).add(block).terms for block in widened])
    return windows, state_terms(hmm, adapt(hmm, part), part)[1].sum(axis=0)
