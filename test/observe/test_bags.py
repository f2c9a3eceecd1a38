import json
import shutil
import sqlite3
import struct

import numpy as np
import pytest
from observe import robot
from observe.robot import STORE, settings
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rim_detector.model.calibration import moving_seconds
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import motion_log
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag

NAMES = {"odometry": "/odom", "command": "/cmd_vel"}


def write(path, events, storage="SQLITE3", compression=None, names=NAMES, store=STORE):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for role, message, time in events:
            kind = message.__msgtype__
            if role not in connections:
                connections[role] = writer.add_connection(names[role], kind, typestore=store)
            writer.write(connections[role], round(time * 1e9), store.serialize_cdr(message, kind))
    return next(file for file in path.iterdir() if file.name != "metadata.yaml")


def read(path, settings=Settings()):  # noqa: B008 (frozen)
    with Bag(path, settings) as bag:
        return motion_log(bag, settings), bag.notes


def assert_is_the_run(log, whole=True):
    """But for the rest before the first command."""
    first = np.flatnonzero(robot.run().trace.command.any(axis=1))[0]
    rows = slice(first, None if whole else first + len(log.time))
    np.testing.assert_allclose(log.time, robot.run().time[rows], atol=1e-6)
    np.testing.assert_array_equal(log.twist, robot.run().trace.twist[rows])


@pytest.mark.parametrize("name", ["folder", "bare.mcap", "bare.db3", "ros1.bag"])
def test_every_container(tmp_path, name):
    write_bag(tmp_path / name, robot.run(), topics=["odom", "cmd_vel", "tf"])
    log, notes = read(tmp_path / name)
    assert_is_the_run(log)
    assert np.isfinite(log.channels["loc_vx"]).mean() > 0.9
    assert notes == []


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_compressed(tmp_path, storage, compression):
    write(tmp_path / "bag", robot.events(), storage, compression)
    assert_is_the_run(read(tmp_path / "bag")[0])


def test_split_files_are_read_in_time_order_and_a_missing_one_is_named(tmp_path):
    events, bag = robot.events(), tmp_path / "run"
    write(bag, events[:500])
    shutil.move(write(tmp_path / "b", events[500:1000]), bag / "run_9.db3")
    shutil.move(write(tmp_path / "c", events[1000:]), bag / "run_10.db3")
    assert_is_the_run(read(bag)[0])
    (bag / "run.db3").unlink()
    assert read(bag)[1] == ["run.db3 is missing"]


