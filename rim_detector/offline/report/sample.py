"""The rows that a page draws: all of a short run, and a random share of a long one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.observations import Observations, Schema

MAX_ROWS = 100_000
SMOOTHING = 0.5  # s; single samples of odometry are mostly noise


@dataclass(frozen=True, eq=False)
class Sample:
    names: tuple[str, ...]
    context: Floats  # (n, len(names))
    residuals: tuple[str, ...]
    residual: Floats  # (n, len(residuals)), NaN where there is no evidence
    units: dict[str, str]  # of features and residuals, where known
    frame: Ints  # (n,) positions are comparable where this is equal
    time: str | None  # the name of the feature that orders the rows
    frame_id: str = ""  # of the main frame, if the run also ended in it

    def column(self, name: str) -> Floats:
        return self.context[:, self.names.index(name)]

    def label(self, name: str) -> str:
        return f"{name} ({self.units[name]})" if self.units.get(name) else name

    def amount(self, axis: int, value: float) -> str:
        """A value of one residual, with its unit."""
        unit = self.units.get(self.residuals[axis], "")
        return f"{float(f'{value:.2g}'):+g} {unit}".replace("-", "−").strip()

    def main_frame(self) -> Bools:
        """The rows in the frame that most of them lie in."""
        return self.frame == np.bincount(self.frame).argmax()


def sample_run(batches: Iterable[Observations], features: Iterable[str]) -> Sample | None:
    """Time, place and these features of a run, with smoothed residuals. None if it has no rows."""
    names = tuple(dict.fromkeys(("time", "x", "y", *features)))
    units = {"time": "s", "x": "m", "y": "m", "yaw": "rad"}
    units |= {"cmd_vx": "m/s", "cmd_vy": "m/s", "cmd_wz": "rad/s", "battery_voltage": "V"}
    rng, share, kept = np.random.default_rng(0), 1.0, 0
    parts: list[Floats] = []  # columns: a random key, the frame, the features, the residuals
    frames: list[Schema] = []
    residuals: tuple[str, ...] = ()
    for batch in batches:
        schema = batch.schema
        if not len(batch):
            continue
        if schema.residuals != residuals:  # a model has arrived, or another one
            residuals, parts, kept = schema.residuals, [], 0
            units |= zip(residuals, schema.units, strict=False)
        frame = next((i for i, one in enumerate(frames) if one.shares_frame(schema)), len(frames))
        frames[frame : frame + 1] = [schema]
        context = [batch.time, *(_feature(batch, name) for name in names[1:])]
        keys = rng.random(len(batch))
        rows = np.column_stack([keys, np.full(len(batch), frame), *context, _smoothed(batch)])
        parts.append(rows[keys < share])
        kept += len(parts[-1])
        while kept > MAX_ROWS:
            share *= 0.8
            parts = [np.concatenate([part[part[:, 0] < share] for part in parts])]
            kept = len(parts[0])
    if not kept:
        return None
    _, numbers, values, residual = np.hsplit(np.concatenate(parts), [1, 2, 2 + len(names)])
    frame_of = numbers[:, 0].astype(int)
    frame_id = schema.frame_id if np.bincount(frame_of).argmax() == frame else ""
    return Sample(names, values, residuals, residual, units, frame_of, "time", frame_id)


def pick_rows(count: int, groups: Sequence[Bools]) -> Ints:
    """At most MAX_ROWS of `count` rows, and besides enough of each group to show it."""
    keys = np.random.default_rng(0).random(count)
    picked = keys < MAX_ROWS / count
    for group in groups:
        picked |= group & (keys < 500 / max(group.sum(), 1))
    return np.flatnonzero(picked)


def _feature(batch: Observations, name: str) -> Floats:
    features = batch.schema.features
    return batch.context[:, features.index(name)] if name in features else batch.time * np.nan


def _smoothed(batch: Observations) -> Floats:
    first, last = (
        np.searchsorted(batch.time, batch.time + side * SMOOTHING / 2) for side in (-1, 1)
    )

    def window_sums(values: np.ndarray) -> Floats:
        running = np.pad(values.cumsum(axis=0), ((1, 0), (0, 0)))
        return running[last] - running[first]

    sums = window_sums(np.where(batch.valid, batch.residual, 0.0))
    return np.where(batch.valid, sums / window_sums(batch.valid).clip(1), np.nan)
