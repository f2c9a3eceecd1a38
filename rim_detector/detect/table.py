"""What `find_rims` is given, checked and put in one form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rim_detector.arrays import Floats, Ints, numbers
from rim_detector.detect.blocks import Blocks, moves_smoothly, rising
from rim_detector.detect.episodes import differ_widely, distinct_rows, episode_column
from rim_detector.detect.frames import coded
from rim_detector.detect.noise import robust_covariance
from rim_detector.detect.window import ResidualWindow
from rim_detector.errors import RimError
from rim_detector.model import conventions
from rim_detector.observations import MAX_CATEGORIES, Schema
from rim_detector.prior import FeaturePrior
from rim_detector.settings.detect import DetectSettings

_OUTLIER = 5.0  # standard deviations from the fitted shifts
_STEPS = 400  # in a series, of which a visit must leave out two to count as ended
MAX_FEATURES = 10_000
MAX_CELLS = 200_000_000  # of the context, and of the rows' information matrices
MAX_PARAMETERS = 64
_LARGEST = 1e100  # squares of sums must stay finite


def table_window(
    context: Any,
    residuals: Any,
    covariance: Any,
    feature_names: Sequence[str] | None,
    residual_names: Sequence[str] | None,
    times: Any,
    regressors: Any,
    predicted: Any,
    angles: Sequence[str],
    prior: FeaturePrior | None,
    categories: Mapping[str, Sequence[str]] | None = None,
    groups: Any = None,
) -> tuple[ResidualWindow, Ints | None]:
    """The distinct rows that have residuals, in time order if there is one, and their episodes."""
    context, categories = _coded(context, categories or {})
    if regressors is not None and predicted is not None:
        raise RimError("give either regressors or predicted")
    x, z = matrix(context, "context"), matrix(residuals, "residuals")
    (n, d), k = x.shape, z.shape[1]
    h = np.ones((n, 1)) if regressors is None else matrix(regressors, "regressors")
    t = np.zeros((n, 1)) if times is None else matrix(_seconds(times), "times")
    model = np.zeros_like(z) if predicted is None else matrix(predicted, "predicted")
    for name, array in (("residuals", z), ("regressors", h), ("times", t), ("predicted", model)):
        if len(array) != n:
            raise RimError(f"context has {n} rows, but {name} has {len(array)}")
        if (np.abs(array) > _LARGEST).any():
            raise RimError(f"{name} holds infinite or huge values; use NaN for what is missing")
    if t.shape[1] != 1:
        raise RimError("times must hold one value per row")
    if model.shape != z.shape:
        raise RimError("predicted must hold one value for each residual")
    p = k * (h.shape[1] if predicted is None else 3)
    if d > MAX_FEATURES or p > MAX_PARAMETERS or n * max(d, p * p) > MAX_CELLS:
        raise RimError(
            f"{n} rows, {d} features and {p} shift parameters: the limits are {MAX_FEATURES}"
            f" features, {MAX_PARAMETERS} parameters, and {MAX_CELLS:,} for both rows × features"
            " and rows × parameters²"
        )
    names = _names(feature_names, context, d, "feature_names", "f")
    residual_names = _names(residual_names, residuals, k, "residual_names", "residual_")
    angles = (angles,) if isinstance(angles, str) else tuple(angles)
    if unknown := set(angles) - set(names):
        raise RimError(f"angles names {sorted(unknown)}, which are not features")

    if unknown := set(categories) - set(names):
        raise RimError(f"categories names {sorted(unknown)}, which are not features")
    if groups is not None and np.shape(groups) != (n,):
        raise RimError(f"groups must hold one label for each of the {n} rows")

    complete = ~np.isnan(np.hstack([z, h, t, model])).any(axis=1)
    if groups is None:
        kept = slice(None) if complete.all() else complete
        complete[kept] = distinct_rows(x[kept], np.hstack([z, t])[kept])
    if complete.sum() < 2:
        raise RimError("fewer than 2 rows have all of their residuals, regressors and time")
    rows: Any = slice(None)
    if not complete.all() or (t[1:] < t[:-1]).any():
        rows = np.flatnonzero(complete)[np.argsort(t[complete, 0], kind="stable")]
    x, z, h, model, time = x[rows], z[rows], h[rows], model[rows], t[rows, 0]
    stated = robust_covariance(z)[None] if covariance is None else _stack(covariance, n, k, rows)
    variance, coupling = _parts(stated)

    # A feature that rises with the times is the clock, and spells are told in its unit.
    clock = _clock(x, names, time) if times is not None else ""
    if prior is None:
        prior = conventions.feature_prior(names, clock) if times is not None else FeaturePrior()
    prior.check(names)
    prior = replace(prior, clock=prior.clock or clock)
    time = np.arange(float(len(z))) if times is None else time - time[0]
    time = rising(x[:, names.index(prior.clock)] if prior.clock else time)
    gap = max(len(z) // _STEPS, 2)
    smooth = times is not None and moves_smoothly(x[:, [one != prior.clock for one in names]])
    block = gap * float(np.median(np.diff(time))) if smooth else 0.0
    priors = conventions.residual_priors(residual_names, (), DetectSettings())
    unknown_scatter, no_events = np.full_like(z, np.nan), z[:, :0]
    weight, samples = np.ones_like(z) / variance, np.ones(len(z), int)
    schema = Schema(names, residual_names, angles=angles, block=block, categories=categories)
    window = ResidualWindow(
        Blocks(time, samples, x, z, model, weight, unknown_scatter, no_events),
        replace(schema, prior=prior, residual_priors=priors),
        in_order=bool(prior.clock) and times is not None,
        gap=gap,
        outlier=_OUTLIER,
        regressors=h if predicted is None else None,
        coupling=coupling,
    )
    return window, _episodes(window, None if groups is None else np.asarray(groups)[rows])


def _episodes(window: ResidualWindow, groups: Any) -> Ints | None:
    """Numbered in the order in which they start."""
    given, context = groups is not None, window.blocks.context
    if not given:
        told = (*window.schema.categories, window.prior.clock)
        plain = context[:, ~np.isin(window.names, told)] if any(told) else context
        if (column := episode_column(plain)) is None:
            return None
        groups = plain[:, column]
    _, first, labels = np.unique(groups.astype(str), return_index=True, return_inverse=True)
    if given and len(first) < 2:
        raise RimError("groups must hold at least 2 labels")
    matters = len(first) < len(labels) and (given or differ_widely(labels, window.blocks.residual))
    return np.argsort(np.argsort(first))[labels] if matters else None


def _coded(
    context: Any, given: Mapping[str, Sequence[str]]
) -> tuple[Any, dict[str, tuple[str, ...]]]:
    """A DataFrame's text columns as numbers, and the values of all features that are text."""
    context, found = coded(context)
    categories = {name: tuple(values) for name, values in {**found, **given}.items()}
    for name, values in categories.items():
        if len(values) > MAX_CATEGORIES:
            raise RimError(
                f"column {name!r} holds {len(values)} different texts, and the limit is"
                f" {MAX_CATEGORIES}: drop it, or pass it as groups"
            )
    return context, categories


