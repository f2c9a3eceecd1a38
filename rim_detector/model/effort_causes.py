"""The physical cause of a RIM, on a robot that also reports its effort."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.model import causes
from rim_detector.model.conventions import EFFORT_WORDS
from rim_detector.model.effort import EFFORT_UNITS
from rim_detector.model.motion import AXES, VX
from rim_detector.observations import Attribution, RimEvidence

_LARGEST_SHARE = 9.0  # beyond it the usual effort is next to nothing, and an amount says more
_LEADS = 4.0  # times the χ² of any other residual
_PITCH, _LEVEL = "pitch", 0.03  # rad; less may be how the IMU is mounted
_ADVICE = {
    causes.DRAG: "Look for carpet or soft ground, an uphill ramp, a load, or a wheel that rubs."
    " The battery drains faster, and the motors have less in reserve.",
    causes.SLOPE: "Allow for the slope in the planner, and check that the motors can climb and"
    " brake on it under a full load.",
}


def diagnose(evidence: RimEvidence) -> Attribution | None:
    """The speeds tell more causes apart, so the effort only adds to drag, or to no cause."""
    speeds = np.isin(evidence.schema.residuals, [*EFFORT_UNITS], invert=True)
    if speeds.all():
        return causes.diagnose(evidence)
    names = tuple(name for name in evidence.schema.residuals if name not in EFFORT_UNITS)
    arrays = ("predicted", "residual", "weight", "shift", "own")
    without = evidence._replace(
        schema=replace(evidence.schema, residuals=names),
        **{name: getattr(evidence, name)[:, speeds] for name in arrays},
    )
    speed, effort = causes.diagnose(without), _from_effort(evidence, int(speeds.argmin()))
    if speed and effort and speed.cause == causes.DRAG and effort.cause:
        return effort._replace(effect=f"{effort.effect} and {speed.effect}")
    return speed or effort


def _from_effort(evidence: RimEvidence, column: int) -> Attribution | None:
    rows, name = evidence.inside, evidence.schema.residuals[column]
    weight = evidence.weight[rows]
    strength = (weight * evidence.shift**2).sum(axis=0)
    if strength[column] <= _LEADS * np.delete(strength, column).max(initial=0.0):
        return None
    shift, needed = (
        float(np.average(one[:, column], weights=weight[:, column]))
        for one in (evidence.shift, evidence.predicted[rows])
    )
    if 4 * shift**2 * weight[:, column].sum() < strength[column]:  # it changes sign inside
        return None
    if -needed < shift < _LARGEST_SHARE * needed and needed > 0:
        amount = f"{float(f'{100 * abs(shift) / needed:.2g}'):g}%"
    else:
        amount = f"{float(f'{abs(shift):.2g}'):g} {EFFORT_UNITS[name]}"
    words = EFFORT_WORDS[name][shift > 0]
    cause = causes.SLOPE if _is_slope(evidence, column, shift) else causes.DRAG if shift > 0 else ""
    return Attribution(cause or None, words.format(amount), _ADVICE.get(cause, ""))


def _is_slope(evidence: RimEvidence, column: int, shift: float) -> bool:
    names = evidence.schema.residuals
    if AXES[VX] not in names:
        return False
    speed, features = evidence.predicted[:, names.index(AXES[VX])], evidence.schema.features
    if _PITCH in features:  # which is positive nose down
        climb = (-evidence.context[:, features.index(_PITCH)] * np.sign(speed))[evidence.inside]
        if np.mean(climb * np.sign(shift) > _LEVEL) > 0.5:
            return True
    pattern = np.zeros_like(evidence.predicted)
    pattern[:, column] = shift
    return causes.is_reversed_on_the_way_back(evidence, pattern, speed)
