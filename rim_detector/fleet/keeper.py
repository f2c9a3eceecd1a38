"""Keeps a live run's evidence in a folder, within a size limit."""

from __future__ import annotations

import secrets
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rim_detector.errors import RimError
from rim_detector.fleet.evidence import Reducer, write
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import Observations, State, Status

LIVE = "live-"  # starts the id of each such run, and the names of its files
SAVE_PERIOD = 60.0  # s; what a kill may lose
PIECE = 900.0  # s in one file, which is written anew with each save
_MAX_WAITING = 4000  # batches, while the disk hangs
_CLOCK_STEP = 60.0  # s by which the date must jump to start a new file
_MOTION = ("x", "y", "yaw")
_MOVED = 0.02  # m or rad in one batch


class _Batch(NamedTuple):
    rows: Observations
    model: NominalModel | None
    status: Status
    origin: float

    @property
    def start(self) -> float:
        return self.rows.time[0] + self.origin


class EvidenceKeeper:
    """All work is on a thread of its own. Over `limit` bytes, the oldest files are deleted."""

    def __init__(self, folder: Path, limit: float) -> None:
        if not find_spec("pyarrow"):
            raise RimError("live.evidence_size needs pyarrow: pip install pyarrow")
        self.problems: tuple[str, ...] = ()
        self._folder, self._limit = folder, limit
        self._run = LIVE + secrets.token_hex(6)
        self._executor = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None
        self._waiting: list[_Batch] = []
        self._piece: _Piece | None = None

    def add(
        self, rows: Observations, model: NominalModel | None, status: Status, origin: float
    ) -> None:
        """`origin` is the Unix time at which the rows' clock is 0."""
        self._waiting.append(_Batch(rows, model, status, origin))
        del self._waiting[:-_MAX_WAITING]
        if rows.time[-1] - self._waiting[0].rows.time[0] >= SAVE_PERIOD:
            self.flush()

    def flush(self) -> None:
        """Start to save what has come, unless a save is under way."""
        if self._waiting and (not self._job or self._job.done()):
            self._job, self._waiting = self._executor.submit(self._keep, self._waiting), []

    def close(self) -> None:
        self._executor.submit(self._keep, self._waiting)
        self._executor.shutdown()

    def _keep(self, batches: list[_Batch]) -> None:
        try:
            for _, alike in groupby(batches, lambda one: (one.rows.schema, one.start // PIECE)):
                group = [*alike]
                if not self._piece or not self._piece.takes(group[0]):
                    old, self._piece = self._piece, _Piece(self._run, group[0])
                    self._save(old)
                self._piece.add(group)
            self._save(self._piece)
            self.problems = ()
        except Exception as error:  # the robot's monitor matters more
            cause = error if isinstance(error, RimError) else repr(error)
            self.problems = (f"evidence not kept: {cause}",)

    def _save(self, piece: _Piece | None) -> None:
        if not (piece and piece.has_news):
            return
        when = time.strftime("%Y%m%d-%H%M%S", time.gmtime(piece.start))
        path = self._folder / f"{self._run}-{when}.parquet"
        try:
            write(path, deepcopy(piece.reducer).take(piece.status()))
            piece.has_news = False
        finally:
            self._prune()
        if not path.exists():
            raise RimError("live.evidence_size is too small for one file")

    def _prune(self) -> None:
        with suppress(OSError):
            for draft in self._folder.glob(f".{LIVE}*.tmp"):  # left by a kill
                draft.unlink()
            files = {path: path.stat() for path in self._folder.glob(f"{LIVE}*.parquet")}
            size = 0
            for path in sorted(files, key=lambda path: (files[path].st_mtime, path), reverse=True):
                size += files[path].st_size
                if size > self._limit:
                    path.unlink()


class _Piece:
    """What goes into one file."""

    def __init__(self, run: str, first: _Batch) -> None:
        self.reducer, self._origin = Reducer(run, first.origin), first.origin
        self.start = first.start
        self.has_news = False  # a parked robot has none
        self._latest: dict[State, Status] = {}
        self._batches: Counter[State] = Counter()
        self._faults = first.status.faults

    def takes(self, batch: _Batch) -> bool:
        """Not after a jump of the clock, or once it is full."""
        steady = abs(batch.origin - self._origin) < _CLOCK_STEP
        return steady and batch.start // PIECE == self.start // PIECE

    def add(self, batches: list[_Batch]) -> None:
        self.reducer.add(Observations.concatenate([one.rows for one in batches]), batches[-1].model)
        self._faults = batches[-1].status.faults
        for rows, _, status, _ in batches:
            pose = rows.context[:, [name in _MOTION for name in rows.schema.features]]
            if rows.seen.any() or (np.abs(pose[-1] - pose[0]) > _MOVED).any():
                self._latest[status.state], self.has_news = status, True
                self._batches[status.state] += 1

    def status(self) -> Status:
        """Blind if it was blind for most of its motion."""
        states = max((State.WATCHING, State.BLIND), key=self._batches.__getitem__), *self._latest
        status = next(self._latest[state] for state in states if state in self._latest)
        return replace(status, faults=self._faults)
