"""`rim-detector behavior` on tables and bags."""

import json

import numpy as np
import pytest

from rim_detector import storage
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Fault, Scenario, simulate
from scenarios.behavior_runs import columns


@pytest.fixture
def behavior(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status, out, message = cli("behavior", *arguments, "--json")
        assert status == 0, message
        return json.loads(out)

    return run


def write(name, table):
    rows = np.column_stack(list(table.values()))
    np.savetxt(name, rows, delimiter=",", header=",".join(table), comments="")


def pump(seed, count=1500, wear=0.0):
    """A machine that is no robot. It rests and works in turns, and wears in its second half."""
    rng, row = np.random.default_rng(seed), np.arange(count)
    working = row // 60 % 2
    current = 1 + working * (4 + wear * (row > count / 2)) + rng.normal(0, 0.3, count)
    current[rng.random(count) < 0.1] = np.nan
    flow = 2 * working + rng.normal(0, 0.2, count)
    return {"seq": 1e4 * seed + row, "<b>amps": current, "flow": flow, "mode": seed + 0.0 * row}


def test_a_table_with_gaps_constants_a_counter_and_no_time(behavior, tmp_path):
    for name, table in {"a": pump(0), "b": pump(1), "worn": pump(2, wear=1.0)}.items():
        write(f"{name}.csv", table)
    learned = behavior("learn", "a.csv", "-o", "model.yaml")
    assert learned["features"] == ["<b>amps", "flow"]
    assert "change(seq), mode" in learned["notes"][-1]
    assert not behavior("compare", "model.yaml", "b.csv")["anomalous"]
    assert behavior("score", "model.yaml", "b.csv")["alarms"] == []

    compared = behavior("compare", "model.yaml", "worn.csv", "--report", "page.html")
    assert compared["anomalous"]
    assert "<b>amps is higher" in compared["differences"][0]["text"]
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;amps is higher" in page and "<b>amps" not in page
    scored = behavior("score", "model.yaml", "worn.csv")
    assert scored["time_unit"] == "row" and 750 < scored["alarms"][0]["start"] < 900
    assert scored["alarms"][0]["shares"]["<b>amps"] > 0.9


def test_poses_become_steps_so_another_place_is_not_anomalous(behavior):
    for name, seed, offset in (("a.csv", 1, 0), ("b.csv", 2, 500)):
        x, y, yaw = simulate(Scenario(400, seed)).trace.pose[::4].T
        write(name, {"X": x + offset, "Y": y, "Yaw": (yaw + offset) % (2 * np.pi)})
    assert behavior("learn", "a.csv", "-o", "m")["features"] == ["step(X, Y)", "turn(Yaw)"]
    assert not behavior("compare", "m", "b.csv")["anomalous"]


def test_bags_and_tables_of_motion_agree(behavior):
    nominal = simulate(Scenario(300, seed=1))
    write("nominal.csv", {"t": nominal.time, **columns(nominal)})
    behavior("learn", "nominal.csv", "-o", "m")
    faulty = simulate(Scenario(90, seed=2, faults=[Fault("dragging_wheel", start=50)]))
    write("faulty.csv", {"t": faulty.time + 1e9, **columns(faulty)})
    write_bag("faulty", faulty, topics=["odom", "cmd_vel"])
    (table,), (bag,) = (behavior("score", "m", run)["alarms"] for run in ("faulty.csv", "faulty"))
    assert 50 < bag["start"] < 65
    assert bag["start"] == pytest.approx(table["start"], abs=1)
    assert bag["peak"] == pytest.approx(table["peak"], rel=0.1)


def test_a_bags_context_can_be_watched(behavior):
    write_bag("run", simulate(Scenario(40)), topics=["odom", "cmd_vel", "battery_state"])
    chosen = ["battery_voltage", "wz_error"]
    assert behavior("learn", "run", "-o", "m", "--features", *chosen)["features"] == chosen
    assert not behavior("compare", "m", "run")["anomalous"]


def test_the_shortest_runs_give_a_finite_model(behavior):
    for index in range(3):
        write(f"{index}.csv", {"flow": pump(index, 24)["flow"][: 1 if index == 1 else None]})
    write("3.csv", {"flow": np.array([0.0, np.inf, 1e300, 0.1])})
    assert behavior("learn", "0.csv", "1.csv", "2.csv", "3.csv", "-o", "m")["window"] == 10
    assert 0 <= behavior("compare", "m", "0.csv")["distance"] < 0.2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["learn", "short.csv", "-o", "new"], "too few"),
        (["learn", "flat.csv", "-o", "new"], "constant"),
        (["learn", "a.csv", "flat.csv", "-o", "new"], "no column of numbers called"),
        (["learn", "a.csv", "-o", "new", "--features", "heat"], "'heat'"),
        (["learn", "a.csv", "-o", "a.csv"], "will not write over"),
        (["learn", "absent.csv", "-o", "new"], "absent.csv"),
        (["score", "m", "short.csv"], "the model needs 100"),
        (["score", "a.csv", "a.csv"], "not a rim_detector behavior file"),
        (["compare", "m", "a.csv", "--report", "a.csv"], "over its input"),
    ],
)
def test_bad_input_gives_one_message(behavior, cli, tmp_path, arguments, cause):
    write("a.csv", pump(0))
    write("short.csv", pump(0, 20))
    write("flat.csv", {"level": np.full(200, 0.1)})
    behavior("learn", "a.csv", "-o", "m")
    before = (tmp_path / "a.csv").read_bytes()
    status, _, message = cli("behavior", *arguments)
    assert status == 1 and cause in message
    assert (tmp_path / "a.csv").read_bytes() == before and not (tmp_path / "new").exists()


def test_a_damaged_model_is_refused(behavior, cli, tmp_path):
    write("a.csv", pump(0))
    behavior("learn", "a.csv", "-o", "m")
    content = storage.load(tmp_path / "m", "behavior", 1)
    for name, good in content.items():
        for bad in (None, "text", [], [[1]], [float("nan")] * np.size(good)):
            storage.save(tmp_path / "bad", "behavior", 1, {**content, name: bad})
            status, _, message = cli("behavior", "score", "bad", "a.csv")
            assert status == 1 and "damaged" in message


@pytest.mark.parametrize("trained", [0, 1])
def test_real_anomalous_runs_stand_out(behavior, data, trained):
    folder = data / "kairos-behavior"
    behavior("learn", folder / f"nominal_{trained}.csv", "-o", "m")
    nominal = behavior("compare", "m", folder / f"nominal_{1 - trained}.csv")
    assert not nominal["anomalous"]
    for name in ("anomaly_0.csv", "anomaly_1.csv"):
        result = behavior("compare", "m", folder / name)
        assert result["anomalous"] and result["distance"] > nominal["distance"]


def test_real_healthy_laps_are_alike(behavior, data):
    behavior("learn", data / "tb3-loop-a", "-o", "m")
    assert not behavior("compare", "m", data / "tb3-loop-b")["anomalous"]
