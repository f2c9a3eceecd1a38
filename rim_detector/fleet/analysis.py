"""From the evidence of every run to what the fleet concludes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from rim_detector.detect.rim import Stage
from rim_detector.fleet import blame, robots, showings
from rim_detector.fleet.comparison import compare
from rim_detector.fleet.departures import as_rims
from rim_detector.fleet.discovery import discover
from rim_detector.fleet.evidence import Evidence
from rim_detector.fleet.response import Response
from rim_detector.fleet.result import (
    Blame,
    Fleet,
    FleetRim,
    Robot,
    Site,
    Skipped,
    counted,
    listed,
)
from rim_detector.fleet.sites import doubts, sites_of
from rim_detector.fleet.spells import Verdict
from rim_detector.fleet.stretches import Map, SiteKey, Stretch, Survey, in_batches, survey
from rim_detector.observations import State
from rim_detector.settings.detect import DetectSettings


def analyse(
    runs: Mapping[str, Sequence[Path | Evidence]],
    settings: DetectSettings | None = None,
    map: Map = map,
    skipped: Sequence[Skipped] = (),
) -> Fleet:
    """`runs` holds each robot's evidence, or the files of it, in any order.

    All heavy work goes through `map(function, items)`, which is called several times and must give
    the results in the order of the items. Functions, items and results can be pickled, and files
    are read inside the functions. A file that cannot be read, and a run that comes a second time,
    join those that the caller has `skipped`. A robot with no run is listed as blind.
    """
    settings = settings or DetectSettings()
    surveys, left_out = _surveyed(runs, map)
    stretches = [stretch for one in surveys for stretch in one.stretches]
    stretches.sort(key=lambda one: one.start)
    sites = sites_of(stretches)

    # Find RIMs in pools of runs, and then measure each of them in every run.
    cells = {key: site.cells for key, site in sites.items()}
    findings, unexplained = discover(stretches, cells, settings, map)
    measured = in_batches(map, partial(showings.measure, findings, settings), stretches)
    sums = np.reshape([one for one, _ in measured], (len(stretches), len(findings), 2))
    responses = dict(zip(stretches, (one for _, one in measured), strict=True))

    # What the models have taken for normal shows only when they are compared.
    departures, apart = compare(stretches, [*responses.values()], settings)
    whole = [*as_rims(departures, settings, map)]
    judged = ((one, blame.judge(one, stretches, sums[:, i])) for i, one in enumerate(findings))
    own = [(finding, one) for finding, one in judged if one and not _is_side_effect(one, whole)]
    verdicts = [*whole, *blame.distinct(own)]
    verdicts += [*blame.episodes(findings, verdicts, stretches)]
    verdicts.sort(key=lambda one: (one.blame is not Blame.FLOOR, -one.rim.anomaly))
    numbered = dict(enumerate(verdicts, 1))

    changes = [change for id, one in numbered.items() for change in one.changes(id, len(runs))]
    still = {id: one.robots(True) for id, one in numbered.items() if one.blame is not Blame.FLOOR}
    by_robot, members = defaultdict(list), []
    for one in surveys:
        by_robot[one.robot].append(one)
    for name in runs:
        faults, news = robots.standing(by_robot[name])
        changes += [one for one in news if not any(v.covers(name, one.time) for v in whole)]
        history = tuple(robots.run_of(one, *_seen(one, sites, responses)) for one in by_robot[name])
        state, reason = robots.state_of(history, unexplained.get(name, 0.0))
        hours = sum(one.end - one.start for one in history) / 3600
        ids = tuple(id for id, some in still.items() if name in some)
        members.append(Robot(name, hours, state, reason, faults, ids, history))

    rims = tuple(_published(id, one, sites) for id, one in numbered.items())
    return Fleet(
        *_state(members, rims),
        sites=tuple(sites.values()),
        rims=rims,
        robots=robots.ranked(members, {id: len(some) for id, some in still.items()}, apart),
        changes=tuple(sorted(changes, key=lambda one: (one.time, one.description))),
        skipped=tuple(sorted({*skipped, *left_out})),
        problems=(*doubts(stretches, sites), *_uncompared(responses)),
    )


def _surveyed(
    runs: Mapping[str, Sequence[Path | Evidence]], map: Map
) -> tuple[list[Survey], list[Skipped]]:
    """The runs that count, in order of time, and the others."""

    def label(source: Path | Evidence) -> str:
        return source.run if isinstance(source, Evidence) else str(source)

    tasks = [(name, one) for name in sorted(runs) for one in sorted(runs[name], key=label)]
    kept: dict[tuple[float, str], Survey] = {}
    skipped = []
    for (robot, source), one in zip(tasks, map(survey, tasks), strict=True):
        if isinstance(one, str):
            skipped.append(Skipped(robot, label(source), one))
        elif (first := kept.setdefault((one.run.start, one.run.run), one)) is not one:
            reason = f"{label(source)} repeats a run of {first.robot}, which counts once"
            skipped.append(Skipped(robot, label(source), reason))
    return [kept[key] for key in sorted(kept)], skipped


def _seen(
    one: Survey, sites: Mapping[SiteKey, Site], responses: Mapping[Stretch, Response | None]
) -> tuple[list[str], Response | None]:
    names = {site.name for key, site in sites.items() if any(s.site == key for s in one.stretches)}
    return sorted(names), responses[max(one.stretches, key=len)] if one.stretches else None


def _is_side_effect(one: Verdict, departures: Sequence[Verdict]) -> bool:
    """Whether it came to each of its robots along with a change of the whole robot."""
    onsets = {(spell.robots, spell.onset) for other in departures for spell in other.spells}
    return not one.site and all(s.onset and (s.robots, s.onset) in onsets for s in one.spells)


def _published(id: int, one: Verdict, sites: Mapping[SiteKey, Site]) -> FleetRim:
    first = one.showings[0].time if one.since is None else one.since
    stage = Stage.CONFIRMED if one.until is None else Stage.RETIRED
    # Its passes were those of a sample, on the pool's own clock.
    rim = replace(one.rim, id=id, stage=stage, confirmed_at=first, retired_at=one.until, passes=())
    site = sites[one.site].name if one.site and one.site in sites else None
    return FleetRim(rim, one.blame, one.robots(), site, one.since, one.until, tuple(one.showings))


def _state(members: Sequence[Robot], rims: Sequence[FleetRim]) -> tuple[State, str]:
    if not members:
        return State.BLIND, "there is no robot"
    found, hours = counted(len(rims), "RIM"), sum(one.hours for one in members)
    if faulty := sum(bool(one.faults) for one in members):
        found += f" and {counted(faulty, 'robot')} with a standing fault"
    found += f", in {hours:.1f} h of {counted(len(members), 'robot')}"
    if unseen := tuple(sorted(one.name for one in members if one.state is not State.WATCHING)):
        return State.BLIND, f"nothing can be ruled out for {listed(unseen)}; otherwise {found}"
    if len(members) == 1:
        return State.WAITING, f"one robot has no peers, and cannot be told from the floor; {found}"
    return State.WATCHING, found


def _uncompared(responses: Mapping[Stretch, Response | None]) -> Iterator[str]:
    modelled = {(one.base, one.robot) for one, response in responses.items() if response}
    bases = Counter(base for base, _ in modelled)
    compared = {robot for base, robot in modelled if bases[base] > 1}
    if alone := tuple(sorted({one.robot for one in responses} - compared)):
        yield f"not compared, for want of a peer with the same kind of base: {listed(alone)}"