@pytest.mark.parametrize("kind", ["SQLITE3", "MCAP", "MCAP STORAGE", "MCAP FILE", "ros1"])
def test_a_cut_off_bag_is_read_up_to_its_end(tmp_path, kind):
    if kind == "ros1":
        write_bag(file := tmp_path / "run.bag", robot.run(), topics=["odom", "cmd_vel"])
    else:
        file = write(tmp_path / "bag", robot.events(), *kind.split())
        (tmp_path / "bag" / "metadata.yaml").unlink()
    file.write_bytes(cut := file.read_bytes()[: file.stat().st_size * 6 // 10])
    log, (note,) = read(file if kind == "ros1" else file.parent)
    assert 250 < len(log.time) < 800
    assert_is_the_run(log, whole=False)
    assert "cut off" in note
    assert float(note.split()[-2]) == pytest.approx(log.time[-1], abs=0.11)
    assert file.read_bytes() == cut


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag"])
def test_random_damage_gives_a_result_or_one_error(tmp_path, cli, name):
    write_bag(file := tmp_path / name, robot.run(6.0), topics=["odom", "cmd_vel", "tf", "scan"])
    whole, rng, results = np.fromfile(file, np.uint8), np.random.default_rng(0), 0
    for _ in range(8):
        damaged = whole.copy()
        damaged[rng.integers(len(whole) // 4, len(whole)) :][:40] = rng.integers(256)
        damaged.tofile(file)
        status, output, error = cli("check", file, "--json")
        assert json.loads(output)["state"] if status == 0 else error.count("\n") == 1
        results += status == 0
    assert results > 4


def test_messages_left_in_a_write_ahead_log_are_read(tmp_path):
    file = write(tmp_path / "bag", robot.events())
    database = sqlite3.connect(file, isolation_level=None)
    rows = database.execute("SELECT * FROM messages WHERE id > 1000").fetchall()
    database.execute("DELETE FROM messages WHERE id > 1000")
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; BEGIN")
    database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
    database.execute("COMMIT")
    shutil.copytree(tmp_path / "bag", tmp_path / "after power loss?")
    database.close()
    assert_is_the_run(read(tmp_path / "after power loss?")[0])


def edit(file, *statement):
    with sqlite3.connect(file) as database:
        database.execute(*statement)
    database.close()


def test_unknown_types_and_undecodable_messages_do_no_harm(tmp_path, cli):
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg("float32[] amps", "acme/msg/Motors"))
    motors = store.types["acme/msg/Motors"](np.ones(2, np.float32))
    events = robot.merged(robot.events(), [("motors", motors, robot.START + 1)])
    file = write(tmp_path / "bag", events, names={**NAMES, "motors": "/motors"}, store=store)
    extra = settings(observe__extras=["amps=motors:amps[1]"])
    with Bag(file, extra) as bag:
        assert [(role, time) for role, _, time in bag.messages(["amps"])] == [("amps", 1.0)]

    edit(file, "DELETE FROM message_definitions")
    edit(file, "UPDATE messages SET data = substr(data, 1, 30) WHERE id = 100")
    assert len(read(file)[1]) == 1
    undefined, undecodable = read(file, extra)[1]
    assert undefined == "the bag does not define acme/msg/Motors, the type of /motors"
    assert "1 messages" in undecodable


def test_ackermann_commands_need_no_definition(tmp_path):
    file = write(tmp_path / "bag", robot.events())
    drive = b"\0\1\0\0" + struct.pack("<iII4s5f", 1, 0, 4, b"car", 0.5, 0, 2.0, 0, 0)
    kind = "ackermann_msgs/msg/AckermannDriveStamped"
    edit(file, "UPDATE topics SET type = ? WHERE name = '/cmd_vel'", [kind])
    edit(file, "UPDATE messages SET data = ? WHERE length(data) < 100", [drive])
    log, _ = read(file, settings(observe__wheelbase=1))
    np.testing.assert_allclose(log.command[-1], [2, 0, 2 * np.tan(0.5)])


def test_only_so_much_motion_is_kept(tmp_path):
    write(tmp_path / "bag", robot.events())
    with Bag(tmp_path / "bag", Settings()) as bag:
        log = motion_log(bag, Settings(), seconds=10)
    assert moving_seconds(log) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent", None, "No such file"),
        ("notes.txt", b"hello", "is not a bag"),
        *[(f"a.{kind}", b"junk" * 999, "corrupt") for kind in ("mcap", "db3", "bag", "db3.zstd")],
        ("a.mcap", b"\x89MCAP0\r\n\x06" + b"\xff" * 99, "corrupt"),
        ("a.mcap", b"", "corrupt"),
    ],
)
def test_a_missing_or_corrupt_bag_is_one_clear_error(tmp_path, cli, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    status, output, error = cli("check", tmp_path / name)
    assert (status, output, error.count("\n")) == (1, "", 1)
    assert name in error
    assert message in error


def test_a_bag_with_no_commands_is_one_clear_error(tmp_path, cli):
    write(tmp_path / "bag", robot.without(robot.events(), "command"))
    status, _, error = cli("check", tmp_path / "bag")
    assert (status, error.count("\n")) == (1, 1)
    assert "no command topic of type Twist or TwistStamped" in error


def test_check_reports_topics_rates_latency_and_state(tmp_path, cli):
    write_bag(tmp_path / "bag", robot.run())
    result = json.loads(cli("check", tmp_path / "bag", "--json")[1])
    assert (result["state"], result["frame"]) == ("watching", "map")
    assert result["absent"] == ["tf_static", "pause"]
    assert result["topics"]["odometry"]["rate"] == pytest.approx(20)
    assert result["latency"] == pytest.approx(0.12, abs=0.06)
    assert result["problems"] == []
    text = cli("check", tmp_path / "bag")[1]
    assert all(topic["name"] in text for topic in result["topics"].values())


def test_a_short_bag_is_calibrating_unless_a_model_is_given(tmp_path, cli):
    write(tmp_path / "bag", robot.events()[:400])
    robot.model().save(tmp_path / "model.yaml")
    assert "calibrating (too little motion" in cli("check", tmp_path / "bag")[1]
    assert "watching" in cli("check", tmp_path / "bag", "--model", tmp_path / "model.yaml")[1]


@pytest.mark.parametrize(
    "name", ["tb3-loop-a", "tb3-loop-b", "tb3-slow-commands", "tb3-dwa", "neato-square.bag"]
)
def test_real_robots_can_be_watched(data, cli, name):
    result = json.loads(cli("check", data / name, "--json")[1])
    assert result["state"] == "watching"
    assert result["topics"]["odometry"]["name"] == "/odom"
    assert result["evidence"] > 0.75 * result["topics"]["odometry"]["messages"]


def test_a_real_echoing_robot_is_blind(data, cli):
    text = cli("check", data / "raspimouse.bag")[1]
    for finding in ("blind", "echoes the command", "15 s ahead", "dropouts"):
        assert finding in text
