"""What a planner asks: am I in a RIM there, what will happen, and what should I command?

A context maps feature names to numbers or texts, or to arrays that broadcast together: one pose, a
trajectory, or a batch of rollouts. Answers have that shape, written `...` below.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.errors import RimError
from rim_detector.model.causes import ENCODER, contradicts_odometry
from rim_detector.observations import State
from rim_detector.region import category_code

Values = Mapping[str, ArrayLike]

# A robot that reaches less of its command than this is blocked, and pushing harder is no cure.
_LEAST_RESPONSE = 0.5


class Membership(IntEnum):
    OUTSIDE = 0
    MAY_APPLY = 1  # the context lacks one of the RIM's features, or is in another frame
    INSIDE = 2


@dataclass(frozen=True, eq=False)
class Answer:
    """How contexts stand to each of r RIMs."""

    ids: tuple[int, ...]
    membership: Ints  # (..., r) of Membership
    state: State

    @property
    def inside(self) -> tuple[int, ...]:
        """The ids of the RIMs that contain any of the contexts."""
        return self._ids_with(Membership.INSIDE)

    @property
    def may_apply(self) -> tuple[int, ...]:
        """The ids of the RIMs that cannot be ruled in or out for some context."""
        return self._ids_with(Membership.MAY_APPLY)

    @property
    def clear(self) -> Bools:
        """(...) Whether the nominal model holds. Never while the detector is not watching."""
        return (self.membership == Membership.OUTSIDE).all(axis=-1) & (self.state == State.WATCHING)

    def _ids_with(self, kind: Membership) -> tuple[int, ...]:
        return tuple(id for r, id in enumerate(self.ids) if (self.membership[..., r] == kind).any())


@dataclass(frozen=True, eq=False)
class Correction:
    """Values that allow for the RIMs that are known to apply."""

    values: dict[str, Floats]  # (...) each
    certain: Bools  # (...) False where a RIM was left out, or the detector is not watching


class RimSet:
    """The confirmed RIMs among `findings`, from a detector in `state`.

    `frame_id` in a query names the frame of its x, y and yaw. Left empty, it is each RIM's own.
    """

    def __init__(self, findings: Iterable[Rim] = (), state: State = State.WAITING) -> None:
        self.findings = tuple(one for one in findings if one.stage == Stage.CONFIRMED)
        self.state = state

    def query(self, context: Values, frame_id: str = "") -> Answer:
        """Which RIMs contain each context."""
        columns, shape = self._context(context)
        membership = np.empty((*shape, len(self.findings)), np.uint8)
        for r, finding in enumerate(self.findings):
            membership[..., r] = _membership(finding, columns, shape, frame_id)
        return Answer(tuple(finding.id for finding in self.findings), membership, self.state)

    def predict(self, context: Values, nominal: Values, frame_id: str = "") -> Correction:
        """The `nominal` prediction, by residual name, plus the shifts of the RIMs it lies in.

        A sensor's error does not move the robot, so it is left out. Other kinds of RIM have no
        shift: inside them the values stay as they are, and are not certain.
        """
        value, offset, gain, certain = self._faults(context, nominal, frame_id)
        value = value + offset + (gain @ value[..., None])[..., 0]
        return Correction(dict(zip(nominal, np.moveaxis(value, -1, 0), strict=True)), certain)

    def command(self, context: Values, wanted: Values, frame_id: str = "") -> Correction:
        """What to ask for instead of `wanted` so that the robot moves as `wanted`.

        This inverts `predict`, with `wanted` as the context's `cmd_*` unless it has its own.
        A stop stays a stop, and a RIM that takes over half of the response is left uncorrected.
        """
        context = {**{f"cmd_{name}": wanted[name] for name in wanted}, **context}
        value, offset, gain, certain = self._faults(context, wanted, frame_id)
        shifted = (offset.any(axis=-1) | gain.any(axis=(-2, -1))) & value.any(axis=-1)
        response = np.eye(len(wanted)) + gain[shifted]
        curable = np.linalg.eigvals(response).real.min(axis=-1) >= _LEAST_RESPONSE
        rows = np.array(shifted)
        rows[shifted] = curable
        target = (value - offset)[rows]
        value[rows] = np.linalg.solve(response[curable], target[..., None])[..., 0]
        values = dict(zip(wanted, np.moveaxis(value, -1, 0), strict=True))
        return Correction(values, certain & (rows == shifted))

    def size(self, context: Values, kind: Kind | str, frame_id: str = "") -> Correction:
        """The largest `Rim.size` among the RIMs of one kind that contain each context, by name.

        In none of them, a spread is 1 and the others are 0.
        """
        sized = [one.value for one in Kind if one is not Kind.SHIFT]
        if kind not in sized:
            raise RimError(f"the kinds with a size are {', '.join(sized)}; for shifts, use predict")
        columns, shape = self._context(context)
        sizes: dict[str, Floats] = {}
        certain = np.full(shape, self.state == State.WATCHING)
        for finding in self.findings:
            if finding.kind == kind:
                membership = _membership(finding, columns, shape, frame_id)
                certain &= membership != Membership.MAY_APPLY
                for name, size in finding.size.items():
                    own = np.where(membership == Membership.INSIDE, size, kind == Kind.SPREAD)
                    sizes[name] = np.maximum(sizes.get(name, own), own)
        return Correction(sizes, certain[()])

    def _context(self, context: Values) -> tuple[dict[str, Floats], tuple[int, ...]]:
        """Text is refused only for a feature that some RIM takes as a number."""
        texts = {name for one in self.findings for name in one.categories}
        numbers = {name for one in self.findings for name in one.features} - texts
        if not hasattr(context, "keys"):
            raise RimError("expected a context that maps feature names to values")
        return _columns(
            {name: context[name] if name in numbers else _coded(context[name]) for name in context}
        )

    def _faults(
        self, context: Values, values: Values, frame_id: str
    ) -> tuple[Floats, Floats, Floats, Bools]:
        """The k values (..., k), the offset and gain that act on them, and where that is all."""
        columns, shape = self._context(context)
        given, shape = _columns(values, shape)
        if not given or not all(np.isfinite(column).all() for column in given.values()):
            raise RimError("give finite values to correct, by residual name, such as vx and wz")
        value = np.stack([np.broadcast_to(column, shape) for column in given.values()], axis=-1)
        offset, gain = np.zeros(value.shape), np.zeros((*value.shape, len(given)))
        certain = np.full(shape, self.state == State.WATCHING)
        for finding in self.findings:
            if finding.kind is Kind.SHIFT and finding.cause == ENCODER:
                continue
            membership = _membership(finding, columns, shape, frame_id)
            inside = membership == Membership.INSIDE
            certain &= membership != Membership.MAY_APPLY
            if not inside.any():
                continue
            if finding.kind is not Kind.SHIFT or _is_doubtful(finding):
                certain &= ~inside
                continue
            pick = np.array([[name == own for own in finding.residuals] for name in given], float)
            offset[inside] += pick @ finding.offset
            gain[inside] += pick @ finding.gain @ pick.T
            if (pick @ finding.gain)[:, ~pick.any(axis=0)].any():  # scales with a value not given
                certain &= ~inside
        return value, offset, gain, certain[()]


def _is_doubtful(finding: Rim) -> bool:
    """Whether its shift may be a sensor's error."""
    shift = finding.residuals, finding.shift, finding.shift_sd
    return not finding.cause and contradicts_odometry(*shift)


