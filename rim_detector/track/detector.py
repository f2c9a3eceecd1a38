"""Observations in, findings out. All timing is by the observations' own clock."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from rim_detector.observations import MAX_BATCH_ROWS, Observations, Schema, State, Status
from rim_detector.settings.detect import DetectSettings
from rim_detector.track.blocks import is_motion
from rim_detector.track.finding import Finding, Stage
from rim_detector.track.look import MAX_CONFIRMED
from rim_detector.track.tracker import Tracker

_ROWS_PER_LOOK = 100  # for data other than motion, whose rows may come at any rate
_CLOCK_RESTART = 5.0  # s backwards
_MIN_EVIDENCE = 20  # blocks


class Detector:
    """Finds and tracks RIMs. The result does not depend on how observations are batched."""

    def __init__(self, settings: DetectSettings | None = None) -> None:
        self._settings = settings or DetectSettings()
        self._tracker = Tracker(self._settings)
        self.schema: Schema | None = None
        self._pending: list[Observations] = []
        self._time = -np.inf
        self._looks = 0  # in this period
        self._stored: object = []
        self._revision = self._malformed = self._skipped = 0
        self._refusing = False

    def add(self, observations: Observations, search: bool = True) -> None:
        """Take a batch, and look at the evidence whenever that falls due, unless told not to."""
        rows = observations.well_formed()
        self._malformed += len(observations) - len(rows)
        if len(observations):
            self._refusing = len(rows) < len(observations) / 2
        self._change_schema(rows.schema)
        if not len(rows):
            return
        if rows.time[0] < self._time - _CLOCK_RESTART:
            self._pending.clear()
            self._tracker.restart_clock()
            self._time = -np.inf
        rows = replace(rows, time=np.maximum.accumulate(np.maximum(rows.time, self._time)))

        period = np.floor(np.append(self._time, rows.time) / self._settings.period)
        start = 0
        for stop in np.flatnonzero(period[1:] > period[:-1]).tolist():
            self._collect(rows[start:stop], search)
            self._look(search)
            self._looks, start = 0, stop
        self._collect(rows[start:], search)
        self._time = rows.time[-1]

    def finish(self) -> None:
        """A last, thorough look, for the end of a recording."""
        self._look(search=True, thorough=True)

    def findings(self) -> list[Finding]:
        """The confirmed RIMs, then the candidates."""
        findings = [track.finding for track in self._tracker.tracks if not track.dismissed]
        shown = [finding for finding in findings if finding.stage is not Stage.RETIRED]
        return sorted(shown, key=lambda finding: (finding.stage is Stage.CANDIDATE, finding.id))

    def history(self) -> list[Finding]:
        """Every RIM that was ever confirmed, as it last stood."""
        return self._tracker.history()

    def status(self) -> Status:
        stages = [track.stage for track in self._tracker.tracks]
        confirmed = stages.count(Stage.CONFIRMED)
        details = {
            "blocks in memory": self._tracker.remembered,
            "searches": self._tracker.searches,
            "skipped searches": self._skipped,
            "malformed rows": self._malformed,
            "candidates": stages.count(Stage.CANDIDATE),
        }
        if self._refusing:
            state, reason = State.BLIND, "observations hold NaN or a singular covariance"
        elif self._tracker.remembered < _MIN_EVIDENCE:
            state, reason = State.WAITING, "too little motion has been compared with the model yet"
        else:
            state, reason = (
                State.WATCHING,
                f"{confirmed} confirmed" if confirmed else "nothing found",
            )
        full = f"{MAX_CONFIRMED} RIMs is the limit, so no more can be confirmed; recalibrate"
        problems = (full,) if confirmed >= MAX_CONFIRMED else ()
        return Status(state, reason, problems, {key: str(n) for key, n in details.items()})

    def dismiss(self, id: int) -> bool:
        """Stop reporting a RIM, and do not find it again while it lasts. False if none has `id`."""
        shown = id in (finding.id for finding in self.findings())
        for track in self._tracker.tracks:
            track.dismissed |= shown and track.finding.id == id
        return shown

    def reset(self) -> None:
        self._pending.clear()
        self._tracker.clear()

    @property
    def revision(self) -> int:
        """Rises when `save` would store other RIMs, or other shapes."""
        now = [
            (t.finding.id, t.extent.region, t.dismissed, t.map_id) for t in self._tracker.lasting()
        ]
        if now != self._stored:
            self._stored, self._revision = now, self._revision + 1
        return self._revision

    def save(self, path: Path) -> None:
        self._tracker.save(path)

    def restore(self, path: Path) -> None:
        """Load saved RIMs. Places return once observations show that the map is the same."""
        self._tracker.restore(path)
        if self.schema:
            self._tracker.enter_map(self.schema)

    def _collect(self, rows: Observations, search: bool) -> None:
        rows = rows[np.flatnonzero(rows.valid.any(axis=1))]
        limit = MAX_BATCH_ROWS if is_motion(rows.schema) else _ROWS_PER_LOOK
        while len(rows):
            room = limit - sum(map(len, self._pending))
            self._pending.append(rows[:room])
            if len(rows) >= room:
                self._look(search)
            rows = rows[room:]

    def _look(self, search: bool, thorough: bool = False) -> None:
        if self.schema is None:
            return
        if self._pending:
            self._tracker.remember(Observations.concatenate(self._pending))
            self._skipped += not search
            self._pending.clear()
        if search:
            # Shares of 1/2, 1/6, 1/12... never add up to more than one period's budget.
            self._looks += 1
            budget = self._settings.false_alarms_per_hour * self._settings.period / 3600
            self._tracker.look(self.schema, budget / (self._looks * (self._looks + 1)), thorough)

    def _change_schema(self, new: Schema) -> None:
        old, self.schema = self.schema, new
        if old == new:
            return
        if old and not old.shares_frame(new):
            self._pending.clear()
            self._tracker.leave_frame()
        elif old and _columns(old) != _columns(new):
            self._pending.clear()
            self._tracker.forget()
        self._tracker.enter_map(new)


def _columns(schema: Schema) -> tuple[object, ...]:
    return schema.features, schema.residuals, schema.units, schema.model_id
