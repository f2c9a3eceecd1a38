"""What a page says about each RIM, whether it came from a bag or from a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect import draw
from rim_detector.detect.rim import Kind, Rim
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Bar, BarChart, Chart, Picture
from rim_detector.offline.report.rates import EventView, OutcomeView
from rim_detector.offline.report.sample import ReportSample
from rim_detector.offline.report.swings import DelayView, SpreadView
from rim_detector.offline.report.view import Spans, View
from rim_detector.region import PLACE, category_code

_MAX_STRETCHES = 300
_MAX_BARS = 12
_VIEWS = {Kind.SHIFT: View, Kind.SPREAD: SpreadView, Kind.DELAY: DelayView, Kind.EVENTS: EventView}


@dataclass(frozen=True, eq=False)
class Card:
    """A RIM, set against a sample's rows and residuals."""

    rim: Rim
    view: View
    comparable: Bools  # the rows that the region can be tested on: those in its frame
    spans: Spans

    @property
    def sample(self) -> ReportSample:
        return self.view.sample

    def facts(self) -> dict[str, str]:
        rim = self.rim
        chance = "below 1e-12" if (rim.p_value or 0.0) < 1e-12 else f"{rim.p_value:.1g}"
        times = {"Confirmed at": rim.confirmed_at, "Retired at": rim.retired_at}
        dates = {name: f"{time:.1f} s" for name, time in times.items() if time is not None}
        test = {"p-value": chance, "Samples": f"{rim.support:,}"}
        return {"Kind": rim.kind.value, **self.view.facts(), **test, **dates}

    def charts(self) -> Iterator[Picture | BarChart]:
        yield from self._projections()
        yield from map(self._category, self.rim.categories)
        yield from self.view.contrast(self.spans)

    def history(self) -> Picture:
        chart = self.view.over_time(self.sample.time or "")
        if self.spans:
            draw.bands(chart.ax, self.spans)
            draw.key(chart.ax, draw.SHADE, "inside")
        return chart.finish("Through the run")

    def stretches(self) -> Iterator[tuple[str | Bar, ...]]:
        time, inside = self.sample.time or "", np.flatnonzero(self.view.inside)
        times, unit = self.sample.column(time)[inside], self.sample.units.get(time, "")
        for number, (start, end) in enumerate(self.spans[:_MAX_STRETCHES], 1):
            when = str(number), f"{start:.1f} {unit}", f"{end:.1f} {unit}"
            if shown := self.view.stretch(inside[(times >= start) & (times <= end)]):
                yield *when, shown[0], Bar(shown[1])
            else:
                yield *when, "not judged", ""

    def rivals(self) -> list[str]:
        names = ("place" if tuple(one) == PLACE else " with ".join(one) for one in self.rim.rivals)
        return [name or "the same everywhere" for name in names]

    def _projections(self) -> Iterator[Picture]:
        """The features that are numbers, among the rows of the right categories."""
        sample, region, rows = self.sample, self.rim.region, self.comparable
        for name, values in region.categories.items():
            rows = rows & np.isin(sample.column(name), [*map(category_code, values)])
        names = [name for name in region.features if name not in region.categories]
        axes = {name: plots.feature_axis(sample, region, name, rows) for name in names}
        if len(names) == 1:
            (name,) = names
            chart = self.view.over_feature(axes[name], sample.column(name), rows)
            draw.shade(chart.ax, self.rim, name, axes[name])
            yield chart.finish(f"The region in {name}")
            return
        for at in range(0, len(names), 2):
            # The region among the rows, in two of its features: the paper's figure 12.
            pair = names[at : at + 2] if at + 1 < len(names) else [names[0], names[at]]
            chart = Chart(axes[pair[0]], axes[pair[1]])
            points = np.column_stack([sample.column(name)[rows] for name in pair])
            colours = self.view.paint(chart, points, rows)
            draw.outline(chart.ax, self.rim, pair, (chart.x, chart.y))
            what = "The region's shadow" if len(names) > 2 else "The region"
            yield chart.finish(f"{what} in {pair[0]} and {pair[1]},", colours)

    def _category(self, name: str) -> BarChart:
        """Its values, those inside first, among the rows that the other features allow."""
        sample, region = self.sample, self.rim.region
        rest = region.marginal([i for i, other in enumerate(region.features) if other != name])
        rows = self.comparable & rest.contains(sample.context, sample.names)
        inside = region.categories[name]
        groups = [
            (text, rows & (sample.column(name) == category_code(text)), text in inside)
            for text in dict.fromkeys([*inside, *sample.categories.get(name, ())])
        ]
        groups.sort(key=lambda group: (not group[2], -group[1].sum()))
        if len(rare := groups[max(_MAX_BARS, len(inside)) :]) > 1:
            others = np.any([group for _, group, _ in rare], axis=0)
            groups[-len(rare) :] = [(f"{len(rare)} others", others, False)]
        return self.view.bars(f"The region in {name}", groups)


def cards_of(
    sample: ReportSample, rims: Sequence[Rim], comparable: Sequence[Bools], spans: Sequence[Spans]
) -> list[Card]:
    insides = [
        rows & rim.inside(sample.context, sample.names)
        for rim, rows in zip(rims, comparable, strict=True)
    ]
    elsewhere, cards = ~np.any(insides, axis=0), []
    for rim, inside, rows, own in zip(rims, insides, comparable, spans, strict=True):
        outside = rows & (elsewhere if (rows & elsewhere).any() else ~inside)
        view = OutcomeView if sample.outcome else _VIEWS[rim.kind]
        cards.append(Card(rim, view(sample, rim, inside, outside), rows, own))
    return cards
