"""Any field of any message, named as in `status[0].level` or `effort[elbow]`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.observations import MAX_RESIDUALS

MAX_EXTRAS = 256
OPERAND = "residuals:"  # starts the role of each topic in `observe.residuals`
_NAME = r"[A-Za-z]\w*"
_INDEX = r"\[[\w/-]+\]"
_FIELD = rf"{_NAME}(?:{_INDEX})?(?:\.{_NAME}(?:{_INDEX})?)*"
_OPERAND = rf"([\w/]+):({_FIELD})"
_RESIDUAL = rf"({_NAME}) *(?:\[([^\[\]\s]{{1,16}})\] *)?= *{_OPERAND}(?: *- *{_OPERAND})?"


class NoSuchField(RimError):
    """No message of this type can have it."""


def joint_names(message: Any) -> tuple[str, ...]:
    """The names of the entries of a message's arrays, if it has any."""
    for field in ("joint_names", "dof_names", "name", "names"):
        if isinstance(names := getattr(message, field, None), list | tuple):
            return tuple(names) if names and isinstance(names[0], str) else ()
    return ()


def field_names(message: Any) -> list[str]:
    """Of a message from rclpy or from a bag."""
    declared = getattr(message, "get_fields_and_field_types", None)
    names = declared() if declared else getattr(message, "__dict__", ())
    return [name for name in names if name.islower() and not name.startswith("_")]


class Field:
    """Reads one value, or one array, from a message."""

    def __init__(self, path: str) -> None:
        if not re.fullmatch(_FIELD, path):
            raise RimError(f"{path!r} is not a field such as twist.linear.x or position[0]")
        self.path = path
        self._steps = re.findall(r"(\w+)(?:\[(.*?)\])?", path)

    def __call__(self, message: Any) -> float:
        if isinstance(value := self.number_or_text(message), str):
            raise RimError(f"it has no number at {self.path}")
        return value

    def number_or_text(self, message: Any) -> float | str:
        try:
            if isinstance(value := self._read(message), str):
                return value
            return float(value[0] if isinstance(value, bytes) else value)  # rclpy's `byte`
        except (IndexError, TypeError, ValueError) as error:
            raise RimError(f"it has no number at {self.path}") from error

    def numbers(self, message: Any) -> Floats:
        """A number, with no dimension, or an array."""
        value = self._read(message)
        values = np.asarray(value[0] if isinstance(value, bytes) else value)
        if values.dtype.kind not in "fiub":
            raise NoSuchField(f"it has no number at {self.path}{_offer(value)}")
        if not values.size:
            raise RimError(f"its {self.path} is empty")
        return values.astype(float)

    def _read(self, message: Any) -> Any:
        value = message
        for name, index in self._steps:
            if not hasattr(value, name):
                raise NoSuchField(f"it has no field {self.path}{_offer(value)}")
            value = getattr(value, name)
            if index:
                try:
                    value = value[int(index) if index.isdigit() else _place(index, message)]
                except (IndexError, TypeError) as error:
                    raise RimError(f"it has no number at {self.path}") from error
        return value


def _place(joint: str, message: Any) -> int:
    if joint not in (names := joint_names(message)):
        raise RimError(f"it has no joint {joint}" + f"; there is {', '.join(names)}" * bool(names))
    return names.index(joint)


def _offer(message: Any) -> str:
    return f"; there is {', '.join(names)}" if (names := field_names(message)) else ""


class Extra(NamedTuple):
    name: str
    topic: str
    field: Field


def parse_extras(entries: Sequence[str], taken: Collection[str]) -> list[Extra]:
    """The entries of `observe.extras`, whose names must be new."""
    if len(entries) > MAX_EXTRAS:
        raise RimError(f"setting observe.extras has over {MAX_EXTRAS} entries")
    extras: dict[str, Extra] = {}
    for entry in entries:
        if not (match := re.fullmatch(rf"({_NAME})={_OPERAND}", entry)):
            raise RimError(
                f"setting observe.extras needs name=topic:field, as in"
                f" current=battery_state:current, not {entry!r}"
            )
        name, topic, path = match.groups()
        if name in taken or name in extras:
            raise RimError(f"setting observe.extras: the name {name} is already in use")
        extras[name] = Extra(name, topic, Field(path))
    return list(extras.values())


class Operand(NamedTuple):
    topic: str
    field: Field

    @property
    def role(self) -> str:
        return OPERAND + self.topic

    def __str__(self) -> str:
        return f"{self.topic}:{self.field.path}"


class ResidualDefinition(NamedTuple):
    """A residual. With no `predicted`, the measured field is the error itself."""

    name: str
    unit: str
    measured: Operand
    predicted: Operand | None

    @property
    def operands(self) -> tuple[Operand, ...]:
        return (self.measured, self.predicted) if self.predicted else (self.measured,)


def parse_residuals(
    entries: Sequence[str], taken: Collection[str] = ()
) -> list[ResidualDefinition]:
    """The entries of `observe.residuals`, whose names must be new."""
    if len(entries) > MAX_RESIDUALS:
        raise RimError(f"setting observe.residuals has over {MAX_RESIDUALS} entries")
    residuals: dict[str, ResidualDefinition] = {}
    for entry in entries:
        if not (match := re.fullmatch(_RESIDUAL, entry.strip())):
            raise RimError(
                "setting observe.residuals needs name=topic:field - topic:field, as in"
                f" torque=torque:data - expected:data, not {entry!r}"
            )
        name, unit, topic, path, other_topic, other_path = match.groups()
        if name in taken or name in residuals:
            raise RimError(f"setting observe.residuals: the name {name} is already in use")
        if (topic, path) == (other_topic, other_path):
            raise RimError(f"setting observe.residuals: {name} compares a field with itself")
        predicted = Operand(other_topic, Field(other_path)) if other_topic else None
        residuals[name] = ResidualDefinition(
            name, unit or "", Operand(topic, Field(path)), predicted
        )
    return list(residuals.values())
