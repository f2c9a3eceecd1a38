"""How a page shows a RIM of one kind. The charts of shifts are the paper's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import draw
from rim_detector.detect.draw import Axis
from rim_detector.detect.rim import Kind, Rim
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Bar, BarChart, Chart, Picture
from rim_detector.offline.report.sample import ReportSample

Spans = Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class View:
    """A shift, among a sample's rows. Each other kind overrides what would not show it."""

    sample: ReportSample
    rim: Rim
    inside: Bools
    outside: Bools  # the rows to compare with: if possible, those in no RIM

    @cached_property
    def shifts(self) -> Floats:
        """(2, k) The shift in each of the sample's residuals, and its standard error."""
        rim = self.rim
        own = dict(zip(rim.residuals, zip(rim.shift, rim.shift_sd, strict=True), strict=True))
        return np.transpose([own.get(name, (0.0, np.inf)) for name in self.sample.residuals])

    @property
    def clarity(self) -> Floats:
        """How clearly each residual shows it."""
        return np.nan_to_num(np.abs(self.shifts[0]) / (self.shifts[1] + 1e-300))

    @cached_property
    def axis(self) -> int:
        """The first residual that shows it about as clearly as any: the plainest come first."""
        return int((self.clarity >= self.clarity.max() / 2).argmax())

    @property
    def name(self) -> str:
        return self.sample.residuals[self.axis]

    @property
    def statistic(self) -> str:
        """What `value` is."""
        return f"Residual of {self.name}"

    def value(self, rows: Bools | Ints) -> float:
        """The statistic over some rows; NaN if none was judged."""
        return draw.mean(self.sample.residual[rows, self.axis])

    def words(self, value: float) -> str:
        return self.sample.amount(self.axis, value)

    @property
    def stretch_columns(self) -> tuple[str, str]:
        return self.statistic, "Share of the shift" if self.rim.kind is Kind.SHIFT else ""

    def stretch(self, rows: Ints) -> tuple[str, float] | None:
        """What one stretch showed, and the share of the RIM's usual effect that this is."""
        value = self.value(rows)
        return None if np.isnan(value) else (self.words(value), value / (self._usual or np.inf))

    @cached_property
    def _usual(self) -> float:
        return float(self.shifts[0, self.axis] or np.nan_to_num(self.value(self.inside)))

    def facts(self) -> dict[str, str]:
        clearest = [axis for axis in np.argsort(-self.clarity)[:3] if self.clarity[axis] > 3]
        shift, shift_sd = self.shifts
        return {
            f"Shift in {self.sample.residuals[axis]}": (
                f"{self.sample.amount(axis, shift[axis])} ± {shift_sd[axis]:.1g}"
            )
            for axis in sorted({self.axis, *clearest})
        }

    def paint(self, chart: Chart, points: Floats, rows: Bools) -> str:
        """Draw the rows at their points, and say what the colours mean."""
        shift = self.shifts[0, self.axis]
        plots.paint_residual(chart, points, self.sample, rows, self.axis, shift)
        return f"coloured by the residual of {self.name}"

    def mark(self, chart: Chart, points: Floats, rows: Bools) -> None:
        """Add to a map of the mean residual whatever that does not show."""

    def over_feature(self, x: Axis, values: Floats, rows: Bools) -> Chart:
        """The residual along a region's only feature: the paper's figure 13."""
        chart = Chart(x, plots.residual_axis(self.sample, self.inside, self.axis))
        points = np.column_stack([values, self.sample.residual[:, self.axis]])
        draw.split_dots(chart.ax, points, self.inside, rows & ~self.inside)
        draw.level(chart.ax)
        return chart

    def over_time(self, time: str) -> Chart:
        return plots.over_time(self.sample, time, self.inside, self.axis)

    def contrast(self, spans: Spans) -> Iterator[Picture | BarChart]:
        """Figures that set the inside against the outside."""
        chart = plots.inside_against_outside(self.sample, self.inside, self.outside, self.axis)
        yield chart.finish("Inside against outside")

    def bars(self, title: str, groups: Sequence[tuple[str, Bools, bool]]) -> BarChart:
        """The statistic in groups of rows, each with a label and whether it lies inside."""
        values = np.array([self.value(rows) for _, rows, _ in groups])
        low, high = np.nanmin([0, *values]), np.nanmax([0, *values])
        span = high - low or 1.0
        lines = [
            (
                label,
                self.describe(rows),
                Bar(abs(value) / span, (min(value, 0) - low) / span, muted=not inside),
                f"{np.count_nonzero(rows):,}",
            )
            for (label, rows, inside), value in zip(groups, values, strict=True)
            if not np.isnan(value)
        ]
        return BarChart(title, ("", self.statistic, "", "Rows"), lines)

    def describe(self, rows: Bools) -> str:
        return self.words(self.value(rows))
