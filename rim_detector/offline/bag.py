"""A bag's messages, by role."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from tqdm import tqdm

from rim_detector.errors import RimError
from rim_detector.observe.topics import REQUIRED, pick_topics
from rim_detector.offline.bag_files import open_files
from rim_detector.offline.bag_salvage import Channel, unpack, zstd
from rim_detector.settings import Settings

MAX_MESSAGE_BYTES = 128 * 2**20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts like this
# Bags from Humble and earlier hold no definitions, and rosbags does not know these.
_ACKERMANN = {
    "ackermann_msgs/msg/AckermannDrive": (
        "float32 steering_angle\nfloat32 steering_angle_velocity\n"
        "float32 speed\nfloat32 acceleration\nfloat32 jerk"
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
}


class Bag:
    """A ROS 2 bag's folder, or one .mcap, .db3 or ROS 1 .bag file. Use it in a `with`."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path = Path(path)
        with ExitStack() as stack:
            self._files, self._notes = open_files(self.path, stack)
            self._start = self._files[0].start
            self.start_time = self._start / 1e9  # s, on the recorder's clock
            self.duration = (max(file.end for file in self._files) - self._start) / 1e9
            self._unreadable: Counter[str] = Counter()
            self._pick(settings)
            self._stack = stack.pop_all()

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @property
    def notes(self) -> list[str]:
        """What a person should know about the files and topics. Reading may add to it."""
        cut = [
            f"{file.name} is cut off or damaged ({file.damage}); what can be read ends at"
            f" {(file.end - self._start) / 1e9:.1f} s"
            for file in self._files
            if file.damage
        ]
        lost = [f"{n} messages on {name} cannot be decoded" for name, n in self._unreadable.items()]
        return self._notes + cut + lost

    def messages(self, roles: Collection[str] | None = None) -> Iterator[tuple[str, Any, float]]:
        """Each message with its role, and its time in seconds from the bag's first message."""
        plan = {
            channel: (wanted, decode)
            for channel, (played, decode) in self._channels.items()
            if (wanted := [role for role in played if roles is None or role in roles])
        }
        unreadable: Counter[str] = Counter()
        shape = "{desc} {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s"
        total = max(self.duration, 1.0)
        with tqdm(
            desc=self.path.name, total=total, bar_format=shape, leave=False, disable=None
        ) as bar:
            for file in self._files:
                for channel, nanoseconds, data in file.records(plan):
                    time = (nanoseconds - self._start) / 1e9
                    if bar.n + 1 < time <= total:
                        bar.update(time - bar.n)
                    wanted, decode = plan[channel]
                    try:
                        message = decode(data)
                    except (SerdeError, RimError, zstd.ZstdError):
                        unreadable[channel.topic] += 1
                        self._unreadable |= unreadable
                        continue
                    for role in wanted:
                        yield role, message, time

    def _pick(self, settings: Settings) -> None:
        channels = {channel: file.is_ros1 for file in self._files for channel in file.channels}
        picks = pick_topics(((channel.topic, channel.type) for channel in channels), settings)
        if picks.error:
            raise RimError("; ".join([f"{self.path}: {picks.error}", *self.notes]))
        self.topics = picks.topics
        self._notes += picks.notes
        self._channels: dict[Channel, tuple[list[str], Callable[[bytes], Any]]] = {}
        for channel, is_ros1 in channels.items():
            if not (
                roles := [r for r, topic in self.topics.items() if topic.name == channel.topic]
            ):
                continue
            try:
                self._channels[channel] = roles, _decoder(channel, is_ros1)
            except (TypesysError, KeyError) as error:
                note = f"the bag does not define {channel.type}, the type of {channel.topic}"
                if set(roles) & set(REQUIRED):
                    raise RimError(f"{self.path}: {note}") from error
                self._notes.append(note)


def _decoder(channel: Channel, is_ros1: bool) -> Callable[[bytes], Any]:
    """Only the types that are read get parsed, so unknown ones do no harm."""
    store = get_typestore(Stores.EMPTY) if channel.definition else _standard_types()
    if channel.definition:
        store.register(get_types_from_msg(channel.definition, channel.type))
    store.get_msgdef(channel.type)
    deserialize = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr

    def decode(data: bytes) -> Any:
        if not is_ros1 and data[:4] == _ZSTD_MAGIC:
            data = unpack(data, b"zstd")
        if len(data) > MAX_MESSAGE_BYTES:
            raise RimError("the message is too large")
        return deserialize(data, channel.type)

    return decode


@cache
def _standard_types() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in _ACKERMANN.items():
        store.register(get_types_from_msg(definition, name))
    return store
