"""A fleet's bad places, as files for Nav2 and for a robot's own node."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np

from rim_detector import storage
from rim_detector.detect import saved
from rim_detector.detect.extent import Extent
from rim_detector.detect.memory import KEPT_PER_RIM
from rim_detector.detect.track import Track
from rim_detector.fleet.result import Fleet
from rim_detector.planning.masks import Grid, Mask, keepout_mask, speed_mask
from rim_detector.settings.masks import MaskSettings

_RESOLUTION = 0.05  # m
_AROUND = 5.0  # m round the floor that was driven on, since a speed limit stays on beyond its mask
_MOST_CELLS = 25_000_000


def write_masks(folder: Path, fleet: Fleet, settings: MaskSettings) -> list[Path]:
    """SITE.keepout.yaml and SITE.speed.yaml for Nav2's map server, each with its image."""
    written = []
    for site in fleet.sites:
        low, high = site.cells[:, :2].min(axis=0) - _AROUND, site.cells[:, :2].max(axis=0) + _AROUND
        coarser = math.ceil(math.sqrt(np.prod((high - low) / _RESOLUTION) / _MOST_CELLS))
        width, height = np.ceil((high - low) / (size := _RESOLUTION * coarser)).astype(int).tolist()
        grid, places = Grid(site.frame_id, size, width, height, *low), fleet.bad_places(site)
        for name, paint in (("keepout", keepout_mask), ("speed", speed_mask)):
            written.append(folder / f"{site.name}.{name}.yaml")
            _write_mask(written[-1], paint(places, grid, settings))
    return written


def _write_mask(path: Path, mask: Mask) -> None:
    """In raw mode a pixel is its cell's value, and one over 100 is unknown. Rows run downwards."""
    grid, image = mask.grid, path.with_suffix(".pgm")
    header = f"P5\n{grid.width} {grid.height}\n255\n".encode()
    storage.write_atomically(image, header + mask.cells[::-1].astype(np.uint8).tobytes())
    storage.write_atomically(
        path,
        f'image: "{image.name}"\nmode: raw\nresolution: {grid.resolution:g}\n'
        f"origin: [{grid.x:.3f}, {grid.y:.3f}, 0.0]\n"
        "negate: 0\noccupied_thresh: 1.0\nfree_thresh: 0.0\n",
    )


def write_rims(path: Path, fleet: Fleet) -> None:
    """The bad places of every site, as the `rims.yaml` of a node. It takes those of its own map."""
    # As `fitted`, they keep their shapes until the robot has much evidence of its own.
    tracks = [
        Track(
            Extent(rim.region), rivals=rim.rivals, rim=rim, fitted=KEPT_PER_RIM, map_id=site.map_id
        )
        for site in fleet.sites
        for rim in fleet.bad_places(site)
    ]
    saved.save(path, saved.Saved(tracks, len(fleet.rims) + 1, -math.inf))
