"""The simulated threshold: a p-value from searches of tables that have no fault."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cache

import numpy as np

from rim_detector.arrays import Floats

BATCH = 8  # most replicates between decisions, which do not depend on the threads
SMALLEST_P = 1e-12
_FIRST = 2  # replicates
_FITTED = 24  # replicates, from which the scale of the tail is estimated
_CLEAR = 25  # an extrapolated p-value ends the test when it is this many times below alpha


class Simulator:
    """Runs null searches on a pool of threads, each with a random stream of its own."""

    def __init__(self, pool: Executor, seed: int, progress: Callable[[], object]) -> None:
        self._pool, self.seed, self.progress = pool, seed, progress
        self._streams = np.random.SeedSequence(seed)
        self.normal_scores: dict[int, list[float]] = defaultdict(list)  # by number of rows

    def p_value(
        self,
        observed: float,
        replicate: Callable[[np.random.Generator], float],
        alpha: float,
        scores: list[float],
        ranks: int,
    ) -> float:
        """The chance that `replicate` reaches `observed`. Adds to the `scores` it gave before.

        Clear cases stop early. Close ones must be among the first `ranks` of `ranks / alpha`,
        which assumes nothing (Besag and Clifford, 1991).
        """
        most = int(np.clip(math.ceil(ranks / alpha), 20 * ranks, 1200))
        while True:
            count, above = len(scores), sum(score >= observed for score in scores)
            p = (above + 1) / (count + 1)
            if not above and count:
                p = min(p, gumbel_tail(observed, np.array(scores)))
            hopeless = above + 1 > alpha * (most + 1) or _binomial_tail(above, count, alpha) < 0.02
            if count >= most or (above and hopeless) or p < alpha / _CLEAR:
                return p
            batch = min(max(count, _FIRST), BATCH, most - count)
            streams = map(np.random.default_rng, self._streams.spawn(batch))
            for score in self._pool.map(replicate, streams):
                scores.append(score)
                self.progress()


def gumbel_tail(observed: float, scores: Floats) -> float:
    """The chance that one more maximum reaches `observed`, if maxima are Gumbel.

    It averages over the errors that so few scores leave in the fitted location and scale. Too few
    for a scale are given one that is about three times what noise shows.
    """
    if len(scores) < _FITTED:
        scale = 2 + max(scores.mean(), 0) / 4
        share = np.exp(-np.logaddexp.reduce((observed - scores) / scale))
        return max(float(-np.expm1(-len(scores) * np.log1p(share))), SMALLEST_P)
    if not scores.std() > 0:
        return 1.0
    means, deviations = _gumbel_samples(len(scores))
    level = means + deviations * (observed - scores.mean()) / scores.std()
    return max(float(np.mean(-np.expm1(-np.exp(-level)))), SMALLEST_P)


@cache
def _gumbel_samples(count: int) -> tuple[Floats, Floats]:
    samples = np.random.default_rng(count).gumbel(size=(2000, count))
    return samples.mean(axis=1), samples.std(axis=1)


def _binomial_tail(at_least: int, trials: int, chance: float) -> float:
    terms = (
        math.comb(trials, i) * chance**i * (1 - chance) ** (trials - i) for i in range(at_least)
    )
    return 1 - sum(terms)
