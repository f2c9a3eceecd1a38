"""Collects motion to calibrate on."""

from __future__ import annotations

import math
from collections import deque
from concurrent.futures import Executor, Future

import numpy as np

from rim_detector.errors import RimError
from rim_detector.model.calibration import calibrate
from rim_detector.model.motion import VX, MotionLog
from rim_detector.model.nominal import NominalModel
from rim_detector.model.screening import echoes
from rim_detector.model.source import WHEEL
from rim_detector.observe.aligner import AlignedRows, Exclusion

MAX_ROWS = 400_000
_ECHO_SECONDS = 15.0
_TAIL = 3.0  # s kept after each motion, to show how the robot stops


class MotionRecord:
    """The first `duration` seconds of motion, with long rests cut out."""

    def __init__(self, duration: float) -> None:
        self.seconds = 0.0
        self.full_at = math.inf
        self.duration = duration
        self._logs: deque[MotionLog] = deque()
        self._rows = 0
        self._moved_at = -math.inf

    def add(self, rows: AlignedRows) -> None:
        log = rows.log
        active = rows.moving & (rows.exclusion <= Exclusion.DISTURBED)
        moved_at = np.maximum.accumulate(np.where(active, log.time, self._moved_at))
        self._moved_at = moved_at[-1]
        if (keep := log.time < moved_at + _TAIL).any():
            self._logs.append(_select(log, keep))
            self._rows += keep.sum()
        while self._rows > MAX_ROWS:
            self._rows -= len(self._logs.popleft().time)

        seconds = self.seconds + np.cumsum(rows.seconds * (active & log.usable))
        self.seconds = seconds[-1]
        full = seconds > self.duration - 1e-6
        self.full_at = min(self.full_at, log.time[full].min(initial=math.inf))

    def log(self, until: float) -> MotionLog:
        empty = np.empty(0), np.empty((0, 3))
        logs = [MotionLog(*empty, *empty, np.empty(0, bool)), *self._logs]
        names = ("command_time", "command", "time", "twist", "usable")
        arrays = {name: np.concatenate([getattr(log, name) for log in logs]) for name in names}
        channels = {
            name: np.concatenate([log.channels.get(name, log.time * np.nan) for log in logs])
            for name in sorted({name for log in logs for name in log.channels})
        }
        whole = MotionLog(**arrays, channels=channels)
        return _select(whole, whole.time <= until)


def _select(log: MotionLog, keep: np.ndarray) -> MotionLog:
    """These rows, the commands that came just before each, and the channels that have values."""
    sent = np.append(keep, False)[np.searchsorted(log.time, log.command_time)]
    channels = {name: values[keep] for name, values in log.channels.items()}
    return MotionLog(
        log.command_time[sent],
        log.command[sent],
        log.time[keep],
        log.twist[keep],
        log.usable[keep],
        {name: values for name, values in channels.items() if not np.isnan(values).all()},
    )


class Calibrator:
    """Fits a model once there is enough motion: on `executor`, or else at once.

    A fit that cannot see is not kept, since an e-stop may be to blame: it starts again.
    """

    def __init__(self, duration: float, executor: Executor | None) -> None:
        self.record = MotionRecord(duration)
        self.failure: str | None = None
        self.faulty: NominalModel | None = None  # the last fit, if a standing fault made it blind
        self._executor = executor
        self._job: Future[NominalModel] | None = None

    def add(self, rows: AlignedRows) -> NominalModel | None:
        """The model, once it is there."""
        self.record.add(rows)
        try:
            model = self._fit() if self.record.full_at < math.inf else None
            if model and model.blind_reason:
                self.faulty = model if model.faults else None
                raise RimError(model.blind_reason)
        except RimError as error:
            self.failure = str(error)
            self.record, self._job = MotionRecord(self.record.duration), None
            return None
        return model

    def _fit(self) -> NominalModel | None:
        if self._job is None:
            logs = [self.record.log(until=self.record.full_at)]
            if self._executor is None:
                return calibrate(logs)
            self._job = self._executor.submit(calibrate, logs)
        return self._job.result() if self._job.done() else None


class EchoCheck:
    """Looks at the first motion for odometry that merely repeats the command.

    Calibration does so too, but later, and a model may be from before the base was reconfigured.
    """

    def __init__(self, model: NominalModel | None) -> None:
        self.found_at = math.inf
        self._model = model
        self._record: MotionRecord | None = MotionRecord(_ECHO_SECONDS)

    def add(self, rows: AlignedRows) -> None:
        if (record := self._record) is None:
            return
        record.add(rows)
        if record.full_at < math.inf:
            self._record, log = None, record.log(until=record.full_at)
            views = self._model.residuals if self._model else log.channels
            if echoes(log, VX) and not any(name.startswith(WHEEL) for name in views):
                self.found_at = record.full_at
