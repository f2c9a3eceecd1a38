"""Decodes a bag's messages many at a time, into the objects that rosbags would make.

CDR messages whose strings and sequence lengths agree have every number at the same offset. So
rosbags checks the first of them, and all are read a field at a time, as columns of one array.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from rim_detector.offline.bag_salvage import Channel, Record, unpack, zstd
from rim_detector.offline.bag_types import types_of

MAX_MESSAGE_BYTES = 128 * 2**20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message starts like this
_LITTLE_ENDIAN = b"\0\1"
_ENCAPSULATION = 4  # bytes; offsets are aligned from their end
_CHUNK = 1000, 2**22  # messages and bytes that are decoded together
_FEWEST = 8  # messages for which columns pay
_LARGEST = 4096  # bytes; a longer message is mostly one array, which is quick as it is
_DTYPES = {"byte": "int8", "char": "uint8"}


def decoded(
    records: Iterable[Record], decoders: Mapping[Channel, Decoder]
) -> Iterator[tuple[Channel, int, Any]]:
    """The records, each with its message in place of the bytes, or None if it is malformed."""
    for chunk in _chunks(records):
        waiting = defaultdict(list)
        for channel, _, data in chunk:
            waiting[channel].append(data)
        messages = {channel: decoders[channel].many(data) for channel, data in waiting.items()}
        for channel, time, _ in chunk:
            yield channel, time, next(messages[channel])


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record[2])
        if len(chunk) == _CHUNK[0] or size > _CHUNK[1]:
            yield chunk
            chunk, size = [], 0
    yield chunk


class Decoder:
    """Of one channel. Only the types that are read get parsed, so unknown ones do no harm."""

    def __init__(self, channel: Channel, is_ros1: bool) -> None:
        self._store, self._type, self._is_ros1 = types_of(channel), channel.type, is_ros1

    def one(self, data: bytes) -> Any:
        """None if it is malformed."""
        deserialize = self._store.deserialize_ros1 if self._is_ros1 else self._store.deserialize_cdr
        try:
            if not self._is_ros1 and data[:4] == _ZSTD_MAGIC:
                data = unpack(data, b"zstd")
            return deserialize(data, self._type) if len(data) <= MAX_MESSAGE_BYTES else None
        except (SerdeError, zstd.ZstdError):
            return None

    def many(self, messages: Sequence[bytes]) -> Iterator[Any]:
        """As `one` for each. Those with no layout in common are decoded only when asked for."""
        done: dict[int, Any] = {}
        by_size = defaultdict(list)
        for index, data in enumerate(messages):
            if len(data) <= _LARGEST and not self._is_ros1 and data[:2] == _LITTLE_ENDIAN:
                by_size[len(data)].append(index)
        for size, left in by_size.items():
            while len(left) >= _FEWEST and self.one(messages[left[0]]) is not None:
                table = np.frombuffer(b"".join([messages[index] for index in left]), np.uint8)
                table = table.reshape(-1, size)
                columns = _Columns(self._store, table)
                read = columns.message(self._type)
                alike = (table[:, columns.layout] == table[0, columns.layout]).all(axis=1).tolist()
                done.update(compress(zip(left, read, strict=True), alike))
                left = [index for index in left if index not in done]
                if sum(alike) < len(left) / 4:  # as with text that is new each time
                    break
        return (done.get(index) or self.one(data) for index, data in enumerate(messages))


class _Columns:
    """Walks through a type, and gives each field's values in all rows of `table`.

    The rows are taken to be laid out as the first. Its `layout` tells afterwards which ones are.
    """

    def __init__(self, store: Typestore, table: np.ndarray) -> None:
        self.layout = [*range(_ENCAPSULATION)]  # offsets of the strings and lengths
        self._store, self._table, self._offset = store, table, _ENCAPSULATION

    def message(self, kind: str) -> list[Any]:
        columns = [self._field(*definition) for _, definition in self._store.fielddefs[kind][1]]
        return list(map(self._store.types[kind], *columns))

    def _field(self, node: Nodetype, details: Any) -> list[Any]:
        rows = len(self._table)
        if node == Nodetype.NAME:
            return self.message(details)
        if node == Nodetype.BASE and details[0] == "string":
            return [self._shared(self._length())[:-1].decode()] * rows
        if node == Nodetype.BASE:
            return self._numbers(details[0], 1)[:, 0].tolist()
        (node_within, within), count = details
        count = self._length() if node == Nodetype.SEQUENCE else count
        if node_within == Nodetype.BASE and within[0] != "string":
            return list(self._numbers(within[0], count))
        items = [self._field(node_within, within) for _ in range(count)]
        return list(map(list, zip(*items, strict=True))) if items else [[] for _ in range(rows)]

    def _numbers(self, name: str, count: int) -> np.ndarray:
        dtype = np.dtype(_DTYPES.get(name, name)).newbyteorder("<")
        start = self._take(count * dtype.itemsize, dtype.itemsize if count else 1)
        shape, strides = (len(self._table), count), (self._table.shape[1], dtype.itemsize)
        return np.ndarray(shape, dtype, self._table, start, strides)

    def _length(self) -> int:
        return int.from_bytes(self._shared(4, alignment=4), "little")

    def _shared(self, size: int, alignment: int = 1) -> bytes:
        start = self._take(size, alignment)
        self.layout += range(start, start + size)
        return self._table[0, start : start + size].tobytes()

    def _take(self, size: int, alignment: int) -> int:
        start = self._offset + (_ENCAPSULATION - self._offset) % alignment
        self._offset = start + size
        return start
