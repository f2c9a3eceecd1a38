"""Compares how each robot responds with its own past and with its peers.

A calibration takes wear and latency for normal, so no residual shows them. The models do.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Floats, stretches
from rim_detector.detect.noise import MEDIAN_SQUARE
from rim_detector.detect.rim import Kind
from rim_detector.fleet import levels
from rim_detector.fleet.levels import Level
from rim_detector.fleet.response import Response
from rim_detector.fleet.result import Showing
from rim_detector.fleet.spells import Spell
from rim_detector.fleet.stretches import Stretch
from rim_detector.model.motion import AXES, VX, WZ
from rim_detector.model.source import WHEEL, axis_of
from rim_detector.settings.detect import DetectSettings

_DELAY = 0.05  # s, the least change that matters
_SPREAD, _SPREAD_ERROR = math.log(2.0), 0.1  # the same for its logarithm; that of one run
_OWN_SPREAD = 2.0  # tolerances, beyond which no other departure explains it
_ALPHA = 0.01
_APART = 1.5  # tolerances; robots differ more from each other than from themselves
_OUTLIER = 3.5  # robust standard deviations (Iglewicz and Hoaglin, 1993)
_FOR_TREND = 5  # runs

Quantity = tuple[str, int]  # a residual, and the axis that it answers to


@dataclass(frozen=True, eq=False)
class Departure:
    """One robot's gains, delay or spread, against what they used to be or its peers' are."""

    kind: Kind
    spell: Spell
    usual: dict[Quantity, float]
    change: dict[Quantity, float]
    size: dict[Quantity, float]  # the change in tolerances
    p_value: float
    example: Stretch
    showings: list[Showing]
    from_peers: bool = False
    moved: bool = False  # whether it was at other sites than what it is compared with


@dataclass(frozen=True, eq=False)
class _Table:
    """The runs of robots with one kind of base, in order of time."""

    kind: Kind
    runs: Sequence[Stretch]
    quantities: list[Quantity]
    values: Floats  # (n, d)
    weight: Floats  # (n, d), 0 where it was not measured
    tolerance: Floats  # (d,), infinite for what is not tested
    ideal: Floats  # (d,), NaN where there is none
    z: float = 0.0  # at which a difference is no chance

    def badness(self, values: Floats, weight: Floats) -> float:
        return float(np.nansum(((values - self.ideal) / self.tolerance)[weight > 0] ** 2))


def compare(
    runs: Sequence[Stretch], responses: Sequence[Response | None], settings: DetectSettings
) -> tuple[list[Departure], dict[str, float]]:
    """The departures, and by how many tolerances each robot differs from its peers at the end."""
    by_base = defaultdict(list)
    for run, response in zip(runs, responses, strict=True):
        if response:
            by_base[run.base].append((run, response))
    found, apart = [], defaultdict[str, float](float)
    for pairs in by_base.values():
        own, measured = zip(*pairs, strict=True)
        for table in (
            _delays(own, measured),
            _gains(own, measured, settings),
            _spreads(own, measured),
        ):
            by_robot = defaultdict(list)
            for row, run in enumerate(own):
                by_robot[run.robot].append(row)
            table = _with_scatter(table, [*by_robot.values()])
            history = {name: _History(table, rows) for name, rows in by_robot.items()}
            best = np.array([np.where(h.best.s2, h.best.mean, np.nan) for h in history.values()])
            at = Counter(site for one in history.values() for site in one.sites(one.best))
            for row, (name, one) in enumerate(history.items()):
                sites = {*(at - Counter(one.sites(one.best)))}
                peers = _Peers(table, np.delete(best, row, axis=0), sites)
                found += [*one.departures(), *peers.departures(one)]
                apart[name] += peers.distance(one.levels[-1])
    return [one for one in found if not _is_side_effect(one, found)], dict(apart)


def _is_side_effect(one: Departure, departures: Sequence[Departure]) -> bool:
    """A robot that is late or veers also swings somewhat, as its controller hunts."""
    slight, time = max(one.size.values()) < _OWN_SPREAD, one.example.start
    return one.kind is Kind.SPREAD and any(
        other.kind is not Kind.SPREAD
        and other.spell.robots == one.spell.robots
        and (other.spell.onset == one.spell.onset or (slight and other.spell.holds(time)))
        for other in departures
    )


def _delays(runs: Sequence[Stretch], responses: Sequence[Response]) -> _Table:
    values, error = np.array([(one.delay, one.delay_error) for one in responses]).T[..., None]
    return _Table(Kind.DELAY, runs, [("", 0)], values, error**-2, np.array([_DELAY]), np.zeros(1))


def _spreads(runs: Sequence[Stretch], responses: Sequence[Response]) -> _Table:
    """As logarithms. The quieter the better, so the ideal lies below them all."""
    names = sorted({name for one in responses for name in one.spread}) or [""]
    spread = np.array([[one.spread.get(name, 0.0) for name in names] for one in responses])
    values, weight = np.log(spread + (spread == 0)), (spread > 0) / _SPREAD_ERROR**2
    tolerance, ideal = np.full(len(names), _SPREAD), values.min(axis=0)
    return _Table(
        Kind.SPREAD, runs, [(name, 0) for name in names], values, weight, tolerance, ideal
    )


def _gains(
    runs: Sequence[Stretch], responses: Sequence[Response], settings: DetectSettings
) -> _Table:
    """Tested are each residual's gain along its own axis, and each yaw rate's veer with speed."""
    names = sorted({name for one in responses for name in one.names})
    values, weight = np.zeros((2, len(runs), len(names), len(AXES)))
    for row, one in enumerate(responses):
        columns = [*map(names.index, one.names)]
        values[row, columns], weight[row, columns] = one.gain, one.error**-2
    usual = np.median([one.usual for one in responses], axis=0) + 1e-9
    tolerance, ideal = np.full(values.shape[1:], np.inf), np.full(values.shape[1:], np.nan)
    for i, name in enumerate(names):
        axis = axis_of(name)
        floor = settings.min_shift_angular if axis == WZ else settings.min_shift_linear
        gain = abs(np.median(values[weight[:, i, axis] > 0, i, axis]))
        tolerance[i, axis] = gain * max(settings.min_shift, floor / usual[axis]) + 1e-9
        if axis == WZ:
            tolerance[i, VX] = floor / usual[VX] + 1e-9
        if not name.startswith(WHEEL):
            ideal[i] = np.eye(len(AXES))[axis]
    quantities = [(name, axis) for name in names for axis in range(len(AXES))]
    values, weight = (one.reshape(len(runs), -1) for one in (values, weight))
    return _Table(Kind.SHIFT, runs, quantities, values, weight, tolerance.ravel(), ideal.ravel())


def _with_scatter(table: _Table, robots: list[list[int]]) -> _Table:
    """Runs differ by more than their standard errors, as each robot's next run shows."""
    known = np.where(table.weight > 0, table.values, np.nan)
    tested = np.isfinite(table.tolerance)
    # Until a few such differences have been seen, they are taken to be a third of the tolerance.
    guess = np.tile(np.where(tested, table.tolerance / 3, 0.0), (3, 1))
    steps = np.abs(np.concatenate([guess, *(np.diff(known[rows], axis=0) for rows in robots)]))
    variance = np.nanmedian(steps, axis=0) ** 2 / (2 * MEDIAN_SQUARE)
    z = math.sqrt(2 * math.log(len(known) * tested.sum() / _ALPHA))
    return replace(table, weight=table.weight / (1 + table.weight * variance), z=z)


