"""Reads bag files from front to back, for those that a power loss left without an index.

rosbags refuses such files. The layouts are those of https://mcap.dev/spec and
https://wiki.ros.org/Bags/Format/2.0. Each reader yields until the data ends or makes no sense.
"""

from __future__ import annotations

import bz2
import io
import shutil
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RECORD_BYTES = 256 * 2**20
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}


class Channel(NamedTuple):
    topic: str
    type: str
    definition: str  # in .msg form, or empty


Record = tuple[Channel, int, bytes]  # with its time in ns, and its serialised message


def salvage(path: Path) -> Iterator[Record]:
    if path.suffix == ".db3":
        yield from _sqlite(path)
        return
    magic, parse = (
        (b"#ROSBAG V2.0\n", _ros1) if path.suffix == ".bag" else (b"\x89MCAP0\r\n", _mcap)
    )
    with path.open("rb") as file:
        if file.read(len(magic)) == magic:
            yield from parse(file, {})


def unpack(data: bytes, compression: bytes) -> bytes:
    """As much as can be decompressed, up to the limit."""
    if compression in (b"", b"none"):
        return data
    return _DECOMPRESSORS[compression]().decompress(data, MAX_RECORD_BYTES)


def _read(file: BinaryIO, size_format: str = "<I", whole: bool = True) -> bytes:
    """A size, and that many bytes."""
    (size,) = struct.unpack(size_format, file.read(struct.calcsize(size_format)))
    data = file.read(min(size, MAX_RECORD_BYTES))
    if whole and len(data) < size:
        raise EOFError
    return data


def _mcap(file: BinaryIO, known: dict[Any, Any]) -> Iterator[Record]:
    while (opcode := file.read(1)) not in (b"", b"\0"):
        record = io.BytesIO(_read(file, "<Q", whole=opcode != b"\x06"))
        if opcode == b"\x03":
            number = record.read(2)
            name, encoding, text = (_read(record).decode() for _ in range(3))
            known["schema", number] = name, text if encoding == "ros2msg" else ""
        elif opcode == b"\x04":
            number, schema = record.read(2), known.get(("schema", record.read(2)), ("", ""))
            known[number] = Channel(_read(record).decode(), *schema)
        elif opcode == b"\x05":
            number, _, time, _ = struct.unpack("<2sIQQ", record.read(22))
            yield known[number], time, record.read()
        elif opcode == b"\x06":
            record.seek(28)
            compression = _read(record)
            yield from _mcap(io.BytesIO(unpack(_read(record, "<Q", False), compression)), known)


def _ros1(file: BinaryIO, known: dict[Any, Any]) -> Iterator[Record]:
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = _fields(_read(file))
        data = _read(file, whole=header[b"op"] != b"\x05")
        if header[b"op"] == b"\x07":
            about = _fields(data)
            kind = about[b"type"].decode().replace("/", "/msg/")
            topic, text = header[b"topic"].decode(), about[b"message_definition"].decode()
            known[header[b"conn"]] = Channel(topic, kind, text)
        elif header[b"op"] == b"\x02":
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield known[header[b"conn"]], seconds * 10**9 + nanoseconds, data
        elif header[b"op"] == b"\x05":
            yield from _ros1(io.BytesIO(unpack(data, header[b"compression"])), known)


def _fields(data: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(data), {}
    while file.tell() < len(data):
        name, _, value = _read(file).partition(b"=")
        fields[name] = value
    return fields


def write_ahead_log(path: Path) -> Path | None:
    """Where SQLite left the newest messages, if it was not closed."""
    log = path.with_name(f"{path.name}-wal")
    return log if log.is_file() and log.stat().st_size else None


def _sqlite(path: Path) -> Iterator[Record]:
    with TemporaryDirectory() as folder:
        uri = f"{path.resolve().as_uri()}?immutable=1"
        if log := write_ahead_log(path):  # reading it changes the files, so use copies
            shutil.copyfile(log, Path(folder, "copy-wal"))
            uri = Path(shutil.copyfile(path, Path(folder, "copy"))).as_uri()
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # lets a short file be opened
            topics = database.execute("SELECT id, name, type FROM topics")
            channels = {number: Channel(name, kind, "") for number, name, kind in topics}
            for number, time, data in database.execute(
                "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
            ):
                yield channels[number], time, data
