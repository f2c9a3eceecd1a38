"""The run seen from above: walls, the path coloured by residual, and the RIMs that are places."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.detect.rim import Kind
from rim_detector.observe.geometry import planar
from rim_detector.observe.maps import OCCUPIED
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Axis, Chart
from rim_detector.offline.report.page import folded, note, section, tag
from rim_detector.offline.report.rims import MAX_CARDS, Card
from rim_detector.offline.report.sample import Sample

_SIZE = (820, 480)  # px
_MAX_RESIDUALS = 4
_MAX_WALL_CELLS = 400  # along a side


def overview(
    sample: Sample, cards: Sequence[Card], place: Sequence[str], grid: Any = None
) -> Element | None:
    """A map and a timeline for the residual that matters most, and for a few more, folded."""
    axes = telling_axes(sample, cards)
    judged = [np.isfinite(column).any() for column in sample.residual.T]
    axes = [axis for axis in axes if judged[axis]] or axes[:1]

    def figures(axis: int) -> Iterator[Element]:
        name = sample.residuals[axis]
        if place and (chart := floor_chart(sample, cards, place, axis, grid)):
            caption = (f"Residual of {name},", "measured minus predicted")
            if sample.outcome:
                caption = (f"Rate of {name},", "less the expected one")
            yield chart[0].figure(*caption if judged[axis] else ("The path.", "None was judged."))
        if sample.time and judged[axis] and not any(card.view.axis == axis for card in cards):
            nowhere = np.zeros(len(sample.frame), bool)
            yield plots.over_time(sample, sample.time, nowhere, axis).figure("Through the run")

    first, *others = ([*figures(axis)] for axis in axes[:_MAX_RESIDUALS])
    parts = [
        folded(f"Residual of {sample.residuals[axis]}", *shown)
        for axis, shown in zip(axes[1:], others, strict=False)
        if shown
    ]
    if sample.main_frame().mean() < 0.99:
        parts.insert(0, note("The frame changed during the run. The map shows the longest part."))
    return section("Overview", *first, *parts) if first or parts else None


def telling_axes(sample: Sample, cards: Sequence[Card]) -> list[int]:
    """All residuals, led by those with a shift. Other kinds are marked on the map of any."""
    ranked = sorted(cards, key=lambda card: card.rim.kind is not Kind.SHIFT)
    return [*dict.fromkeys([*(card.view.axis for card in ranked), *range(len(sample.residuals))])]


def floor_chart(
    sample: Sample, cards: Sequence[Card], place: Sequence[str], axis: int, grid: Any = None
) -> tuple[Chart, float] | None:
    """The chart and its colour limit, or None without positions. `grid` is an OccupancyGrid."""
    rows = sample.main_frame()
    points = np.column_stack([sample.column(name)[rows] for name in place])
    if not np.isfinite(points).all(axis=1).any():
        return None
    places = [
        (card, [card.rim.features.index(name) for name in place])
        for card in cards
        if set(place) <= set(card.rim.features) and (card.comparable & rows).any()
    ]
    chart = _to_scale([sample.label(name) for name in place], points, 0.06 if grid is None else 0.2)
    if grid is not None:
        _draw_walls(chart, grid)
    shift = max((abs(card.view.shifts[0, axis]) for card in cards), default=0.0)
    limit = plots.paint_residual(chart, points, sample, rows, axis, shift)
    if np.isfinite(sample.residual[:, axis]).any():
        plots.add_ramp(chart, sample, axis, limit)
    # Crosses go last, so that no dots hide them.
    for card in sorted(cards[:MAX_CARDS], key=lambda card: card.rim.kind is Kind.EVENTS):
        card.view.mark(chart, points, rows)
    for card, columns in places:
        plots.draw_region(chart, card.rim.region, columns, dashed=card.retired)
        edge = plots.outline(card.rim.region, columns)
        in_view = np.abs(chart.x.share(edge[:, 0]) - 0.5) < 0.5
        x, y = edge[np.where(in_view, edge[:, 1], -np.inf).argmax()]
        chart.label(x, y, f"RIM {card.rim.id}")
    return chart, limit


def _to_scale(labels: Sequence[str], points: Floats, pad: float) -> Chart:
    """A chart around the points, in which a metre is as long across as it is up."""
    x, y = (Axis.around("", plots.bulk(values), pad=0) for values in points.T)
    extent = np.array([x.high - x.low, y.high - y.low])
    extent += 2 * pad * extent.max() * np.array([0.8, 0.7])
    width, height = _SIZE[0], int(np.clip(_SIZE[0] * extent[1] / extent[0], 240, _SIZE[1]))
    half = max(extent / (width, height)) * np.array([width, height]) / 2
    middle = np.array([x.low + x.high, y.low + y.high]) / 2
    across, up = map(Axis, labels, middle - half, middle + half)
    return Chart(across, up, (width, height))


def _draw_walls(chart: Chart, grid: Any) -> None:
    info = grid.info
    origin = planar(info.origin.position, info.origin.orientation)
    if not (origin.known and info.resolution > 0 and len(grid.data) == info.width * info.height):
        return
    cell = origin.heading * info.resolution
    view = np.add.outer([chart.x.low, chart.x.high], [1j * chart.y.low, 1j * chart.y.high])
    corners = (view.ravel() - origin.position) / cell
    (i0, i1), (j0, j1) = (
        (int(max(ends.min(), 0)), int(max(ends.max() + 1, 0)))
        for ends in (corners.real, corners.imag)
    )
    walls = np.frombuffer(grid.data, np.int8).reshape(info.height, info.width)[j0:j1, i0:i1]
    if not walls.size:
        return
    step = 1 + max(walls.shape) // _MAX_WALL_CELLS
    for side in (0, 1):
        walls = np.maximum.reduceat(walls, np.arange(0, walls.shape[side], step), axis=side)
    rows, ends = np.nonzero(np.diff(walls >= OCCUPIED, axis=1, prepend=False, append=False))
    runs = zip(rows[::2], ends[::2], ends[1::2], strict=True)
    path = "".join(f"M{start} {row}H{end}v1H{start}z" for row, start, end in runs)
    basis = origin.position + cell * (complex(i0, j0) + step * np.array([0, 1, 1j]))
    across = chart.x.share(basis.real) * chart.width
    down = (1 - chart.y.share(basis.imag)) * chart.height
    start, along, up = np.column_stack([across, down])
    matrix = " ".join(f"{value:.6g}" for value in (*(along - start), *(up - start), *start))
    chart.marks.append(tag("path", d=path, fill="#e1e4e9", transform=f"matrix({matrix})"))
