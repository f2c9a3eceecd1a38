"""One drive may be there several times: in a bag, in its conversion or its beginning, and live."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.fleet.evidence import Evidence, read
from rim_detector.fleet.keeper import LIVE
from rim_detector.fleet.result import Skipped
from rim_detector.fleet.store import Key
from rim_detector.observations import State
from rim_detector.region import PLACE

_BRIEF = 5.0  # s of overlap, or of what is left beside one, that do not matter
_DATED = 1e8  # s; a simulator's clock starts from 0 each time
_CLOSE = 0.02  # m, or the unit of another feature
_AGREEING = 0.95  # of the blocks


@dataclass(eq=False)
class _Run:
    path: Path
    header: Evidence
    bag: Path | None

    @property
    def is_live(self) -> bool:
        return self.header.run.startswith(LIVE)

    @cached_property
    def track(self) -> dict[str, Floats]:
        """The times and values of its position, or else of all its features."""
        parts: dict[str, list[Floats]] = {}
        for segment in _whole(self).segments:
            for name, values in zip(segment.schema.features, segment.blocks.context.T, strict=True):
                known = np.array([segment.blocks.time, values])[:, np.isfinite(values)]
                parts.setdefault(name, []).append(known)
        track = {name: both for name, one in parts.items() if (both := np.hstack(one)).size}
        return {name: track[name] for name in PLACE if name in track} or track


def without_overlaps(
    own: tuple[str, Mapping[Path, Path | None]],
) -> tuple[list[Path | Evidence], list[Skipped]]:
    """Of a robot's name and files, each with its bag if any: its evidence, with each stretch once.

    A bag goes before live evidence, which misses the calibration, and longer before shorter.
    """
    (robot, files), runs, skipped = own, [], []
    for path, bag in files.items():
        try:
            runs.append(_Run(path, read(path, blocks=False), bag))
        except RimError as error:
            skipped.append(Skipped(robot, str(path), str(error)))
    runs.sort(key=lambda one: (one.is_live, one.header.start - one.header.end, not one.bag))
    starts, ends = np.reshape([(one.header.start, one.header.end) for one in runs], (-1, 2)).T
    counts, result = np.zeros(len(runs), bool), list[Path | Evidence]()
    for index, run in enumerate(runs):
        overlap = np.minimum(ends, ends[index]) - np.maximum(starts, starts[index])
        near = counts & (overlap >= min(_BRIEF, ends[index] - starts[index]))
        same = [runs[other] for other in np.flatnonzero(near) if _is_same(run, runs[other])]
        rest = _beside(run, [one.header for one in same]) if same else [run.path]
        counts[index] = bool(rest)
        result += rest
        if not rest and not _is_outgrown(run):
            path, other = run.bag or run.path, same[0].bag or same[0].path
            skipped.append(Skipped(robot, str(path), f"{path} is of the same drive as {other}"))
    return result, skipped


def _is_outgrown(run: _Run) -> bool:
    """Whether it may be from when its bag was shorter. Then it is nothing of the user's."""
    return not run.bag and bool(Key.of_file(run.path))


def _is_same(run: _Run, other: _Run) -> bool:
    """For two runs at one time. Simulated ones may all begin at the same date."""
    if run.header.run == other.header.run:
        return True
    if run.is_live:
        return not other.is_live or run.header.start > _DATED
    close = [np.zeros(0, bool)]
    for name in run.track.keys() & other.track.keys():
        (time, values), (times, others) = run.track[name], other.track[name]
        both = (times[0] <= time) & (time <= times[-1])
        close.append(np.abs(np.interp(time[both], times, others) - values[both]) < _CLOSE)
    if not len(compared := np.concatenate(close)):
        return _is_outgrown(run) or run.header.status.state is State.CALIBRATING  # too short
    return bool(compared.mean() > _AGREEING)


def _beside(run: _Run, others: Sequence[Evidence]) -> list[Path | Evidence]:
    """The stretches of a run that none of the others has."""
    gaps, start = [], run.header.start
    for other in sorted(others, key=lambda one: one.start):
        gaps.append((start, other.start))
        start = max(start, other.end)
    gaps = [(a, b) for a, b in [*gaps, (start, run.header.end)] if b - a > _BRIEF]
    whole, pieces = _whole(run) if gaps else run.header, list[Path | Evidence]()
    for start, end in gaps:
        cut = [
            replace(one, blocks=one.blocks[(start < one.blocks.time) & (one.blocks.time < end)])
            for one in whole.segments
        ]
        segments = tuple(one for one in cut if len(one.blocks))
        pieces.append(replace(whole, start=start, end=end, segments=segments))
    return pieces


def _whole(run: _Run) -> Evidence:
    try:
        return read(run.path)
    except RimError:
        return run.header
