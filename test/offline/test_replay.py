import json

import numpy as np
import pytest

from rim_detector.cli.replay import _robot
from rim_detector.sim.bag import START, write_bag
from rim_detector.sim.office import Scenario, simulate
from scenarios import recordings
from scenarios.scoring import f1


def replayed(cli, *arguments):
    status, out, err = cli("replay", *arguments, "--json")
    assert status == 0, err
    return json.loads(out), err


def test_replay_finds_the_corridor_with_no_model(cli, tmp_path):
    run = simulate(Scenario(duration=120, seed=3, faults=("corridor",)))
    write_bag(tmp_path / "run", run)
    result, err = replayed(cli, tmp_path / "run", "--report", tmp_path / "page.html")
    (rim,) = result["rims"]
    assert (result["state"], rim["features"], rim["frame_id"]) == ("watching", ["x", "y"], "map")
    assert (result["robot"], result["start"], len(result["maps"])) == (None, START, 1)
    assert result["end"] == pytest.approx(START + 120, abs=0.1) and ":" not in result["maps"][0]
    assert rim["shift"]["wz"] > 0.04
    assert rim["p_value"] < 1e-6
    assert rim["cause"] == "encoder"
    assert rim["description"].startswith("the left encoder reads 5% low within")
    inside = np.any([(a <= run.time) & (run.time <= b) for a, b in rim["spans"]], axis=0)
    assert f1(run.truth["corridor"], inside) > 0.95
    assert len(rim["spans"]) == len(run.spans("corridor"))
    assert "calibrated on this bag itself" in err
    page = (tmp_path / "page.html").read_text()
    assert rim["description"] in page and "left wheel" in rim["advice"] and rim["advice"] in page


def test_a_robot_is_named_by_the_namespace_that_its_sensors_share():
    assert _robot({"odometry": "/a200/platform/odom", "imu": "/a200/sensors/imu"}) == "a200"
    assert _robot({"odometry": "/diff_cont/odom", "scan": "/scan"}) is None
    assert _robot({"odometry": "/diff_cont/odom", "command": "/diff_cont/cmd_vel"}) is None


def test_a_short_bag_ends_as_calibrating(cli, tmp_path):
    write_bag(tmp_path / "run", simulate(Scenario(duration=15)))
    status, out, _ = cli("replay", tmp_path / "run")
    assert (status, out.split(":")[0]) == (0, "Calibrating")
    assert "half minute" in out


def test_bad_input_gives_one_line(cli, tmp_path):
    (tmp_path / "junk.mcap").write_bytes(b"not a bag" * 100)
    (tmp_path / "params.yaml").write_text("detect: {min_shfit: 0.1}")
    write_bag(tmp_path / "mute", simulate(Scenario(duration=5)), topics=["odom"])
    for arguments, words in [
        (["missing"], "missing"),
        ([tmp_path / "junk.mcap"], "junk.mcap"),
        ([tmp_path / "mute"], "command"),
        ([tmp_path / "mute", "--params", tmp_path / "params.yaml"], "detect.min_shift?"),
        ([tmp_path / "mute", "--model", tmp_path / "params.yaml"], "not a rim_detector"),
    ]:
        status, out, err = cli("replay", *arguments)
        assert (status, out, len(err.splitlines())) == (1, "", 1)
        assert words in err


# Early in lap a, too low a speed limit with too high a gain fits the slowed bag as well.
@pytest.mark.parametrize(("laps", "along"), [("ab", 0.15), ("ba", 0.5)])
def test_a_real_lap_is_healthy_until_a_fault_is_injected(cli, data, tmp_path, laps, along):
    lap, other = (data / f"tb3-loop-{letter}" for letter in laps)
    model = tmp_path / "model.yaml"
    assert cli("calibrate", other, "-o", model)[0] == 0
    result, _ = replayed(cli, lap, "--model", model)
    assert (result["state"], result["rims"], result["faults"]) == ("watching", [], [])

    score = recordings.inject(lap, tmp_path / "slow", 0.1, along)
    result, _ = replayed(cli, tmp_path / "slow", "--model", model)
    (rim,) = result["rims"]
    assert rim["features"] == ["x", "y"] and not result["faults"]
    assert score(rim["spans"]) >= 0.9


def test_no_other_recording_has_a_rim(cli, data, tmp_path):
    runs = [tmp_path / "normal_plan", tmp_path / "normal_plan_1"]
    for run in runs:
        recordings.table_to_bag(data / "kairos-motion" / f"{run.name}.csv", run)
        assert cli("calibrate", run, "-o", run.with_suffix(".yaml"))[0] == 0
    cases = [(run, "--model", other.with_suffix(".yaml")) for run, other in (runs, runs[::-1])]
    cases += [(data / name,) for name in ("tb3-dwa", "tb3-slow-commands", "neato-square.bag")]
    for arguments in cases:
        result, _ = replayed(cli, *arguments)
        assert (result["state"], result["rims"], result["faults"]) == ("watching", [], [])
    assert replayed(cli, data / "raspimouse.bag")[0]["state"] == "blind"
