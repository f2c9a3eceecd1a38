"""A first look at each run, which cuts it into stretches that can be read again when needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.detect.blocks import BLOCK
from rim_detector.errors import RimError
from rim_detector.fleet import response
from rim_detector.fleet.evidence import Evidence, Segment, read
from rim_detector.fleet.result import CELL
from rim_detector.region import IN_FRAME, PLACE

Source = Path | Evidence
SiteKey = tuple[str, str]
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Result = TypeVar("Result")
_LONGEST, _BATCH = 8000, 16_000  # blocks


@dataclass(frozen=True, eq=False)
class Stretch:
    """Up to about an hour of one segment. Most runs are one stretch."""

    robot: str
    source: Source
    run: tuple[str, float]  # its id and its start
    segment: int
    rows: slice
    start: float
    site: SiteKey | None
    base: str
    standing: Floats | None  # see `response.standing_shift`
    cells: Floats  # as in `Site.cells`

    def __len__(self) -> int:
        return int(self.rows.stop - self.rows.start)


@dataclass(frozen=True, eq=False)
class Survey:
    robot: str
    run: Evidence  # without its segments
    ruled_out: tuple[str, ...]  # causes of standing faults
    stretches: list[Stretch]
    seconds: float  # of motion that was compared with a model


def survey(task: tuple[str, Source]) -> Survey | str:
    """Of a robot's run, or why it cannot be read."""
    robot, source = task
    try:
        evidence = _evidence(source)
    except RimError as error:
        return str(error)
    stretches: list[Stretch] = []
    run = evidence.run, evidence.start
    for number, segment in enumerate(evidence.segments):
        count = len(segment.blocks)
        ends = np.linspace(0, count, count // _LONGEST + 2).astype(int).tolist()
        for rows in map(slice, ends, ends[1:]):
            part = replace(segment, blocks=segment.blocks[rows])
            start = float(part.blocks.time[0]) if stretches else evidence.start
            base = part.model.dynamics.base if part.model else ""
            moving = positions(part)[part.blocks.samples > 0] if part.site else np.zeros((0, 2))
            cells = in_cells(moving, np.full(len(moving), BLOCK), CELL)
            facts = start, part.site, base, response.standing_shift(part), cells
            stretches.append(Stretch(robot, source, run, number, rows, *facts))
    models = [one.model for one in evidence.segments if one.model]
    seconds = BLOCK * sum(np.count_nonzero(one.blocks.samples) for one in evidence.segments)
    ruled_out = models[-1].ruled_out if models else ()
    return Survey(robot, replace(evidence, segments=()), ruled_out, stretches, float(seconds))


def positions(segment: Segment) -> Floats:
    """(n, 2), NaN where unknown."""
    features, context = segment.schema.features, segment.blocks.context
    if not {*PLACE} <= {*features}:
        return np.full((len(context), 2), np.nan)
    return context[:, [*map(features.index, PLACE)]]


def in_cells(points: Floats, amounts: Floats, size: float) -> Floats:
    """(m, 3): the centre of each square that holds a point, and the sum of their amounts."""
    known = np.isfinite(points).all(axis=1)
    cells, cell = np.unique(np.floor(points[known] / size) @ [1, 1j], return_inverse=True)
    centres = (np.column_stack([cells.real, cells.imag]) + 0.5) * size
    return np.column_stack([centres, np.bincount(cell, amounts[known], len(cells))])


def batches(stretches: Sequence[Stretch]) -> list[list[Stretch]]:
    """Stretches that follow each other, of one robot and one site."""

    def key(one: Stretch) -> tuple[str, SiteKey]:
        return one.robot, one.site or ("", "")

    result = []
    for _, same in groupby(sorted(stretches, key=key), key):
        own = [*same]
        ends = np.cumsum([*map(len, own)])
        number = (ends - 1) * (ends[-1] // _BATCH + 1) // ends[-1]
        result += [[own[i] for i in np.flatnonzero(number == n)] for n in np.unique(number)]
    return result


def in_batches(
    map: Map, function: Callable[[list[Stretch]], list[Result]], stretches: Sequence[Stretch]
) -> list[Result]:
    """The result for each stretch, from a function that gives those of a batch."""
    groups = batches(stretches)
    results: dict[Stretch, Result] = {}
    for batch, some in zip(groups, map(function, groups), strict=True):
        results.update(zip(batch, some, strict=True))
    return [results[one] for one in stretches]


def load(stretches: Sequence[Stretch]) -> Iterator[Segment]:
    """Each one's blocks, with no position if its frame drifts."""
    source = evidence = None
    for one in stretches:
        if evidence is None or one.source != source:
            source, evidence = one.source, _evidence(one.source)
        if (evidence.run, evidence.start) != one.run:
            raise RimError(f"{source} changed while the fleet was being analysed; run it again")
        segment = evidence.segments[one.segment]
        blocks = segment.blocks[one.rows]
        if not one.site:
            drifting = np.isin(segment.schema.features, IN_FRAME)
            blocks = replace(blocks, context=np.where(drifting, np.nan, blocks.context))
        yield replace(segment, blocks=blocks)


def centred(stretch: Stretch, segment: Segment) -> Segment:
    """Less what its robot then showed everywhere, so that robots can be pooled."""
    return segment if stretch.standing is None else response.shifted(segment, -stretch.standing)


def _evidence(source: Source) -> Evidence:
    return source if isinstance(source, Evidence) else read(source)
