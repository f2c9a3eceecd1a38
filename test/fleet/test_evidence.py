from dataclasses import replace

import numpy as np
import pytest

from rim_detector.errors import RimError
from rim_detector.fault import StandingFault
from rim_detector.fleet import evidence
from rim_detector.fleet.evidence import Reducer, read, write
from rim_detector.model.calibration import calibrate
from rim_detector.observations import State, Status
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Scenario, simulate

arrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
WATCHING, NOON = Status(State.WATCHING, "watching"), 1.7e9


@pytest.fixture(scope="module")
def observed():
    run = simulate(Scenario(duration=600, seed=1))
    model = calibrate([run.until(90).motion_log(channels=True)])
    return observations(run, model, features=30), model


def reduced(batches, model, status=WATCHING):
    reducer = Reducer("run", NOON)
    for batch in batches:
        reducer.add(batch, model)
    return reducer.take(status)


def test_the_blocks_do_not_depend_on_the_batches(observed):
    rows, model = observed
    (whole,) = reduced([rows[:1000]], model).segments
    (pieces,) = reduced((rows[at : at + 8] for at in range(0, 1000, 8)), model).segments
    for name, array in whole.blocks.arrays().items():
        np.testing.assert_allclose(getattr(pieces.blocks, name), array, rtol=1e-9, atol=1e-12)


def test_a_robot_hour_takes_under_a_megabyte_and_comes_back(observed, tmp_path):
    fault = StandingFault("latency", "late", "Look.")
    before = reduced([observed[0]], observed[1], replace(WATCHING, faults=(fault,)))
    write(path := tmp_path / "run.parquet", before)
    after = read(path)
    assert 6 * path.stat().st_size < 1e6
    assert (after.run, after.start, after.status) == ("run", NOON, before.status)
    (old,), (new,) = before.segments, after.segments
    assert new.model == old.model == observed[1] and new.site == ("office", "map")
    assert "battery_voltage" in new.schema.features and "ray_00" not in new.schema.features
    for name, array in old.blocks.arrays().items():
        exact = {"rtol": 0, "atol": 0.01} if name in ("time", "context") else {"rtol": 0.04}
        np.testing.assert_allclose(getattr(new.blocks, name), array, **exact)


def test_another_map_begins_a_segment_and_a_growing_one_does_not(observed, tmp_path):
    rows, model = observed
    frames = [("a", 0), ("a, larger", 0), ("b", 1), ("", 2)]
    batches = [
        replace(rows[i * 500 :][:500], schema=replace(rows.schema, map_id=name, frame_epoch=epoch))
        for i, (name, epoch) in enumerate(frames)
    ]
    write(tmp_path / "run", reduced(batches, model))
    sites = [one.site for one in read(tmp_path / "run").segments]
    assert sites == [("a, larger", "map"), ("b", "map"), None]


def test_a_run_that_saw_nothing_keeps_its_reason(tmp_path):
    write(tmp_path / "run", reduced([], None, blind := Status(State.BLIND, "no odometry")))
    assert read(tmp_path / "run").status == blind


def test_a_bad_file_gets_one_error(observed, tmp_path, monkeypatch):
    write(path := tmp_path / "run", run := reduced([observed[0]], observed[1]))
    whole = path.read_bytes()
    for content in (b"", whole[:-100], whole[:5000] + bytes(50) + whole[5050:]):
        path.write_bytes(content)
        with pytest.raises(RimError, match="is damaged"):
            read(path)
    parquet.write_table(arrow.table({"time": [1.0]}), path)
    with pytest.raises(RimError, match="is not rim_detector's evidence"):
        read(path)
    with pytest.raises(RimError, match="cannot read"):
        read(tmp_path / "absent")
    with monkeypatch.context() as later:
        later.setattr(evidence, "VERSION", 2)
        write(path, run)
    with pytest.raises(RimError, match="version 2; this release reads version 1"):
        read(path)
