"""A RIM as a matplotlib picture: its region, over the rows if there are any."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from rim_detector.arrays import Bools, Floats
from rim_detector.detect import draw
from rim_detector.detect.columns import CLOCK, Column, find_clock, read_columns
from rim_detector.detect.draw import CALM, INK, ORANGE, SHADE, Axis
from rim_detector.detect.rim import Kind, Rim
from rim_detector.errors import RimError
from rim_detector.region import PLACE

_BINS = 30
_SWINGS = (Kind.SPREAD, Kind.DELAY)  # these leave the mean as it is
_SIZES = {
    Kind.SHIFT: "shift, with its standard error",
    Kind.SPREAD: "times wider",
    Kind.DELAY: "delay (s)",
    Kind.EVENTS: "share of passes or rows",
}


def plot_rim(
    rim: Rim,
    context: Any = None,
    residuals: Any = None,
    *,
    times: Any = None,
    features: Sequence[str] | None = None,
    residual: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw a RIM and return the Axes.

    Args:
        context, residuals, times: the rows, as they were given to the search. May be left out.
        features: one or two to draw it along; by default its own first two.
        residual: the one to show; by default that in which the RIM is clearest.
        ax: the Axes to draw in; by default those of a new figure.
    """
    rows = _rows(rim, context, times)
    name, values = _residual(rim, residuals, residual)
    if values is not None and (not rows or len(values) != len(next(iter(rows.values())).values)):
        raise RimError("residuals need a context with as many rows")
    chosen = [features] if isinstance(features, str) else [*(features or rim.features[:2])]
    if not chosen and values is not None:
        chosen = [next((one for one, column in rows.items() if column.is_time), CLOCK)]
        if chosen[0] not in rows:
            chosen, rows = ["row"], {**rows, "row": Column(np.arange(float(len(values))))}
    if len(chosen) > 2 or not {*chosen} <= {*(rows or rim.features)}:
        raise RimError(f"features must be one or two of {[*(rows or rim.features)]}")

    ax = ax or pyplot.subplots(constrained_layout=True)[1]
    axes = [_axis(rim, one, rows.get(one)) for one in chosen]
    if len(axes) == 2:
        _plane(ax, rim, axes, rows, name, values)
    elif axes:
        _line(ax, rim, axes[0], rows, name, values)
    else:
        _sizes(ax, rim)
    for axis, side in zip(axes, (ax.xaxis, ax.yaxis), strict=False):
        side.set_label_text(axis.title, parse_math=False)
        axis.tick(side, 8)
    ax.set_title(textwrap.fill(rim.description, 70), fontsize="medium", parse_math=False)
    draw.legend(ax)
    return ax


def _axis(rim: Rim, name: str, column: Column | None) -> Axis:
    if texts := {*rim.categories.get(name, ()), *(column.texts if column else ())}:
        shown = (*sorted(texts), *([] if column else ["(others)"]))
        return Axis(name, -0.5, len(shown) - 0.5, shown)
    values, pad = (column.values, 0.03) if column else (_reach(rim, name), 0.3)
    axis = Axis.around(name, values, pad=pad)
    return axis.dated() if name == CLOCK or (column and column.is_time) else axis


def _line(
    ax: Axes, rim: Rim, axis: Axis, rows: Mapping[str, Column], name: str, values: Floats | None
) -> None:
    """A residual along one feature."""
    ax.set_xlim(axis.limits)
    draw.level(ax)
    spans: Floats = np.zeros((0, 2))
    if axis.label in rim.features or not rim.features:
        spans = draw.shade(ax, rim, axis.label, axis)
        draw.key(ax, SHADE, "the RIM")
    if values is None:
        ax.hlines(np.full(len(spans), _size(rim).get(name, np.nan)), spans[:, 0], spans[:, 1], INK)
        unit = "mean shift" if rim.kind is Kind.SHIFT else _SIZES[rim.kind]
        ax.set_ylabel(f"{name}: {unit}", parse_math=False)
        return
    feature, inside = rows[axis.label].values, _inside(rim, rows)
    ax.set_ylim(Axis.around(name, values).limits)
    draw.split_dots(ax, np.column_stack([axis.positions(feature, 0.3), values]), inside, ~inside)
    ax.set_ylabel(name, parse_math=False)

    power, label = (2, "RMS") if rim.kind in _SWINGS else (1, "mean")
    x, y = axis.means(axis.positions(feature), values**power, len(axis.texts) or _BINS)
    ax.plot(x, y ** (1 / power), "o" if axis.texts else ".-", color=INK, label=label)


