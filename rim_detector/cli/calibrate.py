"""`rim-detector calibrate`: a nominal motion model, from bags of a healthy robot."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from rim_detector.cli.common import add_json, add_params, print_result, tell
from rim_detector.errors import RimError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bags", type=Path, nargs="+", metavar="BAG", help="runs of one robot")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODEL", help="the YAML file to write"
    )
    add_params(parser)
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    from rim_detector.model.calibration import calibrate
    from rim_detector.model.nominal import KIND
    from rim_detector.offline.bag import Bag
    from rim_detector.offline.bag_runs import motion_log
    from rim_detector.settings import Settings
    from rim_detector.storage import check_output

    check_output(arguments.output, KIND)
    settings = Settings.load(arguments.params)
    logs = []
    # The same run twice is no more evidence than once.
    for path in {path.resolve(): path for path in arguments.bags}.values():
        with Bag(path, settings) as bag:
            logs.append(motion_log(bag, settings))
            for note in bag.notes:
                tell(f"{path}: {note}")
    model = calibrate(logs)
    diagnosis = model.diagnosis(settings.observe.accepted_faults)
    if model.blind_reason:
        for fault in diagnosis.faults:
            tell(str(fault))
        raise RimError(f"no model was written, since it would be blind: {model.blind_reason}")
    model.save(arguments.output)

    lines = model.describe()
    content = {"file": str(arguments.output), "id": model.id, "description": lines}
    found = *map(str, diagnosis.faults), *diagnosis.remarks()
    text = "\n".join([*lines, *found, f"Wrote {arguments.output}."])
    print_result(arguments, text, {**content, **asdict(diagnosis), "model": model.content()})
