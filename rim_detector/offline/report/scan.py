"""The page of `rim-detector scan`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.arrays import Bools, Floats, stretches
from rim_detector.detect.rim import Rim
from rim_detector.offline.report import plots
from rim_detector.offline.report.floor import overview
from rim_detector.offline.report.page import (
    bullets,
    counted,
    facts,
    folded,
    note,
    section,
    side_by_side,
    table,
    tag,
    verdict,
    write_page,
)
from rim_detector.offline.report.rims import Card, cards_of, found_verdict, rim_sections
from rim_detector.offline.report.sample import Sample, pick_rows
from rim_detector.offline.table_roles import FEW_ROWS, Roles
from rim_detector.region import PLACE


def write_scan_report(
    path: Path, subject: str, roles: Roles, rims: Sequence[Rim], options: Mapping[str, float]
) -> None:
    lowered = {name.lower(): name for name in roles.features}
    place = [lowered[name] for name in PLACE] if set(PLACE) <= set(lowered) else []
    columns = {name: roles.context[:, j] for j, name in enumerate(roles.features)}
    wanted = [*place, *(name for rim in rims for name in rim.features)]
    columns = {name: columns[name] for name in wanted}
    time = None
    if roles.times is not None:
        time = roles.time or "row of the table"
        columns[time] = roles.times

    insides = [rim.contains(roles.context) for rim in rims]
    rows = pick_rows(len(roles.context), insides)
    context = np.reshape([values[rows] for values in columns.values()], (-1, len(rows))).T
    frame = np.zeros(len(rows), int)
    residual = roles.residual[rows]
    predicted = 0 * residual
    sample = Sample(
        tuple(columns),
        context,
        tuple(roles.residuals),
        residual,
        residual,
        predicted,
        {},
        frame,
        time,
    )
    spans = [[] if roles.times is None else _spans(roles.times, inside) for inside in insides]
    cards = cards_of(sample, rims, [frame == 0] * len(rims), spans)
    used = {f"--{name.replace('_', '-')}": f"{value:g}" for name, value in options.items()}
    write_page(
        path,
        "scan",
        subject,
        _verdict(roles, cards),
        overview(sample, cards, place),
        *rim_sections(sample, cards),
        _noise(sample, cards),
        _data(roles),
        section("Settings", facts(used)),
        note("A RIM is a region of inaccurate modeling: one where the residuals are not zero."),
    )


def _spans(times: Floats, inside: Bools) -> list[tuple[float, float]]:
    """The stretches of time inside, unless the rows only hop in and out."""
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    edges = stretches(inside[order])
    return times[order[edges - (0, 1)]].tolist() if inside.sum() > 3 * len(edges) else []


def _verdict(roles: Roles, cards: Sequence[Card]) -> Element:
    size = f"Searched {counted(roles.rows, 'row')} in {counted(len(roles.features), 'feature')}. "
    link = tag("a", f"See {counted(len(roles.notes), 'note')} on the data.", href="#data")
    scope = tag("p", size, link if roles.notes else None, class_="note")
    if cards:
        return found_verdict(cards, scope)
    if roles.rows < FEW_ROWS:
        why = tag("p", "No RIM was found, but so few rows could show only a huge one.")
        return verdict("unseen", "No verdict: too little data", why, scope)
    calm = tag("p", "In no region do the residuals differ from zero by more than chance explains.")
    return verdict("clear", "No RIM found", calm, scope)


def _noise(sample: Sample, cards: Sequence[Card]) -> Element:
    nowhere = sample.frame != 0
    outside = ~np.any([nowhere, *(card.view.inside for card in cards)], axis=0)
    figures = [
        plots.inside_against_outside(sample, nowhere, outside, axis).figure(
            name, f"has a spread of {plots.spread(sample.residual[outside, axis]):.2g}"
        )
        for axis, name in enumerate(sample.residuals[:4])
        if outside.any()
    ]
    lead = note("The residuals outside all RIMs. Their noise was estimated from the table itself.")
    return section("Noise", lead, side_by_side(*figures))


def _data(roles: Roles) -> Element:
    series = "Rows count as " + ("independent." if roles.times is None else "a time series.")
    rows = (
        (name, "angle" if name in roles.angles else "feature", f"{np.isnan(values).mean():.0%}")
        for name, values in zip(roles.features, roles.context.T, strict=True)
    )
    features = folded("Features", table(("Column", "Role", "Missing"), rows))
    return section("Data", bullets([series, *roles.notes]), features, id="data")
