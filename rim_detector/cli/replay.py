"""`rim-detector replay`: the detector, run over a bag."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rim_detector.cli.common import add_json, add_params, add_report, tell
from rim_detector.cli.gate import Gate, add_gate
from rim_detector.fault import in_brief

if TYPE_CHECKING:
    from rim_detector.detect.rim import Rim
    from rim_detector.offline.gate.accepted import Accepted
    from rim_detector.offline.gate.finding import Finding
    from rim_detector.offline.replay import Replay

_SHOWN_SPANS = 6
_SENSORS = ("scan", "imu", "joints", "battery")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag's folder or file")
    parser.add_argument("--model", type=Path, help="from `calibrate`; default: learn from the bag")
    add_params(parser)
    add_report(parser)
    parser.add_argument("--mcap", type=Path, metavar="FILE", help="also write a bag for viewers")
    add_json(parser)
    add_gate(parser)


def run(arguments: argparse.Namespace) -> int:
    from rim_detector.model.nominal import NominalModel
    from rim_detector.offline.mcap import check_mcap, write_mcap
    from rim_detector.offline.replay import replay
    from rim_detector.offline.report.page import check_output
    from rim_detector.settings import Settings

    if arguments.report:
        check_output(arguments.report, arguments.bag, arguments.model, arguments.params)
    if arguments.mcap:
        check_mcap(arguments.mcap, arguments.bag)
    gate = Gate(arguments)
    settings = Settings.load(arguments.params)
    model = NominalModel.load(arguments.model) if arguments.model else None
    result = replay(arguments.bag, settings, model)

    tell("Topics: " + ", ".join(f"{name} ({role})" for role, name in result.topics.items()))
    if result.self_calibrated and not model:
        tell("No --model: calibrated on this bag itself, so a RIM in most of it counts as normal.")
    for problem in result.status.problems:
        tell(f"Note: {problem}")
    for remark in result.diagnosis.remarks():
        tell(remark)
    findings = _judge(result, gate.accepted) if gate.is_wanted else {}
    no_verdict = "" if result.status.state.value == "watching" else result.status.reason
    status = gate.conclude(_text(result), _content(result), findings, no_verdict)
    if arguments.report:
        from rim_detector.offline.report.replay import write_replay_report

        write_replay_report(arguments.report, result)
        tell(f"Wrote {arguments.report}.")
    if arguments.mcap:
        write_mcap(arguments.mcap, result)
        tell(f"Wrote {arguments.mcap}.")
    return status


def _judge(result: Replay, accepted: Accepted) -> dict[str, list[Finding]]:
    from rim_detector.offline.gate.faults import judge_faults
    from rim_detector.offline.gate.rims import JudgedRows, judge_rims

    regions = [*(rim.region for rim in result.findings), *(one.region for one in accepted.rims)]
    rows = JudgedRows.of_run(result.batches(), (name for one in regions for name in one.features))
    return {
        "faults": judge_faults(result.status.faults, accepted.faults),
        "rims": judge_rims(result.findings, rows, accepted.rims) if rows else [],
    }


def _text(result: Replay) -> str:
    state, count = result.status.state.value, len(result.findings)
    if state != "watching":
        lines = [f"{state.capitalize()}: {result.status.reason}."]
    else:
        found = {0: "no RIM", 1: "1 RIM"}.get(count, f"{count} RIMs")
        faults = f"{in_brief(result.status.faults)} and " if result.status.faults else ""
        lines = [f"Watching: {faults}{found} in {result.duration:.0f} s."]
    lines += map(str, result.status.faults)
    for rim in result.findings:
        spans = [f"{start:.1f}-{end:.1f}" for start, end in result.spans[rim.id]]
        more = f" and {len(spans) - _SHOWN_SPANS} more" if len(spans) > _SHOWN_SPANS else ""
        retired = "" if rim.retired_at is None else f", retired at {rim.retired_at:.0f} s"
        advice = f"cause: {rim.cause}. {rim.advice}" if rim.cause else rim.advice
        lines += [
            f"RIM {rim.id}: {rim.description}",
            *([f"  {advice}"] if advice else []),
            f"  p = {rim.p_value:.1g}, confirmed at {rim.confirmed_at:.0f} s{retired}",
            f"  inside at {', '.join(spans[:_SHOWN_SPANS])} s{more}",
        ]
    return "\n".join(lines)


def _content(result: Replay) -> dict[str, Any]:
    return {
        "state": result.status.state.value,
        "reason": result.status.verdict,
        **asdict(result.diagnosis),
        "problems": result.status.problems,
        "robot": _robot(result.topics),
        "start": result.start,
        "end": result.start + result.duration,
        "maps": result.maps,
        "topics": result.topics,
        "self_calibrated": result.self_calibrated,
        "rims": [_rim(rim, result.spans[rim.id]) for rim in result.findings],
    }


def _robot(topics: dict[str, str]) -> str | None:
    """The namespace that the odometry shares with a sensor. Its own may be only a controller's."""
    spaces = {role: name.lstrip("/").rpartition("/")[0] for role, name in topics.items()}
    sensors = [spaces[role] for role in _SENSORS if role in spaces]
    return commonpath([spaces.get("odometry", ""), *sensors]) or None if sensors else None


def _rim(rim: Rim, spans: list[tuple[float, float]]) -> dict[str, Any]:
    return {
        **rim.content(),
        "confirmed_at": rim.confirmed_at,
        "retired_at": rim.retired_at,
        "spans": [[round(start, 3), round(end, 3)] for start, end in spans],
    }
