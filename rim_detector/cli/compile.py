"""`rim-detector compile`: the kernels, ahead of the first start. The installers run it."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from pathlib import Path

from rim_detector.errors import RimError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> None:
    from rim_detector import jit

    if _is_writable(folder := jit.INSTALLED):
        jit.folders[:] = [folder]  # for every user, so whatever this one has is ignored
    elif not _is_writable(folder := jit.folders[0]):
        raise RimError(f"cannot write to {folder}; set NUMBA_CACHE_DIR to a writable folder")
    _use_every_kernel()
    print(f"Every kernel is compiled. New ones went to {folder}.")


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def _use_every_kernel() -> None:
    import numpy as np

    from rim_detector.behavior.comparison import compare
    from rim_detector.behavior.features import MOTION, Extractor
    from rim_detector.behavior.learning import learn
    from rim_detector.detect.find import find_rims
    from rim_detector.detect.warm_up import warm_up
    from rim_detector.model.motion import AXES
    from rim_detector.settings.behavior import BehaviorSettings
    from rim_detector.sim.office import Scenario, simulate
    from rim_detector.sim.ranging import scans

    warm_up()
    rng = np.random.default_rng(0)
    context = rng.uniform(size=(200, 3))
    residuals = rng.normal(size=200) + 5 * (context[:, :2] < 0.5).all(axis=1)
    for times in (None, np.arange(200)):
        find_rims(context, residuals, times=times, threads=1)

    run, settings = simulate(Scenario(duration=40)), BehaviorSettings(max_states=2)
    scans(run.trace.pose[:1], rng)
    names = [f"cmd_{axis}" for axis in AXES] + list(AXES)
    columns = dict(zip(names, np.hstack([run.trace.command, run.trace.twist]).T, strict=True))
    samples = Extractor(MOTION).add(run.time, columns)
    model = learn([samples.values], MOTION, settings)
    compare(model, Extractor(model.features).add(run.time, columns), settings.margin)
