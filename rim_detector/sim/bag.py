"""A run as a bag."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.typesys import Stores, get_typestore
from tqdm import tqdm

from rim_detector.errors import RimError
from rim_detector.sim.messages import LATCHED, TOPICS, messages
from rim_detector.sim.run import Run

START = 1_700_000_000  # s; the time of every bag's first message
_SUFFIXES = {".mcap": "mcap", ".db3": "sqlite3", ".bag": "ros1"}


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise RimError(f"{path} exists already; choose another name")


def write_bag(
    path: Path | str, run: Run, storage: str | None = None, topics: Iterable[str] = TOPICS
) -> None:
    """Write a new bag, whole or not at all. `storage` is mcap, sqlite3 or ros1.

    A name that ends in .mcap, .db3 or .bag is a single file of that kind. Any other is a ROS 2
    bag's folder, in MCAP unless told otherwise.
    """
    path, topics = Path(path), list(topics)
    implied = _SUFFIXES.get(path.suffix)
    storage = storage or implied or "mcap"
    if storage != implied and (implied or storage == "ros1"):
        suffix = next(suffix for suffix, kind in _SUFFIXES.items() if kind == storage)
        raise RimError(f"{path}: the name of a {storage} file must end in {suffix}")
    require_new(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            draft = Path(folder) / path.name
            if storage == "ros1":
                _write_ros1(draft, run, topics)
            else:
                _write_ros2(draft, run, topics, storage)
                if implied:
                    (draft,) = (file for file in draft.iterdir() if file.suffix == path.suffix)
            require_new(path)
            draft.rename(path)
    except OSError as error:
        raise RimError(f"cannot write {path}: {error.strerror}") from error


def _serialised(run: Run, topics: list[str], store: Any) -> Iterator[tuple[str, int, Any]]:
    """Topic, nanoseconds and CDR bytes, with a progress bar."""
    with tqdm(total=int(run.time[-1]), unit="s", disable=None, leave=False) as progress:
        for time, topic, message in messages(run, store.types, topics, START):
            progress.update(int(time) - progress.n)
            data = store.serialize_cdr(message, TOPICS[topic])
            yield topic, START * 10**9 + round(time * 1e9), data


def _write_ros2(path: Path, run: Run, topics: list[str], storage: str) -> None:
    store = get_typestore(Stores.ROS2_HUMBLE)
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    if storage == "mcap":
        writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {
            topic: writer.add_connection(
                f"/{topic}", TOPICS[topic], typestore=store, offered_qos_profiles=[_qos(topic)]
            )
            for topic in topics
        }
        for topic, time, data in _serialised(run, topics, store):
            writer.write(connections[topic], time, data)


def _write_ros1(path: Path, run: Run, topics: list[str]) -> None:
    store, noetic = get_typestore(Stores.ROS2_HUMBLE), get_typestore(Stores.ROS1_NOETIC)
    noetic.register({TOPICS["tf"]: store.fielddefs[TOPICS["tf"]]})
    writer = rosbag1.Writer(path)
    writer.set_compression(writer.CompressionFormat.LZ4)
    with writer:
        connections = {
            topic: writer.add_connection(
                f"/{topic}", TOPICS[topic], typestore=noetic, latching=int(topic in LATCHED)
            )
            for topic in topics
        }
        for topic, time, data in _serialised(run, topics, store):
            writer.write(connections[topic], time, store.cdr_to_ros1(data, TOPICS[topic]))


def _qos(topic: str) -> Qos:
    """What `ros2 bag play` will offer."""
    unset = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=10,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if topic in LATCHED else QosDurability.VOLATILE,
        deadline=unset,
        lifespan=unset,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )
