"""The maps that a fleet has driven on."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rim_detector.fleet.result import CELL, Site, counted
from rim_detector.fleet.stretches import SiteKey, Stretch, in_cells

_UNNAMED = "frame:"  # how the id of a map begins, if only its frame is known


def sites_of(stretches: Sequence[Stretch]) -> dict[SiteKey, Site]:
    visits = defaultdict(list)
    for one in stretches:
        if one.site and len(one.cells):
            visits[one.site].append(one)
    sites, taken = {}, Counter[str]()
    for key, own in sorted(visits.items()):
        name = re.sub(r"[^\w-]+", "_", key[0].removeprefix(_UNNAMED), flags=re.ASCII)[:60] or "_"
        taken[name.lower()] += 1
        name += f".{taken[name.lower()]}" * (taken[name.lower()] > 1)
        cells = np.concatenate([one.cells for one in own])
        cells = in_cells(cells[:, :2], cells[:, 2], CELL)
        robots, runs = sorted({one.robot for one in own}), {one.run for one in own}
        sites[key] = Site(
            name, *key, tuple(robots), len(runs), float(cells[:, 2].sum()) / 3600, cells
        )
    return sites


def doubts(stretches: Sequence[Stretch], sites: Mapping[SiteKey, Site]) -> Iterator[str]:
    """What these runs cannot tell about the floor."""
    if drifting := {one.run for one in stretches} - {one.run for one in stretches if one.site}:
        yield f"no place was sought in {counted(len(drifting), 'run')} in a frame that drifts"
    for site in sites.values():
        if site.map_id.startswith(_UNNAMED):
            yield (
                f"all runs with no map that are in the frame {site.frame_id} count as one site;"
                " if they are not, record the map or set observe.map_name"
            )
        if len(site.robots) == 1:
            yield f"only {site.robots[0]} was at site {site.name}, and may be to blame there"
