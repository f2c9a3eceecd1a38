"""Decoding in columns gives what rosbags gives, message by message."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from observe import robot
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rim_detector.offline.bag_decoding import Decoder
from rim_detector.offline.bag_salvage import Channel
from rim_detector.sim.messages import TOPICS, messages

KIND = "test/msg/Odd"
DEFINITION = f"""bool a\nbyte b\nchar c\nfloat64[] d\nint16 e\nstring[] f\nInner[] g\nuint8[3] h
float32 i\nInner[2] j\nuint64 k\nint32 K=3\n{"=" * 80}
MSG: test/Inner\nuint8 a\nstring b\nint64 c"""


def plain(value):
    if is_dataclass(value):
        return type(value), [plain(getattr(value, one.name)) for one in fields(value)]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tobytes()
    return [*map(plain, value)] if isinstance(value, list) else repr(value)


def assert_same(decoder, data):
    expected = [plain(decoder.one(one)) for one in data]
    assert [*map(plain, decoder.many(data))] == expected
    return expected


def odd(seed, little_endian=True):
    store, random = get_typestore(Stores.EMPTY), np.random.default_rng(seed)
    store.register(get_types_from_msg(DEFINITION, KIND))

    def one(texts, count):
        number, inner = random.integers(-99, 99, 4).tolist(), store.types["test/msg/Inner"]
        inners = [inner(1, text, number[0]) for text in texts]
        start = number[0] > 0, number[1] % 99, 200, random.normal(size=count), number[2], texts
        end = random.integers(255, size=3, dtype="u1"), 0.1, inners[:1] * 2, 2**63 + 1
        message = store.types[KIND](*start, inners[1:], *end)
        return bytes(store.serialize_cdr(message, KIND, little_endian=little_endian))

    shapes = [(["a"], 0), (["b"], 0), (["", "ü"], 1), (["ab", ""], 1), (["abcd", "e", "f"], 3)]
    return [one(*shapes[index]) for index in random.integers(len(shapes), size=200)]


@pytest.mark.parametrize("little_endian", [True, False])
def test_every_kind_of_field_in_mixed_layouts(little_endian):
    decoder = Decoder(Channel("/odd", KIND, DEFINITION), is_ros1=False)
    assert "None" not in assert_same(decoder, odd(0, little_endian))


def test_damage_anywhere_is_found_or_read_alike():
    data, random = [*map(bytearray, odd(1) * 4)], np.random.default_rng(1)
    for one in data[100::2]:
        one[random.integers(len(one))] = random.integers(256)
    decoder = Decoder(Channel("/odd", KIND, DEFINITION), is_ros1=False)
    assert 20 < assert_same(decoder, [*map(bytes, data), b"", b"\0\1"]).count("None") < 350


def test_a_robots_messages_and_that_most_go_by_columns(monkeypatch):
    data = {topic: [] for topic in TOPICS}
    for time, topic, message in messages(robot.run(), robot.STORE.types, list(TOPICS), 0):
        if time > 8:
            break
        data[topic].append(bytes(robot.STORE.serialize_cdr(message, TOPICS[topic])))
    decoders = {topic: Decoder(Channel(topic, kind, ""), False) for topic, kind in TOPICS.items()}
    for topic, decoder in decoders.items():
        assert "None" not in assert_same(decoder, data[topic])
    calls = []
    monkeypatch.setattr(Decoder, "one", lambda self, one: calls.append(one) or True)
    assert len([*decoders["odom"].many(data["odom"])]) > 100 and len(calls) == 1
