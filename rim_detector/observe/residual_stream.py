"""One entry of `observe.residuals`: each measurement, less the prediction for its time."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Floats, wrap
from rim_detector.errors import RimError
from rim_detector.observations import MAX_BATCH_ROWS, State, Status
from rim_detector.observe.clock import GAP, HOLD, LOOKAHEAD, MAX_DELAY, stamp_of
from rim_detector.observe.fields import NoSuchField, Operand, ResidualDefinition, joint_names
from rim_detector.observe.odometry import RepeatDetector

_MAX_PUBLISHERS = 16  # of predictions on one topic, each for other joints
_STALE = 3  # of its own intervals, after which a prediction no longer holds


class Reading(NamedTuple):
    time: float  # of its arrival
    stamp: float  # 0 if it has none
    joints: tuple[str, ...]
    values: Floats  # with no dimension for a single number


class ResidualSample(NamedTuple):
    time: float
    entries: tuple[str, ...]  # joints, places in an array, or "" for a single number
    residual: Floats
    predicted: Floats


class ResidualStream:
    def __init__(self, definition: ResidualDefinition) -> None:
        self.definition = definition
        self.hopeless = False  # whether no message of the topics' types can ever give a value
        self._measured: deque[Reading] = deque(maxlen=MAX_BATCH_ROWS)
        self._predicted: dict[tuple[str, ...], deque[Reading]] = {}  # by their joints
        self._heard: set[Operand] = set()
        self._error = ""
        self._times: deque[float] = deque(maxlen=8)  # of the latest samples
        self._compared = self._unmatched = 0
        self._differs = False
        self._repeats = RepeatDetector()

    @property
    def never_compared(self) -> bool:
        return not self._times

    def add(self, operand: Operand, message: Any, now: float) -> None:
        try:
            values = operand.field.numbers(message)
            joints = joint_names(message) if values.ndim else ()
            if joints and len(joints) != len(values):
                raise RimError(f"its {operand.field.path} does not have a value for each joint")
        except RimError as error:
            self._error = f"{operand.topic}: {error}"
            self.hopeless = isinstance(error, NoSuchField)
            return
        self._heard.add(operand)
        stamped = hasattr(getattr(message, "header", None), "stamp")
        reading = Reading(now, stamp_of(message) if stamped else 0.0, joints, values)
        if operand is self.definition.measured:
            content = (reading.stamp, *np.nan_to_num(values).flat) if reading.stamp else None
            if not self._repeats.replayed(now, content):
                self._measured.append(reading)
        elif joints in self._predicted or len(self._predicted) < _MAX_PUBLISHERS:
            self._predicted.setdefault(joints, deque(maxlen=MAX_BATCH_ROWS)).append(reading)

    def take(self, until: float) -> Iterator[ResidualSample]:
        """The samples up to a time by which their predictions have had `HOLD` to arrive."""
        predictions = [[*readings] for readings in self._predicted.values()]
        while self._measured and self._measured[0].time <= until:
            measured = self._measured.popleft()
            try:
                samples = [*self._samples(measured, predictions)]
            except RimError as error:
                self._error = str(error)
                continue
            if any(np.isfinite(one.residual).any() for one in samples):
                self._compared, self._error = self._compared + 1, ""
                self._differs = self._differs or any((abs(s.residual) > 0).any() for s in samples)
                self._times.append(measured.time)
                yield from samples
            else:
                self._unmatched += 1
        for readings in self._predicted.values():
            while len(readings) > 2 and readings[2].time < until - GAP:
                readings.popleft()

    def status(self, now: float | None) -> Status:
        """At this time, or with None in the run as a whole."""
        subject, operands = f"the residual {self.definition.name}", self.definition.operands
        missed = self._unmatched / max(self._unmatched + self._compared, 1)
        if not self._times:
            if self._error:
                return Status(State.BLIND, f"{subject} cannot be read: {self._error}")
            if unheard := [one.topic for one in operands if one not in self._heard]:
                return Status(State.WAITING, f"waiting for {unheard[0]}, for {subject}")
            if self._unmatched:
                return Status(State.BLIND, f"{subject} is NaN, or has no prediction for its time")
        if not self._differs:
            return Status(State.WAITING, f"{subject} has been exactly 0 so far")
        longest = np.diff(self._times).max() if len(self._times) > 1 else math.inf
        if now is not None and now - self._times[-1] > 2 * GAP + 5 * longest:
            why = self._error or f"see {' and '.join(dict.fromkeys(o.topic for o in operands))}"
            return Status(State.BLIND, f"{subject} has stopped: {why}")
        if now is None and missed > 0.1:
            gaps = f"{subject} is NaN, or has no prediction, in {missed:.0%} of its samples"
            blind = missed > 0.5
            return Status(State.BLIND, gaps) if blind else Status(State.WATCHING, "", (gaps,))
        return Status(State.WATCHING, "")

    def _samples(
        self, measured: Reading, predictions: list[list[Reading]]
    ) -> Iterator[ResidualSample]:
        if not self.definition.predicted:
            values = measured.values.ravel()
            yield ResidualSample(measured.time, _entries(measured), values, np.zeros(len(values)))
            return
        shared = False
        for readings in predictions:
            entries, ours, theirs = self._pair(measured, readings[-1])
            shared |= bool(entries)
            if entries and (expected := _at(readings, measured)) is not None:
                predicted = expected.ravel()[theirs]
                residual = measured.values.ravel()[ours] - predicted
                # A continuous joint may be told in another turn than it is measured in.
                residual = wrap(residual) if self.definition.unit == "rad" else residual
                yield ResidualSample(measured.time, entries, residual, predicted)
        if predictions and not shared:
            ours_, theirs_ = (", ".join(one.joints) for one in (measured, predictions[0][-1]))
            raise RimError(f"no joint is in both: {ours_} are measured, and {theirs_} predicted")

    def _pair(self, measured: Reading, predicted: Reading) -> tuple[tuple[str, ...], Any, Any]:
        """The entries that both have, and their places in each."""
        if measured.joints and predicted.joints and measured.joints != predicted.joints:
            joints = tuple(joint for joint in measured.joints if joint in predicted.joints)
            ours, theirs = ([*map(one.joints.index, joints)] for one in (measured, predicted))
            return joints, ours, theirs
        if measured.values.size != predicted.values.size:
            raise RimError(
                f"{self.definition.measured} has {measured.values.size} values, and"
                f" {self.definition.predicted} has {predicted.values.size}"
            )
        return predicted.joints or _entries(measured), slice(None), slice(None)


def _entries(reading: Reading) -> tuple[str, ...]:
    if not reading.values.ndim:
        return ("",)
    return reading.joints or tuple(map(str, range(len(reading.values))))


def _at(readings: list[Reading], measured: Reading) -> Floats | None:
    """The prediction for a measurement: by stamps if the two share a clock, else by arrival."""
    end = bisect_left(readings, measured.time + HOLD, key=attrgetter("time"))
    if not end:
        return None
    newest = readings[end - 1]
    skew = (newest.time - newest.stamp) - (measured.time - measured.stamp)
    stamped = newest.stamp and measured.stamp and abs(skew) < GAP
    key = attrgetter("stamp" if stamped else "time")
    time = key(measured)
    index = bisect_left(readings, time, hi=end, key=key)
    before, after = readings[max(index - 1, 0)], readings[min(index, end - 1)]
    age, wait = time - key(before), key(after) - time
    if before.values.size != after.values.size or after.values.size != readings[-1].values.size:
        return None
    if age > 0 and wait > 0 and age + wait < MAX_DELAY:
        return before.values + age / (age + wait) * (after.values - before.values)
    if 0 <= wait < LOOKAHEAD and not 0 < age < wait:
        return after.values
    interval = key(before) - key(readings[max(index - 2, 0)])
    # A stamped prediction is for its own time, and is not held for a later one.
    holds = min(_STALE * interval, LOOKAHEAD) if stamped else _STALE * interval
    return before.values if 0 <= age <= holds else None
