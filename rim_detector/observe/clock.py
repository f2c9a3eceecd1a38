"""One rising timeline, from clocks that jump and stamps that cannot be trusted.

A message's time is when it was received. Stamps are compared only with those of the same topic,
to restore the spacing of messages that arrive in bunches.
"""

from __future__ import annotations

import math
from typing import Any

MAX_DELAY = 0.25  # s that a message's time may be moved back
LOOKAHEAD = 0.15  # s after a row that other topics are read
HOLD = MAX_DELAY + LOOKAHEAD  # s after which nothing can arrive that changes a row
GAP = 1.0  # s without a message that is a dropout
_MEMORY = 5.0  # s over which the speed of the stamps is judged


def stamp_of(message: Any) -> float:
    stamp = message.header.stamp
    return stamp.sec + 1e-9 * stamp.nanosec


class Timeline:
    """The receiver's clock, carried on past each jump back."""

    def __init__(self) -> None:
        self.now = -math.inf
        self.jumps = 0
        self._offset = 0.0

    def advance(self, clock: float) -> float:
        time = clock + self._offset
        if time >= self.now:
            self.now = time
        elif time < self.now - GAP:
            # Leave a gap, so that the jump is treated as a dropout.
            self.now += 2 * GAP
            self._offset = self.now - clock
            self.jumps += 1
        return self.now


class Dejitter:
    """When one topic's messages were measured, on the receiver's timeline."""

    def __init__(self) -> None:
        self.late = False  # whether the last message was held up beyond MAX_DELAY
        self._received = -math.inf
        self._stamp = 0.0
        self._delay = 0.0
        # Recent progress of both clocks: simulated stamps may run at any speed.
        self._elapsed = 0.0
        self._stamped = 0.0

    def time(self, stamp: float, received: float) -> float:
        elapsed, stamped = received - self._received, stamp - self._stamp
        self._received, self._stamp = received, stamp
        if 0 < stamped < GAP and elapsed < math.inf:
            fade = math.exp(-elapsed / _MEMORY)
            self._elapsed = fade * self._elapsed + elapsed
            self._stamped = fade * self._stamped + stamped
            expected = stamped * self._elapsed / self._stamped
            # The factor drains the delay, so that errors never add up.
            self._delay = max(0.0, self._delay + 0.9 * elapsed - expected)
        else:
            self._delay = 0.0
        self.late = self._delay > MAX_DELAY
        if self.late or elapsed > GAP:
            self._delay = 0.0
        return received - self._delay
