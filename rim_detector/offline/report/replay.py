"""The page of `rim-detector replay`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.observations import Observations
from rim_detector.observe.geometry import frame_name
from rim_detector.offline.bag import Bag
from rim_detector.offline.report.chart import house_style
from rim_detector.offline.report.floor import overview
from rim_detector.offline.report.page import setting_rows, write_page
from rim_detector.offline.report.rims import Card, cards_of
from rim_detector.offline.report.sample import ReportSample, sample_run
from rim_detector.offline.spans import Span
from rim_detector.region import PLACE

if TYPE_CHECKING:
    from rim_detector.offline.replay import Replay


@house_style()
def write_replay_report(path: Path, replay: Replay) -> None:
    sample, cards = survey(replay)
    write_page(
        path,
        "replay",
        replay.bag.absolute().name,
        replay=replay,
        status=replay.status,
        duration=replay.duration,
        sample=sample,
        rims=[card.rim for card in cards] or replay.findings,
        cards=cards,
        overview=sample and overview(sample, cards, PLACE, last_map(replay, sample)),
        settings=setting_rows(replay.settings, "topics", "observe", "detect"),
    )


def survey(replay: Replay) -> tuple[ReportSample | None, list[Card]]:
    return survey_run(replay.batches(), replay.findings, replay.spans)


def survey_run(
    batches: Iterable[Observations], rims: Sequence[Rim], spans: Mapping[int, list[Span]]
) -> tuple[ReportSample | None, list[Card]]:
    """A sample of the run, and its RIMs with those still in force first."""
    findings = sorted(rims, key=lambda one: (one.stage is Stage.RETIRED, -one.anomaly))
    features = (name for one in findings for name in one.features)
    events = (name for one in findings if one.kind is Kind.EVENTS for name in one.size)
    if not (sample := sample_run(batches, features, events)):
        return None, []
    comparable = [_comparable(one, sample) for one in findings]
    return sample, cards_of(sample, findings, comparable, [spans[f.id] for f in findings])


def last_map(replay: Replay, sample: ReportSample) -> Any:
    """The bag's last OccupancyGrid, if it is in the frame that the page draws."""
    if "map" not in replay.topics:
        return None
    with Bag(replay.bag, replay.settings) as bag:
        last = deque((message for _, message, _ in bag.messages(["map"])), maxlen=1)
    return next((one for one in last if frame_name(one.header.frame_id) == sample.frame_id), None)


def _comparable(finding: Rim, sample: ReportSample) -> Bools:
    nearest = np.abs(sample.column("time") - (finding.confirmed_at or 0)).argmin()
    return (sample.frame == sample.frame[nearest]) | (not finding.region.needs_frame)
