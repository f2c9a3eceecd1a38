"""The blocks of many runs as one window for the engine."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import long_run
from rim_detector.detect.blocks import BLOCK, Blocks
from rim_detector.detect.declared import with_priors
from rim_detector.detect.kinds.delay import lag_term
from rim_detector.detect.memory import Memory
from rim_detector.detect.rim import Kind, Rim
from rim_detector.detect.shift import shift_at
from rim_detector.detect.summary import coefficients
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.evidence import Segment, in_columns
from rim_detector.observations import Schema
from rim_detector.settings.detect import DetectSettings

_CLOCK = "time"
_BETWEEN = 60.0  # s, at least, from one part to the next
# A faint shift must be proved to exceed, and be estimated at, these shares of the usual tolerance.
_PROVED, _SHOWN = 0.25, 0.5
_TIMING = 0.05  # s


@dataclass(frozen=True, eq=False)
class Pool:
    """Parts follow each other in time. One that would overlap the last is put off."""

    window: ResidualWindow
    starts: list[float]  # of each part, on the window's clock

    @staticmethod
    def of(parts: Sequence[Segment], settings: DetectSettings) -> Pool:
        schema, moved, end = with_priors(_union(parts), settings), [], -math.inf
        for part in parts:
            blocks = in_columns(part.blocks, part.schema, schema)
            moved.append(replace(blocks, time=blocks.time + max(end - blocks.time[0], 0)))
            end = moved[-1].time[-1] + _BETWEEN
        memory = Memory(schema, moved[0][:0], moved[0][:0])
        memory.add(Blocks.concatenate(moved))
        unknown = long_run.scale_unknown(memory.recent)
        vouched = all(one.schema.drift for one in parts)
        window = ResidualWindow(
            memory.recent, schema, settings.min_shift, unknown=unknown, vouched=vouched
        )
        return Pool(window, [one.time[0] for one in moved])

    def parts(self, window: ResidualWindow) -> Ints:
        """The part that each block comes from, in any view of this pool."""
        return np.searchsorted(self.starts, window.blocks.time + BLOCK / 2) - 1

    def of_part(self, index: int, part: Segment, flags: Bools) -> Bools:
        """From a flag for each of the window's blocks, one for each of a part's own."""
        time = part.blocks.time - part.blocks.time[0] + self.starts[index]
        return flags[np.searchsorted(self.window.blocks.time[:-1], time - BLOCK / 2)]


@dataclass(frozen=True, eq=False)
class FineWindow(ResidualWindow):
    """Over many runs drift and the errors of their models average out, so fainter places show."""

    @staticmethod
    def of(window: ResidualWindow, runs: int) -> FineWindow:
        schema, left = window.schema, max(runs**-0.5, _PROVED)
        schema = replace(
            schema,
            drift=tuple(left * one for one in schema.drift),
            gain_sd=tuple(left * one for one in schema.gain_sd),
            residual_priors=tuple(
                replace(p, floor=_PROVED * p.floor) for p in schema.residual_priors
            ),
        )
        same = {one.name: getattr(window, one.name) for one in fields(window)}
        return replace(FineWindow(**same), schema=schema, min_shift=_PROVED * window.min_shift)

    @cached_property
    def tolerance(self) -> Floats:
        # All robots brake and turn at the same spots, so an error of timing never averages out.
        return np.hypot(super().tolerance, _TIMING * lag_term(self))

    @cached_property
    def least(self) -> Floats:
        """(n, k): the smallest shift that is reported."""
        return _SHOWN / _PROVED * self.tolerance

    def matters(self, rim: Rim) -> bool:
        rows = self.inside(rim.region)
        shift = np.abs(shift_at(self.terms[rows], coefficients(rim, self))).sum(axis=0)
        return rim.kind is not Kind.SHIFT or any(shift > self.least[rows].sum(axis=0))


def _union(parts: Sequence[Segment]) -> Schema:
    """Every column that any part has a value in."""

    def merged(names: Iterable[Iterable[str]]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for some in names for name in some))

    def typical(field: str) -> tuple[float, ...]:
        stated = [dict(zip(s.residuals, getattr(s, field), strict=False)) for s in schemas]
        return tuple(float(np.median([s[n] for s in stated if n in s] or 0)) for n in residuals)

    schemas = [one.schema for one in parts]
    residuals = merged(one.residuals for one in schemas)
    units = {n: unit for s in schemas for n, unit in zip(s.residuals, s.units, strict=False)}
    texts = {
        name: merged(one.categories.get(name, ()) for one in schemas)
        for name in merged(one.categories for one in schemas)
    }
    # A signal with no values has turned out to be a symptom.
    symptoms = {name for one in schemas for name, values in one.categories.items() if not values}
    known = (
        np.compress(np.isfinite(one.blocks.context).any(axis=0), one.schema.features).tolist()
        for one in parts
    )
    features = tuple(name for name in merged([[_CLOCK], *known]) if name not in symptoms)
    return Schema(
        features,
        residuals,
        tuple(units.get(name, "") for name in residuals),
        tuple(name for name in merged(one.angles for one in schemas) if name in features),
        typical("drift"),
        typical("gain_sd"),
        frame_id=schemas[0].frame_id if schemas[0].map_id else "",
        map_id=schemas[0].map_id,
        block=BLOCK,
        events=merged(one.events for one in schemas),
        categories={name: values for name, values in texts.items() if name in features},
    )
