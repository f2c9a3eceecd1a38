"""Bags and tables as runs for the behavior monitor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior import motion
from rim_detector.behavior.features import (
    MOTION,
    Extractor,
    Feature,
    Samples,
    has_motion,
    named,
    route_free,
)
from rim_detector.behavior.learning import learn
from rim_detector.behavior.model import BehaviorModel
from rim_detector.errors import RimError, naming
from rim_detector.observations import State
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import REQUIRED, ROLES
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_files import is_bag
from rim_detector.offline.bag_runs import observe_bag
from rim_detector.offline.table import read_table
from rim_detector.settings import Settings

_RATE_TOLERANCE = 1.3


class CannotJudge(RimError):
    """The run is readable, but too short or without a feature that the model watches."""


@dataclass(frozen=True, eq=False)
class BehaviorRun:
    path: Path
    features: Sequence[Feature]
    samples: Samples
    timed: bool  # whether times are seconds from the start, or row numbers
    notes: list[str]
    blind: str = ""  # why a fault might not show in it

    @property
    def period(self) -> float:
        """Seconds between samples; 0 if unknown."""
        steps = np.diff(self.samples.time)
        return float(np.median(steps)) if self.timed and len(steps) else 0.0


def learn_runs(
    paths: Sequence[Path], settings: Settings, ignore: Sequence[str] = ()
) -> tuple[BehaviorModel, list[str]]:
    """The model of these nominal runs, and notes for a person. The first run sets the features."""
    first = _read(paths[0], settings, None, ignore)
    runs = [first, *(_read(path, settings, first.features) for path in paths[1:])]
    notes = [note for run in runs for note in run.notes + _rate_notes(run, first.period)]
    values, features = [run.samples.values for run in runs], list(first.features)
    if not settings.behavior.features and MOTION[0] in features:
        _drop_idle_axis(values, features)
    model = learn(values, features, settings.behavior, first.period)
    if lost := [one.name for one in features if one not in model.features and one not in MOTION]:
        notes.append(f"Left out as constant or nearly empty: {', '.join(lost)}.")
    return model, notes


def read_run(path: Path, settings: Settings, model: BehaviorModel) -> BehaviorRun:
    """A run that the model can judge. One that it cannot is an error, never a clean result."""
    run = _read(path, settings, model.features)
    if len(run.samples.time) < model.window:
        raise CannotJudge(f"{path} gives {_amount(run)}; the model needs {model.window}")
    seen = (~np.isnan(run.samples.values)).mean(axis=0)
    for name, share in zip(model.names, seen, strict=True):
        if not share:
            raise CannotJudge(f"{path} has no values of {name}, which the model watches")
        if share < 0.5:
            run.notes.append(f"{name} is missing in {1 - share:.0%} of the run.")
    run.notes.extend(_rate_notes(run, model.period))
    return run


def _read(
    path: Path, settings: Settings, features: Sequence[Feature] | None, ignore: Sequence[str] = ()
) -> BehaviorRun:
    if is_bag(path):
        run = _read_bag(path, settings, features)
    else:
        run = _read_table(path, settings, features, ignore)
    if not len(run.samples.time):
        raise CannotJudge(f"{path} gives {_amount(run)}")
    return run


def _read_bag(path: Path, settings: Settings, features: Sequence[Feature] | None) -> BehaviorRun:
    features = features or named(settings.behavior.features, with_motion=True) or MOTION
    if all(feature.kind == "motion" for feature in features):
        unread = set(ROLES) - {*REQUIRED, "pause"}
        settings = settings.updated({f"topics.{role}": "none" for role in unread})
    extractor, parts = Extractor(features), [Samples(np.empty(0), np.empty((0, len(features))))]
    observer = Observer(settings)
    with Bag(path, settings) as bag:
        for batch in observe_bag(bag, observer):
            with naming(path):
                parts.append(extractor.observe(batch))
        notes = [f"{path}: {note}" for note in bag.notes]
    status = observer.overall()
    if blind := status.reason * (status.state is State.BLIND):
        notes.append(f"{path}: the monitor may miss faults: {blind}")
    samples = Samples(*map(np.concatenate, zip(*parts, strict=True)))
    return BehaviorRun(path, features, samples, True, notes, blind)


def _read_table(
    path: Path, settings: Settings, features: Sequence[Feature] | None, ignore: Sequence[str]
) -> BehaviorRun:
    table = read_table(path, ignore)
    columns, notes = dict(table.columns), list(table.notes)
    clock = table.time_name()
    time = columns.pop(clock) if clock else None
    if time is not None and not (np.isfinite(time).all() and (np.diff(time) >= 0).all()):
        notes.append(f"{clock} has blanks or goes back, so rows count as even steps.")
        time = None
    if features is None:
        with_motion = time is not None and has_motion(columns) and _in_seconds(time)
        features = named(settings.behavior.features, with_motion)
        features = features or route_free(columns, with_motion)
        if not features:
            raise RimError(f"{path} has no column of numbers but its time")
    if time is None and any(feature.kind == "motion" for feature in features):
        raise RimError(f"{path} needs a column of rising times for the model's motion features")
    steps = np.arange(1.0, len(table) + 1) if time is None else time - time[0]
    with naming(path):
        samples = Extractor(features).add(steps, columns)
    return BehaviorRun(
        path, features, samples, time is not None, [f"{path}: {note}" for note in notes]
    )


def _in_seconds(time: Floats) -> bool:
    """Whether these could be odometry's times, in seconds."""
    return len(time) > 1 and 0 < float(np.median(np.diff(time))) <= 0.5


def _drop_idle_axis(runs: list[Floats], features: list[Feature]) -> None:
    """Blank vy if it was never commanded: it is then a filter's noise, and absent live."""
    columns = [features.index(feature) for feature in MOTION if feature.name.startswith("vy")]
    speed, error = np.vstack(runs)[:, columns[:2]].T
    if not (np.abs(speed - error) > 1e-6).any():
        for run in runs:
            run[:, columns] = np.nan


def _amount(run: BehaviorRun) -> str:
    count = len(run.samples.time)
    moving = any(feature.kind == "motion" for feature in run.features)
    return f"{count} samples" + (f" ({count * motion.PERIOD:.0f} s of motion)" if moving else "")


def _rate_notes(run: BehaviorRun, period: float) -> list[str]:
    if run.period and period and not 1 / _RATE_TOLERANCE < run.period / period < _RATE_TOLERANCE:
        return [
            f"{run.path} has a sample every {run.period:.3g} s and the model one every"
            f" {period:.3g} s, which can look like a change in behavior."
        ]
    return []
