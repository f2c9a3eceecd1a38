"""The offline method: fit an HMM to a whole run, and compare it with the nominal one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior.features import Samples
from rim_detector.behavior.fitting import Prior, expect, maximise
from rim_detector.behavior.hellinger import (
    Unrolled,
    emission_distances,
    hellinger_squared,
    matched,
    unroll,
)
from rim_detector.behavior.hmm import HMM
from rim_detector.behavior.model import BehaviorModel, combine
from rim_detector.behavior.monitor import Monitor
from rim_detector.behavior.window import PRIOR_WEIGHT
from rim_detector.errors import RimError

_LASTING = 0.1


@dataclass(frozen=True, eq=False)
class Comparison:
    distance: float  # in [0, 1]: H² of `score`
    threshold: float  # on `distance`
    score: float  # the weighted Bhattacharyya distance, which has no upper bound
    observed: HMM  # its states are matched to the nominal ones
    occupancy: Floats  # (K,) the share of the run in each state
    shares: Floats  # (K, d + 1) of the score, by state and term; they add up to 1
    paper: Unrolled
    in_alarm: float  # the share of its windows

    @property
    def anomalous(self) -> bool:
        """The whole run's distance dilutes a fault in a part of it, so lasting alarms count too."""
        return self.distance > self.threshold or self.in_alarm > _LASTING


def adapt(nominal: HMM, runs: Sequence[Floats]) -> HMM:
    """The observed HMM. One EM step from the nominal one, which is also its prior.

    States that the run never met stay as they were. More steps let states wander off to fit the
    route, and then healthy runs differ more.
    """
    return maximise(expect(nominal, runs), Prior(nominal, PRIOR_WEIGHT))


def state_terms(nominal: HMM, observed: HMM, runs: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The run's share in each state, and (K, d + 1) terms that are weighted by it."""
    counts = expect(observed, runs)
    visits = counts.starts + counts.transitions.sum(axis=0)
    occupancy = visits / visits.sum()
    emissions = np.einsum("kkf->kf", emission_distances(nominal, observed, one_sided=True))
    transitions = -np.log(np.sqrt(nominal.transitions * observed.transitions).sum(axis=1))
    return occupancy, occupancy[:, None] * np.column_stack([emissions, transitions]).clip(0)


def compare(model: BehaviorModel, samples: Samples, margin: float) -> Comparison:
    """Judge a run's samples. A short run is allowed more, as it evens out less."""
    values = samples.values
    if len(values) < model.window:
        raise RimError(f"the run has {len(values)} samples; the model needs {model.window}")
    runs = [model.standardised(values)]
    observed = matched(model.hmm, adapt(model.hmm, runs))
    occupancy, terms = state_terms(model.hmm, observed, runs)
    total = terms.sum(axis=0)
    score, shares = combine(total, model.weights)
    return Comparison(
        distance=float(hellinger_squared(score)),
        threshold=float(hellinger_squared(margin * model.peak(len(values)))),
        score=float(score),
        observed=observed,
        occupancy=occupancy,
        shares=shares * terms / np.maximum(total, 1e-300),
        paper=unroll(model.hmm, observed),
        in_alarm=float(Monitor(model, margin).add(samples).alarm.mean()),
    )
