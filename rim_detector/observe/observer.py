"""Messages in, observations out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from itertools import groupby
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.fault import Diagnosis
from rim_detector.model.changes import reconciled
from rim_detector.model.motion import AXES, Prediction
from rim_detector.model.nominal import NominalModel
from rim_detector.model.predictor import Predictor
from rim_detector.model.screening import ECHO
from rim_detector.model.source import WHEEL
from rim_detector.observations import MAX_CATEGORIES, Observations, State, Status
from rim_detector.observe.actions import Actions
from rim_detector.observe.aligner import WARM_UP, Aligner, Cause, Rows
from rim_detector.observe.calibrator import Calibrator, EchoCheck, MotionRecord
from rim_detector.observe.clock import HOLD
from rim_detector.observe.context import (
    EVENTS,
    MAX_TEXT,
    POSE,
    ExtraSource,
    assemble,
    context_sources,
    feature_names,
    schema_of,
)
from rim_detector.observe.sight import SILENT, Sight
from rim_detector.observe.topics import INITIAL_POSE, REQUIRED
from rim_detector.settings import Settings

_SILENCE = 2.0  # s without odometry
_NEWS = 60.0  # s
LOOKS = 60.0, 240.0  # s of motion: a first look for standing faults, and a precise one
_HEADING_ERROR = 0.2  # of each turn; beyond it, dead reckoning soon means nothing

Reader = Callable[[Any, float], None]


class Observer:
    """Makes a row of context and residuals from each odometry sample. Not thread-safe.

    Without a model it calibrates on the first motion: on `executor` if there is one, and
    otherwise inside `flush`. `epoch` is the first `Schema.frame_epoch`. After each of `looks`
    seconds of motion it looks for standing faults, whether it has a model or not.
    """

    def __init__(
        self,
        settings: Settings,
        model: NominalModel | None = None,
        executor: Executor | None = None,
        epoch: int = 0,
        looks: Sequence[float] = (),
    ) -> None:
        self.aligner = Aligner(settings, epoch)
        self._duration = settings.observe.calibration_duration
        self._executor = executor
        self._features = feature_names(settings)
        self._sources = context_sources(settings, self.aligner.mounts)
        for role, source in self._sources.items():
            self.aligner.readers[role] = _chained(self.aligner.readers.get(role), source.add)
        self._extras = {r: one for r, one in self._sources.items() if isinstance(one, ExtraSource)}
        self._actions = Actions()
        self.aligner.readers |= self._actions.readers()
        self.aligner.readers[INITIAL_POSE] = self.aligner.localisation.add_initial_pose
        self._sight = Sight()
        self._told: dict[str, float] = {}
        self._read: set[str] = set()  # channels that have had a value
        self._accepted, self._look_times = settings.observe.accepted_faults, looks
        self._start(model)

    def add(self, role: str, message: Any, received: float) -> None:
        """Take a message, at a time on the receiver's clock. A malformed one is only counted."""
        self.aligner.add(role, message, received)

    def expect(self, roles: Iterable[str]) -> None:
        """These roles have a topic from now on, so an action that is silent has had no goal."""
        self._actions.expect(roles, self.aligner.now)

    def flush(self, now: float) -> list[Observations]:
        """The rows up to `clock.HOLD` ago. Pass infinity at the end of the data to get the rest."""
        rows = self.aligner.take(now)
        if rows is None:
            for source in self._sources.values():
                source.series.forget(self.aligner.now - HOLD)
            return []
        self._echo.add(rows)
        for name in rows.log.channels.keys() - self._read:
            if not np.isnan(rows.log.channels[name]).all():
                self._read.add(name)
        self._look(rows)
        start = 0 if self.model else self._calibrate(rows)
        prediction = self._predictor.step(rows.log) if self._predictor else None
        self._sight.add(rows, prediction, self.model.residuals if self.model else ())

        raw = _uncalibrated(rows)
        modelled = prediction or raw
        command = np.vstack([raw.command[:start], modelled.command[start:]])
        command[~rows.log.usable] = np.nan
        context = assemble(rows.log.time, rows.places, command, list(self._sources.values()))
        lost = self._heading_lost(rows)[start:]
        context[start:][lost, POSE] = np.nan
        self._reckons = bool(lost[-1:].any())
        events = np.column_stack([modelled.stall, rows.places.jumps, self._actions.events(rows)])
        events[:start] = np.nan
        blind = not self.model or bool(self.model.blind)
        events[(rows.cause >= Cause.PAUSED) | (rows.log.time > self._echo.found_at) | blind] = (
            np.nan
        )
        return [
            *self._batches(rows, context, events, raw, None, range(start)),
            *self._batches(rows, context, events, modelled, self.model, range(start, len(context))),
        ]

    def recalibrate(self) -> None:
        """Drop the model, and learn a new one from the motion to come."""
        self._start(None)

    @property
    def diagnosis(self) -> Diagnosis:
        source = self.model or self._early
        return source.diagnosis(self._accepted) if source else Diagnosis()

    def status(self, now: float) -> Status:
        now = self.aligner.advance(now)
        silent = now - self.aligner.odometry.last_time > _SILENCE
        # Each incident is told for a while after its count last rose; the details keep the count.
        self._told = {text: self._told.get(text, now) for text in self._incidents()}
        recent = [text for text, since in self._told.items() if now - since < _NEWS]
        return self._status(SILENT if silent else self._sight.blind_now(), recent, now)

    def overall(self) -> Status:
        """The state of the run as a whole: blind if it was blind for the most part."""
        blind = self._sight.blind_overall(self.aligner.traffic.seconds)
        return self._status(blind, self._incidents(), self.aligner.now)

    def _start(self, model: NominalModel | None) -> None:
        self._looks = [Calibrator(seconds, self._executor) for seconds in self._look_times]
        self._early: NominalModel | None = None  # from a look before there was a model
        self._adopt(model)

    def _adopt(self, model: NominalModel | None) -> None:
        self.calibrated = model  # as given or learned; `model` also follows standing faults
        self._calibrator = Calibrator(self._duration, self._executor)
        self._echo = EchoCheck(model)
        self._use(model)

    def _use(self, model: NominalModel | None) -> None:
        self.model = model
        self._predictor = Predictor(model) if model else None
        self._sight.forget_model()
        gyro = model.sources.get("gyro_wz") if model else None
        self._turn_gain = abs(gyro.gain.wz) if gyro else 1.0  # true turns over the odometry's
        self._reckons = False  # whether the last row's place was dropped for its heading

    def _heading_lost(self, rows: Rows) -> Bools:
        """The rows whose pose is dead reckoning with turns that the gyro contradicts."""
        reckoned = rows.places.reckoned  # a filter may have put the heading right already
        wrong = np.abs(self._turn_gain - reckoned) > _HEADING_ERROR * np.abs(reckoned)
        return wrong & (abs(self._turn_gain - 1) > _HEADING_ERROR)

    def _calibrate(self, rows: Rows) -> int:
        """How many of the rows came before there was a model."""
        time = rows.log.time
        if (model := self._calibrator.add(rows)) is None:
            return len(time)
        record = self._calibrator.record
        self._adopt(model)
        self._catch_up(record, rows)
        return int(np.searchsorted(time, record.full_at, side="right"))

    def _look(self, rows: Rows) -> None:
        for look in self._looks[:]:
            if (own := look.add(rows) or look.faulty) is None:
                continue
            self._looks.remove(look)
            if not (self.calibrated and self.model):
                self._early = own
            elif (model := reconciled(self.calibrated, own)).id == self.model.id:
                self.model = model
            else:
                self._use(model)
                self._catch_up(look.record, rows)

    def _catch_up(self, record: MotionRecord, rows: Rows) -> None:
        """A new predictor needs the commands that are still taking effect."""
        assert self._predictor
        self._predictor.step(record.log(until=math.nextafter(rows.log.time[0], -math.inf)))

    def _batches(
        self,
        rows: Rows,
        context: Floats,
        events: Floats,
        result: Prediction,
        model: NominalModel | None,
        part: range,
    ) -> list[Observations]:
        """A batch for each stretch of `part` that lies in one frame."""
        variance = result.variance * _oversampling(rows, model)[:, None]
        covariance = variance[:, :, None] * np.eye(variance.shape[1])
        valid = result.valid & (rows.log.time <= self._echo.found_at)[:, None]
        arrays = rows.log.time, context, result.residual, result.predicted, covariance, valid
        batches = []
        for frame, numbers in groupby(part, rows.places.frames.__getitem__):
            chosen = np.fromiter(numbers, int)
            end = rows.log.time[chosen[-1]]
            texts = {
                name: so_far
                for name, one in self._extras.items()
                if (so_far := one.categories(end))
            }
            schema = schema_of(self._features, model, frame, EVENTS, texts)
            batches.append(Observations(schema, *arrays, events)[chosen])
        return batches

    def _blind_for_good(self) -> str | None:
        if self._echo.found_at < math.inf:
            return ECHO
        return self.model.blind_reason if self.model else self._calibrator.failure

    def _incidents(self) -> list[str]:
        incidents = self.aligner.incidents() + list(self.model.notes if self.model else ())
        if jumps := self.aligner.localisation.odometry_jumps:
            incidents.append(f"odometry jumps: {jumps}")
        incidents += [
            f"{name} is missing where its text is over {MAX_TEXT} characters long, or not among"
            f" its first {MAX_CATEGORIES} values"
            for name, extra in self._extras.items()
            if extra.overflowed
        ]
        if not self._blind_for_good():
            incidents += self._unused_sensors()
            incidents += self._sight.problems(self.aligner.traffic.seconds)
        return incidents

    def _status(self, blind: str | None, incidents: list[str], now: float) -> Status:
        aligner, model, blind = self.aligner, self.model, self._blind_for_good() or blind
        problems, details = aligner.problems(now) + incidents, aligner.details()
        details["odometry jumps"] = str(aligner.localisation.odometry_jumps)
        if model:
            problems += self._missing_sensors(model)
            if self._reckons:
                problems.append(
                    f"the robot turns {self._turn_gain:.2f} of what its odometry says and has no"
                    " localisation, so its place is unknown"
                )
            details |= {"latency": f"{model.latency:.3f} s", "residuals": " ".join(model.residuals)}
            details["spikes"] = str(self._sight.spikes)

        if aligner.choice.error:
            state, reason = State.WAITING, aligner.choice.error
        elif missing := [role for role in REQUIRED if role not in aligner.traffic.flows]:
            state, reason = State.WAITING, f"waiting for {' and '.join(missing)}"
        elif blind:
            state, reason = State.BLIND, blind
        elif model:
            state, reason = State.WATCHING, "watching"
        else:
            seconds = min(self._calibrator.record.seconds, self._duration)
            state = State.CALIBRATING
            reason = f"calibrating: {seconds:.0f} of {self._duration:.0f} s of motion"
        diagnosis = self.diagnosis
        if diagnosis.accepted_faults:
            details["accepted faults"] = " ".join(one.cause for one in diagnosis.accepted_faults)
        details["faults not ruled out"] = " ".join(diagnosis.unchecked) or "none"
        return Status(state, reason, tuple(problems), details, diagnosis.faults)

    def _unused_sensors(self) -> list[str]:
        if not self.model:
            return []
        sensors = {name for name in self._read if name == "gyro_wz" or name.startswith(WHEEL)}
        unused = ", ".join(sorted(sensors - {*self.model.residuals}))
        why = "absent from the calibration, or not seen to follow the motion there"
        return [f"not using {unused}: {why}"] if unused else []

    def _missing_sensors(self, model: NominalModel) -> list[str]:
        unread = [name for name in model.residuals if name not in {*AXES, *self._read}]
        if unread and self.aligner.traffic.seconds > WARM_UP:
            return [f"nothing has come in for the model's {', '.join(unread)}"]
        return []


def _chained(first: Reader | None, second: Reader) -> Reader:
    """One role may feed both a residual and the context. A refusal by one spares the other."""
    if first is None:
        return second

    def both(message: Any, now: float) -> None:
        try:
            first(message, now)
        finally:
            second(message, now)

    return both


def _oversampling(rows: Rows, model: NominalModel | None) -> Floats:
    """Odometry that comes faster than in calibration holds no more evidence per second."""
    ratio = 1 / np.maximum(rows.spacing * model.rate, 1e-3) if model else rows.spacing * 0
    return np.where(ratio > 1.25, ratio, 1.0)


def _uncalibrated(rows: Rows) -> Prediction:
    """Until there is a model, the command stands in for the prediction, and nothing is valid."""
    residual = rows.log.twist - rows.command
    variance, valid = np.ones_like(residual), np.zeros_like(residual, bool)
    stall = np.full(len(residual), np.nan)
    return Prediction(rows.command, rows.command, residual, variance, valid, 0, 0, 0, stall)
