"""A fleet on the office floor: robots that each differ a little, with one run a day."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, pairwise

import numpy as np

from rim_detector.sim.floor import _LANES, JUNCTIONS, Box
from rim_detector.sim.scenario import NOISES, Drive, Fault, Scenario

FIRST_DAY, DAY = 1_780_300_800.0, 86_400.0  # Unix seconds
_STAGGER = 300.0  # s between the starts of one day's runs
_APART = 3.4  # m between the centres of two places
# The range of each fault's size, and half of its side in m.
_PLACES = {
    "slippery": (0.08, 0.2, 0.8),
    "sill": (0.06, 0.15, 0.8),
    "stuck": (2.0, 4.0, 0.4),
    "judder": (0.2, 0.35, 0.9),
    "dead_zone": (0.5, 0.7, 1.3),
}


@dataclass(frozen=True)
class Trouble:
    """A fault from day `since` to before day `until`, on some `robots` or else on all."""

    fault: Fault
    robots: tuple[int, ...] | None = None
    since: int = 0
    until: int | None = None
    grows: bool = False  # steadily, to its size on the last day


@dataclass(frozen=True)
class FleetScenario:
    robots: int = 12
    days: int = 20
    duration: float = 180.0  # s of each run
    seed: int = 0
    troubles: Sequence[Trouble] = ()

    def start(self, robot: int, day: int) -> float:
        return FIRST_DAY + day * DAY + robot * _STAGGER

    def scenario(self, robot: int, day: int) -> Scenario:
        """Day -1 has none of the troubles, and can serve to calibrate on."""
        build, usual = np.random.default_rng([self.seed, robot]).uniform, Drive()
        drive = usual._replace(
            latency=usual.latency + build(-0.03, 0.03),
            lag=usual.lag * build(0.8, 1.2),
            linear_gain=usual.linear_gain + build(-0.015, 0.015),
            angular_gain=usual.angular_gain + build(-0.02, 0.02),
        )
        noise, louder = NOISES["realistic"], build(0.8, 1.25)
        noise = noise._replace(linear=noise.linear * louder, angular=noise.angular * louder)
        faults = [
            Fault("wheel_radius", build(-0.008, 0.008)),
            Fault("unequal_wheels", build(-0.002, 0.002)),
            Fault("wheel_separation", build(-0.01, 0.01)),
            *self._faults(robot, day),
        ]
        seed = int(np.random.default_rng([self.seed, robot, day + 1, 1]).integers(2**31))
        return Scenario(self.duration, seed, faults, noise, drive=drive)

    def _faults(self, robot: int, day: int) -> Iterator[Fault]:
        for one in self.troubles:
            if one.since <= day < (one.until or self.days) and robot in (one.robots or [robot]):
                share = (day + 1 - one.since) / (self.days - one.since) if one.grows else 1.0
                yield replace(one.fault, size=one.fault.size and one.fault.size * share)


def bad_places(count: int, rng: np.random.Generator) -> list[Fault]:
    """Up to ten places on the lanes: one that stalls, one that shakes, one where commands come
    late, and the others slippery or slow."""
    lanes = [np.linspace(a, b, 40) for lane in _LANES for a, b in pairwise(lane)]
    names = ["slippery", "dead_zone", "sill", "stuck", "judder"][:count]
    names += [name for name, _ in zip(cycle(["slippery", "sill"]), range(count - 5), strict=False)]
    # A delay shows only where the commands change.
    centres = [JUNCTIONS[rng.integers(len(JUNCTIONS))]]
    for point in rng.permutation(np.concatenate(lanes)):
        if np.linalg.norm(centres - point, axis=1).min() > _APART:
            centres.append(point)
    if len(centres) < max(count, 2):
        return bad_places(count, rng)
    centres[:2] = centres[1::-1]
    faults = []
    for name, (x, y) in zip(names, centres, strict=False):
        low, high, half = _PLACES[name]
        box = Box(x - half, x + half, y - half, y + half)
        faults.append(Fault(name, rng.uniform(low, high), place=box, frequency=rng.uniform(1, 2.5)))
    return faults


def troubled(fleet: FleetScenario, places: int = 10) -> FleetScenario:
    """With bad places of which one is new, a wheel that wears, and a release that adds latency."""
    rng = np.random.default_rng([fleet.seed, 7])
    new, worn, release = rng.integers(fleet.days // 4, fleet.days * 3 // 4 + 1, 3).tolist()
    floor = [*map(Trouble, bad_places(places, rng))]
    which = rng.integers(places)
    floor[which] = replace(floor[which], since=new)
    wheel = Fault("dragging_wheel", rng.uniform(0.05, 0.1), side=str(rng.choice(["left", "right"])))
    troubles = (
        *floor,
        Trouble(wheel, (int(rng.integers(fleet.robots)),), worn, grows=bool(fleet.seed % 2)),
        Trouble(Fault("latency", rng.uniform(0.1, 0.25)), since=release),
    )
    return replace(fleet, troubles=troubles)
