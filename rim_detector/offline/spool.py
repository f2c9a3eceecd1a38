"""A run's observations in a temporary file, so that memory does not grow with its length."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from rim_detector.errors import RimError
from rim_detector.observations import Observations, Schema


class Spool:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, self._file.close)
        self._index: list[tuple[Schema, int]] = []

    def append(self, batch: Observations) -> None:
        try:
            position = self._file.seek(0, 2)
            for array in batch.arrays():
                np.save(self._file, array, allow_pickle=False)
        except OSError as error:
            raise RimError(f"cannot write to {tempfile.gettempdir()}: {error}") from error
        self._index.append((batch.schema, position))

    def __iter__(self) -> Iterator[Observations]:
        for schema, position in self._index:
            self._file.seek(position)
            yield Observations(schema, *(np.load(self._file) for _ in fields(Observations)[1:]))
