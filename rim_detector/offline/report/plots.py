"""Residuals, drawn over features and against regions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.model.blocks import robust_sd
from rim_detector.offline.report.chart import GREY, INK, ORANGE, WIDE, Axis, Chart
from rim_detector.offline.report.page import tag
from rim_detector.offline.report.sample import Sample
from rim_detector.region import Region

# From below the model to above it. Blue against orange suits colour-blind readers.
RAMP = ("#12408a", "#2f6fbd", "#74a5d9", "#b4c6dc", "#c6c9ce",
        "#e0c0a8", "#ec9a5c", "#d9622b", "#a3300e")  # fmt: skip
CALM = RAMP[len(RAMP) // 2]
_DOT = 5  # px
_FEW_DOTS, _MAX_DOTS = 400, 5000


def mean(values: Floats) -> float:
    """Of those that are known; NaN if none is."""
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else np.nan


def spread(values: Floats) -> float:
    """A standard deviation that outliers and a small region leave alone."""
    values = values[np.isfinite(values)]
    return robust_sd(values - np.median(values)) if len(values) else 0.0


def bulk(values: Floats) -> Floats:
    """The range of the values, less any stray ones far from all the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    low, high = np.quantile(values, (0.01, 0.99))
    near = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return np.array([near.min(), near.max()] if len(near) else [low, high])


def binned(x: Axis, values: Floats, rows: Bools, bins: int) -> tuple[Floats, list[Ints]]:
    """The edges of equal bins along an axis, and the rows in each."""
    edges, index = np.linspace(x.low, x.high, bins + 1), np.flatnonzero(rows)
    index = index[np.argsort(values[index])]
    return edges, [*np.split(index, np.searchsorted(values[index], edges))[1:-1]]


def cell_means(chart: Chart, points: Floats, values: Floats) -> tuple[Floats, Floats, Floats, int]:
    """The mean x, y and value under each dot, and the dots' size."""
    pixels = chart.pixels(*points.T)
    seen = np.isfinite(pixels).all(axis=1) & np.isfinite(values)
    for size in (_DOT, 2 * _DOT):  # points that fill an area get larger cells, with less noise
        cells = np.floor(pixels[seen] / (0.7 * size)) @ (2**16, 1)
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) < _MAX_DOTS:
            break
    x, y, means = (np.bincount(cell, one[seen]) / counts for one in (*points.T, values))
    return x, y, means, size + 2 * (len(means) < _FEW_DOTS)


def paint_residual(
    chart: Chart, points: Floats, sample: Sample, rows: Bools, axis: int, shift: float
) -> float:
    """Colour points by the mean residual around them. Returns the residual of the full colour.

    That is near `shift`, but well above the noise, so that a healthy run looks calm.
    An outcome has only two values, and the less likely one gets the full colour.
    """
    residual = sample.residual[rows, axis]
    x, y = points[~np.isfinite(residual)].T
    chart.dots(x, y, GREY, 1.5)
    x, y, means, size = cell_means(chart, points, residual)
    largest = float(np.abs(means).max(initial=0))
    clear = max(1.1 * abs(shift), (3 if shift else 6) * (spread(means) or largest / 6))
    limit = float(f"{(largest if sample.outcome else clear) or 1:.1e}")
    middle = len(RAMP) // 2
    level = np.round(np.clip(means / limit, -1, 1) * middle)
    for step in sorted(range(-middle, middle + 1), key=abs):
        chart.dots(x[level == step], y[level == step], RAMP[middle + step], size)
    return limit


def add_ramp(chart: Chart, sample: Sample, axis: int, limit: float) -> None:
    ramp = tag("i", class_="ramp", style=f"background:linear-gradient(90deg,{','.join(RAMP)})")
    low, high = (sample.amount(axis, value) for value in (-limit, limit))
    chart.ramp = tag("span", low, ramp, high)


def outline(region: Region, columns: Sequence[int]) -> Floats:
    """The edge of a region's shadow on two of its features. An open side ends far away."""
    shadow = replace(region.marginal(columns), angular=np.zeros(2, bool))
    scale = np.sqrt(np.diag(shadow.shape))
    # Leaning with the region, the rays crowd towards its tips.
    lean = 0 if shadow.open_side.any() else np.clip(shadow.shape[0, 1] / scale.prod(), -1, 1)
    turn = np.linspace(0, 2 * np.pi, 481)
    rays = np.column_stack([np.cos(turn), np.cos(turn - np.arccos(lean))]) * scale
    radius = np.sqrt(replace(shadow, center=np.zeros(2)).radius_squared(rays))
    return shadow.center + rays / radius.clip(1e-3)[:, None]


