"""Chooses a bag's command topic with hindsight, before the bag is replayed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rim_detector.observe.aligner import Aligner
from rim_detector.settings import Settings

_PADDING = 1.0  # s around a takeover, which shows only once the base has answered


class ChosenCommand(NamedTuple):
    topic: str
    error: str | None = None
    note: str | None = None
    overridden: Sequence[Sequence[float]] = ()  # spans in which the base obeyed another topic


def choose_command(
    names: Sequence[str], messages: Iterable[tuple[str, Any, float]], settings: Settings
) -> ChosenCommand:
    """`messages` are the odometry's and those of each name's `command_role`."""
    aligner = Aligner(settings)
    spans: dict[str, list[list[float]]] = defaultdict(list)

    def record(time: float, overridden: list[str]) -> None:
        for name in overridden:
            if spans[name] and time - _PADDING <= spans[name][-1][1]:
                spans[name][-1][1] = time + _PADDING
            else:
                spans[name].append([time - _PADDING, time + _PADDING])

    choice = aligner.choice
    choice.offer(names)
    choice.on_block = record
    for event in messages:
        aligner.add(*event)
    return ChosenCommand(choice.topic, choice.error, choice.note(), spans[choice.topic])
