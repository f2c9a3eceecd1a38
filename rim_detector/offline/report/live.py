"""The page of a run that is still going on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from rim_detector.detect.rim import Rim
from rim_detector.observations import Observations, Status
from rim_detector.offline.report.chart import house_style
from rim_detector.offline.report.floor import overview
from rim_detector.offline.report.page import setting_rows, write_page
from rim_detector.offline.report.replay import survey_run
from rim_detector.offline.spans import spans
from rim_detector.region import PLACE, Region
from rim_detector.settings import Settings

_CLOCK = "time"


@house_style()
def write_live_report(
    path: Path,
    robot: str,
    batches: Iterable[Observations],
    rims: Sequence[Rim],
    status: Status,
    settings: Settings,
) -> None:
    """`batches` are the latest observations, and `rims` may rest on older ones."""
    kept = _comparable(batches, {*PLACE, *(name for rim in rims for name in rim.features)})
    start, end = (kept[0].time[0], kept[-1].time[-1]) if kept else (0.0, 0.0)
    kept = [_rows_since(batch, start) for batch in kept]
    rims = [_rim_since(rim, start, end) for rim in rims]
    # All are in the frame of the last batch, wherever they were confirmed.
    stretches = spans(kept, [replace(rim, confirmed_at=math.inf) for rim in rims])
    sample, cards = survey_run(kept, rims, stretches)
    write_page(
        path,
        "live",
        robot,
        written=f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M:%S} UTC",
        start=start,
        status=status,
        duration=end - start,
        sample=sample,
        rims=[card.rim for card in cards] or rims,
        cards=cards,
        overview=sample and overview(sample, cards, PLACE),
        settings=setting_rows(settings, "detect", "live"),
    )


def _comparable(batches: Iterable[Observations], features: set[str]) -> list[Observations]:
    """Those since the frame last changed or the clock went back, with only these features."""
    kept: list[Observations] = []
    for batch in batches:
        if kept and not (
            batch.schema.shares_frame(kept[-1].schema) and batch.time[-1] >= kept[-1].time[-1]
        ):
            kept.clear()
        names = batch.schema.features
        columns = [column for column, name in enumerate(names) if name in features]
        schema = replace(batch.schema, features=tuple(names[column] for column in columns))
        kept.append(replace(batch, schema=schema, context=batch.context[:, columns]))
    return kept


def _on_clock(features: Sequence[str]) -> np.ndarray:
    return np.array([name == _CLOCK for name in features], float)


def _rows_since(batch: Observations, start: float) -> Observations:
    context = batch.context - start * _on_clock(batch.schema.features)
    return replace(batch, time=batch.time - start, context=context)


def _rim_since(rim: Rim, start: float, end: float) -> Rim:
    def moved(region: Region) -> Region:
        return replace(region, center=region.center - start * _on_clock(region.features))

    at = rim.confirmed_at
    at = at - start if at is not None and start <= at <= end else None
    return replace(
        rim, region=moved(rim.region), spells=(*map(moved, rim.spells),), confirmed_at=at
    )