def _plane(
    ax: Axes,
    rim: Rim,
    axes: Sequence[Axis],
    rows: Mapping[str, Column],
    name: str,
    values: Floats | None,
) -> None:
    """The region's outline in two features. Rows that fail its other conditions are faint."""
    names = tuple(axis.label for axis in axes)
    if is_map := names == PLACE:
        half = max(np.ptp(axis.limits) for axis in axes) / 2
        middles = [sum(axis.limits) / 2 for axis in axes]
        axes = [Axis(one, at - half, at + half) for one, at in zip(names, middles, strict=True)]
        ax.set_aspect("equal")
    ax.set(xlim=axes[0].limits, ylim=axes[1].limits)
    draw.outline(ax, rim, names, axes)
    ax.plot([], [], color=INK, label="the RIM")
    if not rows:
        if is_map and len(rim.spots):
            draw.dots(ax, rim.spots, ORANGE)
            draw.key(ax, ORANGE, "where it was met")
        return
    points = np.column_stack([axis.positions(rows[axis.label].values, 0.3) for axis in axes])
    others = tuple(one for one in rim.features if one not in names)
    meets, inside = _inside(rim, rows, others), _inside(rim, rows)
    if not meets.all():
        draw.dots(ax, points[~meets], "#e1e4e9", 2)
        draw.key(ax, "#e1e4e9", f"outside in {', '.join(others)}")
    if values is None:
        draw.split_dots(ax, points, inside, meets & ~inside)
    elif rim.kind in _SWINGS:
        draw.dots(ax, points[meets], CALM)
        draw.paint_spread(ax, points[meets], values[meets], draw.rms(values[~inside]), name)
    else:
        shift = _size(rim).get(name, 0.0) if rim.kind is Kind.SHIFT else None
        top = draw.paint_mean(ax, points[meets], values[meets], shift)
        draw.colour_bar(ax, top, name)


def _sizes(ax: Axes, rim: Rim) -> None:
    """For a RIM that is everywhere: how large it is in each residual."""
    size = _size(rim)
    error = rim.shift_sd if rim.kind is Kind.SHIFT else None
    ax.barh(range(len(size)), [*size.values()], 0.5, xerr=error, color=ORANGE)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set_yticks(range(len(size)), size, parse_math=False)
    ax.set(xlabel=_SIZES[rim.kind], ylim=(len(size), -1))


def _size(rim: Rim) -> Mapping[str, float]:
    shifts = dict(zip(rim.residuals, rim.shift.tolist(), strict=True))
    return shifts if rim.kind is Kind.SHIFT else rim.size


def _rows(rim: Rim, context: Any, times: Any) -> dict[str, Column]:
    if context is None:
        return {}
    names = rim.feature_names
    if times is not None and not hasattr(context, "items") and np.size(context[:1]) < len(names):
        names = names[:-1]  # a detector adds the time as the last feature
    rows = read_columns(context, "context", names, rim.categories)
    clock, stamps = find_clock(rows, context, times)
    if stamps:
        rows[clock] = stamps._replace(is_time=True)
    if missing := {*rim.features} - {*rows}:
        raise RimError(f"context lacks the columns {sorted(missing)}")
    if len({len(column.values) for column in rows.values()}) > 1:
        raise RimError("times must hold one value for each row")
    return rows


def _residual(rim: Rim, residuals: Any, name: str | None) -> tuple[str, Floats | None]:
    """The name to show, and its values. An event may have none among the residuals."""
    clearness = dict(_size(rim))
    if rim.kind is Kind.SHIFT:
        ratios = np.abs(rim.shift) / np.where(rim.shift_sd > 0, rim.shift_sd, np.inf)
        clearness = dict(zip(rim.residuals, ratios.tolist(), strict=True))
    columns = {}
    if residuals is not None:
        columns = read_columns(residuals, "residuals", rim.residuals)
    if name is not None and name not in (columns or clearness):
        raise RimError(f"residual must be one of {[*(columns or clearness)]}")
    if name is None:
        candidates = [one for one in clearness if one in columns] or clearness
        name = max(candidates, key=clearness.__getitem__, default="")
        if len(columns) == 1:
            (name,) = columns
    return name, columns[name].values if name in columns else None


def _inside(rim: Rim, rows: Mapping[str, Column], names: tuple[str, ...] | None = None) -> Bools:
    names = rim.features if names is None else names
    none = np.zeros((len(next(iter(rows.values())).values), 0))
    points = np.column_stack([none, *(rows[name].values for name in names)])
    return draw.radius_squared(rim, names, points) < 1


def _reach(rim: Rim, name: str) -> Floats:
    """Values that a picture of the region alone should cover."""
    region, column = rim.region, rim.features.index(name)
    if region.angular[column]:
        return np.array([-np.pi, np.pi]) / 1.6  # a whole turn, with the margins
    bounds = np.ravel([one.bounds(column) for one in rim.spells or [region]])
    ends = np.append(bounds, rim.extent[column : column + 1])
    ends = ends[np.isfinite(ends)]
    return np.append(ends, -ends) if name in region.absolute else ends