class _History:
    """One robot's rows of a table."""

    def __init__(self, table: _Table, rows: list[int]) -> None:
        self._table, self.runs = table, [table.runs[row] for row in rows]
        self._values, self._weight = table.values[rows], table.weight[rows]
        self._times = [one.start for one in self.runs]
        self.levels = levels.steps(self._values, self._weight, table.tolerance, table.z)
        self._trend = self._wear()
        if self._trend:
            first = self._trend.first
            weight = self._weight[: max(self._trend.start, 1)].sum(axis=0)
            self.best = Level(0, max(self._trend.start, 1), first * weight, weight)
        else:
            self.best = min(self.levels, key=lambda one: table.badness(one.mean, one.s2))

    def _wear(self) -> levels.Trend | None:
        """A trend for the worse, unless steps fit better."""
        table, values, weight = self._table, self._values, self._weight
        if len(values) < _FOR_TREND:
            return None
        whole = Level(0, len(values), (weight * values).sum(axis=0), weight.sum(axis=0))
        scatter = levels.misfit([whole], values, weight) * np.isfinite(table.tolerance)
        lead = int(scatter.argmax())
        if scatter[lead] < table.z**2:
            return None
        fit = levels.trend(np.array(self._times), values, weight, lead)
        matters = np.minimum(fit.z / table.z, np.abs(fit.change) / table.tolerance).max() > 1
        before, after = (table.badness(fit.first + one, whole.s2) for one in (0, fit.change))
        price = table.z**2 * max(len(self.levels) - 2, 0)  # of further steps
        better = fit.misfit[lead] < levels.misfit(self.levels, values, weight)[lead] + price
        return fit if matters and after >= before and better else None

    def departures(self) -> Iterator[Departure]:
        table, best, robots = self._table, self.best, (self.runs[0].robot,)
        if fit := self._trend:
            spell = Spell.of(robots, self._times, fit.start, len(self.runs))._replace(gradual=True)
            yield self.departure(spell, fit.first, fit.change, fit.z, len(self.runs) - 1)
            return
        apart = [one.distance(best, table.tolerance, table.z).max() > 1 for one in self.levels]
        for first, stop in stretches(np.array(apart)):
            start, last = self.levels[first].start, self.levels[stop - 1]
            spell = Spell.of(robots, self._times, start, last.stop)
            change = (last.mean - best.mean) * (last.s2 * best.s2 > 0)
            found = self.departure(spell, best.mean, change, last.z(best), last.stop - 1)
            yield replace(found, moved=_are_apart(self.sites(best), self.sites(last)))

    def sites(self, level: Level) -> set[object]:
        return {one.site for one in self.runs[level.start : level.stop]}

    def departure(
        self, spell: Spell, usual: Floats, change: Floats, z: Floats, row: int
    ) -> Departure:
        table = self._table
        size = change / table.tolerance
        lead = int(np.argmax(np.minimum(np.abs(size), z / table.z)))
        seen = np.flatnonzero(self._weight[:, lead]).tolist()
        strength = (self._values[seen, lead] - usual[lead]) / change[lead]
        error = self._weight[seen, lead] ** -0.5 / abs(change[lead])
        showings = [
            Showing(spell.robots[0], self._times[i], *pair)
            for i, *pair in zip(seen, strength.tolist(), error.tolist(), strict=True)
        ]
        p_value = min(_ALPHA * math.exp(max(table.z**2 - z[lead] ** 2, -1300) / 2), 1.0)
        was, by, times = (
            dict(zip(table.quantities, a.tolist(), strict=True)) for a in (usual, change, size)
        )
        return Departure(table.kind, spell, was, by, times, p_value, self.runs[row], showings)


