"""How each topic behaves: its rate, its clock, and what had to be dropped."""

from __future__ import annotations

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from rim_detector.observe.clock import GAP, stamp_of

_SKEWED = 2.0  # s
_LATCHED = ("pose", "map", "path", "pause")  # silence and old stamps are normal on these


@dataclass
class Flow:
    """One topic's messages."""

    first: float
    last: float = -math.inf
    count: int = 0
    unstamped: int = 0  # with a stamp of zero
    ages: deque[float] = field(default_factory=lambda: deque(maxlen=25))

    @property
    def rate(self) -> float:
        return (self.count - 1) / (self.last - self.first) if self.last > self.first else 0.0

    @property
    def age(self) -> float | None:
        """Time of arrival less stamp, lately: transport delay plus clock skew."""
        return median(self.ages) if self.ages else None


class Traffic:
    def __init__(self) -> None:
        self.flows: dict[str, Flow] = {}
        self.dropped: Counter[str] = Counter()
        self.seconds = 0.0  # during which anything arrived
        self._last = math.inf
        self._errors: dict[str, str] = {}

    def count(self, role: str, message: Any, now: float, received: float) -> None:
        flow = self.flows.get(role) or self.flows.setdefault(role, Flow(now))
        if now > self._last:
            self.seconds += min(now - self._last, GAP)
        self._last = flow.last = now
        flow.count += 1
        if hasattr(getattr(message, "header", None), "stamp"):
            if stamp := stamp_of(message):
                flow.ages.append(received - stamp)
            else:
                flow.unstamped += 1

    def refuse(self, role: str, error: Exception) -> None:
        self.dropped[f"{role} malformed"] += 1
        self._errors[f"{role} malformed"] = f" ({error})"

    def problems(self, now: float) -> list[str]:
        found = [
            f"dropped {count} messages: {kind}{self._errors.get(kind, '')}"
            for kind, count in self.dropped.items()
        ]
        for role, flow in self.flows.items():
            if role in _LATCHED:
                continue
            if flow.unstamped and role != "command":
                found.append(f"{role} has stamps of zero; times of arrival are used")
            if flow.age is not None and abs(flow.age) > _SKEWED:
                side = "behind" if flow.age > 0 else "ahead of"
                found.append(
                    f"clock skew: {role} is stamped {_span(abs(flow.age))} {side} its arrival;"
                    " times of arrival are used"
                )
            if role != "command" and flow.rate and now - flow.last > 5 + 5 / flow.rate:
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
