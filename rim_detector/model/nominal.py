"""The nominal model of a robot's motion, and its file."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

from rim_detector import storage
from rim_detector.errors import RimError, naming
from rim_detector.fault import CAUSES, MULTIPLIERS, Diagnosis, StandingFault
from rim_detector.model.coverage import Coverage
from rim_detector.model.describe import (
    describe_coverage,
    describe_dynamics,
    describe_effort,
    describe_source,
    echo_note,
)
from rim_detector.model.drive import Dynamics
from rim_detector.model.effort import EFFORT_UNITS, Effort
from rim_detector.model.motion import UNITS
from rim_detector.model.source import Source, axis_of, is_source
from rim_detector.observations import MAX_RESIDUALS
from rim_detector.settings.declare import Declaration, setting

KIND, _VERSION = "model", 2
_UNCHECKED: dict[str, Any] = {"faults": [], "ruled_out": []}


@dataclass(frozen=True)
class NominalModel:
    """What a healthy robot does. It never changes once calibrated."""

    seconds: float = setting(0.0, "Motion that it was learned from.", "s", (0, 1e12))
    rate: float = setting(20.0, "Odometry samples per second.", "Hz", (0.01, 1e6))
    blind: str = setting("", "Why no fault can be seen, if that is so.")
    notes: tuple[str, ...] = setting((), "What was left out, and why.")
    dynamics: Dynamics = field(default_factory=Dynamics)
    coverage: Coverage = field(default_factory=Coverage)
    sources: dict[str, Source] = field(default_factory=dict)
    faults: tuple[StandingFault, ...] = ()  # of the robot as it was then
    ruled_out: tuple[str, ...] = setting((), "Causes that it was seen not to have.", choices=CAUSES)
    effort: Effort | None = None  # the last residual, if the robot reports any

    @property
    def _residuals(self) -> dict[str, Source | Effort]:
        return {**self.sources, **({self.effort.name: self.effort} if self.effort else {})}

    @property
    def residuals(self) -> tuple[str, ...]:
        return tuple(self._residuals)

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(EFFORT_UNITS.get(name) or UNITS[axis_of(name)] for name in self._residuals)

    @property
    def drift(self) -> tuple[float, ...]:
        """Per residual, the SD of slow wander that its variance does not explain."""
        return tuple(source.drift for source in self._residuals.values())

    @property
    def gain_sd(self) -> tuple[float, ...]:
        """Per residual, the relative standard error of the prediction. It never averages out."""
        return tuple(source.gain_sd for source in self._residuals.values())

    @property
    def latency(self) -> float:
        """Seconds from a command to the first sign of it in the forward speed."""
        return self.dynamics.vx.latency

    @property
    def yaw_echoes(self) -> bool:
        return echo_note("wz") in self.notes

    @property
    def blind_reason(self) -> str | None:
        return self.blind or None

    @cached_property
    def id(self) -> str:
        """The same for equal models, saved or not, whatever faults they list."""
        content = {key: value for key, value in self.content().items() if key not in _UNCHECKED}
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]

    def diagnosis(self, accepted: Sequence[str] = ()) -> Diagnosis:
        return Diagnosis.of(self.faults, self.ruled_out, accepted)

    def describe(self) -> list[str]:
        """What calibration found and covered, a sentence each."""
        learned = f"Learned from {self.seconds:.0f} s of motion at {self.rate:.0f} Hz."
        if self.blind:
            return [learned, f"Blind: {self.blind}."]
        return [
            learned,
            *describe_dynamics(self.dynamics, self.coverage),
            *(describe_source(name, one, self.coverage) for name, one in self.sources.items()),
            *([describe_effort(self.effort)] if self.effort else []),
            describe_coverage(self.coverage),
            *(f"Note: {note}." for note in self.notes),
        ]

    def content(self) -> dict[str, Any]:
        """Plain data, with None for a limit that was not found."""
        return {key: value for key, value in _plain(self).items() if value is not None}

    def save(self, path: Path | str) -> None:
        storage.save(Path(path), KIND, _VERSION, self.content())

    @staticmethod
    def load(path: Path | str) -> NominalModel:
        content = storage.load(Path(path), KIND, _VERSION, {1: lambda old: old | _UNCHECKED})
        with naming(path):
            model = parse(NominalModel(), content, "")
            if len(model.residuals) > MAX_RESIDUALS:
                raise RimError(f"sources and effort must be at most {MAX_RESIDUALS} residuals")
        return model

    def rounded(self) -> NominalModel:
        """With as many digits as a person can read, and checked as a file would be."""
        content = json.loads(
            json.dumps(self.content()), parse_float=lambda text: float(f"{float(text):.4g}")
        )
        return replace(parse(self, content, ""), faults=self.faults)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {one.name: _plain(getattr(value, one.name)) for one in fields(value)}
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, tuple):
        return [*map(_plain, value)]
    return None if value == inf else value


def parse(like: Any, content: Any, where: str) -> Any:
    """A dataclass of the same type as `like`, with every field given and within its range."""
    if not isinstance(content, dict):
        raise RimError(f"{where.rstrip('.')} must be a mapping")
    declared = {one.name: one.metadata.get("declaration") for one in fields(like)}
    if "effort" not in content:
        declared.pop("effort", None)
    if odd := sorted(map(str, declared.keys() ^ content.keys())):
        raise RimError(f"{where}{odd[0]} is {'missing' if odd[0] in declared else 'not known'}")
    values = {}
    for name, declaration in declared.items():
        value = content[name]
        if declaration:
            unlimited = value is None and declaration.default == inf
            values[name] = inf if unlimited else declaration.check(where + name, value)
        elif name == "sources":
            values[name] = _parse_sources(value)
        elif name == "effort":
            values[name] = parse(Effort(), value, "effort.")
        elif name == "faults":
            values[name] = _parse_faults(value)
        else:
            values[name] = parse(getattr(like, name), value, f"{where}{name}.")
    return type(like)(**values)


def _parse_faults(content: Any) -> tuple[StandingFault, ...]:
    keys, faults = {one.name for one in fields(StandingFault)}, []
    if not (
        isinstance(content, list)
        and all(isinstance(one, dict) and {*one} == keys for one in content)
    ):
        raise RimError("faults must be a list, each with a cause, description, advice and fix")
    for one in content:
        Declaration("", "", choices=CAUSES).check("faults.cause", one["cause"])
        for key in ("description", "advice"):
            Declaration("", "").check(f"faults.{key}", one[key])
        if not isinstance(one["fix"], dict) or not {*one["fix"]} <= {*MULTIPLIERS}:
            raise RimError(f"faults.fix must be a mapping of {', '.join(MULTIPLIERS)}")
        for key, factor in one["fix"].items():
            Declaration(1.0, "", range=(-1e9, 1e9)).check(f"faults.fix.{key}", factor)
        faults.append(StandingFault(**one))
    return tuple(faults)


def _parse_sources(content: Any) -> dict[str, Source]:
    if not isinstance(content, dict) or not 0 < len(content) <= MAX_RESIDUALS:
        raise RimError(f"sources must be a mapping of 1 to {MAX_RESIDUALS} residuals")
    for name in content:
        if not (isinstance(name, str) and is_source(name)):
            raise RimError(f"sources.{name} is not a known residual")
    return {name: parse(Source(), one, f"sources.{name}.") for name, one in content.items()}