def _coded(values: ArrayLike) -> ArrayLike:
    """With each text as its code, and NaN for an empty one. Numbers are codes already."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    return _code_each(np.asarray(values, object))


def _code(value: object) -> object:
    if not isinstance(value, str):
        return value
    return category_code(value) if value else np.nan


_code_each = np.frompyfunc(_code, 1, 1)


def _columns(
    values: Values, shape: tuple[int, ...] = ()
) -> tuple[dict[str, Floats], tuple[int, ...]]:
    """The values as arrays, and the shape that they and `shape` broadcast to."""
    try:
        columns = {name: np.asarray(values[name], float) for name in values}
        return columns, np.broadcast_shapes(shape, *(one.shape for one in columns.values()))
    except (TypeError, ValueError, IndexError) as error:
        raise RimError(f"expected names mapped to numbers of one length: {error}") from error


def _membership(
    finding: Rim, columns: dict[str, Floats], shape: tuple[int, ...], frame_id: str
) -> Ints:
    region = finding.region
    other_frame = frame_id and frame_id != finding.frame_id and region.needs_frame
    if other_frame or not columns.keys() >= set(region.features):
        return np.full(shape, Membership.MAY_APPLY, np.uint8)

    # Most contexts are far from most RIMs, and a box around the region is quick to test.
    missing, near = np.zeros(shape, bool), np.ones(shape, bool)
    for m, name in enumerate(region.features):
        missing |= np.isnan(columns[name])
        boxed = name not in (*region.absolute, *region.categories)
        if boxed and not (region.angular[m] or region.open_side[m]):
            near &= np.abs(columns[name] - region.center[m]) <= region.shape[m, m] ** 0.5
    membership = np.array(missing, np.uint8)  # MAY_APPLY or OUTSIDE
    if near.any():
        points = np.empty((near.sum(), len(region.features)))
        for m, name in enumerate(region.features):
            points[:, m] = np.broadcast_to(columns[name], shape)[near]
        with np.errstate(invalid="ignore", over="ignore"):
            radius = region.radius_squared(points)
        unsure = np.where(radius >= 1, Membership.OUTSIDE, Membership.MAY_APPLY)
        membership[near] = np.where(radius < 1, Membership.INSIDE, unsure)
    return membership
