"""Is it the floor or the robot, and since when? Judged from how much of a RIM each run showed.

Runs of one robot are no independent evidence about the floor. So the floor is blamed only if the
RIM still shows once the robot that shows it most clearly is left out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, best_path, stretches
from rim_detector.detect.cost import SWITCH
from rim_detector.detect.noise import MEDIAN_SQUARE
from rim_detector.detect.rim import Kind
from rim_detector.fleet.finding import Finding
from rim_detector.fleet.result import Blame, Showing
from rim_detector.fleet.showings import SHOWS
from rim_detector.fleet.spells import Spell, Switch, Verdict
from rim_detector.fleet.stretches import Stretch

_UNEVEN = 0.15  # SD of the strength between runs that all have the fault, at least
_TELLING = 0.05  # s2; a run that only grazes a region says nothing
_CLEAR = 2.0  # nats
_FLOOR_Z = 2.5
_OVERLAP = 0.3  # of a place's blocks
_OF_FLOOR = "pitch"  # the feature that, beside the pose, belongs to the floor


def judge(finding: Finding, runs: Sequence[Stretch], sums: Floats) -> Verdict | None:
    """`sums` (n, 2) are its matched filter's in the runs, which are in order of time."""
    index = np.flatnonzero(sums[:, 1] > _TELLING).tolist()
    names, robot = np.unique([runs[i].robot for i in index], return_inverse=True)
    own = [np.flatnonzero(robot == one) for one in range(len(names))]
    times, rim, (s1, s2) = [runs[i].start for i in index], finding.rim, sums[index].T
    if rim.kind is Kind.EVENTS:
        # Its pool may have mixed runs that have the events with runs that do not.
        faulty = [row for rows in own for row in rows[_spells((s1 - SHOWS * s2)[rows])]]
        factor = max(s1[faulty].sum() / (s2[faulty].sum() + 1), 1.0)
        rim = replace(rim, size={name: min(factor * one, 1.0) for name, one in rim.size.items()})
        strength, variance = s1 / (factor * s2), 1 / (factor * s2)
    else:
        strength = s1 / s2
        variance = _dispersion(robot, strength, 1 / s2) / s2 + _UNEVEN**2
    # For a strength of twice SHOWS, against none.
    evidence = 2 * SHOWS * (np.clip(strength, -1, None) - SHOWS) / variance

    spells = [_spells(evidence[rows]) for rows in own]
    nats = [evidence[rows][faulty].sum() for rows, faulty in zip(own, spells, strict=True)]
    clear = np.greater(nats, _CLEAR)
    blame, found = Blame.ROBOT, []
    if finding.region.needs_frame or _OF_FLOOR in finding.region.features:
        during = _spells(evidence)
        # A fault of few robots is in no spell of the whole fleet.
        if not during.any() or clear.sum() == 1 < len(names):
            during = _spanned(own, spells, clear)
        blame, showing = _of_place(robot[during], strength[during], variance[during], clear)
        # One robot may have met a spill once, which was gone when the others came.
        if blame is Blame.ROBOT and max(sum(map(np.sum, spells)), len(rim.passes) - 1) < 2:
            blame = Blame.UNCLEAR
        if not clear.any():  # a faint place is clear on no robot alone
            clear = showing
        if blame is Blame.FLOOR:
            robots = tuple(names[showing].tolist())
            found = [Spell.of(robots, times, *ends) for ends in stretches(during)]
    if blame is not Blame.FLOOR:
        for one in np.flatnonzero(clear):
            theirs, name = [times[i] for i in own[one]], str(names[one])
            found += [Spell.of((name,), theirs, *ends) for ends in stretches(spells[one])]
    if not found:
        return None
    columns = names[robot].tolist(), times, strength.tolist(), np.sqrt(variance).tolist()
    showings = [*map(Showing, *columns)]
    rim = replace(rim, description=rim.description.split("; ")[0])
    return Verdict(rim, blame, found, showings, finding.site)


def _dispersion(robot: Ints, strength: Floats, variance: Floats) -> float:
    """By how much each robot's next run differs more than the filter's own variance allows."""
    order = np.argsort(robot, kind="stable")
    same = np.diff(robot[order]) == 0
    usual = variance[order][1:] + variance[order][:-1]
    ratios = ((np.diff(strength[order]) ** 2 / usual)[same & (usual > 2 * _UNEVEN**2)]).tolist()
    return max(float(np.median([*ratios, 0.9, 0.9])) / MEDIAN_SQUARE, 1.0)


