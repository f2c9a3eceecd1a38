"""The evidence that a live node keeps."""

from dataclasses import replace

import numpy as np
import pytest
from observe import robot

from rim_detector.fleet import keeper
from rim_detector.fleet.evidence import Reducer, read, write
from rim_detector.fleet.keeper import EvidenceKeeper
from rim_detector.fleet.overlaps import without_overlaps
from rim_detector.observations import State, Status
from rim_detector.sim.observed import observations

pytest.importorskip("pyarrow")
WATCHING, NOON = Status(State.WATCHING, "watching"), 1.8e9


@pytest.fixture(scope="module")
def rows():
    return observations(robot.run(300.0, seed=2), robot.model())


def feed(kept, rows, status=WATCHING, origin=NOON):
    for at in range(0, len(rows), 50):
        kept.add(rows[at : at + 50], robot.model(), status, origin)
        if kept._job:
            kept._job.result()  # as in real time
    return kept


def files(folder):
    return sorted(folder.glob("*.parquet"))


def times(*runs):
    return np.concatenate([segment.blocks.time for run in runs for segment in run.segments])


def as_a_bag(rows):
    reducer = Reducer("bag", NOON)
    reducer.add(rows, robot.model())
    return reducer.take(WATCHING)


def test_a_kill_loses_a_minute_and_a_stop_nothing(rows, tmp_path):
    kept = feed(EvidenceKeeper(tmp_path, 1e6), rows)
    (path,) = files(tmp_path)
    assert 300 - keeper.SAVE_PERIOD - 3 < read(path).end - NOON < 300 - 3
    kept.close()
    live = read(path)
    assert (live.status, live.segments[0].model.id) == (WATCHING, robot.model().id)
    np.testing.assert_allclose(times(live) - NOON, times(as_a_bag(rows)) - NOON, atol=0.004)


def test_the_oldest_of_its_own_files_make_room(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(keeper, "PIECE", 30.0)
    (tmp_path / "other.parquet").write_bytes(bytes(10**5))
    feed(EvidenceKeeper(tmp_path, 6e4), rows).close()
    *own, other = files(tmp_path)
    assert other.exists() and 3e4 < sum(path.stat().st_size for path in own) <= 6e4
    assert read(own[0]).start > NOON + 30 and read(own[-1]).end > NOON + 299


def test_a_parked_robot_writes_nothing_and_a_blind_one_says_so(rows, tmp_path):
    unseen = replace(rows, valid=rows.valid & False, events=rows.events * np.nan)
    blind = Status(State.BLIND, "why")
    feed(EvidenceKeeper(tmp_path, 1e6), replace(unseen, context=0 * rows.context), blind).close()
    assert not files(tmp_path)
    feed(EvidenceKeeper(tmp_path, 1e6), unseen, blind).close()
    assert [read(path).status for path in files(tmp_path)] == [blind]


def test_trouble_with_the_disk_is_told_and_made_up_for(rows, tmp_path):
    (folder := tmp_path / "evidence").write_text("in the way")
    kept = feed(EvidenceKeeper(folder, 1e6), rows[:1500])
    assert kept.problems[0].startswith("evidence not kept: cannot write")
    folder.unlink()
    feed(kept, rows[1500:]).close()
    assert not kept.problems and len(times(*map(read, files(folder)))) == len(times(as_a_bag(rows)))
    assert "too small" in feed(EvidenceKeeper(folder, 10), rows[:1500]).problems[0]


def test_what_a_bag_has_too_is_cut_out(rows, tmp_path):
    feed(EvidenceKeeper(tmp_path, 1e6), rows).close()
    (live,), bag = files(tmp_path), tmp_path / "bag.parquet"
    write(bag, as_a_bag(rows[(rows.time >= 100) & (rows.time < 200)]))
    (first, *rest), skipped = without_overlaps(("ada", dict.fromkeys([live, bag])))
    assert (first, len(rest), skipped) == (bag, 2, [])
    np.testing.assert_array_equal(np.sort(times(read(bag), *rest)), times(read(live)))
    write(bag, as_a_bag(rows))
    runs, (left_out,) = without_overlaps(("ada", dict.fromkeys([live, bag])))
    assert runs == [bag] and "is of the same drive as" in left_out.reason
