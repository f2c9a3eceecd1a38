"""`find_rims`: every significant RIM of a table, one for each fault."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rim_detector.arrays import Floats, numbers
from rim_detector.detect.episodes import Episodes
from rim_detector.detect.kinds.delay import LAGS, DelayWindow
from rim_detector.detect.kinds.outcomes import BernoulliTest, OutcomeWindow
from rim_detector.detect.kinds.spread import SpreadWindow
from rim_detector.detect.monte_carlo import MonteCarloTest, ShuffleTest, TwoPointTest
from rim_detector.detect.replicates import BATCH, Simulator
from rim_detector.detect.rim import Kind, Rim
from rim_detector.detect.series import MIN_ROWS, DependentTest, Series
from rim_detector.detect.table import table_window
from rim_detector.detect.table_fit import TableFit, Test
from rim_detector.detect.window import ResidualWindow
from rim_detector.errors import RimError
from rim_detector.prior import FeaturePrior


def find_rims(
    context: Any,
    residuals: Any = None,
    covariance: Any = None,
    feature_names: Sequence[str] | None = None,
    alpha: float | None = 0.05,
    seed: int = 0,
    *,
    outcomes: Any = None,
    kinds: Sequence[str] = (Kind.SHIFT,),
    times: Any = None,
    groups: Any = None,
    categories: Mapping[str, Sequence[str]] | None = None,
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
        context: (n, d) array or DataFrame. NaN and infinite values are missing. Text is a category.
        residuals: (n,) or (n, k), measured minus predicted. Rows with a NaN are skipped.
        covariance: of the residuals; a scalar, (k, k) or (n, k, k). Estimated if left out.
        feature_names: one for each column; by default a DataFrame's, or "f0", "f1", ...
        alpha: the chance of any RIM in a table with no fault. None skips the test, and returns
            only the best region.
        seed: the same input and seed give the same result, on any number of threads.
        outcomes: (n,) of 0 and 1, instead of residuals. `predicted` is then their probability.
        kinds: any of "shift", "spread" and "delay". They share `alpha`.
        groups: (n,) labels. Says that the rows of one episode are not independent.
        categories: the values of features whose column holds their `category_code`s.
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
    if (residuals is None) == (outcomes is None):
        raise RimError("give either residuals or outcomes")
    if outcomes is not None and not (covariance is None and regressors is None):
        raise RimError("outcomes take no covariance and no regressors")
    if outcomes is not None and residual_names is None and not getattr(outcomes, "name", None):
        residual_names = ["outcome"]
    window, episodes = table_window(
        context,
        residuals if outcomes is None else outcomes,
        covariance,
        feature_names,
        residual_names,
        times,
        regressors,
        predicted,
        angles,
        prior,
        categories,
        groups,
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
    if times is not None and len(window) < MIN_ROWS:
        raise RimError(f"a time series needs at least {MIN_ROWS} rows to show its noise")

    kinds = (kinds,) if isinstance(kinds, str) else kinds
    if not kinds or any(kind not in list(Kind) for kind in kinds):
        raise RimError(f"kinds must be some of {', '.join(kind.value for kind in Kind)}")

    dependent = None
    if episodes is not None:
        dependent = partial(DependentTest, partial(Episodes, episodes, times is not None))
    elif times is not None:
        dependent = partial(DependentTest, Series)
    with ThreadPoolExecutor(min(threads or _cores(), BATCH)) as pool:
        simulator = Simulator(pool, seed, progress or (lambda: None))
        if outcomes is None:
            wanted, stated = _applicable(kinds, window, times is not None), covariance is not None
            rims = _of_residuals(window, wanted, stated, smallest, dependent, alpha, simulator)
        else:
            rims = _of_outcomes(window, predicted is not None, dependent, alpha, simulator)
    return [replace(rim, id=id) for id, rim in enumerate(rims, 1)]


def _applicable(kinds: Sequence[str], window: ResidualWindow, timed: bool) -> list[Kind]:
    """Those of `kinds` that these residuals can show, in the order in which they are sought."""
    can_be_late = timed and window.blocks.predicted.any()
    possible = [Kind.SHIFT, *([Kind.DELAY] if can_be_late else []), Kind.SPREAD]
    if not (wanted := [kind for kind in possible if kind in kinds]):
        raise RimError("events need outcomes, and a delay needs times and predicted")
    return wanted


def _of_residuals(
    window: ResidualWindow,
    kinds: list[Kind],
    stated: bool,
    smallest: Floats,
    dependent: Test | None,
    alpha: float | None,
    simulator: Simulator,
) -> list[Rim]:
    blocks, seed = window.blocks, simulator.seed
    two_point = TwoPointTest.applies(blocks.residual)

    def run(fit: TableFit, kind: Kind, tries: int = 1) -> list[Rim]:
        share = kind.share / sum(one.share for one in kinds) / tries
        fit.run(alpha and alpha * share, simulator)
        return [replace(r, p_value=r.p_value and min(r.p_value / share, 1.0)) for r in fit.rims()]

    def in_turn(order: list[Kind]) -> list[Rim]:
        """Each kind is sought in what the kinds before it leave."""
        left, taken, rims = blocks.residual.copy(), np.zeros(len(window), bool), []
        for kind in order:
            rest = replace(window, blocks=replace(blocks, residual=left))
            if kind is Kind.SHIFT:
                test = partial(TwoPointTest, blocks.residual) if two_point else MonteCarloTest
                fit = TableFit(rest, dependent or test, seed, stated)
                rims += [rim for rim in run(fit, kind) if _is_large(fit, rim, smallest)]
                left, taken = left - fit.shifts, taken | fit.taken
            elif kind is Kind.DELAY and dependent:
                fit = TableFit(delay := DelayWindow.of_rows(rest), dependent, seed)
                rims += run(fit, kind, len(LAGS))
                left[:, delay.columns_used] -= fit.shifts
                taken |= fit.taken
            # The spread of outcomes follows from their probability.
            elif kind is Kind.SPREAD and not two_point and np.count_nonzero(~taken) >= MIN_ROWS:
                spread = SpreadWindow.of_rows(rest, ~taken)
                fit = TableFit(spread, dependent or ShuffleTest, seed, relative=True, taken=taken)
                rims += run(fit, kind)
        return sorted(rims, key=lambda rim: list(Kind).index(rim.kind))

    rims = in_turn(kinds)
    if {Kind.SHIFT, Kind.DELAY} <= {rim.kind for rim in rims}:
        # Either can pass for pieces of the other, so the account with fewer RIMs is taken.
        rims = min(rims, in_turn([Kind.DELAY, Kind.SHIFT, *kinds[2:]]), key=len)
    return rims


def _is_large(fit: TableFit, rim: Rim, smallest: Floats) -> bool:
    return not smallest.any() or bool((fit.size(rim) - 1.645 * rim.shift_sd > smallest).any())


def _of_outcomes(
    window: ResidualWindow,
    stated: bool,
    dependent: Test | None,
    alpha: float | None,
    simulator: Simulator,
) -> list[Rim]:
    outcome, chance = window.blocks.residual, window.blocks.predicted
    if outcome.shape[1] != 1 or not np.isin(outcome, (0, 1)).all():
        raise RimError("outcomes must be one column of 0 and 1, with NaN for what is missing")
    if chance.min() < 0 or chance.max() > 1:
        raise RimError("with outcomes, predicted must be a probability from 0 to 1")
    scores = OutcomeWindow.of(window, stated)
    test = dependent or partial(BernoulliTest, scores)
    fit = TableFit(scores, test, simulator.seed, stated=True, relative=not stated)
    fit.run(alpha, simulator)
    return fit.rims()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
