"""Charts of a sample's residuals."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect import draw
from rim_detector.detect.draw import GREY, INK, ORANGE, Axis
from rim_detector.offline.report.chart import WIDE, Chart, Ramp
from rim_detector.offline.report.sample import ReportSample
from rim_detector.region import Region


def bulk(values: Floats) -> Floats:
    """The range of the values, less any stray ones far from all the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        return values
    low, high = np.quantile(values, (0.01, 0.99))
    near = values[(values >= 2 * low - high) & (values <= 2 * high - low)]
    return np.array([near.min(), near.max()] if len(near) else [low, high])


def paint_residual(
    chart: Chart, points: Floats, sample: ReportSample, rows: Bools, axis: int, shift: float
) -> None:
    residual = sample.residual[rows, axis]
    top = draw.paint_mean(chart.ax, points, residual, None if sample.outcome else shift)
    if np.isfinite(residual).any():
        chart.ramp = Ramp(top, sample.amount(axis, -top), sample.amount(axis, top))


def inside_against_outside(sample: ReportSample, inside: Bools, outside: Bools, axis: int) -> Chart:
    values = sample.residual[:, axis]
    return histograms(
        residual_axis(sample, inside, axis),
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
        chart.ax.stairs(share, edges, fill=True, fc=f"{colour}59", ec=colour, lw=1.5)
        draw.key(chart.ax, colour, f"{name}, {summary(groups[name])}")
    chart.ax.axvline(0, color=INK, linewidth=1, linestyle="--")
    return chart


def over_time(sample: ReportSample, time: str, inside: Bools, axis: int) -> Chart:
    """The residual through the run, as one mean for each column of pixels."""
    t, values, x = sample.column(time), sample.residual[:, axis], time_axis(sample, time)
    bins = min(WIDE, max(len(t) // 2, 1))
    (t, means), (_, insides) = (x.means(t, one, bins) for one in (values, 1.0 * inside))
    y = Axis.around(residual_label(sample, axis), bulk(means), 0.0, means[insides > 0], pad=0.1)
    chart = Chart(x, y, wide=True)
    draw.level(chart.ax)
    alone = np.convolve(np.isfinite(means), [1, 3, 1])[1:-1] == 3  # no line would show these
    chart.ax.plot(t, means, ".-", color=INK, linewidth=1, markersize=2, markevery=alone)
    return chart


def time_axis(sample: ReportSample, time: str) -> Axis:
    return Axis.around(sample.label(time), bulk(sample.column(time)), pad=0)


def feature_axis(sample: ReportSample, region: Region, name: str, rows: Bools) -> Axis:
    values, bounds = sample.column(name)[rows], region.bounds(region.features.index(name))
    known = values[np.isfinite(values)]
    reach = np.clip(bounds, known.min(), known.max()) if len(known) else known
    return Axis.around(sample.label(name), bulk(values), reach, pad=0.08)


def residual_axis(sample: ReportSample, inside: Bools, axis: int) -> Axis:
    values = sample.residual[:, axis]
    return Axis.around(residual_label(sample, axis), bulk(values), bulk(values[inside]), 0.0)


def residual_label(sample: ReportSample, axis: int) -> str:
    return f"residual of {sample.label(sample.residuals[axis])}"
