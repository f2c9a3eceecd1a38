import json

import pytest

from rim_detector.model.nominal import NominalModel
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Scenario, simulate


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """Two runs that are each too short to calibrate on."""
    paths = [tmp_path_factory.mktemp("bags") / "run" for _ in range(2)]
    for seed, path in enumerate(paths):
        write_bag(path, simulate(Scenario(duration=22, seed=seed)))
    return paths


def test_several_bags_make_one_model(cli, bags, tmp_path):
    output = tmp_path / "new" / "model.yaml"
    status, text, _ = cli("calibrate", *bags, "-o", output)
    assert status == 0
    assert "Forward speed reaches 0.99 of the command" in text

    result = json.loads(cli("calibrate", *bags, "-o", output, "--json")[1])
    model = NominalModel.load(output)
    assert (result["id"], result["model"]) == (model.id, model.content())
    assert {"vx", "wz", "gyro_wz", "loc_vx", "wheel_left_wheel_joint"} <= set(model.residuals)


def test_too_little_motion_is_an_error_even_when_given_twice(cli, bags, tmp_path):
    status, text, message = cli("calibrate", bags[0], bags[0], "-o", tmp_path / "model.yaml")
    assert (status, text) == (1, "")
    assert "needs about half a minute" in message
    assert not list(tmp_path.iterdir())


def test_a_blind_run_is_an_error_and_keeps_the_old_model(cli, bags, tmp_path):
    run, output = simulate(Scenario(duration=45)), tmp_path / "model.yaml"
    run.trace.twist[:] = 0
    write_bag(tmp_path / "stuck", run, topics=["cmd_vel", "odom"])
    cli("calibrate", *bags, "-o", output)
    before = output.read_bytes()
    status, text, message = cli("calibrate", tmp_path / "stuck", "-o", output)
    assert (status, text) == (1, "")
    assert "would be blind: odometry shows no motion" in message
    assert output.read_bytes() == before


def test_settings_choose_the_topics(cli, bags, tmp_path):
    (params := tmp_path / "params.yaml").write_text("topics: {command: /elsewhere}")
    status, _, message = cli("calibrate", *bags, "-o", tmp_path / "model.yaml", "--params", params)
    assert status == 1
    assert "/elsewhere" in message


@pytest.mark.parametrize("name", ["", "metadata.yaml", "metadata.yaml/model.yaml"])
def test_a_bag_is_never_written_over(cli, bags, name):
    before = (bags[0] / "metadata.yaml").read_bytes()
    status, _, message = cli("calibrate", *bags, "-o", bags[0] / name)
    assert status == 1
    assert "write" in message
    assert (bags[0] / "metadata.yaml").read_bytes() == before
