"""Any field of any message, named as in `status[0].level`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from rim_detector.errors import RimError

MAX_EXTRAS = 256
_NAME = r"[A-Za-z]\w*"
_FIELD = rf"{_NAME}(?:\[\d+\])?(?:\.{_NAME}(?:\[\d+\])?)*"


class Field:
    """Reads one value from a message."""

    def __init__(self, path: str) -> None:
        if not re.fullmatch(_FIELD, path):
            raise RimError(f"{path!r} is not a field such as twist.linear.x or position[0]")
        self._path = path
        self._steps = [int(step) if step.isdigit() else step for step in re.findall(r"\w+", path)]

    def __call__(self, message: Any) -> float:
        if isinstance(value := self.number_or_text(message), str):
            raise RimError(f"it has no number at {self._path}")
        return value

    def number_or_text(self, message: Any) -> float | str:
        try:
            for step in self._steps:
                message = message[step] if isinstance(step, int) else getattr(message, step)
            if isinstance(message, str):
                return message
            return float(message[0] if isinstance(message, bytes) else message)  # rclpy's `byte`
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise RimError(f"it has no number at {self._path}") from error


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
        if not (match := re.fullmatch(rf"({_NAME})=([\w/]+):({_FIELD})", entry)):
            raise RimError(
                f"setting observe.extras needs name=topic:field, as in"
                f" current=battery_state:current, not {entry!r}"
            )
        name, topic, path = match.groups()
        if name in taken or name in extras:
            raise RimError(f"setting observe.extras: the name {name} is already in use")
        extras[name] = Extra(name, topic, Field(path))
    return list(extras.values())
