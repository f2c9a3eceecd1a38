"""The rows that a page draws: all of a short run, and a random share of a long one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.observations import Observations, Schema
from rim_detector.offline.report.page import rounded

if TYPE_CHECKING:
    from rim_detector.offline.table_roles import Roles

MAX_ROWS = 100_000
SMOOTHING = 0.5  # s; single samples of odometry are mostly noise
_FAVOUR = 100  # times likelier to be kept is a row in which an event begins


@dataclass(frozen=True, eq=False)
class ReportSample:
    names: tuple[str, ...]
    context: Floats  # (n, len(names))
    residuals: tuple[str, ...]
    residual: Floats  # (n, len(residuals)), NaN where there is no evidence
    raw: Floats  # the same, but never smoothed and also where it is no evidence
    predicted: Floats  # (n, len(residuals))
    units: dict[str, str]  # of features and residuals, where known
    frame: Ints  # (n,) positions are comparable where this is equal
    time: str | None  # the name of the feature by which the rows are sorted
    frame_id: str = ""  # of the main frame, if the run also ended in it
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outcome: bool = False  # whether the residuals are outcomes less their expected rate, in %
    # Of a run alone:
    period: float = 0.0  # s from one of its rows to the next, before any were left out
    weight: Floats = field(default_factory=lambda: np.zeros(0))  # (n,) rows that each stands for
    events: Mapping[str, Floats] = field(default_factory=dict)  # 1 as one begins, 0, or NaN

    def column(self, name: str) -> Floats:
        return self.context[:, self.names.index(name)]

    def label(self, name: str) -> str:
        return f"{name} ({self.units[name]})" if self.units.get(name) else name

    def amount(self, axis: int, value: float) -> str:
        """A value of one residual, with its unit."""
        unit = self.units.get(self.residuals[axis], "")
        return f"{'' if np.signbit(value) else '+'}{rounded(value)} {unit}".strip()

    @property
    def judged(self) -> float:
        """The share of the rows that are evidence."""
        return float(np.isfinite(self.residual).any(axis=1).mean())

    def main_frame(self) -> Bools:
        """The rows in the frame that most of them lie in."""
        return self.frame == np.bincount(self.frame).argmax()


def sample_run(
    batches: Iterable[Observations], features: Iterable[str], events: Iterable[str] = ()
) -> ReportSample | None:
    """Time, place, residuals, and these features and events of a run. None if it has no rows."""
    events = tuple(dict.fromkeys(events))
    names = tuple(dict.fromkeys(("time", "x", "y", *features)))
    units = {"time": "s", "x": "m", "y": "m", "yaw": "rad"}
    units |= {"cmd_vx": "m/s", "cmd_vy": "m/s", "cmd_wz": "rad/s", "battery_voltage": "V"}
    units |= {"pitch": "rad", "vibration": "m/s²"}
    rng, share, kept = np.random.default_rng(0), 1.0, 0
    parts: list[Floats] = []  # columns: a random key, the frame, the features, events and residuals
    categories: dict[str, dict[str, None]] = {}
    before, period = np.zeros((1, len(events))), 0.0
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
        for name, texts in schema.categories.items():
            categories.setdefault(name, {}).update(dict.fromkeys(texts))
        if len(batch) > 1:
            period = float(np.median(np.diff(batch.time)))
        context = batch.time, _columns(batch.context, schema.features, names[1:])
        going_on = np.vstack([before, _columns(batch.events, schema.events, events)])
        begins, before = going_on[1:] * ~(going_on[:-1] > 0), going_on[-1:]
        keys = rng.random(len(batch)) / _favour(begins)
        model = _smoothed(batch), batch.residual, batch.predicted
        rows = np.column_stack([keys, np.full(len(batch), frame), *context, begins, *model])
        parts.append(rows[keys < share])
        kept += len(parts[-1])
        while kept > MAX_ROWS:
            share *= 0.8
            parts = [np.concatenate([part[part[:, 0] < share] for part in parts])]
            kept = len(parts[0])
    if not kept:
        return None
    widths = [1, 1, len(names), len(events), len(residuals), len(residuals)]
    _, numbers, values, begins, residual, raw, predicted = np.hsplit(
        np.concatenate(parts), np.cumsum(widths)
    )
    frame_of = numbers[:, 0].astype(int)
    frame_id = schema.frame_id if np.bincount(frame_of).argmax() == frame else ""
    return ReportSample(
        names=names,
        context=values,
        residuals=residuals,
        residual=residual,
        raw=raw,
        predicted=predicted,
        units=units,
        frame=frame_of,
        time="time",
        frame_id=frame_id,
        categories={name: [*texts] for name, texts in categories.items()},
        period=period,
        weight=1 / np.minimum(share * _favour(begins), 1),
        events=dict(zip(events, begins.T, strict=True)),
    )


def expected(roles: Roles, insides: Sequence[Bools]) -> Floats:
    """A table's prediction. Without one, an outcome is expected at its rate outside all RIMs."""
    if roles.predicted is not None:
        return roles.predicted
    if not roles.outcome:
        return np.zeros(roles.residual.shape)
    outside = ~np.any([np.zeros(len(roles.residual), bool), *insides], axis=0)
    rows = outside if np.isfinite(roles.residual[outside]).any() else ~outside
    return np.broadcast_to(np.nanmean(roles.residual[rows], axis=0), roles.residual.shape)


def pick_rows(count: int, groups: Sequence[Bools]) -> Ints:
    """At most MAX_ROWS of `count` rows, and besides enough of each group to show it."""
    keys = np.random.default_rng(0).random(count)
    picked = keys < MAX_ROWS / count
    for group in groups:
        picked |= group & (keys < 500 / max(group.sum(), 1))
    return np.flatnonzero(picked)


def _columns(values: Floats, names: Sequence[str], wanted: Sequence[str]) -> Floats:
    """NaN for those that are absent."""
    picked = np.full((len(values), len(wanted)), np.nan)
    for column, name in enumerate(wanted):
        if name in names:
            picked[:, column] = values[:, names.index(name)]
    return picked


def _favour(begins: Floats) -> Floats:
    return np.where((begins > 0).any(axis=1), _FAVOUR, 1.0)


def _smoothed(batch: Observations) -> Floats:
    first, last = (
        np.searchsorted(batch.time, batch.time + side * SMOOTHING / 2) for side in (-1, 1)
    )

    def window_sums(values: np.ndarray) -> Floats:
        running = np.pad(values.cumsum(axis=0), ((1, 0), (0, 0)))
        return running[last] - running[first]

    sums = window_sums(np.where(batch.valid, batch.residual, 0.0))
    return np.where(batch.valid, sums / window_sums(batch.valid).clip(1), np.nan)