def _clock(context: Floats, names: tuple[str, ...], time: Floats) -> str:
    probe = np.linspace(0, len(time) - 1, min(len(time), 200)).astype(int)
    elapsed = context[probe] - context[0]
    with np.errstate(invalid="ignore"):
        same = np.isclose(elapsed, (time[probe] - time[0])[:, None], atol=1e-6).all(axis=0)
    same &= np.isfinite(context).all(axis=0) & (time[-1] > time[0])
    return names[same.argmax()] if same.any() else ""


def matrix(values: Any, name: str) -> Floats:
    """Numbers as rows and columns; a vector is one column."""
    array = numbers(values, name)
    if array.ndim not in (1, 2) or not array.size:
        raise RimError(f"{name} must have rows and columns, but its shape is {array.shape}")
    return array.reshape(len(array), -1)


def _seconds(times: Any) -> Any:
    """Time stamps as numbers."""
    kind = getattr(getattr(times, "dtype", None), "kind", "")
    if kind in ("m", "M"):
        array = np.asarray(times, f"{kind}8[ns]")
        return np.where(np.isnat(array), np.nan, array.astype(np.int64) / 1e9)
    return times


def _names(
    given: Sequence[str] | None, source: Any, count: int, what: str, prefix: str
) -> tuple[str, ...]:
    if given is None and isinstance(getattr(source, "name", None), str):  # a pandas Series
        given = source.name
    if given is None:
        given = getattr(source, "columns", [f"{prefix}{i}" for i in range(count)])
    names = (given,) if isinstance(given, str) else tuple(map(str, given))
    if len(names) != count:
        raise RimError(f"{what} has {len(names)} names for {count} columns")
    if len(set(names)) < count:
        raise RimError(
            f"{what} must be unique, but {Counter(names).most_common(1)[0][0]!r} repeats"
        )
    return names


def _stack(covariance: Any, n: int, k: int, rows: Any) -> Floats:
    """One covariance matrix for all rows (1, k, k), or one for each."""
    given = numbers(covariance, "covariance")
    if given.shape in ((), (k,)):
        return np.diag(np.broadcast_to(given, k))[None]
    if given.shape == (k, k):
        return given[None]
    if given.shape == (n, k, k) or (k == 1 and given.shape == (n,)):
        return given.reshape(n, k, k)[rows]
    raise RimError(
        f"covariance has shape {given.shape}; give a scalar, ({k}, {k}) or ({n}, {k}, {k})"
    )


def _parts(covariance: Floats) -> tuple[Floats, Floats | None]:
    """The variances and, for several residuals, the inverse of their correlation."""
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    if not (np.isfinite(covariance).all() and (variance > 0).all()):
        raise RimError("covariance must be finite, with positive variances")
    scale = 1 / np.sqrt(variance)
    if covariance.shape[1] == 1:
        return variance, None
    correlation = covariance * scale[:, :, None] * scale[:, None, :]
    symmetric = np.allclose(correlation, correlation.transpose(0, 2, 1), atol=1e-6)
    if not symmetric or np.linalg.eigvalsh(correlation).min() < 1e-10:
        raise RimError("covariance must be symmetric and positive definite")
    return variance, np.linalg.inv(correlation)
