"""A bag's messages, by role."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from rosbags.typesys import TypesysError
from tqdm import tqdm

from rim_detector.errors import RimError
from rim_detector.observe.fields import OPERAND
from rim_detector.observe.signal_topics import pick_signals
from rim_detector.observe.topics import (
    OBSERVATIONS,
    REQUIRED,
    Picks,
    Topic,
    command_role,
    is_usual_command,
    pick_recorded,
    pick_topics,
)
from rim_detector.offline.bag_commands import ChosenCommand, choose_command
from rim_detector.offline.bag_decoding import Decoder, decoded
from rim_detector.offline.bag_files import open_files
from rim_detector.offline.bag_recorded import Recording
from rim_detector.offline.bag_salvage import Channel
from rim_detector.offline.bag_types import field_types
from rim_detector.settings import Settings

_ALLOCATIONS = 100_000  # between runs of the garbage collector, while a bag is open


class Bag:
    """A ROS 2 bag's folder, or one .mcap, .db3 or ROS 1 .bag file. Use it in a `with`."""

    def __init__(self, path: Path, settings: Settings, progress: bool = True) -> None:
        self.path = Path(path)
        self._progress = progress
        with ExitStack() as stack:
            self._files, self._lost_files = open_files(self.path, stack)
            self._notes: list[str] = []
            self._start = self._files[0].start
            self.start_time = self._start / 1e9  # s, on the recorder's clock
            self.duration = (max(file.end for file in self._files) - self._start) / 1e9
            self._unreadable: Counter[str] = Counter()
            self._settings = settings
            self._pick(settings)
            self.recording = Recording(self.start_time) if OBSERVATIONS in self._topics else None
            # Messages are decoded by the thousand and hold no cycles. By default each such
            # chunk would set off the collector, for a fifth of the reading time.
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(_ALLOCATIONS)
            self._stack = stack.pop_all()

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @cached_property
    def command(self) -> ChosenCommand:
        """The topic that the odometry follows. Finding it may take a pass over the bag."""
        names = list(self._commands)
        if not names:
            return ChosenCommand("")
        if len(names) == 1 and (self._settings.topics.command or is_usual_command(names[0])):
            return ChosenCommand(names[0])
        topics = {command_role(name): topic for name, topic in self._commands.items()}
        messages = self._read({"odometry": self._topics["odometry"], **topics})
        chosen = choose_command(names, messages, self._settings)
        if chosen.error:
            raise RimError(f"{self.path}: {chosen.error}")
        self._notes += [chosen.note] if chosen.note else []
        return chosen

    @property
    def topics(self) -> dict[str, Topic]:
        """By role."""
        if not self._commands:
            return self._topics
        return self._topics | {"command": self._commands[self.command.topic]}

    @property
    def notes(self) -> list[str]:
        """What a person should know about the files and topics. Reading may add to it."""
        return self._notes + self.damage

    @property
    def damage(self) -> list[str]:
        """What is lost of the recording, as far as it has been read."""
        cut = [
            f"{file.name} is cut off or damaged ({file.damage}); what can be read ends at"
            f" {(file.end - self._start) / 1e9:.1f} s"
            for file in self._files
            if file.damage
        ]
        lost = [f"{n} messages on {name} cannot be decoded" for name, n in self._unreadable.items()]
        return self._lost_files + cut + lost

    def messages(self, roles: Collection[str] | None = None) -> Iterator[tuple[str, Any, float]]:
        """Each message with its role, and its time in seconds from the bag's first message."""
        topics = self.topics if roles is None or "command" in roles else self._topics
        return self._read({role: t for role, t in topics.items() if roles is None or role in roles})

    def _read(self, topics: Mapping[str, Topic]) -> Iterator[tuple[str, Any, float]]:
        roles = {
            channel: wanted
            for channel in self._decoders
            if (wanted := [role for role, topic in topics.items() if topic.name == channel.topic])
        }
        unreadable: Counter[str] = Counter()
        shape = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s"
        total = max(self.duration, 1.0)
        hidden = None if self._progress else True  # None: unless on a terminal
        with tqdm(
            desc=self.path.name, total=total, bar_format=shape, leave=False, disable=hidden
        ) as bar:
            for file in self._files:
                for channel, nanoseconds, message in decoded(file.records(roles), self._decoders):
                    time = (nanoseconds - self._start) / 1e9
                    if bar.n + 1 < time <= total:
                        bar.update(time - bar.n)
                    if message is None:
                        unreadable[channel.topic] += 1
                        self._unreadable |= unreadable
                        continue
                    for role in roles[channel]:
                        yield role, message, time

    def _pick(self, settings: Settings) -> None:
        channels = {channel: file.is_ros1 for file in self._files for channel in file.channels}
        picks = _choose([(channel.topic, channel.type) for channel in channels], settings)
        if picks.error:
            raise RimError("; ".join([f"{self.path}: {picks.error}", *self.notes]))
        by_type = {channel.type: channel for channel in channels}
        pick_signals(picks, settings.observe, lambda kind: field_types(by_type[kind]))
        self._topics = picks.topics
        self._commands = {topic.name: topic for topic in picks.commands}
        self._notes += picks.notes
        self._decoders: dict[Channel, Decoder] = {}
        for channel, is_ros1 in channels.items():
            roles = [role for role, topic in self._topics.items() if topic.name == channel.topic]
            if not roles and channel.topic not in self._commands:
                continue
            try:
                self._decoders[channel] = Decoder(channel, is_ros1)
            except (TypesysError, KeyError) as error:
                note = f"the bag does not define {channel.type}, the type of {channel.topic}"
                needed = {*REQUIRED, OBSERVATIONS}
                if any(role in needed or role.startswith(OPERAND) for role in roles):
                    raise RimError(f"{self.path}: {note}") from error
                self._notes.append(note)


def _choose(available: list[tuple[str, str]], settings: Settings) -> Picks:
    """The robot's own topics go before recorded observations, which no setting can change."""
    wanted = settings.topics.observations
    recorded = Picks() if wanted == "none" else pick_recorded(available, wanted)
    if wanted not in ("", "none"):
        return recorded
    picks = pick_topics(available, settings)
    asked = settings.observe.residuals or settings.topics.command or settings.topics.odometry
    if picks.error and not asked and (recorded.topics or recorded.error):
        return recorded
    for topic in recorded.topics.values():
        picks.notes.append(f"not using the recorded {topic.name}; set topics.observations to it")
    return picks
