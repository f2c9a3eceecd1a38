"""What `find_rims` is given, checked and put in one form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.search.noise import robust_covariance

MAX_FEATURES = 10_000
MAX_CELLS = 200_000_000  # of the context, and of the rows' information matrices
MAX_PARAMETERS = 64
_LARGEST = 1e100  # squares of sums must stay finite


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that have residuals, in time order if there is one."""

    context: Floats  # (n, d)
    names: tuple[str, ...]
    residual_names: tuple[str, ...]
    regressors: Floats  # (n, r)
    white: Floats  # (n, k) residuals, with unit covariance
    design: Floats  # (n, k, k·r) what each shift parameter adds to `white`


def make_table(
    context: Any,
    residuals: Any,
    covariance: Any,
    feature_names: Sequence[str] | None,
    residual_names: Sequence[str] | None,
    times: Any,
    regressors: Any,
) -> Table:
    x, z = matrix(context, "context"), matrix(residuals, "residuals")
    (n, d), k = x.shape, z.shape[1]
    h = np.ones((n, 1)) if regressors is None else matrix(regressors, "regressors")
    t = np.zeros((n, 1)) if times is None else matrix(_seconds(times), "times")
    for name, array in (("residuals", z), ("regressors", h), ("times", t)):
        if len(array) != n:
            raise RimError(f"context has {n} rows, but {name} has {len(array)}")
        if (np.abs(array) > _LARGEST).any():
            raise RimError(f"{name} holds infinite or huge values; use NaN for what is missing")
    if t.shape[1] != 1:
        raise RimError("times must hold one value per row")
    p = k * h.shape[1]
    if d > MAX_FEATURES or p > MAX_PARAMETERS or n * max(d, p * p) > MAX_CELLS:
        raise RimError(
            f"{n} rows, {d} features and {p} shift parameters: the limits are {MAX_FEATURES}"
            f" features, {MAX_PARAMETERS} parameters, and {MAX_CELLS:,} for both rows × features"
            " and rows × parameters²"
        )
    names = _names(feature_names, context, d, "feature_names", "f")
    residual_names = _names(residual_names, residuals, k, "residual_names", "residual_")

    complete = ~(np.isnan(z).any(axis=1) | np.isnan(h).any(axis=1) | np.isnan(t[:, 0]))
    if complete.sum() < 2:
        raise RimError("fewer than 2 rows have all of their residuals, regressors and time")
    rows: Any = slice(None)
    if not complete.all() or (t[1:] < t[:-1]).any():
        rows = np.flatnonzero(complete)[np.argsort(t[complete, 0], kind="stable")]
    x, z, h = x[rows], z[rows], h[rows]
    stated = robust_covariance(z)[None] if covariance is None else _stack(covariance, n, k, rows)
    whiten = _whitening(stated)
    white = np.einsum("...ij,...j->...i", whiten, z)
    design = (whiten[:, :, :, None] * h[:, None, None, :]).reshape(len(z), k, p)
    return Table(x, names, residual_names, h, white, design)


def matrix(values: Any, name: str) -> Floats:
    """Numbers as rows and columns; a vector is one column."""
    array = numbers(values, name)
    if array.ndim not in (1, 2) or not array.size:
        raise RimError(f"{name} must have rows and columns, but its shape is {array.shape}")
    return array.reshape(len(array), -1)


def numbers(values: Any, name: str) -> Floats:
    try:
        if hasattr(values, "isna"):  # pandas, whose own missing value is not a float
            values = values.astype(float)
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise RimError(f"{name} must hold only real numbers: {error}") from error


def _seconds(times: Any) -> Any:
    """Time stamps as numbers. Only their order is used."""
    kind = getattr(getattr(times, "dtype", None), "kind", "")
    if kind in ("m", "M"):
        array = np.asarray(times, f"{kind}8[ns]")
        return np.where(np.isnat(array), np.nan, array.astype(np.int64))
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


def _whitening(covariance: Floats) -> Floats:
    """W with WᵀW = Σ⁻¹."""
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    if not (np.isfinite(covariance).all() and (variance > 0).all()):
        raise RimError("covariance must be finite, with positive variances")
    scale = 1 / np.sqrt(variance)
    if covariance.shape[1] == 1:
        return scale[:, :, None]
    correlation = covariance * scale[:, :, None] * scale[:, None, :]
    symmetric = np.allclose(correlation, correlation.transpose(0, 2, 1), atol=1e-6)
    if not symmetric or np.linalg.eigvalsh(correlation).min() < 1e-10:
        raise RimError("covariance must be symmetric and positive definite")
    return np.linalg.inv(np.linalg.cholesky(correlation)) * scale[:, None, :]
