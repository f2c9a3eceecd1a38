"""The departures of robots from their past or their peers, as RIMs that are everywhere."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rim_detector.detect.blocks import BLOCK
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import Component, JointShiftModel
from rim_detector.detect.kinds.delay import DelayWindow, lag_term
from rim_detector.detect.kinds.spread import SpreadWindow
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.detect.saved import timeless
from rim_detector.detect.summary import summarise
from rim_detector.detect.window import ResidualWindow
from rim_detector.fleet.comparison import Departure
from rim_detector.fleet.evidence import Segment
from rim_detector.fleet.pool import Pool
from rim_detector.fleet.response import LAG, design
from rim_detector.fleet.result import Blame
from rim_detector.fleet.spells import Verdict
from rim_detector.fleet.stretches import Map, load
from rim_detector.region import Region
from rim_detector.settings.detect import DetectSettings

_ALIKE = 0.8  # cosine between two changes


def as_rims(
    departures: Sequence[Departure], settings: DetectSettings, map: Map
) -> Iterator[Verdict]:
    """What came to several robots at once is one RIM, in the words of its median robot."""
    groups: list[list[Departure]] = []
    for one in sorted(departures, key=lambda one: one.spell.onset or (np.inf,)):
        if group := next((group for group in groups if _is_with(one, group[0])), None):
            if not one.spell.onset:  # a robot that came later
                one = replace(one, spell=one.spell._replace(onset=group[0].spell.onset))
            group.append(one)
        else:
            groups.append([one])
    typical = [sorted(group, key=_size)[len(group) // 2] for group in groups]
    for group, rim in zip(groups, map(partial(_in_words, settings), typical), strict=True):
        blame = Blame.UNCLEAR if all(one.moved for one in group) else Blame.ROBOT
        showings = sorted((row for one in group for row in one.showings), key=lambda row: row.time)
        rim = replace(rim, p_value=min(one.p_value for one in group))
        yield Verdict(rim, blame, [one.spell for one in group], showings)


def _size(one: Departure) -> float:
    return float(np.linalg.norm([*one.size.values()]))


def _is_with(one: Departure, first: Departure) -> bool:
    along = sum(size * first.size.get(name, 0.0) for name, size in one.size.items())
    ours, theirs = one.spell, first.spell
    if one.kind is not first.kind or along < _ALIKE * _size(one) * _size(first):
        return False
    if ours.gradual or theirs.gradual or ours.robots == theirs.robots:
        return False
    if theirs.onset:
        return ours.onset.is_with(theirs.onset) if ours.onset else _came_after(one, theirs.onset[0])
    return bool(ours.repair and theirs.repair and ours.repair.is_with(theirs.repair))


def _came_after(one: Departure, time: float) -> bool:
    return one.showings[0].time > time


def _in_words(settings: DetectSettings, departure: Departure) -> Rim:
    """The engine describes one of the robot's runs, as it would look under the usual model."""
    (segment,) = load([departure.example])
    view = {Kind.SHIFT: _shifted, Kind.DELAY: _delayed, Kind.SPREAD: _widened}[departure.kind]
    window, extent = view(segment, departure, settings)
    model, part = JointShiftModel[Component](window), Component(extent)
    model.put(part, extent)
    rim = summarise(model, part, Rim(0, Stage.CONFIRMED, extent.region), window.blocks.weight, ())
    words = (
        f"{rim.effect} everywhere; against its {'peers' if departure.from_peers else 'other runs'}"
    )
    return replace(timeless(rim), description=words, extent=np.zeros((0, 2)))


View = tuple[ResidualWindow, Extent]
_ALWAYS = Extent(Region.everywhere())


def _shifted(segment: Segment, departure: Departure, settings: DetectSettings) -> View:
    assert segment.model
    twist, blocks = design(segment)[:, 0, :LAG], segment.blocks
    predicted, residual = blocks.predicted.copy(), np.zeros_like(blocks.residual)
    for i, (name, source) in enumerate(segment.model.sources.items()):
        for values, gains in ((predicted, departure.usual), (residual, departure.change)):
            values[:, i] = source.scale * twist @ [gains[name, axis] for axis in range(LAG)]
    blocks = replace(blocks, predicted=predicted, residual=residual)
    return Pool.of([replace(segment, blocks=blocks)], settings).window, _ALWAYS


def _delayed(segment: Segment, departure: Departure, settings: DetectSettings) -> View:
    window = Pool.of([segment], replace(settings, min_shift=0.0)).window
    window.blocks.residual[:] = lag_term(window) * departure.change["", 0]
    return DelayWindow.of(window), _ALWAYS


def _widened(segment: Segment, departure: Departure, settings: DetectSettings) -> View:
    """A spread is told against the rest of its window, so the run comes twice as it used to be."""
    blocks = replace(segment.blocks, residual=np.zeros_like(segment.blocks.residual))
    factor = np.exp([departure.change.get((name, 0), 0.0) for name in segment.schema.residuals])
    usual = replace(segment, blocks=replace(blocks, scatter=blocks.scatter / factor**2))
    pool = Pool.of([usual, usual, replace(segment, blocks=blocks)], settings)
    return SpreadWindow.of_blocks(pool.window, 0.0), _ALWAYS.starting(pool.starts[-1] - BLOCK)
