"""The recent observations, for a worker that starts late or missed some."""

from __future__ import annotations

from collections import deque

from rim_detector.observations import Observations

MAX_BYTES = 64 * 2**20
_IDLE_BATCHES = 20


class RollingBuffer:
    """Numbered batches that hold the last `duration` seconds of evidence.

    Batches without evidence have a short queue of their own, so parked time evicts nothing.
    """

    def __init__(self, duration: float) -> None:
        self.next_number = 0
        self._duration = duration
        self._evidence: deque[tuple[int, Observations]] = deque()
        self._idle: deque[tuple[int, Observations]] = deque(maxlen=_IDLE_BATCHES)
        self._seconds = 0.0
        self._bytes = 0

    def append(self, batch: Observations) -> int:
        """Keep a batch, and return its number."""
        number = self.next_number
        self.next_number += 1
        if not batch.valid.any():
            self._idle.append((number, batch))
            return number
        self._evidence.append((number, batch))
        self._count(batch, +1)
        while len(self._evidence) > 1 and (
            self._bytes > MAX_BYTES
            or self._seconds - _seconds(self._evidence[0][1]) >= self._duration
        ):
            self._count(self._evidence.popleft()[1], -1)
        return number

    def since(self, number: int) -> list[tuple[int, Observations]]:
        """The kept batches from `number` on, in order. Numbers may have gaps."""
        kept = [entry for entry in (*self._evidence, *self._idle) if entry[0] >= number]
        return sorted(kept, key=lambda entry: entry[0])

    def _count(self, batch: Observations, sign: int) -> None:
        overhead = 1500  # of the Python objects, which dominates in tiny batches
        size = batch.context.nbytes + batch.covariance.nbytes + 2 * batch.residual.nbytes
        self._bytes += sign * (size + overhead)
        self._seconds += sign * _seconds(batch)


def _seconds(batch: Observations) -> float:
    """How long the rows with evidence lasted, dropouts aside."""
    steps = sorted(batch.time[1:] - batch.time[:-1]) or [0.0]
    return float(steps[len(steps) // 2] * batch.valid.any(axis=1).sum())
