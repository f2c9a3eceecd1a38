"""The page of `rim-detector scan`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, stretches
from rim_detector.detect import draw
from rim_detector.detect.rim import Rim
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import Picture, house_style
from rim_detector.offline.report.floor import overview
from rim_detector.offline.report.page import write_page
from rim_detector.offline.report.rims import Card, cards_of
from rim_detector.offline.report.sample import ReportSample, expected, pick_rows
from rim_detector.offline.table_roles import FEW_ROWS, Roles
from rim_detector.region import PLACE


@house_style()
def write_scan_report(
    path: Path,
    subject: str,
    roles: Roles,
    rims: Sequence[Rim],
    options: Mapping[str, float],
    wander: str = "",
) -> None:
    """`wander` says why finding no RIM is no verdict."""
    lowered = {name.lower(): name for name in roles.features if name not in roles.categories}
    place = [lowered[name] for name in PLACE] if set(PLACE) <= set(lowered) else []
    columns = {name: roles.context[:, j] for j, name in enumerate(roles.features)}
    wanted = [*place, *(name for rim in rims for name in rim.features)]
    columns = {name: columns[name] for name in wanted}
    time = None
    if roles.times is not None:
        time = roles.time or "row of the table"
        columns[time] = roles.times

    insides = [rim.inside(roles.context, tuple(roles.features)) for rim in rims]
    rows = pick_rows(len(roles.context), insides)
    if roles.times is not None:
        rows = rows[_in_order(roles.times[rows])]
    context = np.reshape([values[rows] for values in columns.values()], (-1, len(rows))).T
    frame = np.zeros(len(rows), int)
    residuals, residual = tuple(roles.residuals), roles.residual[rows]
    predicted, units = expected(roles, insides)[rows], {}
    if roles.outcome:
        residual, predicted = 100 * (residual - predicted), 100 * predicted
        units = dict.fromkeys(residuals, "%")
    sample = ReportSample(
        names=tuple(columns),
        context=context,
        residuals=residuals,
        residual=residual,
        raw=residual,
        predicted=predicted,
        units=units,
        frame=frame,
        time=time,
        categories=roles.categories,
        outcome=roles.outcome,
    )
    spans = [[] if roles.times is None else _spans(roles.times, inside) for inside in insides]
    cards = cards_of(sample, rims, [frame == 0] * len(rims), spans)
    write_page(
        path,
        "scan",
        subject,
        roles=roles,
        too_few=roles.rows < FEW_ROWS,
        wander=wander,
        sample=sample,
        rims=rims,
        cards=cards,
        overview=overview(sample, cards, place),
        noise=[] if roles.outcome else [*_noise(sample, cards)],
        features=_features(roles),
        options={f"--{name.replace('_', '-')}": f"{value:g}" for name, value in options.items()},
    )


def _in_order(times: Floats) -> Ints:
    """The rows that have a time."""
    return np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]


def _spans(times: Floats, inside: Bools) -> list[tuple[float, float]]:
    """The stretches of time inside, unless the rows only hop in and out."""
    order = _in_order(times)
    edges = stretches(inside[order])
    return times[order[edges - (0, 1)]].tolist() if inside.sum() > 3 * len(edges) else []


def _noise(sample: ReportSample, cards: Sequence[Card]) -> Iterator[Picture]:
    nowhere = sample.frame != 0
    outside = ~np.any([nowhere, *(card.view.inside for card in cards)], axis=0)
    for axis, name in enumerate(sample.residuals[:4] if outside.any() else ()):
        about = f"has a spread of {draw.spread(sample.residual[outside, axis]):.2g}"
        yield plots.inside_against_outside(sample, nowhere, outside, axis).finish(name, about)


def _features(roles: Roles) -> Iterator[tuple[str, str, str]]:
    special = dict.fromkeys(roles.angles, "angle") | dict.fromkeys(roles.categories, "category")
    for name, values in zip(roles.features, roles.context.T, strict=True):
        yield name, special.get(name, "feature"), f"{np.isnan(values).mean():.0%}"
