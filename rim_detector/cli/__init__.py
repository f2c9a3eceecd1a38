"""The `rim-detector` command.

Each command is a module with `add_arguments` and `run`. Only the chosen one is imported, and it
imports the heavy parts inside `run`, so that help is instant. `run` may return an exit status.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from rim_detector.cli.common import tell
from rim_detector.errors import RimError

COMMANDS = {
    "check": "Say which topics of a bag would be used, and what is wrong with them",
    "calibrate": "Learn the nominal motion model from bags",
    "replay": "Run the detector over a bag",
    "fleet": "Find bad places, bad robots and changes in the runs of many robots",
    "scan": "Search a table for regions",
    "simulate": "Write a simulated run as a bag",
    "behavior": "Learn, score or compare behavior with HMMs",
    "compile": "Compile the kernels now, so that the first start is quick",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(
        prog="rim-detector", description="Find where a robot's model of itself is wrong."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            command = importlib.import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a robot's locale may be ASCII
    arguments = parser.parse_args(argv)
    try:
        return command.run(arguments) or 0
    except RimError as error:
        tell(f"rim-detector: {error}")
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
