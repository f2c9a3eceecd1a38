"""Confirmed places as masks for Nav2's costmap filters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Ints
from rim_detector.detect.rim import Rim, Stage
from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.settings.masks import MaskSettings

MAX_CELLS = 200_000_000
_CELLS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Grid:
    """The geometry of an OccupancyGrid. `x`, `y` and `yaw` are the pose of cell (0, 0)'s corner."""

    frame_id: str
    resolution: float
    width: int
    height: int
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def upright(self) -> Grid:
        """An unrotated grid for masks, since Nav2 reads only the position of an origin.

        It covers the map both as it lies and as Nav2 places it, on the cells of Nav2's costmap.
        """
        numbers = (self.resolution, self.x, self.y, self.yaw)
        if not np.isfinite(numbers).all() or min(self.resolution, self.width, self.height) <= 0:
            raise RimError(f"the map has no usable size, resolution or origin: {self}")
        corners = np.array([0, self.width, 1j * self.height, self.width + 1j * self.height])
        corners = np.append(corners, corners * np.exp(1j * self.yaw)).round(6)
        cells = np.column_stack([corners.real, corners.imag])
        low = np.floor(cells.min(axis=0))
        width, height = (int(size) for size in np.ceil(cells.max(axis=0)) - low)
        if width * height > MAX_CELLS:
            raise RimError(f"a mask of {width} × {height} cells is over the limit of {MAX_CELLS}")
        x, y = (self.x, self.y) + low * self.resolution
        return Grid(self.frame_id, self.resolution, width, height, float(x), float(y))


@dataclass(frozen=True, eq=False)
class Mask:
    """An OccupancyGrid's geometry and data."""

    grid: Grid
    cells: Ints  # (height, width) int8


def keepout_mask(findings: Iterable[Rim], map_grid: Grid, settings: MaskSettings) -> Mask:
    """Elsewhere it is -1, since 0 would turn the costmap's unknown cells into free ones."""
    grid = map_grid.upright()
    cells = _paint(findings, grid, settings.margin, settings.keepout_cost, background=-1)
    return Mask(grid, cells)


def speed_mask(findings: Iterable[Rim], map_grid: Grid, settings: MaskSettings) -> Mask:
    """Elsewhere it is 0, which lifts the limit; on -1, or off the mask, the last limit stays."""
    grid = map_grid.upright()
    cells = _paint(findings, grid, settings.margin, 100 - settings.speed_limit, background=0)
    return Mask(grid, cells)


def masked(findings: Iterable[Rim], frame_id: str) -> list[Rim]:
    """The findings that belong in a mask in this frame: places, of whatever kind and size."""
    return [
        finding
        for finding in findings
        if finding.stage == Stage.CONFIRMED and finding.is_place and finding.frame_id == frame_id
    ]


def _paint(findings: Iterable[Rim], grid: Grid, margin: float, value: int, background: int) -> Ints:
    cells = np.full((grid.height, grid.width), background, np.int8)
    reach = margin + grid.resolution / np.sqrt(2)  # from a cell's centre to its corners
    xs = grid.x + (np.arange(grid.width) + 0.5) * grid.resolution
    ys = grid.y + (np.arange(grid.height) + 0.5) * grid.resolution
    for finding in masked(findings, grid.frame_id):
        # A RIM in more features than place marks wherever it can apply: its shadow on the floor.
        floor = finding.region.marginal((0, 1))
        extent = np.sqrt(np.diag(floor.shape)) + reach
        columns, rows = (
            np.flatnonzero((np.abs(offset) <= half) | (np.sign(offset) == side))
            for offset, half, side in zip(
                (xs - floor.center[0], ys - floor.center[1]), extent, floor.open_side, strict=True
            )
        )
        bounds = _widened(floor, reach)
        for band in np.array_split(rows, 1 + len(rows) * len(columns) // _CELLS_AT_ONCE):
            i, j = (index.ravel() for index in np.meshgrid(columns, band))
            points = np.column_stack([xs[i], ys[j]])
            near = np.all([bound.radius_squared(points) <= 1 for bound in bounds], axis=0)
            cells[j[near], i[near]] = value
    return cells


def _widened(region: Region, reach: float) -> list[Region]:
    """Ellipses whose overlap holds every point within `reach` of `region`, and little else.

    That set is no ellipse, but lies in (1 + 1/t) A + (1 + t) reach² I for each t > 0, and touches
    it where the region's own half-width is t times `reach`.
    """
    minor, major = np.sqrt(np.linalg.eigvalsh(region.shape).clip(1e-12))
    return [
        replace(region, shape=(1 + 1 / t) * region.shape + (1 + t) * reach**2 * np.eye(2))
        for t in np.geomspace(minor, major, 6) / reach
    ]
