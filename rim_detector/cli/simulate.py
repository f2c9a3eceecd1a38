"""`rim-detector simulate`: a run of the office robot, as a bag."""

from __future__ import annotations

import argparse
from pathlib import Path

from rim_detector.cli.common import add_json, print_result
from rim_detector.errors import RimError
from rim_detector.sim.scenario import BASES, FAULTS, NOISES, SIDES, Fault, Scenario


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="BAG",
        help="a new folder, or a new file that ends in .mcap, .db3 or .bag",
    )
    parser.add_argument(
        "--storage", choices=("mcap", "sqlite3"), help="of a folder (default: mcap)"
    )
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="NAME[:SIZE[:START[:END]]]",
        help=f"may be repeated (default: a healthy robot). Names: {', '.join(FAULTS)}",
    )
    usual = "default: %(default)s"
    parser.add_argument("--duration", type=float, default=Scenario.duration, help=f"s ({usual})")
    parser.add_argument("--seed", type=int, default=Scenario.seed, help=usual)
    parser.add_argument("--side", choices=SIDES, default=Fault.side, help=f"of faults ({usual})")
    parser.add_argument("--base", choices=BASES, default=Scenario.base, help=usual)
    parser.add_argument("--noise", choices=list(NOISES), default=Scenario.noise, help=usual)
    parser.add_argument(
        "--manoeuvres", action="store_true", help="back up and turn on the spot at each goal"
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    faults = [_fault(text, arguments.side) for text in arguments.fault]
    scenario = Scenario(
        arguments.duration,
        arguments.seed,
        faults,
        arguments.noise,
        arguments.base,
        manoeuvres=arguments.manoeuvres,
    )

    from rim_detector.offline.report.page import counted
    from rim_detector.sim.bag import require_new, write_bag
    from rim_detector.sim.office import simulate

    require_new(arguments.output)
    result = simulate(scenario)
    write_bag(arguments.output, result, arguments.storage)

    truth = {name: result.spans(name) for name in result.truth}
    places = result.places
    lines = [f"Wrote {scenario.duration:g} s to {arguments.output}."]
    for name, spans in truth.items():
        seconds = sum(end - start for start, end in spans)
        lines.append(f"{name}: {seconds:.0f} s in {counted(len(spans), 'stretch', 'stretches')}")
        if name in places:
            lines[-1] += ", at x {:.1f} to {:.1f}, y {:.1f} to {:.1f}".format(*places[name])
    content = {"bag": str(arguments.output), "duration": scenario.duration, "faults": truth}
    content["places"] = {name: box._asdict() for name, box in places.items()}
    print_result(arguments, "\n".join(lines), content)


def _fault(text: str, side: str) -> Fault:
    name, *parts = text.split(":")
    try:
        pairs = zip(("size", "start", "end")[: len(parts)], parts, strict=True)
        numbers = {key: float(part) for key, part in pairs if part}
    except ValueError as error:
        raise RimError(f"--fault {text}: expected NAME[:SIZE[:START[:END]]]") from error
    return Fault(name, place=None, side=side, **numbers)
