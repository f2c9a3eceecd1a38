"""`--strict`, and the findings that it lets pass."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rim_detector.cli.common import print_result, tell
from rim_detector.errors import RimError

if TYPE_CHECKING:
    from rim_detector.offline.gate.finding import Finding

FOUND, NO_VERDICT = 3, 4


def add_strict(parser: argparse.ArgumentParser) -> None:
    strict = f"exit with {FOUND} if something new is found, or {NO_VERDICT} if there is no verdict"
    parser.add_argument("--strict", action="store_true", help=strict)
    parser.set_defaults(accepted=None, accept_new=False)


def add_gate(parser: argparse.ArgumentParser) -> None:
    add_strict(parser)
    add = parser.add_argument
    add("--accepted", type=Path, metavar="YAML", help="a file of findings that are not new")
    add("--accept-new", action="store_true", help="add this run's new findings to that file")


class Gate:
    """Reads the file at once, so that a wrong one is refused before any long work."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        from rim_detector.offline.gate.accepted import Accepted

        if arguments.accept_new and not arguments.accepted:
            raise RimError("--accept-new needs --accepted, the file to write")
        self._arguments = arguments
        self.accepted = Accepted(arguments.accepted, arguments.accept_new)
        self.is_wanted = bool(arguments.strict or arguments.accepted)

    def conclude(
        self,
        text: str,
        content: dict[str, Any],
        findings: Mapping[str, Sequence[Finding]],
        no_verdict: str,
    ) -> int:
        """Print a command's result with the gate's, and give the exit status."""
        arguments = self._arguments
        if not self.is_wanted:
            print_result(arguments, text, content)
            return 0
        found = [one for section in findings.values() for one in section]
        new = [one.name for one in found if not one.is_accepted]
        known = [one.name for one in found if one.is_accepted]
        lines = [text, *[f"Accepted: {', '.join(known)}."] * bool(known)]
        if new:
            status, outcome, line = FOUND, "found", f"New: {', '.join(new)}."
        elif no_verdict:
            status, outcome, line = NO_VERDICT, "no verdict", f"No verdict: {no_verdict}."
        else:
            status, outcome, line = 0, "passed", "Nothing new."
        gate = {"outcome": outcome, "new": new, "accepted": known}
        print_result(arguments, "\n".join([*lines, line]), {**content, "gate": gate})
        if arguments.accept_new:
            self.accepted.add(findings)
            tell(f"Added {', '.join(new) or 'nothing'} to {arguments.accepted}.")
        return status if arguments.strict else 0
