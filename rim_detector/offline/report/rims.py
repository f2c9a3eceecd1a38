"""What a page says about each RIM, whether it came from a bag or from a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import ORANGE, Chart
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
from rim_detector.offline.report.rates import EventView, OutcomeView
from rim_detector.offline.report.sample import Sample
from rim_detector.offline.report.swings import DelayView, SpreadView
from rim_detector.offline.report.view import Spans, View
from rim_detector.region import PLACE, category_code

MAX_CARDS = 16
_OPEN_PASSES, _MAX_PASSES = 8, 300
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
    def retired(self) -> bool:
        return self.rim.stage is Stage.RETIRED


def cards_of(
    sample: Sample, rims: Sequence[Rim], comparable: Sequence[Bools], spans: Sequence[Spans]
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


def found_verdict(cards: Sequence[Card], *caveats: Element) -> Element:
    in_force = sum(not card.retired for card in cards)
    headline = f"The model is wrong in {counted(in_force, 'region')}"
    if not in_force:
        headline = f"The model was wrong in {counted(len(cards), 'region')}, since retired"
    lines = [
        tag("a", *_title(card), href=f"#rim-{card.rim.id}", class_="retired" * card.retired)
        for card in cards[:MAX_CARDS]
    ]
    more = f"And {len(cards) - MAX_CARDS} more, which --json lists."
    return verdict(
        "found", headline, bullets([*lines, *[more] * (len(cards) > MAX_CARDS)]), *caveats
    )


def rim_sections(sample: Sample, cards: Sequence[Card]) -> Iterator[Element]:
    for card in cards[:MAX_CARDS]:
        yield tag(
            "section",
            tag("h2", *_title(card)),
            *([tag("p", card.rim.advice)] if card.rim.advice else []),
            _facts(card),
            side_by_side(
                *_projections(sample, card),
                *(_category(sample, card, name) for name in card.rim.categories),
                *card.view.contrast(card.spans),
            ),
            *_history(sample, card),
            tag("h3", "Rival explanations"),
            _rivals(card.rim),
            id=f"rim-{card.rim.id}",
            class_="retired" * card.retired,
        )


def _title(card: Card) -> tuple[Element, str]:
    name = f"RIM {card.rim.id}" + ", retired" * card.retired
    return tag("span", name, class_="badge"), card.rim.description


def _facts(card: Card) -> Element:
    rim = card.rim
    chance = "below 1e-12" if (rim.p_value or 0.0) < 1e-12 else f"{rim.p_value:.1g}"
    times = {"Confirmed at": rim.confirmed_at, "Retired at": rim.retired_at}
    dates = {name: f"{time:.1f} s" for name, time in times.items() if time is not None}
    test = {"p-value": chance, "Samples": f"{rim.support:,}"}
    return facts({"Kind": rim.kind.value, **card.view.facts(), **test, **dates})


def _projections(sample: Sample, card: Card) -> Iterator[Element]:
    """The features that are numbers, among the rows of the right categories."""
    region, view, rows = card.rim.region, card.view, card.comparable
    features = region.features
    numbers = [i for i, name in enumerate(features) if name not in region.categories]
    for name, values in region.categories.items():
        rows = rows & np.isin(sample.column(name), [*map(category_code, values)])
    axes = {column: plots.feature_axis(sample, region, column, rows) for column in numbers}
    if len(numbers) == 1:
        name = features[numbers[0]]
        chart = view.over_feature(axes[numbers[0]], sample.column(name), rows)
        plots.shade_region(chart, region, numbers[0])
        yield chart.figure(f"The region in {name}")
        return
    for at in range(0, len(numbers), 2):
        # The region among the rows, in two of its features: the paper's figure 12.
        pair = numbers[at : at + 2] if at + 1 < len(numbers) else [numbers[0], numbers[at]]
        names, chart = [features[column] for column in pair], Chart(axes[pair[0]], axes[pair[1]])
        points = np.column_stack([sample.column(name)[rows] for name in names])
        colours = view.paint(chart, points, rows)
        plots.draw_region(chart, region, pair)
        what = "The region's shadow" if len(numbers) > 2 else "The region"
        yield chart.figure(f"{what} in {names[0]} and {names[1]},", colours)


def _category(sample: Sample, card: Card, name: str) -> Element:
    """Its values, those inside first, among the rows that the region's other features allow."""
    region = card.rim.region
    rest = region.marginal([i for i, other in enumerate(region.features) if other != name])
    rows = card.comparable & rest.contains(sample.context, sample.names)
    inside = region.categories[name]
    groups = [
        (text, rows & (sample.column(name) == category_code(text)), text in inside)
        for text in dict.fromkeys([*inside, *sample.categories.get(name, ())])
    ]
    groups.sort(key=lambda group: (not group[2], -group[1].sum()))
    if len(rare := groups[max(_MAX_BARS, len(inside)) :]) > 1:
        others = np.any([group for _, group, _ in rare], axis=0)
        groups[-len(rare) :] = [(f"{len(rare)} others", others, False)]
    return card.view.bars(f"The region in {name}", groups)


def _history(sample: Sample, card: Card) -> Iterator[Element]:
    if sample.time is None:
        return
    chart = card.view.over_time(sample.time)
    chart.bands(card.spans)
    if card.spans:
        chart.legend(f"{ORANGE}55", "inside")
    yield chart.figure("Through the run")
    if not card.spans:
        return
    columns = ("Stretch", "From", "To", *card.view.stretch_columns)
    rows = list(_passes(sample, sample.time, card))
    yield tag("h3", f"{counted(len(card.spans), 'stretch', 'stretches')} inside")
    yield table(columns, rows[:_OPEN_PASSES])
    if rest := rows[_OPEN_PASSES:]:
        cut = note("Later ones are left out.") if len(card.spans) > len(rows) else None
        yield folded(f"The next {len(rest)}", table(columns, rest), cut)


def _passes(sample: Sample, time: str, card: Card) -> Iterator[tuple[str | Element, ...]]:
    inside = np.flatnonzero(card.view.inside)
    times = sample.column(time)[inside]
    unit = sample.units.get(time, "")
    for number, (start, end) in enumerate(card.spans[:_MAX_PASSES], 1):
        when = str(number), f"{start:.1f} {unit}", f"{end:.1f} {unit}"
        if shown := card.view.stretch(inside[(times >= start) & (times <= end)]):
            yield *when, shown[0], bar(shown[1])
        else:
            yield *when, "not judged", ""


def _rivals(rim: Rim) -> Element:
    if not rim.rivals:
        return tag("p", "No other features explain it about as well.")
    names = ("place" if tuple(rival) == PLACE else " with ".join(rival) for rival in rim.rivals)
    lead = "These explain it about as well. Data in which they part ways would tell them apart."
    return tag("div", tag("p", lead), bullets(name or "the same everywhere" for name in names))
