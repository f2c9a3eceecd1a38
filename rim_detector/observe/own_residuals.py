"""The residuals of `observe.residuals`, as columns beside the base's or as rows of their own."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.effort import POWER, TORQUE
from rim_detector.model.motion import AXES
from rim_detector.model.source import AGAINST_ODOMETRY
from rim_detector.observations import MAX_RESIDUALS, Observations, State, Status
from rim_detector.observe.clock import GAP, LOOKAHEAD
from rim_detector.observe.fields import Field, parse_residuals
from rim_detector.observe.joints import BESIDE_RESIDUAL, MAX_JOINTS, PREDICTED, QUANTITIES, Joints
from rim_detector.observe.late_features import LateFeatures
from rim_detector.observe.readings import Readings
from rim_detector.observe.residual_stream import ResidualSample, ResidualStream
from rim_detector.settings.observe import ObserveSettings

MAX_RATE = 125.0  # Hz, of rows. Each holds the mean of the samples since the one before
_BUILT_IN = (*AXES, *AGAINST_ODOMETRY, TORQUE, POWER)


class OwnResiduals:
    def __init__(self, settings: ObserveSettings, features: LateFeatures) -> None:
        self._streams = [*map(ResidualStream, parse_residuals(settings.residuals, _BUILT_IN))]
        self._joints = Joints(features, settings.wheels)
        self._is_paused, self._pauses = Field(settings.pause_field), Readings()
        self._columns: dict[str, tuple[float, str]] = {}  # each one's first time and unit
        self._waiting: list[
            tuple[float, tuple[str, ...], ResidualSample]
        ] = []  # with their columns
        self._last_odometry = self._last_row = -math.inf
        self._left_out: dict[str, None] = {}

    def readers(self) -> dict[str, Callable[[Any, float], None]]:
        roles = {one.role for each in self._streams for one in each.definition.operands}
        return {role: partial(self._add, role) for role in sorted(roles)} | {
            "joints": self._joints.read,
            "pause": lambda message, now: self._pauses.add(now, bool(self._is_paused(message))),
        }

    def settle(self, until: float, odometry: Floats) -> Floats:
        """Compare what has come by `until`. Gives the times of rows where no `odometry` is near."""
        new = [
            (sample.time, self._name(stream, sample), sample)
            for stream in self._streams
            for sample in stream.take(until)
        ]
        new.sort(key=itemgetter(0))
        self._waiting += new
        times, known = np.array([one[0] for one in new]), np.append(self._last_odometry, odometry)
        self._last_odometry, rows = known[-1], []
        lonely = times - known[np.maximum(np.searchsorted(known, times, "right") - 1, 0)] > GAP
        for time in times[lonely].tolist():
            if time >= self._last_row + 1 / MAX_RATE:
                rows.append(time)
                self._last_row = time
        return np.array(rows)

    def added_to(self, batch: Observations) -> Observations | None:
        """The next batch with these residuals too. None if it then has none at all."""
        time, schema = batch.time, batch.schema
        known = [name for name, (since, _) in self._columns.items() if since <= time[-1]]
        fitting = [name for name in known if name not in schema.residuals]
        names = tuple(fitting[: MAX_RESIDUALS - len(schema.residuals)])
        self._left_out |= dict.fromkeys(name for name in known if name not in names)
        residual, predicted = self._means(time, names)
        pauses, index = self._pauses.latest(time + LOOKAHEAD, math.inf)
        residual[np.array([*pauses, False])[index]] = np.nan
        # An angle's zero is arbitrary, so no shift is a share of it.
        predicted[:, [self._columns[name][1] == "rad" for name in names]] = 0.0
        if not names:
            return batch if schema.residuals else None

        own = Observations.of(
            replace(schema, residuals=names), time, batch.context, residual, predicted
        )
        none, k = (0.0,) * len(names), len(schema.residuals)
        schema = replace(
            schema,
            residuals=schema.residuals + names,
            units=schema.units + tuple(self._columns[name][1] for name in names),
            drift=schema.drift and schema.drift + none,
            gain_sd=schema.gain_sd and schema.gain_sd + none,
        )
        covariance = np.pad(own.covariance, ((0, 0), (k, 0), (k, 0)))
        covariance[:, :k, :k] = batch.covariance
        joined = {
            field: np.hstack([getattr(batch, field), getattr(own, field)])
            for field in ("residual", "predicted", "valid")
        }
        return replace(batch, schema=schema, covariance=covariance, **joined)

    def error(self, finished: bool) -> str | None:
        """Why the setting cannot work, once that is sure: for most causes, at the data's end."""
        for one in self._streams:
            if one.hopeless or (finished and one.never_compared):
                return one.status(None).reason
        if len(self._columns) > MAX_RESIDUALS:
            return (
                f"observe.residuals gives {len(self._columns)} residuals, and the limit is"
                f" {MAX_RESIDUALS}; name single joints, as in effort[elbow]"
            )
        return None

    def status(self, now: float | None) -> Status:
        """At this time, or with None in the run as a whole. The worst residual decides."""
        each = [one.status(now) for one in self._streams]
        problems = [text for one in each for text in one.problems]
        if error := self.error(finished=False):
            each.insert(0, Status(State.BLIND, error))
        elif self._left_out:
            names = ", ".join(self._left_out)
            problems.append(f"not watching {names}: the base's residuals leave no room or name")
        if self._joints.too_many:
            problems.append(f"only the first {MAX_JOINTS} joints are context")
        order = State.BLIND, State.WAITING, State.WATCHING
        worst = min(each, key=lambda one: order.index(one.state))
        details = {"own residuals": " ".join(self._columns)}
        return Status(worst.state, worst.reason or "watching", tuple(problems), details)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._columns)

    def _add(self, role: str, message: Any, now: float) -> None:
        self._joints.read(message, now, BESIDE_RESIDUAL)
        for stream in self._streams:
            for operand in stream.definition.operands:
                if operand.role == role:
                    stream.add(operand, message, now)

    def _name(self, stream: ResidualStream, sample: ResidualSample) -> tuple[str, ...]:
        """The sample's columns. A predicted position or velocity is context too."""
        name, unit, measured, predicted = stream.definition
        names = tuple(f"{name}_{entry}" if entry else name for entry in sample.entries)
        if len(self._columns) <= MAX_RESIDUALS:
            for one in names:
                self._columns.setdefault(one, (sample.time, unit))
        quantity = QUANTITIES.get(measured.field.path.rpartition(".")[2])
        if quantity and predicted and sample.entries[0]:
            self._joints.add(quantity, sample.entries, sample.predicted, sample.time, PREDICTED)
        return names

    def _means(self, time: Floats, names: tuple[str, ...]) -> tuple[Floats, Floats]:
        """Each row's residuals and predictions, from the samples since the row before."""
        rows = np.searchsorted(time, [one[0] for one in self._waiting]).tolist()
        due = len(rows) - rows.count(len(time))
        groups: dict[tuple[str, ...], list[tuple[int, ResidualSample]]] = {}
        for row, (then, columns, sample) in zip(rows[:due], self._waiting, strict=False):
            if time[row] - then <= GAP:
                groups.setdefault(columns, []).append((row, sample))
        del self._waiting[:due]

        sums = np.zeros((len(time), len(names) + 1, 3))  # the last column is for all others
        for columns, members in groups.items():
            places = [names.index(name) if name in names else -1 for name in columns]
            values = np.array([(one.residual, one.predicted) for _, one in members])
            values = np.dstack([*values.swapaxes(0, 1), np.ones((len(members), len(places)))])
            values[~np.isfinite(values).all(axis=2)] = 0
            np.add.at(sums, np.ix_([row for row, _ in members], places), values)
        residual, predicted, count = sums[:, :-1].transpose(2, 0, 1)
        count = np.where(count > 0, count, np.nan)
        return residual / count, predicted / count
