"""Standing faults in the commands and the report."""

import json

import pytest

from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Fault, Scenario, simulate

TOPICS = ("cmd_vel", "odom", "tf", "imu", "joint_states")


def bag(path, *faults, topics=TOPICS):
    write_bag(path, simulate(Scenario(70, 2, faults, rate=10)), topics=topics)
    return path


def test_a_fault_is_in_every_output_until_it_is_accepted(cli, tmp_path):
    run, model = bag(tmp_path / "run", Fault("wheel_separation", 0.176)), tmp_path / "model.yaml"
    assert "Fault (wheel_separation)" in cli("calibrate", run, "-o", model)[1]

    page = tmp_path / "page.html"
    result = json.loads(cli("replay", run, "--model", model, "--report", page, "--json")[1])
    (fault,) = result["faults"]
    assert list(fault) == ["cause", "description", "advice", "fix"]
    assert list(fault["fix"].values()) == pytest.approx([1.176, 1, 1], abs=0.015)
    assert result["rims"] == [] and result["reason"].startswith("1 standing fault")
    assert 'id="verdict" class="found"' in page.read_text()
    assert "wheel_separation_multiplier" in page.read_text()

    (tmp_path / "params.yaml").write_text("observe: {accepted_faults: [wheel_separation]}")
    _, out, err = cli("replay", run, "--params", tmp_path / "params.yaml")
    assert out.startswith("Watching: no RIM") and "Accepted (wheel_separation)" in err

    (tmp_path / "params.yaml").write_text("observe: {accepted_faults: [wheels]}")
    status, _, err = cli("replay", run, "--params", tmp_path / "params.yaml")
    assert status == 1 and "must be one of wheel_radius" in err


def test_check_tells_the_bags_latency_from_the_models(cli, tmp_path):
    cli("calibrate", bag(tmp_path / "healthy", topics=TOPICS[:2]), "-o", tmp_path / "model.yaml")
    late = bag(tmp_path / "late", Fault("latency", 0.2), topics=TOPICS[:2])
    out = cli("check", late, "--model", tmp_path / "model.yaml")[1]
    (words,) = (line.split() for line in out.splitlines() if line.startswith("Latency:"))
    assert float(words[1]) - float(words[3]) == pytest.approx(0.2, abs=0.06)
    assert "with 1 standing fault" in out and "Fault (latency): latency rose from" in out


def test_calibrate_names_a_reversed_encoder(cli, tmp_path):
    run = bag(tmp_path / "run", "encoder_reversed")
    status, _, err = cli("calibrate", run, "-o", tmp_path / "model.yaml")
    assert status == 1 and "Fault (encoder_reversed): the left encoder counts backwards" in err