def _spells(evidence: Floats) -> Bools:
    """The runs that have the fault. It costs nothing to have it at the start or at the end."""
    return best_path(np.concatenate([[SWITCH], evidence, [SWITCH]]), SWITCH)[1:-1]


def _spanned(own: Sequence[Ints], spells: list[Bools], clear: Bools) -> Bools:
    """All runs from the first onset to the last repair, on the robots that clearly have it."""
    during = np.zeros(sum(map(len, own)), bool)
    for one in np.flatnonzero(clear).tolist():
        rows, faulty = own[one], spells[one]
        first, last = rows[faulty][[0, -1]]
        during[0 if faulty[0] else first : None if faulty[-1] else last + 1] = True
    return during


def _of_place(robot: Ints, strength: Floats, variance: Floats, clear: Bools) -> tuple[Blame, Bools]:
    """The blame, and the robots that show it."""
    s1, s2 = (np.bincount(robot, one / variance, len(clear)) for one in (strength, 1))
    showing = s1 > SHOWS * s2
    if np.count_nonzero(s2) < 2:
        return Blame.UNCLEAR, showing
    rest = np.arange(len(s1)) != np.argmax(s1 / np.sqrt(s2 + 1e-9))
    # However many runs a robot has, it is one witness.
    weight = rest / (1 + _UNEVEN**2 * s2)
    s1, s2 = weight @ s1, weight @ s2
    if s1 > SHOWS * s2 and s1 > _FLOOR_Z * np.sqrt(s2):
        return Blame.FLOOR, showing
    denied = 2 * SHOWS * (SHOWS * s2 - s1) > _CLEAR
    return Blame.ROBOT if denied and clear.sum() == 1 else Blame.UNCLEAR, showing


def distinct(judged: Sequence[tuple[Finding, Verdict]]) -> Iterator[Verdict]:
    """One trouble may look like a shift in one pool and like a spread in another. Of places that
    overlap, and show on the same robots at the same time, the first that was found stays."""
    places: list[tuple[Finding, Verdict]] = []
    for finding, verdict in judged:
        if finding.rim.is_place:
            if any(_is_covered(finding, verdict, *other) for other in places):
                continue
            places.append((finding, verdict))
        yield verdict


def _is_covered(finding: Finding, verdict: Verdict, earlier: Finding, its: Verdict) -> bool:
    if finding.site != earlier.site or finding.share_in(earlier.region) < _OVERLAP:
        return False
    one_way = len(finding.region.features) == len(earlier.region.features) > 2  # as on a slope
    outlasts = its.until is None or (verdict.until is not None and verdict.until <= its.until)
    return not one_way and outlasts and {*verdict.robots()} <= {*its.robots()}


def episodes(
    findings: Sequence[Finding], others: Sequence[Verdict], runs: Sequence[Stretch]
) -> Iterator[Verdict]:
    """One RIM for all that each robot showed at times, and that no other RIM explains.

    It is over only once a later run has gone without it.
    """
    latest = {one.robot: one.run[1] for one in runs}
    places = [one.rim.region for one in others if one.rim.is_place]
    for robot in sorted({one.robot for one in findings} - {""}):
        switches = [
            switch
            for verdict in others
            for spell in verdict.spells
            for switch in (spell.onset, spell.repair)
            if switch and robot in spell.robots and not verdict.rim.features
        ]
        own = [
            one
            for one in findings
            if one.robot == robot
            and not any(one.share_in(place) > 0.5 for place in places)
            and not any(switch.is_with(Switch(*one.span)) for switch in switches)
        ]
        if own:
            first, last = min(one.span[0] for one in own), max(one.span[1] for one in own)
            rim = max((one.rim for one in own), key=lambda rim: rim.anomaly)
            more = f"; and at {len(own) - 1} other times" * (len(own) > 1)
            repair = Switch(last, last) if last < latest[robot] else None
            spell = Spell((robot,), Switch(first, first), repair)
            yield Verdict(replace(rim, description=rim.description + more), Blame.UNCLEAR, [spell])
