"""What a bag offers the detector, and what is wrong with it."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from rim_detector.fault import Diagnosis
from rim_detector.model.nominal import NominalModel
from rim_detector.observe.observer import Observer
from rim_detector.observe.signal_topics import SIGNAL
from rim_detector.observe.topics import OBSERVATIONS, ROLES
from rim_detector.observe.traffic import TopicStatistics
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import (
    diagnosis_of,
    model_for,
    observe_bag,
    self_calibrate,
    verdict,
)
from rim_detector.settings import Settings


def check(
    path: Path, settings: Settings, model: NominalModel | None = None
) -> tuple[dict[str, Any], Diagnosis]:
    """Plain data, as `rim-detector check --json` prints it, and the diagnosis in it."""
    with Bag(path, settings) as bag:
        given, own = model, self_calibrate(bag, settings)
        model = model_for(own, given)
        observer = Observer(settings, model)
        evidence, residuals = 0, observer.residuals
        for batch in observe_bag(bag, observer):
            evidence += int(batch.valid.any(axis=1).sum())
            residuals = batch.schema.residuals if bag.recording else observer.residuals
        status, aligner = verdict(bag, observer), observer.aligner
        diagnosis = diagnosis_of(bag, observer)
        # The numbers of a blind model mean nothing.
        own, given = (None if one and one.blind else one for one in (own, given))
        content: dict[str, Any] = {
            "state": status.state.value,
            "reason": status.verdict,
            **asdict(diagnosis),
            "duration": bag.duration,
            "topics": {
                role: {
                    **topic._asdict(),
                    **_measured(aligner.traffic.flows.get(role, TopicStatistics())),
                }
                for role, topic in bag.topics.items()
                if not role.startswith(SIGNAL)
            },
            "signals": observer.signals.uses(),
            "absent": [role for role in ROLES if role not in bag.topics and not bag.recording],
            "frame": aligner.localisation.frame.id,
            "latency": own.latency if own else None,
            "model_latency": given.latency if given else None,
            "residuals": list(residuals),
            "evidence": evidence,
            "missed": aligner.odometry.missed,
            "dropped": dict(aligner.traffic.dropped),
            "spikes": observer.observability.spikes,
            "problems": list(status.problems),
        }
        if bag.recording:
            content["topics"][OBSERVATIONS]["messages"] = bag.recording.messages
    return content, diagnosis


def _measured(flow: TopicStatistics) -> dict[str, Any]:
    return {"messages": flow.count, "rate": flow.rate, "clock_skew": flow.age}
