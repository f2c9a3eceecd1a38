"""What a fleet concludes, as data, as JSON and as text. All times are Unix seconds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from enum import Enum
from typing import Any, NamedTuple

from rim_detector.arrays import Floats
from rim_detector.detect.rim import Rim
from rim_detector.fault import StandingFault, in_brief
from rim_detector.observations import State

CELL = 0.5  # m, of `Site.cells`
_NAMED = 6  # robots in one sentence


class Blame(str, Enum):
    FLOOR = "floor"  # a place that shows on several robots
    ROBOT = "robot"  # it goes where these robots go
    UNCLEAR = "unclear"  # as a place that only one robot has been to


@dataclass(frozen=True, eq=False)
class Site:
    """One map. Positions in a drifting frame belong to no site."""

    name: str  # unique in the fleet, and safe as a file's name
    map_id: str
    frame_id: str
    robots: tuple[str, ...]
    runs: int
    hours: float
    cells: Floats  # (n, 3) x and y of each cell's centre, and the seconds driven in it


class Showing(NamedTuple):
    """How much of a RIM one run showed: near 1, or near 0."""

    robot: str
    time: float  # at which the run started
    strength: float
    error: float  # its standard error


@dataclass(frozen=True, eq=False)
class FleetRim:
    """A RIM. One that is everywhere tells how robots differ from their peers or their past."""

    rim: Rim
    blame: Blame
    robots: tuple[str, ...]  # that show it
    site: str | None = None  # the name of the site, if it needs a position
    since: float | None = None  # None: from the first run that could show it
    until: float | None = None  # None: it goes on
    showings: tuple[Showing, ...] = ()  # of each run that could show it, in order of time

    def content(self) -> dict[str, Any]:
        return {
            **self.rim.content(),
            "confirmed_at": self.rim.confirmed_at,
            "retired_at": self.rim.retired_at,
            "blame": self.blame.value,
            "robots": list(self.robots),
            "site": self.site,
            "since": self.since,
            "until": self.until,
        }


@dataclass(frozen=True)
class Run:
    id: str
    start: float
    end: float
    state: State
    reason: str
    sites: tuple[str, ...] = ()
    # How the robot answered its commands, whatever model the run had: "delay" in s, and the
    # reading per unit of motion for each residual, such as "vx" and "wz".
    response: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Robot:
    name: str
    hours: float
    state: State  # `WATCHING` only if "nothing found" would mean something
    reason: str
    faults: tuple[StandingFault, ...] = ()  # that still stand
    rims: tuple[int, ...] = ()  # the ids of those that still show on it, and are not the floor's
    runs: tuple[Run, ...] = ()  # in order of time

    def content(self) -> dict[str, Any]:
        faults = [*map(asdict, self.faults)]
        plain = {"state": self.state.value, "faults": faults, "rims": list(self.rims)}
        return {**vars(self), **plain, "runs": len(self.runs)}


@dataclass(frozen=True)
class Change:
    # "onset", "repair", "trend" (slow wear, from `time` on) or "release" (many robots at once)
    kind: str
    time: float  # the start of the first run that shows it
    description: str
    robots: tuple[str, ...]
    rim: int | None = None  # its id; None for a standing fault


class Skipped(NamedTuple):
    """A bag or a file of evidence that does not count."""

    robot: str
    path: str
    reason: str


@dataclass(frozen=True)
class Fleet:
    state: State  # `WATCHING` only if every robot is
    reason: str
    sites: tuple[Site, ...] = ()
    rims: tuple[FleetRim, ...] = ()  # with ids from 1: the floor's first, and the strongest
    robots: tuple[Robot, ...] = ()  # the worst first
    changes: tuple[Change, ...] = ()  # in order of time
    skipped: tuple[Skipped, ...] = ()
    problems: tuple[str, ...] = ()  # what this fleet's data cannot tell

    def places(self, site: Site) -> list[FleetRim]:
        """The RIMs on one site's map, whatever their blame."""
        return [one for one in self.rims if one.site == site.name and one.rim.is_place]

    def bad_places(self, site: Site) -> list[Rim]:
        """Those that still hold, unless other robots have shown that one robot is to blame."""
        places = self.places(site)
        return [one.rim for one in places if one.until is None and one.blame is not Blame.ROBOT]

    def elsewhere(self, of_floor: bool) -> list[FleetRim]:
        """The RIMs on no map. The floor's are known by something else, such as their pitch."""
        rest = (one for one in self.rims if not (one.site and one.rim.is_place))
        return [one for one in rest if (one.blame is Blame.FLOOR) == of_floor]

    def content(self) -> dict[str, Any]:
        """As plain data, for JSON."""
        return {
            "state": self.state.value,
            "reason": self.reason,
            "problems": list(self.problems),
            "sites": [
                {name: value for name, value in vars(site).items() if name != "cells"}
                for site in self.sites
            ],
            "rims": [one.content() for one in self.rims],
            "robots": [one.content() for one in self.robots],
            "changes": [*map(asdict, self.changes)],
            "skipped": [one._asdict() for one in self.skipped],
        }

    def text(self) -> str:
        lines = [f"{self.state.value.capitalize()}: {self.reason}."]
        lines += [f"Note: {problem}." for problem in self.problems]
        lines += ["", "Which places are bad?"]
        for site in self.sites:
            seen = f"{counted(len(site.robots), 'robot')}, {site.hours:.1f} h"
            places = self.places(site)
            lines.append(f"  Site {site.name} ({seen}): {counted(len(places), 'RIM')}")
            lines += [f"    {line}" for one in places for line in _rim_lines(one)]
        lines += [f"  {line}" for one in self.elsewhere(of_floor=True) for line in _rim_lines(one)]
        lines += ["  No run has a position on a map."] * (not self.sites)
        lines += ["", "Which robot is bad?"]
        for robot in self.robots:
            lines.append(f"  {robot.name} ({robot.hours:.1f} h): {_verdict(robot)}")
            lines += [f"    {fault}" for fault in robot.faults]
        lines += [f"  {line}" for one in self.elsewhere(of_floor=False) for line in _rim_lines(one)]
        lines += ["", "What changed, and when?"]
        lines += [f"  {date(one.time)}  {one.kind}: {one.description}" for one in self.changes]
        lines += ["  No change was found."] * (not self.changes)
        lines += ["", "Skipped"] * bool(self.skipped)
        lines += [f"  {one.robot}: {one.reason}" for one in self.skipped]
        return "\n".join(lines)


def _rim_lines(one: FleetRim) -> list[str]:
    rim = one.rim
    ends = {"since": one.since, "until": one.until}
    when = " ".join(f"{word} {date(time)}" for word, time in ends.items() if time is not None)
    advice = f"cause: {rim.cause}. {rim.advice}" if rim.cause else rim.advice
    return [
        f"RIM {rim.id}: {rim.description}",
        f"  blame: {one.blame.value}; on {listed(one.robots)}; {when or 'throughout'}",
        *([f"  {advice}"] if advice else []),
    ]


def _verdict(robot: Robot) -> str:
    found = [in_brief(robot.faults)] * bool(robot.faults) + [f"RIM {id}" for id in robot.rims]
    if robot.state is not State.WATCHING:
        found.append(f"{robot.state.value}, {robot.reason}")
    return ", ".join(found) or robot.reason


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count > 1)}"


def listed(robots: tuple[str, ...]) -> str:
    return ", ".join(robots) if len(robots) <= _NAMED else counted(len(robots), "robot")


def date(time: float) -> str:
    """A simulation's clock starts at 0, and gives no date."""
    if not 1e8 < time < 1e10:
        return f"{time:.0f} s"
    return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d %H:%M} UTC"
