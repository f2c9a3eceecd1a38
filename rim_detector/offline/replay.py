"""The online pipeline, driven by a bag."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Rim
from rim_detector.fault import Diagnosis
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import Observations, Status
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import (
    calibrated_observer,
    diagnosis_of,
    observe_bag,
    verdict,
)
from rim_detector.offline.spans import Span, spans
from rim_detector.offline.spool import Spool
from rim_detector.settings import Settings


@dataclass(frozen=True)
class Replay:
    """What a bag showed. Times are seconds from its first message."""

    bag: Path
    start: float  # Unix seconds, on the recorder's clock
    duration: float
    status: Status
    diagnosis: Diagnosis
    model: NominalModel | None
    self_calibrated: bool
    topics: dict[str, str]  # by role
    maps: list[str]  # the ids of those that the robot was on, each as it last was
    findings: list[Rim]  # every RIM that was confirmed at any time
    spans: dict[int, list[Span]]
    settings: Settings
    _spool: Spool

    def batches(self) -> Iterator[Observations]:
        return iter(self._spool)


def replay(path: Path, settings: Settings, model: NominalModel | None = None) -> Replay:
    """The bag is first calibrated on, for its standing faults and, if none is given, a model."""
    detector, spool, given = Detector(settings.detect), Spool(), model
    maps: dict[int, str] = {}  # by epoch, since one that is being drawn keeps changing its id
    with Bag(path, settings) as bag:
        observer = calibrated_observer(bag, settings, given)
        model = observer.model
        for batch in observe_bag(bag, observer):
            detector.add(batch)
            spool.append(batch)
            if batch.schema.map_id:
                maps[batch.schema.frame_epoch] = batch.schema.map_id
    detector.finish()

    findings = detector.history()
    return Replay(
        bag=path,
        start=bag.start_time,
        duration=bag.duration,
        status=verdict(bag, observer).then(detector.status()),
        diagnosis=diagnosis_of(bag, observer),
        model=model,
        self_calibrated=model is not None and not (given and model.sources == given.sources),
        topics={role: topic.name for role, topic in bag.topics.items()},
        maps=[*dict.fromkeys(maps.values())],
        findings=findings,
        spans=spans(spool, findings),
        settings=settings,
        _spool=spool,
    )
