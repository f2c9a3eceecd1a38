"""What a bag offers the detector, and what is wrong with it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rim_detector.model.nominal import NominalModel
from rim_detector.observations import State
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import ROLES
from rim_detector.observe.traffic import Flow
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import observe_bag, self_calibrate
from rim_detector.settings import Settings


def check(path: Path, settings: Settings, model: NominalModel | None = None) -> dict[str, Any]:
    """Plain data, as `rim-detector check --json` prints it."""
    with Bag(path, settings) as bag:
        model = model or self_calibrate(bag, settings)
        observer = Observer(settings, model)
        evidence = sum(int(batch.valid.any(axis=1).sum()) for batch in observe_bag(bag, observer))
        status, aligner = observer.overall(), observer.aligner
        reason = status.reason
        if status.state == State.CALIBRATING:
            reason = "too little motion to calibrate on; half a minute is enough"
        if model and model.blind_reason:
            model = None  # its numbers mean nothing
        return {
            "state": status.state.value,
            "reason": reason,
            "duration": bag.duration,
            "topics": {
                role: {**topic._asdict(), **_measured(aligner.traffic.flows.get(role, Flow()))}
                for role, topic in bag.topics.items()
            },
            "absent": [role for role in ROLES if role not in bag.topics],
            "frame": aligner.localisation.frame.id,
            "latency": model.latency if model else None,
            "residuals": list(model.residuals) if model else [],
            "evidence": evidence,
            "missed": aligner.odometry.missed,
            "dropped": dict(aligner.traffic.dropped),
            "spikes": int(status.details.get("spikes", 0)),
            "problems": [*bag.notes, *status.problems],
        }


def _measured(flow: Flow) -> dict[str, Any]:
    return {"messages": flow.count, "rate": flow.rate, "clock_skew": flow.age}


def as_text(result: dict[str, Any]) -> str:
    table = [("role", "topic", "type", "messages", "rate", "clock skew")]
    for role, topic in result["topics"].items():
        skew = "" if topic["clock_skew"] is None else f"{topic['clock_skew']:.3f} s"
        rate = f"{topic['rate']:.1f} Hz" if topic["rate"] else ""
        kind = topic["type"].rsplit("/", 1)[-1]
        table.append((role, topic["name"], kind, str(topic["messages"]), rate, skew))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]

    facts = {
        "Absent": ", ".join(result["absent"]),
        "Length": f"{result['duration']:.1f} s",
        "Frame": result["frame"],
        "Latency": "" if result["latency"] is None else f"{result['latency']:.2f} s",
        "Residuals": ", ".join(result["residuals"]),
        "Samples": f"{result['evidence']} with evidence, {result['missed']} missed,"
        f" {result['spikes']} spikes; {sum(result['dropped'].values())} messages dropped",
        "State": result["state"],
    }
    if result["state"] != State.WATCHING:
        facts["State"] += f" ({result['reason']})"
    lines += ["", *(f"{name + ':':11}{value}" for name, value in facts.items() if value)]
    lines += [f"Problem: {text}" for text in result["problems"]]
    # Names come from the bag, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)
