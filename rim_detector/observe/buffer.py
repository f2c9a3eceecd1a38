"""The recent observations, for a worker that starts late or missed some."""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rim_detector.observations import Observations

MAX_BYTES = 64 * 2**20
_IDLE_BATCHES = 20
_OVERHEAD = 1500  # bytes of Python objects, which dominate in tiny batches


class _Kept:
    """A batch with its context compressed: slow sensors repeat their values row after row."""

    def __init__(self, number: int, batch: Observations) -> None:
        self.number = number
        self._context = zlib.compress(batch.context.astype(float).tobytes(), 1)
        self._rest = replace(batch, context=np.zeros(0))
        self.bytes = _OVERHEAD + len(self._context) + sum(a.nbytes for a in self._rest.arrays())
        # How long the rows with evidence lasted, dropouts aside.
        steps = sorted(batch.time[1:] - batch.time[:-1]) or [0.0]
        self.seconds = float(steps[len(steps) // 2] * batch.seen.sum())

    def batch(self) -> Observations:
        shape = len(self._rest), len(self._rest.schema.features)
        context = np.frombuffer(zlib.decompress(self._context)).reshape(shape)
        return replace(self._rest, context=context)


class RollingBuffer:
    """Numbered batches that hold the last `duration` seconds of evidence.

    Batches without evidence have a short queue of their own, so parked time evicts nothing.
    """

    def __init__(self, duration: float) -> None:
        self.next_number = 0
        self._duration = duration
        self._evidence: deque[_Kept] = deque()
        self._idle: deque[_Kept] = deque(maxlen=_IDLE_BATCHES)
        self._seconds = 0.0
        self._bytes = 0

    def append(self, batch: Observations) -> int:
        """Keep a batch, and return its number."""
        kept = _Kept(self.next_number, batch)
        self.next_number += 1
        if not batch.seen.any():
            self._idle.append(kept)
            return kept.number
        self._evidence.append(kept)
        self._count(kept, +1)
        while len(self._evidence) > 1 and (
            self._bytes > MAX_BYTES or self._seconds - self._evidence[0].seconds >= self._duration
        ):
            self._count(self._evidence.popleft(), -1)
        return kept.number

    def since(self, number: int) -> Iterator[tuple[int, Observations]]:
        """The kept batches from `number` on, in order. Numbers may have gaps."""
        wanted = [kept for kept in (*self._evidence, *self._idle) if kept.number >= number]
        return ((kept.number, kept.batch()) for kept in sorted(wanted, key=lambda k: k.number))

    def _count(self, kept: _Kept, sign: int) -> None:
        self._bytes += sign * kept.bytes
        self._seconds += sign * kept.seconds
