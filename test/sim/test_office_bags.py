"""A run's bag, read back by the product, tells what the run's arrays tell."""

import json

import numpy as np
import pytest

from rim_detector.model.calibration import calibrate
from rim_detector.observations import Observations
from rim_detector.observe.observer import Observer
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import motion_log, observe_bag
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate


@pytest.fixture(scope="module")
def model():
    return calibrate([simulate(Scenario(120, seed=1)).motion_log(channels=True)])


def test_both_routes_give_the_same_observations(tmp_path, model):
    run = simulate(Scenario(40, faults=["corridor"]))
    write_bag(tmp_path / "run", run)
    with Bag(tmp_path / "run", Settings()) as bag:
        read = Observations.concatenate(list(observe_bag(bag, Observer(Settings(), model))))
    direct = observations(run, model)

    # The direct route makes the paper's 100 features, and the IMU's are not among those.
    assert (*direct.schema.features, "pitch", "vibration") == read.schema.features
    assert direct.schema.residuals == read.schema.residuals
    assert (direct.valid == read.valid).mean() > 0.98
    assert np.quantile(abs(direct.residual - read.residual), 0.9, axis=0).max() < 0.002
    gaps = np.nanquantile(abs(direct.context - read.context[:, :100]), 0.9, axis=0)
    assert gaps[:11].max() < 1e-4
    assert gaps[11:].max() < 0.1  # depth and rays have noise of their own


@pytest.mark.parametrize("features", [7, 15, 30, 100])
def test_the_papers_contexts(model, features):
    rows = observations(simulate(Scenario(110)), model, features)
    assert len(rows.well_formed()) == 2200
    assert rows.context.shape[1] == features
    assert np.isfinite(rows.context[20:]).all()


@pytest.mark.parametrize("name", ["folder", "run.mcap", "run.db3", "run.bag"])
def test_every_kind_of_bag_reads_back(cli, tmp_path, name):
    status, out, _ = cli(
        "simulate", "-o", tmp_path / name, "--duration", 5, "--fault", "weak_turns::2:3", "--json"
    )
    assert status == 0
    assert json.loads(out)["faults"] == {"weak_turns": [[2, 2.95]]}
    assert [path.name for path in tmp_path.iterdir()] == [name]
    with Bag(tmp_path / name, Settings()) as bag:
        log = motion_log(bag, Settings())
        assert {"scan", "depth", "tf", "map", "battery", "path"} <= set(bag.topics)
    run = simulate(Scenario(5, faults=[Fault("weak_turns", start=2, end=3)]))
    np.testing.assert_allclose(log.twist[-50:], run.trace.twist[-50:])


def test_nothing_is_overwritten(cli, tmp_path):
    (tmp_path / "run.mcap").write_text("precious")
    status, _, message = cli("simulate", "-o", tmp_path / "run.mcap")
    assert (status, (tmp_path / "run.mcap").read_text()) == (1, "precious")
    assert "exists already" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "gremlin"], "choose from corridor"),
        (["--fault", "corridor:big"], "expected NAME"),
        (["--fault", "corridor:5"], "from 0 to 1"),
        (["--fault", "corridor::9:3"], "start before"),
        (["--storage", "sqlite3"], "must end in .db3"),
    ],
)
def test_bad_options_give_one_message(cli, tmp_path, options, cause):
    status, _, message = cli("simulate", "-o", tmp_path / "run.mcap", *options)
    assert status == 1 and cause in message
    assert not any(tmp_path.iterdir())
