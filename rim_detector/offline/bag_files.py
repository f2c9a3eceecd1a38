"""The files of a bag, whole or damaged, as serialised messages."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import MessageDefinitionFormat

from rim_detector.errors import RimError
from rim_detector.offline.bag_salvage import Channel, Record, salvage, write_ahead_log, zstd
from rim_detector.storage import read_yaml

_SUFFIXES = (".mcap", ".db3", ".bag")
METADATA = "metadata.yaml"


class BagFile:
    """One file. Damaged data can make a parser raise anything, so all errors count as damage."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.name = path.name
        self.damage = ""
        self.channels: set[Channel] = set()  # those with messages
        self.start = self.end = 0  # ns
        self._path = self._unzipped(path, stack) if path.suffix == ".zstd" else path
        self.is_ros1 = self._path.suffix == ".bag"
        self._reader: Any = None
        try:
            if write_ahead_log(self._path):
                raise RimError("it was not closed")
            reader = (rosbag1 if self.is_ros1 else rosbag2).Reader(self._path)
            self._reader = stack.enter_context(reader)
        except Exception as error:
            self.damage = _cause(error)
            self._survey()
        else:
            self.channels = {_channel(one) for one in reader.connections if one.msgcount}
            self.start, self.end = reader.start_time, reader.end_time - 1

    def records(self, wanted: Collection[Channel]) -> Iterator[Record]:
        """The wanted messages, as far as they can be read."""
        topics = {channel[:2]: channel for channel in wanted}
        read = -1  # ns up to which the index has served
        if self._reader is not None:
            chosen = [one for one in self._reader.connections if _channel(one) in wanted]
            channels = {one.id: _channel(one) for one in chosen}
            try:
                for connection, read, data in self._reader.messages(chosen) if chosen else ():
                    yield channels[connection.id], read, data
                return
            except Exception as error:
                self.damage, self.end = _cause(error), max(read, self.start)
        with suppress(Exception):
            for channel, time, data in salvage(self._path):
                if channel[:2] in topics and time > read:
                    self.end = max(self.end, time)
                    yield topics[channel[:2]], time, data

    def _survey(self) -> None:
        with suppress(Exception):
            for channel, time, _ in salvage(self._path):
                self.start = min(self.start, time) if self.channels else time
                self.end = max(self.end, time)
                self.channels.add(channel)

    def _unzipped(self, path: Path, stack: ExitStack) -> Path:
        copy = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        # Whatever comes before the damage is kept, and is then read as a cut-off file.
        with suppress(EOFError, zstd.ZstdError), zstd.open(path) as packed, copy.open("wb") as file:
            shutil.copyfileobj(packed, file)
        return copy


def is_bag(path: Path) -> bool:
    """Whether a path names a bag, by its form alone."""
    return path.is_dir() or path.name == METADATA or _has_bag_suffix(path)


def files_of(path: Path) -> list[Path]:
    """The files of messages that a path names."""
    paths = path.iterdir() if path.is_dir() else [path]
    found = {one for one in paths if _has_bag_suffix(one) and one.is_file()}
    # Compression that was cut short leaves both forms of a file.
    return sorted(one for one in found if one.with_suffix("") not in found)


def open_files(path: Path, stack: ExitStack) -> tuple[list[BagFile], list[str]]:
    """The files that hold messages, in time order, and notes on those that do not."""
    if path.name == METADATA:
        path = path.parent
    try:
        path.stat()
        files = [BagFile(one, stack) for one in files_of(path)]
    except OSError as error:
        raise RimError(f"cannot read {path}: {error.strerror}") from error
    if not files:
        raise RimError(f"{path} is not a bag: expected a .mcap, .db3 or .bag file, or their folder")
    readable = sorted((file for file in files if file.channels), key=lambda file: file.start)
    broken = [f"{f.name} is corrupt ({f.damage})" for f in files if f.damage and not f.channels]
    if not readable:
        raise RimError(f"cannot read {path}: {broken[0] if broken else 'it has no messages'}")
    return readable, broken + _missing(path / METADATA)


def _missing(metadata: Path) -> list[str]:
    if not metadata.is_file():
        return []
    try:
        listed = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        names = [Path(name).name for name in listed]
    except (RimError, LookupError, TypeError):
        return ["metadata.yaml is corrupt; the files beside it were read without it"]
    return [f"{name} is missing" for name in names if not (metadata.parent / name).exists()]


def _has_bag_suffix(path: Path) -> bool:
    return path.name.removesuffix(".zstd").endswith(_SUFFIXES)


def _channel(connection: Any) -> Channel:
    is_msg = connection.msgdef.format == MessageDefinitionFormat.MSG
    return Channel(connection.topic, connection.msgtype, connection.msgdef.data if is_msg else "")


def _cause(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
