"""From a fleet's folder to what it shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rim_detector.fleet.analysis import analyse
from rim_detector.fleet.cluster import local_workers, remote_workers, require_extra
from rim_detector.fleet.overlaps import without_overlaps
from rim_detector.fleet.reduction import Reduction
from rim_detector.fleet.result import Fleet
from rim_detector.settings import Settings


def run_fleet(
    folder: Path,
    settings: Settings,
    scheduler: str | None = None,
    workers: int | None = None,
    store: Path | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> Fleet:
    """As `rim-detector fleet`, whose options these are. `tell` gets notes for a person."""
    require_extra()
    reduction = Reduction(folder, settings, store)
    with (
        remote_workers(scheduler, folder, tell)
        if scheduler
        else local_workers(workers, reduction.size)
    ) as pool:
        found = reduction.run(pool, tell)
        runs, skipped = {}, found.skipped
        distinct = pool.map(without_overlaps, [*found.files.items()])
        for robot, (own, left_out) in zip(found.files, distinct, strict=True):
            runs[robot] = own
            skipped += left_out
        fleet = analyse(runs, settings.detect, pool.map, sorted(skipped))
    return replace(fleet, problems=(*found.problems, *fleet.problems))
