"""`rim-detector check`: which topics of a bag would be used, and what is wrong with them."""

from __future__ import annotations

import argparse
from pathlib import Path

from rim_detector.cli.common import add_json, add_params, print_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, metavar="BAG", help="a bag's folder or file")
    parser.add_argument("--model", type=Path, help="also check that this model fits the bag")
    add_params(parser)
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    from rim_detector.model.nominal import NominalModel
    from rim_detector.offline.check import as_text, check
    from rim_detector.settings import Settings

    settings = Settings.load(arguments.params)
    model = NominalModel.load(arguments.model) if arguments.model else None
    result = check(arguments.bag, settings, model)
    print_result(arguments, as_text(result), result)
