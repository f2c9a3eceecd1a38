"""What a page says about each RIM, whether it came from a bag or from a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import ORANGE
from rim_detector.offline.report.page import (
    bar,
    bullets,
    counted,
    facts,
    folded,
    note,
    side_by_side,
    table,
    tag,
    verdict,
)
from rim_detector.offline.report.sample import Sample
from rim_detector.region import PLACE, Region

MAX_CARDS = 16
_OPEN_PASSES, _MAX_PASSES = 8, 300


@dataclass(frozen=True, eq=False)
class Card:
    """A RIM, set against a sample's rows and residuals."""

    id: int
    sentence: str
    region: Region
    shift: Floats
    shift_sd: Floats
    p_value: float
    support: int
    rivals: Sequence[Sequence[str]]
    inside: Bools
    comparable: Bools  # the rows that the region can be tested on: those in its frame
    spans: Sequence[tuple[float, float]] = ()
    dates: dict[str, str] = field(default_factory=dict)
    retired: bool = False
    advice: str = ""

    @property
    def clarity(self) -> Floats:
        """Each residual's shift, in standard errors."""
        return np.nan_to_num(np.abs(self.shift) / (self.shift_sd + 1e-300))

    @property
    def axis(self) -> int:
        """The first residual that shows it about as clearly as any: the plainest come first."""
        return int((self.clarity >= self.clarity.max() / 2).argmax())


def found_verdict(cards: Sequence[Card], *caveats: Element) -> Element:
    in_force = sum(not card.retired for card in cards)
    headline = f"The model is wrong in {counted(in_force, 'region')}"
    if not in_force:
        headline = f"The model was wrong in {counted(len(cards), 'region')}, since retired"
    lines = [
        tag("a", *_title(card), href=f"#rim-{card.id}", class_="retired" * card.retired)
        for card in cards[:MAX_CARDS]
    ]
    more = f"And {len(cards) - MAX_CARDS} more, which --json lists."
    return verdict(
        "found", headline, bullets([*lines, *[more] * (len(cards) > MAX_CARDS)]), *caveats
    )


def rim_sections(sample: Sample, cards: Sequence[Card]) -> Iterator[Element]:
    elsewhere = ~np.any([card.inside for card in cards], axis=0)
    for card in cards[:MAX_CARDS]:
        outside = card.comparable & elsewhere
        outside = outside if outside.any() else card.comparable & ~card.inside
        histograms = plots.inside_against_outside(sample, card.inside, outside, card.axis)
        yield tag(
            "section",
            tag("h2", *_title(card)),
            *([tag("p", card.advice)] if card.advice else []),
            _facts(sample, card),
            side_by_side(*_projections(sample, card), histograms.figure("Inside against outside")),
            *_history(sample, card),
            tag("h3", "Rival explanations"),
            _rivals(card),
            id=f"rim-{card.id}",
            class_="retired" * card.retired,
        )


def _title(card: Card) -> tuple[Element, str]:
    name = f"RIM {card.id}" + ", retired" * card.retired
    return tag("span", name, class_="badge"), card.sentence


def _facts(sample: Sample, card: Card) -> Element:
    clearest = [axis for axis in np.argsort(-card.clarity)[:3] if card.clarity[axis] > 3]
    shifts = {
        f"Shift in {sample.residuals[axis]}": (
            f"{sample.amount(axis, card.shift[axis])} ± {card.shift_sd[axis]:.1g}"
        )
        for axis in sorted({card.axis, *clearest})
    }
    chance = "below 1e-12" if card.p_value < 1e-12 else f"{card.p_value:.1g}"
    return facts({**shifts, "p-value": chance, "Samples": f"{card.support:,}", **card.dates})


def _projections(sample: Sample, card: Card) -> Iterator[Element]:
    features, name = card.region.features, sample.residuals[card.axis]
    if len(features) == 1:
        chart = plots.over_feature(sample, card.region, card.comparable, card.inside, card.axis)
        yield chart.figure(f"The region in {features[0]}")
        return
    for first in range(0, len(features), 2):
        pair = (first, first + 1) if first + 1 < len(features) else (0, first)
        shift = card.shift[card.axis]
        chart = plots.over_plane(sample, card.region, pair, card.comparable, card.axis, shift)
        what = "The region's shadow" if len(features) > 2 else "The region"
        title = f"{what} in {features[pair[0]]} and {features[pair[1]]},"
        yield chart.figure(title, f"coloured by the residual of {name}")


def _history(sample: Sample, card: Card) -> Iterator[Element]:
    if sample.time is None:
        return
    chart = plots.over_time(sample, sample.time, card.inside, card.axis, card.spans)
    if card.spans:
        chart.legend(f"{ORANGE}55", "inside")
    yield chart.figure("Through the run")
    if not card.spans:
        return
    name = sample.residuals[card.axis]
    columns = ("Stretch", "From", "To", f"Residual of {name}", "Share of the shift")
    rows = list(_passes(sample, sample.time, card))
    yield tag("h3", f"{counted(len(card.spans), 'stretch', 'stretches')} inside")
    yield table(columns, rows[:_OPEN_PASSES])
    if rest := rows[_OPEN_PASSES:]:
        cut = note("Later ones are left out.") if len(card.spans) > len(rows) else None
        yield folded(f"The next {len(rest)}", table(columns, rest), cut)


def _passes(sample: Sample, time: str, card: Card) -> Iterator[tuple[str | Element, ...]]:
    judged = card.inside & np.isfinite(sample.residual[:, card.axis])
    times, values = sample.column(time)[judged], sample.residual[judged, card.axis]
    unit = sample.units.get(time, "")
    for number, (start, end) in enumerate(card.spans[:_MAX_PASSES], 1):
        when = str(number), f"{start:.1f} {unit}", f"{end:.1f} {unit}"
        if len(during := values[(times >= start) & (times <= end)]):
            share = during.mean() / (card.shift[card.axis] or np.inf)
            yield *when, sample.amount(card.axis, during.mean()), bar(share)
        else:
            yield *when, "not judged", ""


def _rivals(card: Card) -> Element:
    if not card.rivals:
        return tag("p", "No other features explain it about as well.")
    names = ("place" if tuple(rival) == PLACE else " with ".join(rival) for rival in card.rivals)
    lead = "These explain it about as well. Data in which they part ways would tell them apart."
    return tag("div", tag("p", lead), bullets(name or "a shift everywhere" for name in names))
