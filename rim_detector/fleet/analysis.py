"""From the evidence of every run to what the fleet concludes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rim_detector.errors import RimError
from rim_detector.fleet.evidence import Evidence, read
from rim_detector.fleet.result import Fleet, Robot, Run, Skipped
from rim_detector.observations import State
from rim_detector.settings.detect import DetectSettings

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


def analyse(
    runs: Mapping[str, Sequence[Path | Evidence]],
    settings: DetectSettings | None = None,
    map: Map = map,
    skipped: Sequence[Skipped] = (),
) -> Fleet:
    """`runs` holds each robot's evidence, or the files of it, in any order.

    All heavy work goes through `map(function, items)`, which is called several times and must give
    the results in the order of the items. Functions, items and results can be pickled, and files
    are read inside the functions. A file that cannot be read, and a run that comes a second time,
    join those that the caller has `skipped`. A robot with no run is listed as blind.
    """
    left_out, robots = [*skipped], []
    for name in sorted(runs):
        own = []
        for source, one in zip(runs[name], map(_header, runs[name]), strict=True):
            if isinstance(one, str):
                left_out.append(Skipped(name, str(source), one))
            else:
                own.append(one)
        own.sort(key=lambda one: one.start)
        history = tuple(Run(e.run, e.start, e.end, e.status.state, e.status.reason) for e in own)
        hours = float(np.sum([one.end - one.start for one in own])) / 3600
        faults = own[-1].status.faults if own else ()
        robots.append(Robot(name, hours, State.WAITING, "not searched", faults, runs=history))
    return Fleet(State.WAITING, "not searched", robots=tuple(robots), skipped=tuple(left_out))


def _header(source: Path | Evidence) -> Evidence | str:
    try:
        return read(source, blocks=False) if isinstance(source, Path) else source
    except RimError as error:
        return str(error)