class _Peers:
    """All robots but one, each at its best."""

    def __init__(self, table: _Table, best: Floats, sites: set[object]) -> None:
        """`best` is (robots, d), and NaN where a quantity was not measured."""
        self._table, self._sites = table, sites
        peers = np.isfinite(best).sum(axis=0)
        # A lone peer says nothing of how much sound robots differ.
        self._enough, self._least = peers > 0, _APART * (1 + (peers == 1)) * table.tolerance
        self._median, self._spread = np.zeros((2, best.shape[1]))
        if len(best := best[:, self._enough]):
            self._median[self._enough] = middle = np.nanmedian(best, axis=0)
            self._spread[self._enough] = 1.48 * np.nanmedian(np.abs(best - middle), axis=0)

    def _change(self, level: Level) -> Floats:
        return (level.mean - self._median) * self._enough * (level.s2 > 0)

    def distance(self, level: Level) -> float:
        return float(np.abs(self._change(level) / self._table.tolerance).max())

    def departures(self, robot: _History) -> Iterator[Departure]:
        table, best = self._table, robot.best
        change = self._change(best)
        z = np.abs(change) * np.sqrt(best.s2)
        least = np.maximum(self._least, _OUTLIER * self._spread)
        worse = table.badness(best.mean, best.s2) >= table.badness(best.mean - change, best.s2)
        if worse and ((np.abs(change) > least) & (z > table.z)).any():
            spell = Spell((robot.runs[0].robot,))
            found = robot.departure(spell, best.mean - change, change, z, best.stop - 1)
            yield replace(found, from_peers=True, moved=_are_apart(robot.sites(best), self._sites))


def _are_apart(sites: set[object], others: set[object]) -> bool:
    """Then the difference may be that of two floors."""
    return None not in sites | others and sites.isdisjoint(others)
