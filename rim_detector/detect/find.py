"""`find_rims`: every significant RIM of a table, one for each fault."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from rim_detector.arrays import numbers
from rim_detector.detect.monte_carlo import MonteCarloTest
from rim_detector.detect.replicates import BATCH, Simulator
from rim_detector.detect.rim import Rim
from rim_detector.detect.table import table_window
from rim_detector.detect.table_fit import TableFit
from rim_detector.errors import RimError
from rim_detector.prior import FeaturePrior

MAX_RIMS = 12
MIN_SERIES_ROWS = 32


def find_rims(
    context: Any,
    residuals: Any,
    covariance: Any = None,
    feature_names: Sequence[str] | None = None,
    alpha: float | None = 0.05,
    seed: int = 0,
    *,
    times: Any = None,
    regressors: Any = None,
    predicted: Any = None,
    prior: FeaturePrior | None = None,
    angles: Sequence[str] = (),
    min_shift: Any = 0.0,
    residual_names: Sequence[str] | None = None,
    threads: int | None = None,
    progress: Callable[[], object] | None = None,
) -> list[Rim]:
    """The regions of `context` in which `residuals` are shifted from zero, strongest first.

    This is FS-RIM (Mendoza, Simmons and Veloso, 2016); docs/search.md lists the departures.

    Args:
        context: (n, d) array or DataFrame. NaN and infinite values are missing.
        residuals: (n,) or (n, k), measured minus predicted. Rows with a NaN are skipped.
        covariance: of the residuals; a scalar, (k, k) or (n, k, k). Estimated if left out.
        feature_names: one for each column; by default a DataFrame's, or "f0", "f1", ...
        alpha: the chance of any RIM in a table with no fault. None skips the test, and returns
            only the best region.
        seed: the same input and seed give the same result, on any number of threads.
        times: (n,). Says that the rows are a time series, whose noise may be correlated.
        regressors: (n,) or (n, r). Shifts are multiples of these instead of constants.
        predicted: like `residuals`. A shift may then be in proportion to it, as in "5% slower".
        prior: which features to prefer. By default a time series prefers place and commands.
        angles: the features that are angles in radians.
        min_shift: scalar or (k,). A RIM is left out unless a residual's shift is clearly larger.
        residual_names: for the sentences.
        threads: for the test; by default one for each core, up to 8.
        progress: called after each search. How many there will be is not known beforehand.

    Raises:
        RimError: on bad input, naming the cause.
    """
    window = table_window(
        context,
        residuals,
        covariance,
        feature_names,
        residual_names,
        times,
        regressors,
        predicted,
        angles,
        prior,
    )
    smallest = numbers(min_shift, "min_shift")
    if smallest.shape not in ((), window.blocks.residual.shape[1:]) or not (smallest >= 0).all():
        raise RimError("min_shift must be 0 or more: one value, or one for each residual")
    if alpha is not None and not 1e-9 <= alpha < 1:
        raise RimError(f"alpha must be between 1e-9 and 1, or None, not {alpha}")
    if not (isinstance(seed, int | np.integer) and seed >= 0) or (
        threads is not None and threads < 1
    ):
        raise RimError("seed must be a whole number from 0, and threads from 1")
    if times is not None and len(window) < MIN_SERIES_ROWS:
        raise RimError(f"a time series needs at least {MIN_SERIES_ROWS} rows to show its noise")

    test_type = MonteCarloTest
    if times is not None:
        from rim_detector.detect.series import SeriesTest  # scipy.signal is slow to import

        test_type = SeriesTest
    fit = TableFit(window, test_type, covariance is not None, seed)
    report = progress or (lambda: None)
    with ThreadPoolExecutor(min(threads or _cores(), BATCH)) as pool:
        simulator = Simulator(pool, seed, report)
        for _ in range(2 * MAX_RIMS):
            test = fit.search()
            report()
            if fit.sets_aside(test.fit):
                continue
            p = None if alpha is None else test.p_value(alpha, simulator)
            if alpha is not None and p is not None and p > alpha:
                break
            fit.add(test, p)
            if alpha is None or len(fit) >= MAX_RIMS:
                break
    rims = fit.rims()
    if not smallest.any():
        return rims
    return [rim for rim in rims if (fit.size(rim) - 1.645 * rim.shift_sd > smallest).any()]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