def draw_region(chart: Chart, region: Region, columns: Sequence[int], dashed: bool = False) -> None:
    edge = outline(region, columns)
    for laps in product(*(_laps(region, column) for column in columns)):
        x, y = (edge + laps).T
        chart.line(x, y, INK, 1.8, stroke_dasharray="5 4" if dashed else "none")


def shade_region(chart: Chart, region: Region, column: int) -> None:
    """Its reach along one feature."""
    low, high = region.bounds(column)
    both_ways = [(max(low, 0), high), (-high, -max(low, 0))]
    ranges = both_ways if region.is_absolute[column] else [(low, high)]
    chart.bands([end + lap for end in ends] for ends in ranges for lap in _laps(region, column))


def over_feature(
    sample: Sample, along: Axis, x: Floats, rows: Bools, inside: Bools, axis: int
) -> Chart:
    """The residual along a region's only feature: the paper's figure 13."""
    y = sample.residual[:, axis]
    chart = Chart(along, _residual_axis(sample, inside, axis))
    for group, colour, name in ((rows & ~inside, GREY, "outside"), (inside, ORANGE, "inside")):
        # Drawn in full, many rows would show only how far their rarest values reach.
        shown = np.flatnonzero(group)[:: 1 + group.sum() // 3000]
        chart.dots(x[shown], y[shown], colour, 3)
        chart.legend(colour, name)
    chart.level(0)
    return chart


def inside_against_outside(sample: Sample, inside: Bools, outside: Bools, axis: int) -> Chart:
    values = sample.residual[:, axis]
    return histograms(
        _residual_axis(sample, inside, axis),
        {"outside": values[outside], "inside": values[inside]},
        lambda group: f"median {sample.amount(axis, float(np.median(group)))}",
    )


def histograms(x: Axis, groups: Mapping[str, Floats], summary: Callable[[Floats], str]) -> Chart:
    """Of the values "inside" and "outside", each as shares of its own rows."""
    groups = {name: group[np.isfinite(group)] for name, group in groups.items()}
    bins = int(np.clip(3 * np.sqrt(len(groups["inside"]) or len(groups["outside"]) / 4), 12, 48))
    edges = np.linspace(x.low, x.high, bins + 1)
    shares = {
        name: 100 * np.histogram(group, edges)[0] / len(group)
        for name, group in groups.items()
        if len(group)
    }
    top = max((share.max() for share in shares.values()), default=0) or 1
    chart = Chart(x, Axis("% of each group", 0, 1.08 * top))
    for name, share in shares.items():
        colour = ORANGE if name == "inside" else GREY
        steps = np.pad(share.repeat(2), 1)
        chart.line(edges.repeat(2), steps, colour, fill=colour, fill_opacity="0.35")
        chart.legend(colour, f"{name}, {summary(groups[name])}")
    chart.line(0, [0, chart.y.high], INK, 1, stroke_dasharray="4 3")
    return chart


def over_time(sample: Sample, time: str, inside: Bools, axis: int) -> Chart:
    """The residual through the run, as one mean for each column of pixels."""
    t, values = sample.column(time), sample.residual[:, axis]
    x = time_axis(sample, time)
    columns = min(WIDE[0], max(len(t) // 2, 1))
    seen = np.isfinite(values) & (t >= x.low) & (t <= x.high)
    column = (x.share(t[seen]) * columns).astype(int)
    counts = np.bincount(column, minlength=columns + 1)
    with np.errstate(invalid="ignore"):
        t, means = (np.bincount(column, one[seen], columns + 1) / counts for one in (t, values))
    shown = bulk(means), 0.0, means[column[inside[seen]]]
    chart = Chart(x, Axis.around(residual_label(sample, axis), *shown, pad=0.1), WIDE)
    chart.level(0)
    chart.line(t, means, INK, 1)
    alone = np.convolve(counts, [1, 0, 1])[1:-1] == 0
    chart.dots(t[alone], means[alone], INK, 2)
    return chart


def _laps(region: Region, column: int) -> tuple[float, ...]:
    return (-2 * np.pi, 0, 2 * np.pi) if region.angular[column] else (0,)


def time_axis(sample: Sample, time: str) -> Axis:
    return Axis.around(sample.label(time), bulk(sample.column(time)), pad=0)


def feature_axis(sample: Sample, region: Region, column: int, rows: Bools) -> Axis:
    name = region.features[column]
    values = sample.column(name)[rows]
    known = values[np.isfinite(values)]
    reach = np.clip(region.bounds(column), known.min(), known.max()) if len(known) else known
    return Axis.around(sample.label(name), bulk(values), reach, pad=0.08)


def _residual_axis(sample: Sample, inside: Bools, axis: int) -> Axis:
    values = sample.residual[:, axis]
    return Axis.around(residual_label(sample, axis), bulk(values), bulk(values[inside]), 0.0)


def residual_label(sample: Sample, axis: int) -> str:
    return f"residual of {sample.label(sample.residuals[axis])}"
