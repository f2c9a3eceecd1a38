"""What is watched: from the named columns of a table or of observations, to samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior import motion
from rim_detector.errors import RimError
from rim_detector.model.motion import AXES
from rim_detector.observations import Observations

Columns = Mapping[str, Floats]
KINDS = {"value": 1, "motion": 1, "change": 1, "turn": 1, "step": 2}  # and their columns

_COMMANDS = [(f"cmd_{axis}",) for axis in AXES]
_MEASURED = [(axis, f"meas_{axis}", f"odom_{axis}") for axis in AXES]
_POSITIONS = [(f"{prefix}x", f"{prefix}y") for prefix in ("", "pos_", "pose_", "position_")]
_HEADINGS = ("yaw", "theta", "heading", "orientation")
_LARGEST = 1e100  # beyond this, a number counts as missing


class Feature(NamedTuple):
    """A column's value; one of `motion.NAMES`; or a number's, angle's or point's change per row."""

    kind: str
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        inside = ", ".join(self.columns)
        return inside if self.kind in ("value", "motion") else f"{self.kind}({inside})"


MOTION = tuple(Feature("motion", (name,)) for name in motion.NAMES)


class Samples(NamedTuple):
    time: Floats  # (n,)
    values: Floats  # (n, d), NaN where missing


def has_motion(columns: Columns) -> bool:
    """Whether forward speed and yaw rate are there, both as commanded and as measured."""
    return all(_find(columns, names) for names in _COMMANDS[::2] + _MEASURED[::2])


def named(names: Sequence[str], with_motion: bool) -> list[Feature]:
    """The features that a user asked for."""
    return [
        Feature("motion" if with_motion and name in motion.NAMES else "value", (name,))
        for name in dict.fromkeys(names)
    ]


def route_free(columns: Columns, with_motion: bool) -> list[Feature]:
    """A feature for every column, with poses and counters replaced by how they change."""
    features = list(MOTION) if with_motion else []
    used = {_find(columns, names) for names in _COMMANDS + _MEASURED if with_motion}
    for x, y in ((_find(columns, [x]), _find(columns, [y])) for x, y in _POSITIONS):
        if x and y:
            used |= {x, y}
            features += [] if with_motion else [Feature("step", (x, y))]
    for name, values in columns.items():
        if name.casefold() in _HEADINGS:
            features += [] if with_motion else [Feature("turn", (name,))]
        elif name not in used:
            features.append(Feature("change" if _counts(values) else "value", (name,)))
    return features


class Extractor:
    """Samples of some features: one per row, or one per `motion.PERIOD` with motion features."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._plain = [feature for feature in features if feature.kind != "motion"]
        moves = len(self._plain) < len(features)
        self._motion = motion.MotionFeatures(len(self._plain)) if moves else None
        made = [*MOTION, *self._plain] if moves else self._plain
        self._order = [1 + made.index(feature) for feature in features]
        self._model_id = ""

    def observe(self, observations: Observations) -> Samples:
        """The columns are the context, and what was measured for each residual."""
        schema, measured = observations.schema, observations.predicted + observations.residual
        if self._motion and schema.model_id != self._model_id:
            self._motion.forget_delay()  # each motion model delays the commands in its own way
        self._model_id = schema.model_id
        names, values = schema.features + schema.residuals, [*observations.context.T, *measured.T]
        return self.add(observations.time, dict(zip(names, values, strict=True)))

    def add(self, time: Floats, columns: Columns) -> Samples:
        table = [time]
        if self._motion:
            if not has_motion(columns):
                raise RimError("motion features need the columns cmd_vx, cmd_wz, vx and wz")
            found = [_find(columns, names) for names in _COMMANDS + _MEASURED]
            table += [_numbers(columns, name) if name else time * np.nan for name in found]
        rows = np.column_stack(table + [_derive(feature, columns) for feature in self._plain])
        rows = self._motion.add(rows) if self._motion else rows
        values = rows[:, self._order]
        known = ~np.isnan(values).all(axis=1)
        return Samples(rows[known, 0], values[known])


def _find(columns: Columns, names: Sequence[str]) -> str | None:
    """The first of these names that a column has, in any letter case."""
    spellings = {name.casefold(): name for name in columns}
    found = (name if name in columns else spellings.get(name.casefold()) for name in names)
    return next(filter(None, found), None)


def _numbers(columns: Columns, name: str) -> Floats:
    if not (found := _find(columns, [name])):
        raise RimError(f"there is no column of numbers called {name!r}")
    return np.where(np.abs(columns[found]) < _LARGEST, columns[found], np.nan)


def _counts(values: Floats) -> bool:
    """Whether a column only ever climbs or only falls, as a row number or an odometer does."""
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps > 0).any() != (steps < 0).any() and (steps != 0).mean() > 0.1)


def _derive(feature: Feature, columns: Columns) -> Floats:
    values = [_numbers(columns, name) for name in feature.columns]
    if feature.kind == "value":
        return values[0]
    changes = np.diff(values, prepend=np.nan)
    if feature.kind == "turn":
        circle = 360.0 if (np.abs(values[0]) > 7).any() else 2 * np.pi
        return changes[0] - circle * np.round(changes[0] / circle)
    return np.hypot(*changes) if feature.kind == "step" else changes[0]
