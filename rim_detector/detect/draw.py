"""Rows and RIMs on matplotlib Axes: the marks that `Rim.plot` and the reports share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timezone
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from numpy.typing import ArrayLike

from rim_detector.arrays import Bools, Floats, Ints, stretches
from rim_detector.detect.rim import Rim
from rim_detector.model.blocks import robust_sd
from rim_detector.region import category_code

INK, MUTED, GREY, BLUE, ORANGE = "#1c2330", "#566072", "#98a1b0", "#3572b0", "#d9622b"
SHADE = "#f9e6dd"
# From below the model to above it. Blue against orange suits colour-blind readers.
RAMP = ("#12408a", "#2f6fbd", "#74a5d9", "#b4c6dc", "#c6c9ce",
        "#e0c0a8", "#ec9a5c", "#d9622b", "#a3300e")  # fmt: skip
CALM = RAMP[len(RAMP) // 2]
PURPLES = {1.5: "#d5b8ea", 2.0: "#a86fd0", 3.0: "#6a22a0"}  # from so many times the usual RMS
_DAY = 86400.0  # matplotlib counts dates in days
# For ticks that are years, months, days, hours, minutes and seconds apart. Days name their month.
_DATES: dict[str, Any] = {
    "formats": ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
}
_DOT = 5  # pt
_FEW_DOTS, _MAX_DOTS = 400, 5000
_GRID = 120  # points across a region


@dataclass(frozen=True)
class Axis:
    """One side of a picture. Values are drawn in units of `scale`, and texts at 0, 1, 2, ..."""

    label: str
    low: float
    high: float
    texts: tuple[str, ...] = ()
    scale: float = 1.0

    @staticmethod
    def around(label: str, *values: ArrayLike, pad: float = 0.04) -> Axis:
        """An axis that holds all the finite values."""
        joined = np.concatenate([np.ravel(np.asarray(one, float)) for one in values])
        finite = joined[np.abs(joined) < 1e300]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        varies = high - low > 1e-12 * abs(high) + 1e-100
        margin = pad * (high - low) if varies else abs(high) / 10 + 1e-3
        return Axis(label, low - margin, high + margin)

    def dated(self) -> Axis:
        """For times: as dates, if they are Unix seconds and not those of a simulation."""
        if not 1e9 < self.low < 1e10:
            return self
        return Axis(self.label, self.low / _DAY, self.high / _DAY, scale=_DAY)

    @property
    def title(self) -> str:
        return self.label + " (UTC)" * (self.scale == _DAY)

    def tick(self, side: Any, most: int) -> None:
        """Give matplotlib's x or y axis about so many ticks at most."""
        if self.texts:
            side.set_ticks(range(len(self.texts)), self.texts, parse_math=False)
        elif self.scale == _DAY:
            dates = AutoDateLocator(timezone.utc, 2, max(most, 6), interval_multiples=False)
            side.set_major_locator(dates)
            side.set_major_formatter(ConciseDateFormatter(dates, timezone.utc, **_DATES))
        else:
            side.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
            side.set_major_formatter(ScalarFormatter())

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def positions(self, values: Floats, jitter: float = 0.0) -> Floats:
        if not self.texts:
            return np.where(np.isfinite(values), values / self.scale, np.nan)
        places = np.full(len(values), np.nan)
        for place, text in enumerate(self.texts):
            places[values == category_code(text)] = place
        rng = np.random.default_rng(int(category_code(self.label)))
        return places + rng.uniform(-jitter, jitter, len(values))

    def values(self, places: Floats) -> Floats:
        codes = np.array([*map(category_code, self.texts)])
        return codes[np.rint(places).astype(int)] if self.texts else places * self.scale

    def bins(self, places: Floats, rows: Bools, count: int) -> tuple[Floats, list[Ints]]:
        """The edges of equal bins, and the rows in each."""
        edges, index = np.linspace(self.low, self.high, count + 1), np.flatnonzero(rows)
        index = index[np.argsort(places[index])]
        return edges, [*np.split(index, np.searchsorted(places[index], edges))[1:-1]]

    def means(self, places: Floats, values: Floats, count: int, weights: Any = 1.0) -> Floats:
        """(2, count) The mean place and the mean value in each bin, or NaN."""
        weights = np.broadcast_to(weights, len(values))
        known = np.isfinite(places + values + weights)
        total, *sums = (
            np.histogram(places[known], count, self.limits, weights=(weights * one)[known])[0]
            for one in (1.0, places, values)
        )
        return sums / np.where(total > 0, total, np.nan)


