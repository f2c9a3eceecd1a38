"""The physical cause of a RIM, from the pattern of its shift over all residuals.

Each hypothesis says how the wheels' readings, the odometry and the true motion change, up to one
size. One is named only if the data reject every other, so a missing sensor gives no cause.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from rim_detector.arrays import Bools, Floats
from rim_detector.model.motion import AXES, VX, WZ
from rim_detector.model.source import AGAINST_ODOMETRY, WHEEL, axis_of, is_source
from rim_detector.observations import Attribution, RimEvidence

ENCODER, WEAK_WHEEL, DRAG, SLOPE, SLIP = "encoder", "weak_wheel", "drag", "slope", "slip"

_POSE = ("x", "y", "yaw")
_MARGIN = 25.0  # in χ², by which any other cause must fit worse
_LARGEST = 20.0  # a share beyond this is of a motion that hardly took place
_LEAST_FIT = 0.8  # of the χ² that the RIM's own shift, which is free in each residual, explains

_ADVICE = {
    ENCODER: "Check the encoder, cable and coupling of {wheel}. The robot moves as commanded,"
    " so do not correct the commands.",
    WEAK_WHEEL: "Check the motor, driver and bearing of {wheel}, and whether something rubs.",
    DRAG: "Look for soft ground, an uphill ramp, a load or a weak battery."
    " Correct the commands, or plan for the lower speed.",
    SLOPE: "Allow for the slope in the planner, or give the wheels' speed control more authority.",
    SLIP: "Slow down there or avoid it, and trust the odometry less."
    " If the floor has grip, check the tyres and the localisation.",
}


class Hypothesis(NamedTuple):
    """With no `cause`, it is only a rival to the others."""

    cause: str | None
    pattern: Floats  # (a, k) each residual's shift per unit of each axis of the predicted twist
    part: str = ""  # "the left {}", where it is not the whole base
    during: str = ""


def diagnose(evidence: RimEvidence) -> Attribution | None:
    """None where the sensors cannot tell."""
    names, weight = evidence.schema.residuals, evidence.weight
    seen = np.count_nonzero(weight[evidence.inside], axis=0) > len(evidence.inside) / 2
    # Odometry comes first, and is left out only if it echoes the command.
    axes: dict[int, int] = {}
    for name in (*AXES, *AGAINST_ODOMETRY):
        if name in names and seen[names.index(name)]:
            axes.setdefault(axis_of(name), names.index(name))
    axes = dict(sorted(axes.items()))
    if not {VX, WZ} <= {*axes} or seen.sum() == len(axes):
        return None
    complete = weight[:, seen].min(axis=1) > 0
    rows, twist = evidence.inside, evidence.predicted[:, [*axes.values()]]
    if not complete[rows].any():
        return None
    gains = np.linalg.lstsq(twist[complete], evidence.predicted[complete] * seen, rcond=1e-3)[0]
    hypotheses = list(_Kinematics(names, [*axes], gains).hypotheses())

    weight = weight[rows] * seen * complete[rows, None]
    best, size = _clear_best(hypotheses, twist[rows], evidence.own, weight)
    if not best:
        return None
    fitted = size * twist @ best.pattern
    if not _is_borne_out(evidence, fitted[rows], weight):
        return None
    # Wheels of another size or track look the same as slip, but are not bound to a place.
    if best.cause == SLIP and not evidence.is_place:
        return None
    if best.cause == DRAG and is_reversed_on_the_way_back(evidence, fitted, twist[:, 0]):
        best = best._replace(cause=SLOPE)
    return _in_words(best, size)


class _Kinematics:
    """How a change in the wheels or in the motion shows in each residual."""

    def __init__(self, names: tuple[str, ...], axes: list[int], gains: Floats) -> None:
        self._names = names
        self._gains = gains * [is_source(name) for name in names]  # (a, k)
        self._wheels = self._gains * [name.startswith(WHEEL) for name in names]
        self._against = np.isin(names, AGAINST_ODOMETRY)
        self._turn = np.equal(axes, WZ)
        self._measured = np.array([AXES[axis] in names for axis in axes])

    def hypotheses(self) -> Iterator[Hypothesis]:
        none, turn = np.zeros((len(self._turn),) * 2), np.diag(self._turn * 1.0)
        for change in (np.diag(~self._turn * 1.0), np.eye(len(turn))):  # speed alone, or all motion
            yield Hypothesis(DRAG, self._pattern(change, change))
            yield Hypothesis(SLIP, self._pattern(none, change))
            yield Hypothesis(None, self._pattern(change, change * turn))  # the speed is misread
        yield Hypothesis(SLIP, self._pattern(none, turn), during=" in turns")

        to_twist = np.linalg.pinv(self._wheels, rcond=1e-3)
        for part, chosen in self._parts():
            wheels = self._wheels * chosen
            change = wheels @ to_twist
            yield Hypothesis(ENCODER, self._pattern(change, none, wheels), part)
            # Some odometry takes its yaw rate from the gyro.
            yield Hypothesis(ENCODER, self._pattern(change * ~self._turn, none, wheels), part)
            yield Hypothesis(SLIP, self._pattern(none, change), part)
            # Of four wheels that all grip, the other three push the weak one along.
            change = change * (wheels**2).sum() / (change @ self._wheels * wheels).sum()
            yield Hypothesis(WEAK_WHEEL, self._pattern(change, change), part)

    def _pattern(self, odometry: Floats, motion: Floats, wheels: Floats | None = None) -> Floats:
        """From (a, a) changes of the twist. Unless given, the wheels agree with the odometry."""
        pattern = odometry @ self._gains
        if wheels is not None:
            pattern = np.where(self._wheels.any(axis=0), wheels, pattern)
        return np.where(self._against, (motion - odometry * self._measured) @ self._gains, pattern)

    def _parts(self) -> Iterator[tuple[str, Bools]]:
        """Each side, and each wheel of a side that has several."""
        (lever,) = self._wheels[self._turn]
        if not lever.min() < 0 < lever.max():  # it never turned, or one side has no readings
            return
        for side, wheels in (("left", lever < 0), ("right", lever > 0)):
            if wheels.sum() == 1:
                yield f"the {side} {{}}", wheels
            elif wheels.any():
                yield f"each {side} {{}}", wheels
                for index in np.flatnonzero(wheels):
                    joint = self._names[index].removeprefix(WHEEL)
                    yield f"the {side} {{}} ({joint})", np.arange(len(wheels)) == index


def _clear_best(
    hypotheses: list[Hypothesis], twist: Floats, residual: Floats, weight: Floats
) -> tuple[Hypothesis | None, float]:
    """The one that fits clearly best by least squares, if any, and its size."""
    patterns = np.array([one.pattern for one in hypotheses])
    moments = (weight.T[:, None] * twist.T) @ twist
    gram = np.tensordot(np.einsum("hak,kab->hbk", patterns, moments), patterns, ((1, 2), (1, 2)))
    s1 = np.tensordot(patterns, twist.T @ (weight * residual))
    size = s1 / (np.diag(gram) + 1e-300)
    explained = size * s1
    index = int(explained.argmax())
    best = hypotheses[index]
    rivals = [(one.cause, one.part) != (best.cause, best.part) for one in hypotheses]
    # A mix of two causes lies between their fits. It must be in the quarter next to the best.
    apart = explained[index] + explained - 2 * size[index] * size * gram[index]
    clear = explained[index] - explained > np.maximum(_MARGIN, apart / 2)
    return best if clear[rivals].all() else None, float(size[index])


def _is_borne_out(evidence: RimEvidence, fitted: Floats, weight: Floats) -> bool:
    """Whether a pattern explains most of the RIM, and not just one sensor that may be wrong."""
    own, free = evidence.own, evidence.shift
    s1, s2 = (weight * fitted * own).sum(axis=0), (weight * fitted**2).sum(axis=0)
    without = ([one != name for one in evidence.schema.residuals] for name in ("gyro_wz", "loc_wz"))
    shared = all(s1[rest].sum() > np.sqrt(_MARGIN * s2[rest].sum()) for rest in without)
    return shared and s1.sum() > _LEAST_FIT * (weight * free * (2 * own - free)).sum()


def is_reversed_on_the_way_back(evidence: RimEvidence, shift: Floats, speed: Floats) -> bool:
    """Whether the same floor, driven the other way, clearly shows the opposite of `shift`."""
    features = evidence.schema.features
    if not {*_POSE} <= {*features}:
        return False
    pose = evidence.context[:, [features.index(name) for name in _POSE]]
    known = np.isfinite(pose.sum(axis=1))
    inside = evidence.inside[known[evidence.inside]]
    course = np.exp(1j * np.where(known, pose[:, 2], 0)) * np.sign(speed) * known
    back = np.flatnonzero((course * course[inside].sum().conjugate()).real < -len(inside) / 2)
    if not len(back):
        return False
    distance, _ = cKDTree(pose[inside, :2]).query(pose[back, :2])
    back = back[distance < evidence.schema.feature_prior.lane]
    weighted = -evidence.weight[back] * shift[back]
    s1, s2 = (weighted * evidence.residual[back]).sum(), -(weighted * shift[back]).sum()
    return bool(s1 > s2 / 3 and s1**2 > _MARGIN * s2)


def _in_words(best: Hypothesis, size: float) -> Attribution | None:
    cause, amount = best.cause, f"{abs(size):.0%}"
    wheel, encoder = (best.part.replace("{}", noun, 1) for noun in ("wheel", "encoder"))
    if cause is None or not -_LARGEST < size < _LARGEST * (cause in (ENCODER, SLOPE)):
        return None
    effect = {
        ENCODER: f"{encoder} reads {amount} {'high' if size > 0 else 'low'}",
        WEAK_WHEEL: f"{wheel} runs {amount} slower than commanded",
        DRAG: f"the wheels run {amount} slower than commanded",
        SLOPE: f"a slope makes it {amount} {'faster downhill' if size > 0 else 'slower uphill'}",
        SLIP: f"{wheel} slips by {amount}" if wheel else f"the wheels slip by {amount}",
    }[cause]
    return Attribution(cause, effect + best.during, _ADVICE[cause].format(wheel=wheel))


def contradicts_odometry(residuals: tuple[str, ...], shift: Floats, shift_sd: Floats) -> bool:
    """Whether the gyro or localisation denies most of a clear shift in the odometry."""
    pairs = (
        (residuals.index(AXES[axis_of(name)]), residuals.index(name))
        for name in AGAINST_ODOMETRY
        if {name, AXES[axis_of(name)]} <= {*residuals}
    )
    return any(
        shift[odometry] ** 2 > _MARGIN * shift_sd[odometry] ** 2
        and abs(shift[odometry] + shift[other]) < abs(shift[odometry]) / 2
        for odometry, other in pairs
    )
