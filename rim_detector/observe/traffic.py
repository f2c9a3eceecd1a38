"""How each topic behaves: its rate, its clock, and what had to be dropped."""

from __future__ import annotations

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from rim_detector.observe.clock import GAP, stamp_of
from rim_detector.observe.topics import NAVIGATION

_SKEWED = 2.0  # s
_PAUSE = 5.0  # s
_FADE = 0.998  # per message
# Silence and old stamps are normal on these.
_LATCHED = ("pose", "map", "path", "pause", "tf_static", *NAVIGATION)


@dataclass
class TopicStatistics:
    """One topic's messages."""

    last: float = -math.inf
    count: int = 0
    unstamped: int = 0  # with a stamp of zero
    ages: deque[float] = field(default_factory=lambda: deque(maxlen=25))
    _intervals: float = 0.0  # their number and their sum, fading
    _seconds: float = 0.0

    def tick(self, now: float) -> None:
        if now - self.last < _PAUSE:
            self._intervals = _FADE * self._intervals + 1
            self._seconds = _FADE * self._seconds + now - self.last
        self.last = now
        self.count += 1

    @property
    def rate(self) -> float:
        """Messages per second, lately and apart from pauses."""
        return self._intervals / self._seconds if self._seconds else 0.0

    @property
    def age(self) -> float | None:
        """Time of arrival less stamp, lately: transport delay plus clock skew."""
        return median(self.ages) if self.ages else None


class Traffic:
    def __init__(self) -> None:
        self.flows: dict[str, TopicStatistics] = {}
        self.dropped: Counter[str] = Counter()
        self.seconds = 0.0  # during which anything arrived
        self._last = math.inf
        self._errors: dict[str, str] = {}

    def count(self, role: str, message: Any, now: float, received: float) -> None:
        flow = self.flows.get(role) or self.flows.setdefault(role, TopicStatistics())
        if now > self._last:
            self.seconds += min(now - self._last, GAP)
        self._last = now
        flow.tick(now)
        if hasattr(getattr(message, "header", None), "stamp"):
            if stamp := stamp_of(message):
                flow.ages.append(received - stamp)
            else:
                flow.unstamped += 1

    def refuse(self, role: str, error: Exception) -> None:
        self.dropped[f"{role} malformed"] += 1
        self._errors[f"{role} malformed"] = f" ({error})"

    def incidents(self) -> list[str]:
        return [
            f"dropped {count} messages: {kind}{self._errors.get(kind, '')}"
            for kind, count in self.dropped.items()
        ]

    def problems(self, now: float, simulated: bool) -> list[str]:
        found = []
        for role, flow in self.flows.items():
            if role in _LATCHED:
                continue
            if flow.unstamped and role != "command":
                found.append(f"{role} has stamps of zero; times of arrival are used")
            if flow.age is not None and abs(flow.age) > _SKEWED and not simulated:
                side = "behind" if flow.age > 0 else "ahead of"
                found.append(
                    f"clock skew: {role} is stamped {_span(abs(flow.age))} {side} its arrival;"
                    " times of arrival are used"
                )
            if role != "command" and flow.rate and now - flow.last > _PAUSE + 5 / flow.rate:
                found.append(f"{role} has been silent for {_span(now - flow.last)}")
        return found

    def details(self) -> dict[str, str]:
        details = {"dropped messages": str(sum(self.dropped.values()))}
        for role, flow in self.flows.items():
            details[f"{role} rate"] = f"{flow.rate:.1f} Hz"
            if flow.age is not None:
                details[f"{role} clock skew"] = f"{flow.age:.3f} s"
        return details


def _span(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 86400 else f"{seconds / 86400:.0f} days"
