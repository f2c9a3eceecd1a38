"""Spreads and delays. Their residuals average to zero, so these charts show their size."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import GREY, INK, ORANGE, SMALL, WIDE, Axis, Chart
from rim_detector.offline.report.page import rounded
from rim_detector.offline.report.view import Spans, View

_PURPLES = {1.5: "#d5b8ea", 2.0: "#a86fd0", 3.0: "#6a22a0"}  # from so many times the usual RMS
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
        return plots.mean(self.raw[rows] ** 2) ** 0.5

    def words(self, value: float) -> str:
        return super().words(value).lstrip("+")

    def facts(self) -> dict[str, str]:
        sizes = self.rim.size.items()
        return {f"Spread of {name}": f"{size:.1f} times as wide" for name, size in sizes}

    def paint(self, chart: Chart, points: Floats, rows: Bools) -> str:
        chart.dots(points[:, 0], points[:, 1], plots.CALM)
        self.mark(chart, points, rows)
        return f"coloured by the size of the residual of {self.name}"

    def mark(self, chart: Chart, points: Floats, rows: Bools) -> None:
        usual = self.value(self.outside)
        if np.isnan(usual):  # it is everywhere
            usual = self.value(self.inside) / max(_PURPLES)
        own = np.where(self.inside | self.outside, self.raw, np.nan)  # others keep their colours
        x, y, squares, size = plots.cell_means(chart, points, own[rows] ** 2)
        for times, colour in _PURPLES.items():
            wide = squares > (times * usual) ** 2
            chart.dots(x[wide], y[wide], colour, size)
        low, high = min(_PURPLES), max(_PURPLES)
        text = f"{self.name} is off by {low:g} to over {high:g} times its usual RMS"
        chart.legend(_PURPLES[2.0], text)

    def over_feature(self, x: Axis, values: Floats, rows: Bools) -> Chart:
        return self._band(x, values, rows, SMALL)

    def over_time(self, time: str) -> Chart:
        everywhere = np.ones(len(self.raw), bool)
        return self._band(
            plots.time_axis(self.sample, time), self.sample.column(time), everywhere, WIDE
        )

    def _band(self, x: Axis, values: Floats, rows: Bools, size: tuple[int, int]) -> Chart:
        bins = int(np.clip(np.isfinite(self.raw[rows]).sum() // 30, 4, size[0] // 4))
        edges, groups = plots.binned(x, values, rows, bins)
        rms = np.array([self.value(group) for group in groups])
        chart = Chart(x, Axis.around(plots.residual_label(self.sample, self.axis), rms, -rms), size)
        chart.columns(edges, -rms, rms, _PURPLES[2.0])
        chart.level(0)
        chart.legend(_PURPLES[2.0], "± its RMS")
        return chart

    def contrast(self, spans: Spans) -> Iterator[Element]:
        groups = {"outside": self.raw[self.outside], "inside": self.raw[self.inside]}
        ends = [*map(plots.bulk, groups.values())]
        x = Axis.around(plots.residual_label(self.sample, self.axis), *ends, 0.0)
        chart = plots.histograms(x, groups, lambda one: f"RMS {self.words(np.mean(one**2) ** 0.5)}")
        yield chart.figure("Inside against outside")
        yield from self._close_up(spans)

    def _close_up(self, spans: Spans) -> Iterator[Element]:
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
        chart.bands(spans)
        for name, values, colour in (("predicted", predicted, INK), ("measured", measured, ORANGE)):
            chart.line(time, values, colour)
            chart.legend(colour, name)
        yield chart.figure("Close up")


class DelayView(SpreadView):
    def facts(self) -> dict[str, str]:
        sizes = self.rim.size.items()
        return {f"Delay in {name}": f"{rounded(size)} {self._unit}".strip() for name, size in sizes}

    @property
    def _unit(self) -> str:
        return self.sample.units.get(self.sample.time or "", "")

    def contrast(self, spans: Spans) -> Iterator[Element]:
        """The error that is left if the prediction comes later, which is least at the delay."""
        if self.sample.time is None:
            yield from super().contrast(spans)
            return
        time, predicted = self.sample.column(self.sample.time), self.sample.predicted[:, self.axis]
        measured, delay = predicted + self.raw, self.rim.size.get(self.name, 0.0)
        lags = np.linspace(-1, 2, 31) * (delay or 1.0)

        def error(rows: Bools, lag: float) -> float:
            later = np.interp(time[rows] - lag, time, predicted)
            return plots.mean((measured[rows] - later) ** 2) ** 0.5

        both = (("outside", self.outside, GREY), ("inside", self.inside, ORANGE))
        groups = [group for group in both if group[1].any()]
        errors = [[error(rows, lag) for lag in lags] for _, rows, _ in groups]
        y = Axis.around(f"RMS {plots.residual_label(self.sample, self.axis)}", errors, 0.0)
        label = "delay added to the model" + f" ({self._unit})" * bool(self._unit)
        chart = Chart(Axis.around(label, lags), y)
        for (name, _, colour), curve in zip(groups, errors, strict=True):
            chart.line(lags, curve, colour, 2)
            chart.legend(colour, name)
        yield chart.figure("Inside against outside.", "Each fits best at its own delay.")
        yield from self._close_up(spans)
