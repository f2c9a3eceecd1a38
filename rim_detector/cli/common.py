"""Options and output that the commands share."""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--params", type=Path, metavar="YAML", help="a file of settings")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="HTML", help="also write a page")


def tell(message: str) -> None:
    """A message for the person, kept apart from the result."""
    print(_inert(message), file=sys.stderr)


def print_result(arguments: argparse.Namespace, text: str, content: dict[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False) if arguments.json else _inert(text))


def _inert(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
