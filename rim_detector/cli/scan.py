"""`rim-detector scan`: `find_rims` on a table."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rim_detector.cli.common import add_json, add_report, tell
from rim_detector.cli.gate import Gate, add_gate
from rim_detector.errors import RimError

if TYPE_CHECKING:
    from rim_detector.detect.rim import Rim
    from rim_detector.offline.table_roles import Roles

_BIG_FILE = 20 * 2**20  # bytes
_BIG_TABLE = 1_000_000  # cells
_WANDERS = 3.0  # times the noise from row to row
_COLUMN_OPTIONS = {
    "--residual": "measured minus predicted",
    "--measured": "instead of a residual, with --predicted",
    "--predicted": "one for each measured column, or the probability of the outcome",
    "--features": "the columns to search in (default: all other columns)",
    "--ignore": "columns not to read",
    "--angles": "features that wrap at ±π (default: yaw, heading or theta, if they do)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, metavar="TABLE", help="a CSV, TSV or Parquet file with a header")
    for option, meaning in _COLUMN_OPTIONS.items():
        add(option, nargs="+", action="extend", default=[], metavar="COLUMN", help=meaning)
    add("--outcome", metavar="COLUMN", help="successes and failures, instead of a residual")
    add("--group", metavar="COLUMN", help="names the episodes, whose rows are not independent")
    add("--time", metavar="COLUMN", help="orders a time series (default: a column called time)")
    add("--alpha", type=float, default=0.05, help="chance of a false alarm (default: 0.05)")
    add("--min-shift", type=float, default=0.0, metavar="SHIFT", help="the smallest that matters")
    add("--seed", type=int, default=0, help="of the search (default: 0)")
    add("--encoding", default="", help="of a text file that is not Unicode or Windows-1252")
    add_report(parser)
    add_json(parser)
    add_gate(parser)


def run(arguments: argparse.Namespace) -> int:
    from rim_detector.offline.gate.rims import JudgedRows, judge_rims
    from rim_detector.offline.report.page import check_output, counted
    from rim_detector.offline.table_roles import FEW_ROWS

    _check(arguments)
    if arguments.report:
        check_output(arguments.report, arguments.table)
    gate = Gate(arguments)
    roles = _read(arguments)
    options = {name: getattr(arguments, name) for name in ("alpha", "min_shift", "seed")}
    rims = _search(roles, options)

    found = counted(len(rims), "RIM") if rims else "No RIM"
    size = f"{counted(roles.rows, 'row')} and {counted(len(roles.features), 'feature')}"
    lines = [f"{found} in {size}.", *(f"RIM {rim.id}: {rim}" for rim in rims)]
    notes = [*roles.notes]
    no_verdict = f"under {FEW_ROWS} rows could show only a huge RIM" * (roles.rows < FEW_ROWS)
    if wander := "" if rims else _wander(roles):
        no_verdict = "a residual wanders"
        lines.append(wander)
        notes.append(wander)
    content = {
        "rows": roles.rows,
        "features": roles.features,
        "notes": notes,
        "rims": [rim.content() for rim in rims],
    }
    judged = gate.is_wanted and judge_rims(
        rims, JudgedRows.of_table(roles, rims), gate.accepted.rims
    )
    status = gate.conclude("\n".join(lines), content, {"rims": judged or []}, no_verdict)
    if arguments.report:
        from rim_detector.offline.report.scan import write_scan_report

        write_scan_report(arguments.report, arguments.table.name, roles, rims, options, wander)
        tell(f"Wrote {arguments.report}.")
    return status


def _check(arguments: argparse.Namespace) -> None:
    if arguments.outcome is not None:
        if arguments.residual or arguments.measured or arguments.min_shift:
            raise RimError("--outcome goes without --residual, --measured and --min-shift")
        if len(arguments.predicted) > 1:
            raise RimError("with --outcome, --predicted is one column: its probability")
    elif len(arguments.measured) != len(arguments.predicted):
        raise RimError("give as many --predicted columns as --measured ones")
    elif not arguments.residual and not arguments.measured:
        raise RimError("name a column with --residual, --outcome, or --measured and --predicted")


def _wander(roles: Roles) -> str:
    """The test takes a slow swing for noise, so "No RIM" alone would mislead."""
    from rim_detector.detect.series import wander

    if roles.times is None or roles.outcome:
        return ""
    ratios = wander(roles.residual[roles.times.argsort()])
    if ratios.max() < _WANDERS:
        return ""
    return (
        f"But {roles.residuals[ratios.argmax()]} wanders by {ratios.max():.0f} times its noise from"
        " row to row, and this table cannot tell that from a RIM. Repeat the run, so that"
        " each condition is met more often."
    )


def _read(arguments: argparse.Namespace) -> Roles:
    from rim_detector.offline.table import read_table
    from rim_detector.offline.table_roles import assign_roles

    path = arguments.table
    if path.is_file() and path.stat().st_size > _BIG_FILE:
        tell(f"Reading {path.stat().st_size / 2**20:.0f} MiB...")
    ignored = [name for name in arguments.ignore if name not in (arguments.time, arguments.group)]
    labels = [name for name in (arguments.outcome, arguments.group) if name is not None]
    table = read_table(path, ignored, arguments.encoding, text=True, labels=labels)
    probability = next(iter(arguments.predicted), None)
    roles = assign_roles(
        table,
        arguments.residual,
        list(zip(arguments.measured, arguments.predicted, strict=False)),
        arguments.features,
        arguments.time,
        arguments.angles,
        time_is_feature=arguments.time not in arguments.ignore,
        outcome=None if arguments.outcome is None else (arguments.outcome, probability),
        group=arguments.group,
    )
    for note in roles.notes:
        tell(f"Note: {note}")
    return roles


def _search(roles: Roles, options: dict[str, Any]) -> list[Rim]:
    from tqdm import tqdm

    from rim_detector.detect.find import find_rims
    from rim_detector.detect.rim import Kind

    # A long wait is shown even in a log; a short one only on a terminal.
    disable = False if roles.context.size > _BIG_TABLE else None
    shape = f"Searching {len(roles.context):,} rows: {{n}} searches in {{elapsed}}"
    with tqdm(bar_format=shape, leave=False, disable=disable, mininterval=0.5) as progress:
        return find_rims(
            roles.context,
            None if roles.outcome else roles.residual,
            outcomes=roles.residual[:, 0] if roles.outcome else None,
            kinds=[kind for kind in Kind if roles.time or kind is not Kind.DELAY],  # it is in s
            groups=roles.groups,
            categories=roles.categories,
            feature_names=roles.features,
            residual_names=roles.residuals,
            times=roles.times,
            predicted=roles.predicted,
            angles=roles.angles,
            progress=progress.update,
            **options,
        )
