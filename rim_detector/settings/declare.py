"""How a setting is declared, and how a value is checked against its declaration."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from rim_detector.errors import RimError

Value = bool | int | float | str | tuple[str, ...]
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Declaration:
    """One setting. Its type is that of its default."""

    default: Value
    help: str
    unit: str = ""
    range: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: Any) -> Value:
        """`value` in the declared type, or an error that says what is allowed."""
        kind = type(self.default)
        if kind is tuple:
            items = value if isinstance(value, list | tuple) else [value]
            if not all(isinstance(item, str) for item in items):
                raise RimError(f"setting {name} must be a list of names")
            each = Declaration("", self.help, choices=self.choices)
            # ROS spells an empty list [""].
            return tuple(str(each.check(name, item)) for item in items if item)
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind:
            shown = type(value).__name__ if isinstance(value, list | dict) else repr(value)
            raise RimError(f"setting {name} must be {_KINDS[kind]}, not {shown}")
        checked: Any = value
        if self.range and not self.range[0] <= checked <= self.range[1]:
            low, high = self.range
            raise RimError(f"setting {name} must be from {low:g} to {high:g}, not {checked}")
        if self.choices and checked not in self.choices:
            raise RimError(f"setting {name} must be one of {', '.join(self.choices)}: {checked!r}")
        return checked


def setting(
    default: Value,
    help: str,
    unit: str = "",
    range: tuple[float, float] | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """A dataclass field that is also a ROS parameter, a `--params` key and a row in the docs."""
    declaration = Declaration(default, help, unit, range, choices)
    return field(default=default, metadata={"declaration": declaration})
