"""The run seen from above: walls, the path coloured by residual, and the RIMs that are places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.transforms import Affine2D

from rim_detector.arrays import Floats
from rim_detector.detect import draw
from rim_detector.detect.draw import Axis
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.observe.geometry import planar
from rim_detector.observe.maps import OCCUPIED
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Chart, Picture
from rim_detector.offline.report.page import MAX_CARDS
from rim_detector.offline.report.rims import Card
from rim_detector.offline.report.sample import ReportSample

_MAX_RESIDUALS = 4
_MAX_WALL_CELLS = 400  # along a side


def overview(
    sample: ReportSample, cards: Sequence[Card], place: Sequence[str], grid: Any = None
) -> dict[str, list[Picture]]:
    """A map and a timeline for each of the residuals that matter most."""
    axes = telling_axes(sample, cards)
    judged = [np.isfinite(column).any() for column in sample.residual.T]
    axes = [axis for axis in axes if judged[axis]] or axes[:1]

    def charts(axis: int) -> Iterator[Picture]:
        name = sample.residuals[axis]
        if place and (chart := floor_chart(sample, cards, place, axis, grid)):
            caption = (f"Residual of {name},", "measured minus predicted")
            if sample.outcome:
                caption = (f"Rate of {name},", "less the expected one")
            yield chart.finish(*caption if judged[axis] else ("The path.", "None was judged."))
        if sample.time and judged[axis] and not any(card.view.axis == axis for card in cards):
            nowhere = np.zeros(len(sample.frame), bool)
            yield plots.over_time(sample, sample.time, nowhere, axis).finish("Through the run")

    drawn = {sample.residuals[axis]: [*charts(axis)] for axis in axes[:_MAX_RESIDUALS]}
    return {name: shown for name, shown in drawn.items() if shown}


def telling_axes(sample: ReportSample, cards: Sequence[Card]) -> list[int]:
    """All residuals, led by those with a shift. Other kinds are marked on the map of any."""
    ranked = sorted(cards, key=lambda card: card.rim.kind is not Kind.SHIFT)
    return [*dict.fromkeys([*(card.view.axis for card in ranked), *range(len(sample.residuals))])]


def floor_chart(
    sample: ReportSample, cards: Sequence[Card], place: Sequence[str], axis: int, grid: Any = None
) -> Chart | None:
    """None without positions. `grid` is an OccupancyGrid."""
    rows = sample.main_frame()
    points = np.column_stack([sample.column(name)[rows] for name in place])
    if not np.isfinite(points).all(axis=1).any():
        return None
    ends = np.column_stack([*map(plots.bulk, points.T)])
    chart = to_scale([*map(sample.label, place)], ends, 0.06 if grid is None else 0.2)
    if grid is not None:
        _draw_walls(chart, grid)
    shift = max((abs(card.view.shifts[0, axis]) for card in cards), default=0.0)
    plots.paint_residual(chart, points, sample, rows, axis, shift)
    for card in cards[:MAX_CARDS]:
        card.view.mark(chart, points, rows)
    for card in cards:
        if set(place) <= set(card.rim.features) and (card.comparable & rows).any():
            ended = card.rim.stage is Stage.RETIRED
            mark_place(chart, card.rim, place, f"RIM {card.rim.id}", ended=ended)
    return chart


def mark_place(chart: Chart, rim: Rim, place: Sequence[str], label: str, **style: Any) -> None:
    inside = draw.outline(chart.ax, rim, place, (chart.x, chart.y), **style)
    if len(inside):
        x, y = inside[inside[:, 1] == inside[:, 1].max()].mean(axis=0)
        chart.labels.append((x, y, label))


def to_scale(labels: Sequence[str], points: Floats, pad: float) -> Chart:
    """A chart around the points, in which a metre is as long across as it is up."""
    x, y = (Axis.around("", values, pad=0) for values in points.T)
    extent = np.array([x.high - x.low, y.high - y.low])
    extent += 2 * pad * extent.max() * np.array([0.8, 0.7])
    shape = np.array([1, np.clip(extent[1] / extent[0], 0.42, 0.62)])
    half = max(extent / shape) * shape / 2
    middle = np.array([x.low + x.high, y.low + y.high]) / 2
    across, up = map(Axis, labels, middle - half, middle + half)
    return Chart(across, up, wide=True, aspect=shape[1])


def _draw_walls(chart: Chart, grid: Any) -> None:
    info = grid.info
    origin = planar(info.origin.position, info.origin.orientation)
    if not (origin.known and info.resolution > 0 and len(grid.data) == info.width * info.height):
        return
    to_map = Affine2D().scale(info.resolution).rotate(np.angle(origin.heading))
    to_map.translate(origin.position.real, origin.position.imag)
    view = chart.ax.viewLim.corners()
    corners = to_map.inverted().transform(view).clip(0).astype(int)
    (i0, j0), (i1, j1) = corners.min(axis=0), corners.max(axis=0) + 1
    walls = np.frombuffer(grid.data, np.int8).reshape(info.height, info.width)[j0:j1, i0:i1]
    if not walls.size:
        return
    # Resampling would lose thin walls.
    step = 1 + max(walls.shape) // _MAX_WALL_CELLS
    for side in (0, 1):
        walls = np.maximum.reduceat(walls, np.arange(0, walls.shape[side], step), axis=side)
    chart.ax.imshow(
        walls >= OCCUPIED,
        ListedColormap(["none", "#e1e4e9"]),
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(i0, i0 + step * walls.shape[1], j0, j0 + step * walls.shape[0]),
        transform=to_map + chart.ax.transData,
    )
