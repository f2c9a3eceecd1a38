"""States and differences, in words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior.comparison import Comparison
from rim_detector.behavior.hmm import HMM
from rim_detector.behavior.model import BehaviorModel
from rim_detector.model.describe import in_words

_KINDS = {"": "{}", "error": "{} against its command", "jerk": "the unsteadiness of {}"}
_DISTINCT = 0.7  # SDs from the overall mean at which a feature marks a state
_WORTH_TELLING = 0.03  # of the score


class Difference(NamedTuple):
    state: int
    term: str
    share: float
    text: str


def state_names(model: BehaviorModel) -> list[str]:
    """What the robot is doing in each state, to follow "while". Names may repeat."""
    return [_state_name(model, means) for means in model.hmm.means]


def main_shares(model: BehaviorModel, shares: Floats) -> str:
    """The largest of a score's shares, such as "wz_error 81%, wz_jerk 12%"."""
    largest = [term for term in np.argsort(-shares)[:3] if shares[term] >= _WORTH_TELLING]
    return ", ".join(f"{model.term_names[term]} {shares[term]:.0%}" for term in largest)


def differences(model: BehaviorModel, comparison: Comparison) -> list[Difference]:
    """The parts of the distance that are worth telling, largest first."""
    names, shares, found = state_names(model), comparison.shares, []
    for state, term in np.argwhere(shares >= _WORTH_TELLING).tolist():
        if term < len(model.features):
            what = _emission(model, comparison.observed, state, term)
        else:
            what = _transition(model.hmm, comparison.observed, state, names)
        text = f"while {names[state]} (state {state}), {what}"
        found.append(Difference(state, model.term_names[term], float(shares[state, term]), text))
    return sorted(found, key=lambda difference: -difference.share)


def _state_name(model: BehaviorModel, means: Floats) -> str:
    values = dict(zip(model.names, model.center + model.scale * means, strict=True))
    marks = dict(zip(model.names, means, strict=True))
    if model.features[0].kind == "motion" and {"vx", "wz"} <= marks.keys():
        if abs(values["wz"]) > _DISTINCT * model.scale[model.names.index("wz")]:
            return "turning left" if values["wz"] > 0 else "turning right"
        if marks.get("vx_jerk", 0) > _DISTINCT:
            return "changing speed"
        if values["vx"] < 0:
            return "reversing"
        return "driving slowly" if marks["vx"] < -_DISTINCT else "cruising"
    ranked = sorted(marks.items(), key=lambda mark: -abs(mark[1]))[:2]
    words = [f"{name} is {'high' if z > 0 else 'low'}" for name, z in ranked if abs(z) > _DISTINCT]
    return " and ".join(words) or "all is near its average"


def _emission(model: BehaviorModel, observed: HMM, state: int, term: int) -> str:
    feature, pair = model.features[term], (observed, model.hmm)
    means = np.array([model.center + model.scale * hmm.means[state] for hmm in pair])
    sd, usual_sd = (model.scale[term] * hmm.variances[state, term] ** 0.5 for hmm in pair)
    label, sign = feature.name, 1
    if feature.kind == "motion":
        axis, _, kind = feature.name.partition("_")
        label = _KINDS[kind].format(in_words(axis))
        if kind != "jerk" and axis in model.names:
            # Counted in the direction of the motion, so that a weaker right turn is lower too.
            base = model.names.index(axis)
            sign = -1 if means[1, base] < -_DISTINCT * model.scale[base] else 1
    mean, usual = sign * means[:, term]
    if sd - usual_sd > abs(mean - usual):
        return f"{label} varies more (SD {sd:.3g}, usually {usual_sd:.3g})"
    return f"{label} is {'higher' if mean > usual else 'lower'} ({mean:.3g}, usually {usual:.3g})"


def _transition(nominal: HMM, observed: HMM, state: int, names: list[str]) -> str:
    row, usual = observed.transitions[state], nominal.transitions[state]
    to = int(np.abs(np.sqrt(row) - np.sqrt(usual)).argmax())
    move = "staying" if to == state else f"a change to state {to}, {names[to]},"
    way = "more" if row[to] > usual[to] else "less"
    return f"{move} is {way} likely ({row[to]:.1%} a sample, usually {usual[to]:.1%})"
