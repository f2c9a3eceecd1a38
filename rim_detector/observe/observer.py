"""Messages in, observations out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from itertools import groupby, pairwise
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
from rim_detector.observations import MAX_CATEGORIES, Observations, Schema, State, Status
from rim_detector.observe.actions import Actions
from rim_detector.observe.aligner import WARM_UP, AlignedRows, Aligner, Exclusion
from rim_detector.observe.calibrator import Calibrator, EchoCheck, MotionRecord
from rim_detector.observe.clock import HOLD
from rim_detector.observe.context import (
    EVENTS,
    MAX_TEXT,
    POSE,
    ExtraSource,
    assemble,
    assemble_alone,
    context_sources,
    feature_names,
    schema_of,
)
from rim_detector.observe.late_features import LateFeatures
from rim_detector.observe.localisation import Frame
from rim_detector.observe.lone_pose import LonePose
from rim_detector.observe.observability import SILENT, Observability
from rim_detector.observe.own_residuals import OwnResiduals
from rim_detector.observe.signal_topics import SIGNAL
from rim_detector.observe.signals import Signals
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
        self._late = LateFeatures(self._features)
        observe = settings.observe
        self._own = OwnResiduals(observe, self._late) if observe.residuals else None
        self.signals = Signals(observe, self._late)
        self._lone_pose = LonePose(settings, epoch)
        if self._own:
            for role, reader in (self._own.readers() | {"pose": self._lone_pose.add}).items():
                self.aligner.readers[role] = _chained(self.aligner.readers.get(role), reader)
        self.observability = Observability()
        self._told: dict[str, float] = {}
        self._read: set[str] = set()  # channels that have had a value
        self._accepted, self._look_times = settings.observe.accepted_faults, looks
        self._start(model)

    def add(self, role: str, message: Any, received: float) -> None:
        """Take a message, at a time on the receiver's clock. A malformed one is only counted."""
        if role.startswith(SIGNAL):  # nobody asked for it, so its silence or its clock is no news
            self.signals.add(role.removeprefix(SIGNAL), message, self.aligner.advance(received))
        else:
            self.aligner.add(role, message, received)

    def expect(self, roles: Iterable[str]) -> None:
        """These roles have a topic from now on, so an action that is silent has had no goal."""
        self._actions.expect(roles, self.aligner.now)

    def flush(self, now: float) -> list[Observations]:
        """The rows up to `clock.HOLD` ago. Pass infinity at the end of the data to get the rest."""
        rows = self.aligner.take(now)
        settled = now if now == math.inf else self.aligner.now - HOLD
        odometry = rows.log.time if rows else np.zeros(0)
        alone = self._own.settle(settled, odometry) if self._own else np.zeros(0)
        parts = _parted(self._without_odometry(alone), odometry) if len(alone) else []
        for batch in self._of_odometry(rows) if rows else ():
            parts += _parted(batch, alone)
        parts.sort(key=lambda one: one.time[0])
        parts = [part for one in parts for part in _parted(one, self.signals.cuts(one.time))]
        batches = [*map(self._extended, parts)]
        if rows is None:
            for source in self._sources.values():
                source.series.forget(self.aligner.now - HOLD)
            self._late.forget(self.aligner.now - HOLD)
        return [self.signals.screened(batch) for batch in batches if batch is not None]

    def error(self, finished: bool) -> str | None:
        """Why `observe.residuals` cannot work on this data, once that is sure."""
        return self._own.error(finished) if self._own else None

    @property
    def residuals(self) -> tuple[str, ...]:
        """Those that are watched."""
        base = self.model.residuals if self.model and not self.model.blind else ()
        return base + (self._own.names if self._own else ())

    @property
    def _has_base(self) -> bool:
        """Whether a base is to be watched. Beside a user's own residuals there may be none."""
        return not self._own or all(role in self.aligner.traffic.flows for role in REQUIRED)

    def _without_odometry(self, time: Floats) -> Observations:
        """Rows for a user's own residuals. The base's, if it has any, are not valid in them."""
        context = assemble_alone(time, self._lone_pose.at(time), list(self._sources.values()))
        frame = self._lone_pose.frame
        if "odometry" in self.aligner.traffic.flows:
            frame, context[:, POSE] = self.aligner.localisation.frame, np.nan
        schema = self._schema(self.model, frame, time[-1])
        unseen = np.full((len(time), len(schema.residuals)), np.nan)
        return Observations.of(schema, time, context, unseen)

    def _extended(self, batch: Observations) -> Observations | None:
        """With the features and residuals that only the messages name."""
        names, values = self._late.at(batch.time)
        if names:
            schema = replace(batch.schema, features=batch.schema.features + names)
            batch = replace(batch, schema=schema, context=np.hstack([batch.context, values]))
        if not self._has_base:
            empty = replace(batch.schema, residuals=(), units=(), drift=(), gain_sd=(), events=())
            empty = replace(empty, model_id="")
            batch = Observations.of(empty, batch.time, batch.context, np.zeros((len(batch), 0)))
        return self._own.added_to(batch) if self._own else batch

    def _of_odometry(self, rows: AlignedRows) -> list[Observations]:
        self._echo.add(rows)
        for name in rows.log.channels.keys() - self._read:
            if not np.isnan(rows.log.channels[name]).all():
                self._read.add(name)
        self._look(rows)
        start = 0 if self.model else self._calibrate(rows)
        prediction = self._predictor.step(rows.log) if self._predictor else None
        self.observability.add(rows, prediction, self.model.residuals if self.model else ())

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
        unseen = (rows.exclusion >= Exclusion.PAUSED) | (rows.log.time > self._echo.found_at)
        events[unseen | blind] = np.nan
        return [
            *self._batches(rows, context, events, raw, None, range(start)),
            *self._batches(rows, context, events, modelled, self.model, range(start, len(context))),
        ]

    def recalibrate(self) -> None:
        """Drop the model, and learn a new one from the motion to come."""
        self._start(None)

    @property
    def diagnosis(self) -> Diagnosis:
        if not self._has_base:
            return Diagnosis(unchecked=())
        source = self.model or self._early
        return source.diagnosis(self._accepted) if source else Diagnosis()

    def status(self, now: float) -> Status:
        now = self.aligner.advance(now)
        silent = now - self.aligner.odometry.last_time > _SILENCE
        # Each incident is told for a while after its count last rose; the details keep the count.
        self._told = {text: self._told.get(text, now) for text in self._incidents()}
        recent = [text for text, since in self._told.items() if now - since < _NEWS]
        base = self._status(SILENT if silent else self.observability.blind_now(), recent, now)
        return self._with_signals(self._with_own(base, recent, now))

    def overall(self) -> Status:
        """The state of the run as a whole: blind if it was blind for the most part."""
        blind = self.observability.blind_overall(self.aligner.traffic.seconds)
        incidents = self._incidents()
        base = self._status(blind, incidents, self.aligner.now)
        return self._with_signals(self._with_own(base, incidents, None))

    def _with_signals(self, status: Status) -> Status:
        problems = (*status.problems, *self.signals.problems())
        return replace(status, problems=problems, details=status.details | self.signals.details())

    def _with_own(self, base: Status, incidents: list[str], now: float | None) -> Status:
        """Own residuals are watched while the base calibrates, but do not hide that it is blind."""
        if not self._own:
            return base
        own = self._own.status(now)
        if not self._has_base:
            problems = (*self.aligner.problems(self.aligner.now), *incidents)
            return own.then(Status(own.state, own.reason, problems, self.aligner.traffic.details()))
        if base.state in (State.WAITING, State.CALIBRATING):
            problems = (f"the base is not watched yet: {base.reason}", *base.problems)
            base = replace(base, state=State.WATCHING, reason="watching", problems=problems)
        return own.then(base)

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
        self.observability.forget_model()
        gyro = model.sources.get("gyro_wz") if model else None
        self._turn_gain = abs(gyro.gain.wz) if gyro else 1.0  # true turns over the odometry's
        self._reckons = False  # whether the last row's place was dropped for its heading

    def _heading_lost(self, rows: AlignedRows) -> Bools:
        """The rows whose pose is dead reckoning with turns that the gyro contradicts."""
        reckoned = rows.places.reckoned  # a filter may have put the heading right already
        wrong = np.abs(self._turn_gain - reckoned) > _HEADING_ERROR * np.abs(reckoned)
        return wrong & (abs(self._turn_gain - 1) > _HEADING_ERROR)

    def _calibrate(self, rows: AlignedRows) -> int:
        """How many of the rows came before there was a model."""
        time = rows.log.time
        if (model := self._calibrator.add(rows)) is None:
            return len(time)
        record = self._calibrator.record
        self._adopt(model)
        self._catch_up(record, rows)
        return int(np.searchsorted(time, record.full_at, side="right"))

    def _look(self, rows: AlignedRows) -> None:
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

    def _catch_up(self, record: MotionRecord, rows: AlignedRows) -> None:
        """A new predictor needs the commands that are still taking effect."""
        assert self._predictor
        self._predictor.step(record.log(until=math.nextafter(rows.log.time[0], -math.inf)))

    def _batches(
        self,
        rows: AlignedRows,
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
            schema = self._schema(model, frame, rows.log.time[chosen[-1]])
            batches.append(Observations(schema, *arrays, events)[chosen])
        return batches

    def _schema(self, model: NominalModel | None, frame: Frame, end: float) -> Schema:
        texts = {name: seen for name, one in self._extras.items() if (seen := one.categories(end))}
        return schema_of(self._features, model, frame, EVENTS, texts)

    def _blind_for_good(self) -> str | None:
        if self._echo.found_at < math.inf:
            return ECHO
        return self.model.blind_reason if self.model else self._calibrator.failure

    def _incidents(self) -> list[str]:
        incidents = self.aligner.traffic.incidents()
        if self._has_base:
            incidents = self.aligner.incidents() + list(self.model.notes if self.model else ())
        if jumps := self.aligner.localisation.odometry_jumps:
            incidents.append(f"odometry jumps: {jumps}")
        incidents += [
            f"{name} is missing where its text is over {MAX_TEXT} characters long, or not among"
            f" its first {MAX_CATEGORIES} values"
            for name, extra in self._extras.items()
            if extra.overflowed
        ]
        if self._has_base and not self._blind_for_good():
            incidents += self._unused_sensors()
            incidents += self.observability.problems(self.aligner.traffic.seconds)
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
            details["spikes"] = str(self.observability.spikes)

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


def _parted(batch: Observations, times: Floats) -> list[Observations]:
    """The batch, cut wherever one of these times lies between its rows."""
    cuts = (np.flatnonzero(np.diff(np.searchsorted(times, batch.time, "right"))) + 1).tolist()
    return [batch[a:b] for a, b in pairwise([0, *cuts, len(batch)])] if cuts else [batch]


def _oversampling(rows: AlignedRows, model: NominalModel | None) -> Floats:
    """Odometry that comes faster than in calibration holds no more evidence per second."""
    ratio = 1 / np.maximum(rows.spacing * model.rate, 1e-3) if model else rows.spacing * 0
    return np.where(ratio > 1.25, ratio, 1.0)


def _uncalibrated(rows: AlignedRows) -> Prediction:
    """Until there is a model, the command stands in for the prediction, and nothing is valid."""
    residual = rows.log.twist - rows.command
    variance, valid = np.ones_like(residual), np.zeros_like(residual, bool)
    stall = np.full(len(residual), np.nan)
    return Prediction(rows.command, rows.command, residual, variance, valid, 0, 0, 0, stall)