def mean(values: Floats) -> float:
    """Of those that are known; NaN if none is."""
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else np.nan


def rms(values: Floats) -> float:
    return mean(values**2) ** 0.5


def spread(values: Floats) -> float:
    """A standard deviation that outliers and a small region leave alone."""
    values = values[np.isfinite(values)]
    return robust_sd(values - np.median(values)) if len(values) else 0.0


def key(ax: Axes, colour: str, text: str) -> None:
    """Say once, for the legend, what a colour means."""
    if text not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], "s", color=colour, label=text)


def legend(ax: Axes) -> None:
    """Below the plot, with names as they are and never as formulas."""
    if ax.get_legend_handles_labels()[0]:
        below = ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncol=4, frameon=False)
        for text in below.get_texts():
            text.set_parse_math(False)


def level(ax: Axes, y: float = 0.0) -> None:
    ax.axhline(y, color=MUTED, linewidth=1, linestyle="--")


def dots(ax: Axes, points: Floats, colour: str, size: float = 4) -> None:
    """Those that would hide each other are drawn once, so set the limits first.

    Each is a short stroke with round ends. As markers, they would make an SVG five times as large.
    """
    points = points[np.isfinite(points).all(axis=1)]
    points = points[np.unique(_cells(ax, points, min(size, _DOT)), return_index=True)[1]]
    strokes = points[:, None] + np.outer([0, 1e-4, np.nan], ax.viewLim.size)
    if len(points):
        x, y = strokes.reshape(-1, 2).T
        ax.plot(x, y, color=colour, linewidth=size, solid_capstyle="round", zorder=1, snap=False)


