"""Spreads and delays. Their residuals average to zero, so these charts show their size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import draw
from rim_detector.detect.draw import CALM, GREY, INK, ORANGE, PURPLES, Axis
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Chart, Picture
from rim_detector.offline.report.page import rounded
from rim_detector.offline.report.view import Spans, View

_CLOSE_UP = 8.0  # s of a run
_CLOSE_UP_ROWS = 160  # of a table, whose time may be in any unit


class SpreadView(View):
    @property
    def clarity(self) -> Floats:
        return np.array([abs(self.rim.size.get(name, 0.0)) for name in self.sample.residuals])

    @cached_property
    def raw(self) -> Floats:
        """The residual where it was judged. Smoothing would hide a quick swing."""
        judged = np.isfinite(self.sample.residual[:, self.axis])
        return np.where(judged, self.sample.raw[:, self.axis], np.nan)

    @property
    def statistic(self) -> str:
        return f"RMS residual of {self.name}"

    def value(self, rows: Bools | Ints) -> float:
        return draw.rms(self.raw[rows])

    def words(self, value: float) -> str:
        return super().words(value).lstrip("+")

    def facts(self) -> dict[str, str]:
        sizes = self.rim.size.items()
        return {f"Spread of {name}": f"{size:.1f} times as wide" for name, size in sizes}

    def paint(self, chart: Chart, points: Floats, rows: Bools) -> str:
        draw.dots(chart.ax, points, CALM)
        self.mark(chart, points, rows)
        return f"coloured by the size of the residual of {self.name}"

    def mark(self, chart: Chart, points: Floats, rows: Bools) -> None:
        usual = self.value(self.outside)
        if np.isnan(usual):  # it is everywhere
            usual = self.value(self.inside) / max(PURPLES)
        own = np.where(self.inside | self.outside, self.raw, np.nan)  # others keep their colours
        draw.paint_spread(chart.ax, points, own[rows], usual, self.name)

    def over_feature(self, x: Axis, values: Floats, rows: Bools) -> Chart:
        return self._band(x, values, rows, wide=False)

    def over_time(self, time: str) -> Chart:
        everywhere = np.ones(len(self.raw), bool)
        return self._band(
            plots.time_axis(self.sample, time), self.sample.column(time), everywhere, wide=True
        )

    def _band(self, x: Axis, values: Floats, rows: Bools, wide: bool) -> Chart:
        bins = int(np.clip(np.isfinite(self.raw[rows]).sum() // 30, 4, 200 if wide else 90))
        edges, groups = x.bins(values, rows, bins)
        rms = np.array([self.value(group) for group in groups])
        chart = Chart(x, Axis.around(plots.residual_label(self.sample, self.axis), rms, -rms), wide)
        chart.ax.fill_between(edges.repeat(2)[1:-1], -rms.repeat(2), rms.repeat(2), fc=PURPLES[2.0])
        draw.level(chart.ax)
        draw.key(chart.ax, PURPLES[2.0], "± its RMS")
        return chart

    def contrast(self, spans: Spans) -> Iterator[Picture]:
        groups = {"outside": self.raw[self.outside], "inside": self.raw[self.inside]}
        ends = [*map(plots.bulk, groups.values())]
        x = Axis.around(plots.residual_label(self.sample, self.axis), *ends, 0.0)
        chart = plots.histograms(x, groups, lambda one: f"RMS {self.words(draw.rms(one))}")
        yield chart.finish("Inside against outside")
        yield from self._close_up(spans)

    def _close_up(self, spans: Spans) -> Iterator[Picture]:
        """Around the middle one of the largest residuals, so that no outlier is picked."""
        sample, judged = self.sample, np.flatnonzero(self.inside & np.isfinite(self.raw))
        if sample.time is None or not len(judged):
            return
        time, predicted = sample.column(sample.time), sample.predicted[:, self.axis]
        middle = time[judged[np.argsort(np.abs(self.raw[judged]))[int(0.95 * len(judged))]]]
        length = _CLOSE_UP if sample.period else _CLOSE_UP_ROWS * np.median(np.diff(time))
        near = np.abs(time - middle) <= length / 2
        time, predicted = time[near], predicted[near]
        measured = predicted + sample.raw[near, self.axis]
        y = Axis.around(sample.label(self.name), predicted, plots.bulk(measured))
        chart = Chart(Axis.around(sample.label(sample.time), time, pad=0), y)
        draw.bands(chart.ax, spans)
        for name, values, colour in (("predicted", predicted, INK), ("measured", measured, ORANGE)):
            chart.ax.plot(time, values, color=colour, label=name)
        yield chart.finish("Close up")


class DelayView(SpreadView):
    def facts(self) -> dict[str, str]:
        sizes = self.rim.size.items()
        return {f"Delay in {name}": f"{rounded(size)} {self._unit}".strip() for name, size in sizes}

    @property
    def _unit(self) -> str:
        return self.sample.units.get(self.sample.time or "", "")

    def contrast(self, spans: Spans) -> Iterator[Picture]:
        """The error that is left if the prediction comes later, which is least at the delay."""
        if self.sample.time is None:
            yield from super().contrast(spans)
            return
        time, predicted = self.sample.column(self.sample.time), self.sample.predicted[:, self.axis]
        measured, delay = predicted + self.raw, self.rim.size.get(self.name, 0.0)
        lags = np.linspace(-1, 2, 31) * (delay or 1.0)

        def error(rows: Bools, lag: float) -> float:
            later = np.interp(time[rows] - lag, time, predicted)
            return draw.rms(measured[rows] - later)

        both = (("outside", self.outside, GREY), ("inside", self.inside, ORANGE))
        groups = [group for group in both if group[1].any()]
        errors = [[error(rows, lag) for lag in lags] for _, rows, _ in groups]
        y = Axis.around(f"RMS {plots.residual_label(self.sample, self.axis)}", errors, 0.0)
        label = "delay added to the model" + f" ({self._unit})" * bool(self._unit)
        chart = Chart(Axis.around(label, lags), y)
        for (name, _, colour), curve in zip(groups, errors, strict=True):
            chart.ax.plot(lags, curve, color=colour, linewidth=2, label=name)
        yield chart.finish("Inside against outside.", "Each fits best at its own delay.")
        yield from self._close_up(spans)
