"""Events in a run, and the outcomes of a table: how often they happen, and where."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import draw
from rim_detector.detect.draw import BLUE, CALM, GREY, INK, Axis
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import BarChart, Chart
from rim_detector.offline.report.page import rounded
from rim_detector.offline.report.view import Spans, View

_COLOURS = ("#c4122f", "#0b7a5b", "#1c2330", "#a8740a", "#c2259b")  # of each event in turn


class RateView(View):
    """What events and outcomes share."""

    def expected(self, rows: Bools | Ints) -> float:
        """The rate that the model gives these rows, or NaN if it gives none."""
        return np.nan

    def over_feature(self, x: Axis, values: Floats, rows: Bools) -> Chart:
        return self._rates(x, values, rows, wide=False)

    def _rates(self, x: Axis, values: Floats, rows: Bools, wide: bool) -> Chart:
        bins = int(np.clip(rows.sum() // 20, 4, 50 if wide else 24))
        edges, groups = x.bins(values, rows, bins)
        rates, expected = np.transpose([(self.value(one), self.expected(one)) for one in groups])
        top = 1.08 * np.nanmax([0, *rates, *expected]) or 1.0
        chart = Chart(x, Axis(self.statistic, 0, top), wide)
        chart.ax.stairs(rates, edges, fill=True, color=BLUE)
        if np.isfinite(expected).any():
            chart.ax.stairs(expected, edges, baseline=None, color=INK, linewidth=1.5)
            draw.key(chart.ax, BLUE, "observed")
            draw.key(chart.ax, INK, "expected")
        return chart

    def contrast(self, spans: Spans) -> Iterator[BarChart]:
        groups = [("inside", self.inside, True), ("outside", self.outside, False)]
        yield self.bars("Inside against outside", groups)


class EventView(RateView):
    @property
    def name(self) -> str:
        return " or ".join(self.rim.size)

    @cached_property
    def _begins(self) -> Floats:
        """1 where one of its events begins, 0 where none does, NaN where they would go unseen."""
        unseen = np.full(len(self.inside), np.nan)
        return np.fmax.reduce([unseen, *(self.sample.events[name] for name in self.rim.size)])

    @property
    def statistic(self) -> str:
        return "Events per minute"

    def value(self, rows: Bools | Ints) -> float:
        begins, weight = self._begins[rows], self.sample.weight[rows]
        minutes = weight[begins >= 0].sum() * self.sample.period / 60
        return float(weight[begins > 0].sum() / minutes) if minutes else np.nan

    def words(self, value: float) -> str:
        return rounded(value)

    @property
    def stretch_columns(self) -> tuple[str, str]:
        return "Events", ""

    def stretch(self, rows: Ints) -> tuple[str, float] | None:
        count = self.sample.weight[rows][self._begins[rows] > 0].sum()
        return None if np.isnan(self.value(rows)) else (f"{count:.0f}", float(count > 0))

    def facts(self) -> dict[str, str]:
        return {name: f"in {share:.0%} of passes" for name, share in self.rim.size.items()}

    def paint(self, chart: Chart, points: Floats, rows: Bools) -> str:
        draw.dots(chart.ax, points, CALM)
        self.mark(chart, points, rows)
        return f"with a cross at each {self.name}"

    def mark(self, chart: Chart, points: Floats, rows: Bools) -> None:
        for number, (name, begins) in enumerate(self.sample.events.items()):
            if name in self.rim.size:
                colour = _COLOURS[number % len(_COLOURS)]
                x, y = points[begins[rows] > 0].T
                chart.ax.plot(x, y, "x", color=colour, ms=8, mew=2, rasterized=len(x) > 100)
                draw.key(chart.ax, colour, f"× {name}")

    def over_time(self, time: str) -> Chart:
        times, begins = self.sample.column(time), self._begins > 0
        count = np.cumsum(self.sample.weight * begins)
        y = Axis("Events so far", -0.1 * count[-1], 1.1 * count[-1] or 1)
        chart = Chart(plots.time_axis(self.sample, time), y, wide=True)
        chart.ax.plot(times, count, color=GREY)
        self.mark(chart, np.column_stack([times, count]), np.ones(len(times), bool))
        return chart


class OutcomeView(RateView):
    """The sample holds the expected rate as the prediction, and both in percent."""

    @property
    def statistic(self) -> str:
        return f"Rate of {self.name} (%)"

    def value(self, rows: Bools | Ints) -> float:
        return self.expected(rows) + super().value(rows)

    def expected(self, rows: Bools | Ints) -> float:
        sample = self.sample
        return draw.mean(sample.predicted[rows, self.axis] + 0 * sample.residual[rows, self.axis])

    def words(self, value: float) -> str:
        """Near 0 and 100, two digits of what is left."""
        value = round(min(max(value, 0.0), 100.0), 4)
        if value > 90:
            return f"{100 - float(rounded(100 - value)):g}%"
        return f"{rounded(value)}%"

    def describe(self, rows: Bools) -> str:
        return f"{super().describe(rows)}; {self.words(self.expected(rows))} expected"

    @property
    def clarity(self) -> Floats:
        return np.array([float(name in self.rim.size) for name in self.sample.residuals])

    def facts(self) -> dict[str, str]:
        rates = {name: self.words(100 * share) for name, share in self.rim.size.items()}
        facts = {f"Rate of {name}": rate for name, rate in rates.items()}
        expected = self.expected(self.inside)
        return facts if np.isnan(expected) else {**facts, "Expected": self.words(expected)}

    def stretch(self, rows: Ints) -> tuple[str, float] | None:
        rate = self.value(rows)
        return None if np.isnan(rate) else (self.words(rate), rate / 100)

    def paint(self, chart: Chart, points: Floats, rows: Bools) -> str:
        super().paint(chart, points, rows)
        return f"coloured by the rate of {self.name} less the expected one"

    def over_time(self, time: str) -> Chart:
        x, everywhere = plots.time_axis(self.sample, time), np.ones(len(self.inside), bool)
        return self._rates(x, self.sample.column(time), everywhere, wide=True)
