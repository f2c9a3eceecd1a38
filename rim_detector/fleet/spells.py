"""When a RIM showed on a robot, and which robots it came to together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from rim_detector.detect.rim import Kind, Rim
from rim_detector.fleet.result import Blame, Change, Showing, listed
from rim_detector.fleet.stretches import SiteKey

_DAY = 86_400.0
_MANY = 3  # robots, or half of a smaller fleet


class Switch(NamedTuple):
    """Something changed between the starts of two runs."""

    before: float
    time: float

    def is_with(self, other: Switch) -> bool:
        overlap = max(self.before, other.before) < min(self.time, other.time)
        return overlap or abs(self.time - other.time) < _DAY / 2


class Spell(NamedTuple):
    robots: tuple[str, ...]
    onset: Switch | None = None
    repair: Switch | None = None
    gradual: bool = False

    def holds(self, time: float) -> bool:
        begun = not self.onset or self.onset.time <= time
        return begun and (not self.repair or time < self.repair.time)

    @staticmethod
    def of(robots: tuple[str, ...], times: Sequence[float], start: int, stop: int) -> Spell:
        """From the run at `start` to the one before `stop`."""
        onset, repair = (
            Switch(*times[i - 1 : i + 1]) if 0 < i < len(times) else None for i in (start, stop)
        )
        return Spell(robots, onset, repair)


@dataclass(frozen=True, eq=False)
class Verdict:
    """A RIM with its blame. The floor's spells hold all its robots, and other spells hold one."""

    rim: Rim
    blame: Blame
    spells: Sequence[Spell]
    showings: Sequence[Showing] = ()
    site: SiteKey | None = None

    def robots(self, still: bool = False) -> tuple[str, ...]:
        spells = (one for one in self.spells if not (still and one.repair))
        return tuple(sorted({robot for one in spells for robot in one.robots}))

    @property
    def since(self) -> float | None:
        first = min(one.onset.time if one.onset else -math.inf for one in self.spells)
        return first if math.isfinite(first) else None

    @property
    def until(self) -> float | None:
        last = max(one.repair.time if one.repair else math.inf for one in self.spells)
        return last if math.isfinite(last) else None

    def covers(self, robot: str, time: float) -> bool:
        """Whether it explains that a standing fault of this robot came or went at this time."""
        spells = (one for one in self.spells if robot in one.robots)
        return any(
            time in (end.time for end in (one.onset, one.repair) if end)
            or (one.gradual and self.rim.kind is Kind.SHIFT)
            for one in spells
        )

    def changes(self, id: int, fleet: int) -> Iterator[Change]:
        """`fleet` is the number of robots."""
        words, is_floor = self.rim.description.split("; ")[0], self.blame is Blame.FLOOR
        for one in self.spells:
            if one.gradual:
                time = one.onset.time if one.onset else self.showings[0].time
                what = f"{listed(one.robots)} gets steadily worse. By now {words}"
                yield Change("trend", time, what, one.robots, id)
        sudden = [one for one in self.spells if not one.gradual]
        # The words of an episode, which has no showings, already say when it ended.
        for kind, gone in (("onset", ""), ("repair", "no longer: "))[: 1 + bool(self.showings)]:
            switches = ((getattr(one, kind), one.robots) for one in sudden if getattr(one, kind))
            for group in together(switches):
                robots = tuple(sorted({robot for _, some in group for robot in some}))
                many = len(robots) >= max(min(_MANY, fleet / 2), 2) and self.blame is Blame.ROBOT
                what = gone + words + ("" if is_floor else f", on {listed(robots)}")
                yield Change("release" if many else kind, group[0][0].time, what, robots, id)


Item = TypeVar("Item")


def together(switches: Iterable[tuple[Switch, Item]]) -> list[list[tuple[Switch, Item]]]:
    """In groups that came on one day, or between the same runs."""
    groups: list[list[tuple[Switch, Item]]] = []
    for one in sorted(switches, key=lambda one: one[0].time):
        if groups and one[0].is_with(groups[-1][0][0]):
            groups[-1].append(one)
        else:
            groups.append([one])
    return groups
