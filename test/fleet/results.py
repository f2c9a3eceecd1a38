"""Made-up conclusions about fleets, for pages whose content is known."""

from dataclasses import replace

import numpy as np
from planning.findings import finding, region

from rim_detector.fault import StandingFault
from rim_detector.fleet.result import (
    Blame,
    Change,
    Fleet,
    FleetRim,
    Robot,
    Run,
    Showing,
    Site,
    Skipped,
)
from rim_detector.observations import State
from rim_detector.region import Region

START, DAY = 1.8e9, 86_400.0
FAULT = StandingFault("wheel_radius", "it covers 0.9 of what its wheels report", "Measure.", {})


def sound(robots=3, days=10, start=START, name="r{}"):
    rng = np.random.default_rng(0)
    names = tuple(name.format(i) for i in range(robots))

    def run(day):
        response = {"delay": rng.normal(0.2, 0.01), "vx": rng.normal(1, 0.004)}
        time = start + day * DAY
        return Run(f"{day}", time, time + 1800, State.WATCHING, "no RIM", ("hall",), response)

    x, y = np.mgrid[0.25:20:0.5, 0.25:10:0.5].reshape(2, -1)
    cells = np.column_stack([x, y, 1 + x])[(x % 6 < 1) | (y % 4 < 1)]
    return Fleet(
        State.WATCHING,
        "no RIM",
        sites=(Site("hall", "abc", "map", names, robots * days, robots * days / 2, cells),),
        robots=tuple(
            Robot(one, days / 2, State.WATCHING, "no RIM", runs=tuple(map(run, range(days))))
            for one in names
        ),
    )


def troubled(robots=3, days=10, start=START, name="r{}"):
    """A new place and a mended one, a worn first robot with a fault, and a release."""
    fleet = sound(robots, days, start, name)
    names, half = fleet.sites[0].robots, start + days // 2 * DAY

    def rim(id, where, words, blame, robots, since=None, until=None):
        showings = tuple(
            Showing(one.name, run.start, float((run.start >= half) == bool(since)), 0.1)
            for one in fleet.robots
            for run in one.runs
        )
        one, site = finding(where, id=id, description=words), "hall" if where.is_place else None
        return FleetRim(one, blame, robots, site, since, until, showings)

    rims = (
        rim(1, region(center=(6.5, 4.5)), "slower at the door", Blame.FLOOR, names, half),
        rim(2, region(center=(12.5, 8.5)), "slower on the sill", Blame.FLOOR, names, until=half),
        rim(3, Region.everywhere(), "a wheel falls short", Blame.ROBOT, names[:1], half),
        rim(4, Region.everywhere(), "commands act later", Blame.ROBOT, names, half),
    )
    kinds = "onset", "repair", "trend", "release"
    worn, *rest = (replace(one, rims=(4,)) for one in fleet.robots)
    return replace(
        fleet,
        rims=rims,
        robots=(replace(worn, faults=(FAULT,), rims=(3, 4)), *rest),
        changes=tuple(
            Change(kind, half, one.rim.description, one.robots, one.rim.id)
            for kind, one in zip(kinds, rims, strict=True)
        ),
        skipped=(Skipped(names[0], f"{names[0]}/monday.mcap", "it has no odometry"),),
    )
