import json
import subprocess
import sys

import numpy as np
import pytest

from rim_detector.cli import scan as command

N = 400


@pytest.fixture
def columns():
    rng = np.random.default_rng(1)
    x, y, other = rng.random((3, N)).round(4)
    error = rng.normal(0, 0.1, N) - 0.3 * (np.hypot(x - 0.3, y - 0.6) < 0.25)
    return {"x": x, "other": other, "y": y, "error": error.round(4)}


@pytest.fixture
def save(tmp_path):
    def save(columns):
        path = tmp_path / "table.csv"
        np.savetxt(path, np.transpose([*columns.values()]), "%.4f", ",", header=",".join(columns))
        return path

    return save


@pytest.fixture
def scan(cli):
    def scan(path, *options):
        status, out, err = cli("scan", path, "--json", *options)
        assert status == 0, err
        return json.loads(out)

    return scan


def test_scan_finds_the_region(scan, save, columns):
    (rim,) = scan(save(columns), "--residual", "error")["rims"]
    assert (rim["id"], rim["features"]) == (1, ["x", "y"])
    assert rim["center"] == pytest.approx([0.3, 0.6], abs=0.05)
    assert rim["shift"] == pytest.approx({"error": -0.3}, abs=0.05)
    assert rim["p_value"] < 1e-4
    assert not {"spans", "confirmed_at"} & {*rim}


def test_a_name_cannot_steer_the_terminal(cli, save, columns):
    columns["x\x1b[2J"] = columns.pop("x")
    status, out, _ = cli("scan", save(columns), "--residual", "error")
    assert status == 0 and "x?[2J" in out and "\x1b" not in out


def test_a_spreadsheet_gives_the_same_result(scan, save, columns):
    path = save(columns)
    clean = scan(path, "--residual", "error")
    save(dict(reversed(columns.items())))
    lines = path.read_text()[2:].replace(",", ";").replace(".", ",").splitlines()
    saved = ["Messung 3, Halle B;;;;", ";;;;", *(f"{line};Fußboden" for line in lines), ";;;;"]
    path.write_bytes("\r\n".join(saved).encode("cp1252"))
    assert scan(path, "--residual", "Error")["rims"] == clean["rims"]


def test_what_a_residual_is_made_of_is_no_feature(scan, save, columns):
    columns["model"] = 1 - columns["other"] ** 2
    columns["reward"] = columns["model"] + columns["error"]
    path = save(columns)
    given = scan(path, "--residual", "error")
    derived = scan(path, "--measured", "reward", "--predicted", "model")
    for result in (given, derived):
        assert result["features"] == ["other", "x", "y"]
        assert [rim["features"] for rim in result["rims"]] == [["x", "y"]]
    assert derived["rims"][0]["shift"] == pytest.approx({"reward": -0.3}, abs=0.05)


def test_a_command_stays_a_feature(scan, save, columns):
    turn = 2 * columns["x"] - 1
    measured = turn - 0.1 * (turn > 0) + np.random.default_rng(0).normal(0, 0.03, N)
    path = save({"y": columns["y"], "cmd_wz": turn, "wz": measured})
    (rim,) = scan(path, "--measured", "wz", "--predicted", "cmd_wz")["rims"]
    assert rim["features"] == ["cmd_wz"]


@pytest.mark.parametrize("clock", ["Time", "odd_name"])
def test_correlated_noise_is_no_rim_even_without_the_time_option(scan, save, clock):
    rng = np.random.default_rng(3)
    noise = np.convolve(rng.normal(size=1029), np.ones(30), "valid")
    time = np.arange(1000) / 20
    path = save({clock: time, "x": np.sin(time / 3), "y": np.cos(time / 5), "error": noise})
    result = scan(path, "--residual", "error")
    assert result["rims"] == []
    assert "time" in result["notes"][0]


def test_time_can_order_the_rows_without_being_searched(scan, save, columns):
    path = save({**columns, "clock": np.arange(N)})
    options = "--residual", "error", "--time", "clock"
    assert "clock" in scan(path, *options)["features"]
    assert scan(path, *options, "--ignore", "clock", "other")["features"] == ["x", "y"]


def test_a_heading_wraps(scan, save, columns):
    yaw = 2 * np.pi * (columns["x"] - 0.5)
    error = np.random.default_rng(0).normal(0, 0.1, N) + 0.4 * (np.abs(yaw) > 2.5)
    (rim,) = scan(save({"Yaw": yaw, "error": error}), "--residual", "error")["rims"]
    assert rim["angular"] == [True]
    assert abs(rim["center"][0]) == pytest.approx(np.pi, abs=0.1)


def test_rows_without_a_residual_are_counted(scan, save, columns):
    columns["error"][:7] = np.nan
    result = scan(save(columns), "--residual", "error")
    assert result["rows"] == N - 7
    assert "Skipped 7 of 400 rows" in result["notes"][0]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("rows", "options", "headline"),
    [
        (N, [], "wrong in 1 region"),
        (N, ["--time", "other"], "wrong in 1 region"),
        (N, ["--min-shift", "1", "--features", "other"], "No RIM found"),
        (4, [], "No verdict"),
    ],
)
def test_the_report(cli, save, columns, tmp_path, rows, options, headline):
    columns["<i>y"] = columns.pop("y")
    path, page = save({k: v[:rows] for k, v in columns.items()}), tmp_path / "page.html"
    assert cli("scan", path, "--residual", "error", "--report", page, *options)[0] == 0
    html = page.read_text("utf-8")
    assert headline in html
    assert "<i>y" not in html
    assert ("&lt;i&gt;y" in html) == ("--features" not in options)


def test_progress_is_shown_on_a_big_table_only(cli, save, columns, monkeypatch):
    arguments = "scan", save(columns), "--residual", "error"
    assert cli(*arguments)[2] == ""
    monkeypatch.setattr(command, "_BIG_TABLE", 100)
    _, out, err = cli(*arguments)
    assert "Searching 400 rows" in err
    assert out.startswith("1 RIM in 400 rows and 3 features.\nRIM 1: error")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "--residual"),
        ("--measured error", "--predicted"),
        ("--residual eror", "the table has 'error'"),
        ("--residual error --ignore error", "'error' is ignored"),
        ("--residual error --ignore z", "no column is called 'z'"),
        ("--residual error --ignore x y other", "left to be a feature"),
        ("--residual error --features error", "both a residual and a feature"),
        ("--residual error --alpha 2", "alpha"),
        ("--residual error --encoding klingon", "klingon"),
        ("--residual error --report TABLE", "over its input"),
    ],
)
def test_a_mistake_gives_one_message(cli, save, columns, options, cause):
    path = save(columns)
    before = path.read_bytes()
    status, out, err = cli("scan", path, *(path if o == "TABLE" else o for o in options.split()))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert path.read_bytes() == before


def test_help_loads_nothing_heavy():
    code = "import sys, rim_detector.cli.scan; print({'numpy', 'duckdb'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("wanders", [True, False])
def test_a_slow_swing_that_cannot_be_told_from_drift_is_mentioned(cli, tmp_path, wanders):
    rng, time = np.random.default_rng(0), np.arange(300.0)
    residual = rng.normal(size=300) + wanders * 12 * np.sin(time / 30)
    rows = np.column_stack([time, rng.normal(size=300), residual])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="time,load,res", comments="")
    output = cli("scan", tmp_path / "a.csv", "--residual", "res")[1]
    assert output.startswith("No RIM") and ("But res wanders by" in output) == wanders
