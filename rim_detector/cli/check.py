"""`rim-detector check`: which topics of a bag would be used, and what is wrong with them."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from rim_detector.cli.common import add_json, add_params, print_result
from rim_detector.fault import Diagnosis, in_brief


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag's folder or file")
    parser.add_argument("--model", type=Path, help="also check that this model fits the bag")
    add_params(parser)
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    from rim_detector.model.nominal import NominalModel
    from rim_detector.offline.check import check
    from rim_detector.settings import Settings

    settings = Settings.load(arguments.params)
    model = NominalModel.load(arguments.model) if arguments.model else None
    result, diagnosis = check(arguments.bag, settings, model)
    print_result(arguments, _text(result, diagnosis), result)


def _text(result: dict[str, Any], diagnosis: Diagnosis) -> str:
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
        "Latency": ", ".join(
            f"{result[key]:.2f} s{whose}"
            for key, whose in (("latency", ""), ("model_latency", " in the model"))
            if result[key] is not None
        ),
        "Residuals": ", ".join(result["residuals"]),
        "Samples": f"{result['evidence']} with evidence, {result['missed']} missed,"
        f" {result['spikes']} spikes; {sum(result['dropped'].values())} messages dropped",
        "State": result["state"],
    }
    if result["state"] != "watching":
        facts["State"] += f" ({result['reason']})"
    if faults := diagnosis.faults:
        facts["State"] += f", with {in_brief(faults)}"
    lines += ["", *(f"{name + ':':11}{value}" for name, value in facts.items() if value)]
    lines += [f"Problem: {text}" for text in result["problems"]]
    lines += [*map(str, faults), *diagnosis.remarks()]
    return "\n".join(lines)
