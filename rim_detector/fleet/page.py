"""The page of `rim-detector fleet`."""

from __future__ import annotations

from pathlib import Path

from rim_detector.fleet import charts
from rim_detector.fleet.result import Blame, Fleet, date, listed
from rim_detector.offline.report.chart import house_style
from rim_detector.offline.report.page import MAX_CARDS, counted, write_page


@house_style()
def write_fleet_report(path: Path, subject: str, fleet: Fleet) -> None:
    """`subject` names the fleet, as its folder does."""
    rims = {one.rim.id: one for one in fleet.rims}
    sites = sorted(fleet.sites, key=lambda site: (-len(fleet.places(site)), -site.hours))
    places = [one for site in sites for one in fleet.places(site)]
    grounds, others = fleet.elsewhere(of_floor=True), fleet.elsewhere(of_floor=False)
    # What most robots have, as after a release, makes none of them the bad one.
    most = max(len(fleet.robots) / 2, 1)
    shared = [one for one in others if one.until is None and len(one.robots) > most]

    bad_places = {site.name: fleet.bad_places(site) for site in sites}
    elsewhere = {*shared, *(one for one in places if one.blame is not Blame.ROBOT)}
    bad_robots = {}
    for robot in fleet.robots:
        own = [rims[id].rim.description for id in robot.rims if rims[id] not in elsewhere]
        if found := [fault.description for fault in robot.faults] + own:
            bad_robots[robot.name] = found[0]
    counts = {
        "bad place": sum(map(len, bad_places.values())),
        "other floor RIM": sum(one.until is None for one in grounds),
        "bad robot": len(bad_robots),
        "shared RIM": len(shared),
        "change": len(fleet.changes),
    }
    headline = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    write_page(
        path,
        "fleet",
        subject,
        fleet=fleet,
        headline=headline or (counted(len(rims), "RIM") if rims else ""),
        bad_places=[(name, some) for name, some in bad_places.items() if some],
        bad_robots=bad_robots,
        shared=shared,
        rims=rims,
        grounds=grounds,
        others=others,
        changes=fleet.changes[::-1],
        maps=[
            (site, charts.site_map(site, fleet.places(site)) if number < MAX_CARDS else None)
            for number, site in enumerate(sites)
        ],
        timeline=charts.timeline(fleet),
        responses=charts.responses(fleet, [*bad_robots]),
        date=date,
        listed=listed,
    )