def split_dots(ax: Axes, points: Floats, inside: Bools, outside: Bools) -> None:
    for group, colour, name in ((outside, GREY, "outside"), (inside, ORANGE, "inside")):
        # Drawn in full, many rows would show only how far their rarest values reach.
        dots(ax, points[group][:: 1 + group.sum() // 3000], colour, 3)
        key(ax, colour, name)


def paint_mean(ax: Axes, points: Floats, values: Floats, shift: float | None) -> float:
    """Colour points by the mean residual around them. Returns the residual of the full colour.

    That is near `shift`, but well above the noise, so that a healthy run looks calm.
    With None, as for outcomes, the largest mean gets it.
    """
    dots(ax, points[~np.isfinite(values)], GREY, 1.5)
    cells, means, size = _cell_means(ax, points, values)
    top = float(np.abs(means).max(initial=0))
    if shift is not None:
        top = max(1.1 * abs(shift), (3 if shift else 6) * (spread(means) or top / 6))
    top = float(f"{top or 1:.1e}")
    middle = len(RAMP) // 2
    steps = np.round(np.clip(means / top, -1, 1) * middle)
    for step in sorted(range(-middle, middle + 1), key=abs):  # the largest on top
        dots(ax, cells[steps == step], RAMP[middle + step], size)
    return top


def colour_bar(ax: Axes, top: float, label: str) -> None:
    """For `paint_mean`."""
    colours = ScalarMappable(Normalize(-top, top), ListedColormap(RAMP))
    beside = ax.inset_axes((1.03, 0, 0.025, 1))
    beside.grid(False)
    bar = ax.figure.colorbar(colours, beside)
    bar.set_label(label, parse_math=False)


def paint_spread(ax: Axes, points: Floats, values: Floats, usual: float, name: str) -> None:
    """Purple where the RMS of the values is well above the usual one."""
    cells, squares, size = _cell_means(ax, points, values**2)
    for times, colour in PURPLES.items():
        dots(ax, cells[squares > (times * usual) ** 2], colour, size)
    times_usual = f"{min(PURPLES):g} to over {max(PURPLES):g} times the usual RMS"
    key(ax, PURPLES[2.0], f"{times_usual} of {name}")


def _cell_means(ax: Axes, points: Floats, values: Floats) -> tuple[Floats, Floats, int]:
    """The mean point and value under each dot, and the dots' size."""
    seen = np.isfinite(points).all(axis=1) & np.isfinite(values)
    for size in (_DOT, 2 * _DOT):  # points that fill an area get larger cells, with less noise
        cells = _cells(ax, points[seen], size)
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) < _MAX_DOTS:
            break
    x, y, means = (np.bincount(cell, one[seen]) / counts for one in (*points.T, values))
    return np.column_stack([x, y]), means, size + 2 * (len(means) < _FEW_DOTS)


def _cells(ax: Axes, points: Floats, size: float) -> Floats:
    """A number for each point, which those under one dot share."""
    on_paper = ax.transData.transform(points) * 72 / ax.figure.dpi
    return np.floor(on_paper / (0.7 * size)) @ (2**16, 1)


def bands(ax: Axes, spans: ArrayLike) -> None:
    """Shade these stretches of x, behind all else. Even the shortest shows."""
    ranges = [(start, end - start) for start, end in np.reshape(spans, (-1, 2))]
    height, many = ax.get_xaxis_transform(), len(ranges) > 100
    ax.broken_barh(ranges, (0, 1), transform=height, color=SHADE, zorder=0, rasterized=many)


def radius_squared(rim: Rim, names: Sequence[str], points: Floats) -> Floats:
    """Below 1 where points lie inside, as far as these features tell."""
    shadows = [
        region.marginal([i for i, name in enumerate(region.features) if name in names])
        for region in rim.spells or [rim.region]
    ]
    return np.min([one.radius_squared(one.project(points, names)) for one in shadows], axis=0)


def shade(ax: Axes, rim: Rim, name: str, axis: Axis) -> Floats:
    """The RIM's reach along one feature. Returns those stretches."""
    places = _grid(rim, name, axis)
    inside = radius_squared(rim, [name], axis.values(places)[:, None]) < 1
    bands(ax, spans := places[stretches(inside) - (0, 1)])
    return spans


def outline(
    ax: Axes,
    rim: Rim,
    names: Sequence[str],
    axes: Sequence[Axis],
    colour: str = INK,
    ended: bool = False,
    fill: bool = False,
) -> Floats:
    """The edge of the RIM's shadow on two features. Returns points that fill it."""
    grids = np.meshgrid(*(_grid(rim, *one) for one in zip(names, axes, strict=True)))
    values = [axis.values(grid.ravel()) for axis, grid in zip(axes, grids, strict=True)]
    radius = radius_squared(rim, names, np.column_stack(values)).reshape(grids[0].shape)
    inside = radius < 1
    if inside.any() and not inside.all():
        line = "dashed" if ended else "solid"
        ax.contour(*grids, radius, [1], colors=colour, linewidths=1.8, linestyles=line)
        if fill and not ended:
            ax.contourf(*grids, radius, [-1, 1], colors=colour, alpha=0.35)
    return np.column_stack([grid[inside] for grid in grids])


def _grid(rim: Rim, name: str, axis: Axis) -> Floats:
    """Places along an axis, kept near the RIM so that a small one is not missed."""
    region, (low, high) = rim.region, axis.limits
    if name in region.features and not axis.texts and name not in region.absolute:
        column = region.features.index(name)
        if not region.angular[column]:
            bounds = np.clip([one.bounds(column) for one in rim.spells or [region]], -1e300, 1e300)
            near = Axis.around("", np.clip(bounds / axis.scale, low, high))
            low, high = max(low, near.low), min(high, near.high)
    return np.linspace(low, high, 2 * _GRID + 1)[1::2]
