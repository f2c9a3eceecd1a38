"""Residuals under a nominal model, from a stream of commands and readings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, replace
from math import inf

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.coverage import covered
from rim_detector.model.drive import MEMORY, Drive, commands, settled
from rim_detector.model.effort import EffortPredictor
from rim_detector.model.headroom import Headroom
from rim_detector.model.motion import MotionLog, Prediction, moving
from rim_detector.model.nominal import NominalModel
from rim_detector.model.response import AT_REST, latest
from rim_detector.model.source import against_odometry, noise_terms
from rim_detector.model.stall import Stalls

_MAX_READING = 1e9
_MAX_WAITING = 10_000  # commands kept while no odometry comes


class Predictor:
    """Takes a run in pieces. The result does not depend on where they are cut, as long as each
    command comes no later than the samples that follow it."""

    def __init__(self, model: NominalModel) -> None:
        sources = model.sources.values()
        noises = [one.noise for one in (*sources, model.effort) if one]
        self._noise = np.array([*map(astuple, noises)]).T ** 2 * model.rate
        self._effort = EffortPredictor(model.effort, model.rate) if model.effort else None
        self._model = model = replace(model, effort=None)  # all below is about speeds
        self._scale = np.array([source.scale for source in sources])
        self._gain = np.array([astuple(source.gain) for source in sources]).T
        self._bias = np.array([source.bias for source in sources])
        self._spike = np.array([source.spike for source in sources])
        self._against_odometry = np.array(
            [against_odometry(name, model.yaw_echoes) for name in model.residuals]
        )
        self._bounds, self._furthest = model.coverage.bounds(), model.coverage.furthest()
        self._stalls, self._headroom = Stalls(model), Headroom(model)
        self._history = MEMORY + max(one.latency + one.lag for one in model.dynamics.responses)

        self._time: Floats = np.empty(0)  # of the commands that still matter
        self._command: Floats = np.empty((0, 3))
        self._start: Sequence[Sequence[float]] = (AT_REST,) * 3
        self._unusable_at = -inf
        self._now = -inf
        self._last_residual: Floats = np.zeros((1, len(sources)))
        self._last_jumped: Bools = np.zeros((1, len(sources)), bool)

    def step(self, log: MotionLog) -> Prediction:
        """The residuals at the log's samples."""
        drive = self._drive(log)
        expected = drive.expect(log.time)
        commanded = log.time >= self._time.min(initial=inf)
        usable = log.usable & commanded
        if self._now == -inf:  # nothing is known of what the base did before
            usable[:1] = False
        known = settled(log.time, usable, self._unusable_at)
        self._unusable_at = log.time[~usable].max(initial=self._unusable_at)
        judged = known & moving(expected.twist)
        within = covered(expected, self._furthest)

        predicted = expected.twist @ self._gain
        residual, present = self._residual(log, predicted)
        variance = noise_terms(expected) @ self._noise
        valid = present & (judged & within)[:, None] & (not self._model.blind)
        limit = self._spike * np.sqrt(variance[:, : len(self._spike)])
        jumped, spikes = self._jumps(residual, limit, valid)
        sound = present & ~jumped
        readings = predicted + self._bias + residual
        stalled, stopping, stuck = self._stalls.step(log.time, readings, predicted, sound)
        doubtful = self._headroom.doubtful(log.time, expected.twist, predicted, residual, sound)
        valid &= sound & ~doubtful & ~(stalled | stopping)[:, None]
        if self._effort:
            needed, surplus, measured = self._effort.step(log, expected.twist)
            predicted = np.column_stack([predicted, needed])
            residual = np.column_stack([residual, surplus])
            valid = np.column_stack([valid, measured & valid.any(axis=1)])
        beyond = ~covered(expected, self._bounds) | doubtful.any(axis=1)
        uncovered, ignored = (int(np.count_nonzero(judged & one)) for one in (beyond, stalled))
        command = drive.cause(log.time) * commanded[:, None]
        self._forget(drive, log)
        stall = np.where(judged & sound.any(axis=1) & (not self._model.blind), stuck, np.nan)
        counts = spikes, uncovered, ignored
        return Prediction(command, predicted, residual, variance, valid, *counts, stall)

    def _drive(self, log: MotionLog) -> Drive:
        time, command = commands(log)
        self._time = np.maximum.accumulate(np.concatenate([self._time, time]))
        self._command = np.concatenate([self._command, command])
        if not len(self._time):
            return Drive(self._model.dynamics, np.zeros(1), np.zeros((1, 3)))
        return Drive(self._model.dynamics, self._time, self._command, self._start)

    def _forget(self, drive: Drive, log: MotionLog) -> None:
        """Drop the commands whose effect the state of the drive sums up."""
        self._now = log.time.max(initial=self._now)
        if len(self._time):
            oldest = max(self._now - self._history, self._time[-_MAX_WAITING:][0])
            first = self._time.searchsorted(self._time[latest(self._time, np.array(oldest))])
            self._start = drive.state(float(self._time[first]))
            self._time, self._command = self._time[first:], self._command[first:]

    def _residual(self, log: MotionLog, predicted: Floats) -> tuple[Floats, Bools]:
        """Residuals, zero where a number is missing, and where none is."""
        readings = np.column_stack([log.reading(name) for name in self._model.sources])
        read, measured = np.abs(readings) < _MAX_READING, np.abs(log.twist) < _MAX_READING
        from_odometry = np.where(measured, log.twist, 0.0) @ self._gain
        present = read & ~(self._against_odometry & (~measured @ (self._gain != 0)))
        reference = np.where(self._against_odometry, from_odometry, predicted) + self._bias
        return (np.where(read, readings, 0.0) * self._scale - reference) * present, present

    def _jumps(self, residual: Floats, limit: Floats, valid: Bools) -> tuple[Bools, int]:
        """Samples far from both the model and the one before, and how many were spikes.

        The first sample of a lasting shift also jumps, so a jump counts as a spike only once the
        next sample has left it again.
        """
        residuals = np.concatenate([self._last_residual, residual])
        size, step = np.abs(residuals), np.abs(residuals[1:] - residuals[:-1])
        jumped = (size[1:] > limit) & (step > np.maximum(limit, size[1:] / 2))
        all_jumped = np.concatenate([self._last_jumped, jumped & valid])
        spikes = (all_jumped[:-1] & (step > size[:-1] / 2)).any(axis=1)
        self._last_residual, self._last_jumped = residuals[-1:].copy(), all_jumped[-1:].copy()
        return jumped, int(np.count_nonzero(spikes))
