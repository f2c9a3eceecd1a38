"""`rim-detector fleet`: many robots and runs together."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rim_detector.cli.common import add_json, add_params, add_report, tell
from rim_detector.cli.gate import Gate, add_strict
from rim_detector.errors import RimError

if TYPE_CHECKING:
    from rim_detector.fleet.result import Fleet
    from rim_detector.offline.gate.finding import Finding
    from rim_detector.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="holds a folder for each robot")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--scheduler", metavar="ADDRESS", help="of a Dask cluster; default: start a local one")
    where("--workers", type=int, metavar="N", help="local ones; default: one a core. 0: no cluster")
    add("--store", type=Path, metavar="DIR", help="for the bags' evidence; default: beside them")
    add_params(parser)
    add_report(parser)
    add("--masks", type=Path, metavar="DIR", help="also write each site's Nav2 masks")
    add("--rims", type=Path, metavar="YAML", help="also write the bad places for a robot's node")
    add_json(parser)
    add_strict(parser)


def run(arguments: argparse.Namespace) -> int:
    from rim_detector.fleet.run import run_fleet
    from rim_detector.settings import Settings

    _check(arguments)
    settings = Settings.load(arguments.params)
    options = arguments.scheduler, arguments.workers, arguments.store
    fleet = run_fleet(arguments.folder, settings, *options, tell)
    no_verdict = "" if fleet.state.value == "watching" else fleet.reason
    status = Gate(arguments).conclude(fleet.text(), fleet.content(), _standing(fleet), no_verdict)
    _write(arguments, fleet, settings)
    return status


def _check(arguments: argparse.Namespace) -> None:
    """Before any long work."""
    from rim_detector import storage
    from rim_detector.detect import saved
    from rim_detector.fleet.folder import check_apart
    from rim_detector.offline.report.page import check_output

    if (arguments.workers or 0) < 0:
        raise RimError("--workers must be 0 or more")
    if arguments.report:
        check_output(arguments.report, arguments.params)
    if arguments.masks:
        check_apart(arguments.masks, arguments.folder)
    if arguments.rims:
        storage.check_output(arguments.rims, saved.KIND)


def _write(arguments: argparse.Namespace, fleet: Fleet, settings: Settings) -> None:
    from rim_detector.fleet.exports import write_masks, write_rims
    from rim_detector.fleet.page import write_fleet_report

    if arguments.report:
        write_fleet_report(arguments.report, arguments.folder.resolve().name, fleet)
        tell(f"Wrote {arguments.report}.")
    if arguments.masks:
        written = ", ".join(map(str, write_masks(arguments.masks, fleet, settings.masks)))
        tell(f"Wrote {written or 'no mask, since no run has a position on a map'}.")
    if arguments.rims:
        write_rims(arguments.rims, fleet)
        tell(f"Wrote {arguments.rims}.")


def _standing(fleet: Fleet) -> dict[str, list[Finding]]:
    """What has been repaired stays in the history, and must not fail each later run."""
    from rim_detector.offline.gate.finding import Finding

    faults = [f"fault {f.cause} on {robot.name}" for robot in fleet.robots for f in robot.faults]
    rims = [f"RIM {one.rim.id}" for one in fleet.rims if one.until is None]
    return {"standing": [Finding(name, [], False) for name in (*faults, *rims)]}
