"""`rim-detector fleet`: which bags count, how often they are reduced, and on what cluster."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from rim_detector.fault import StandingFault
from rim_detector.fleet import cluster, reduction
from rim_detector.fleet.evidence import read, write
from rim_detector.fleet.folder import holdings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Scenario, simulate

pytest.importorskip("pyarrow")
pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("fleet")
TOPICS = ["odom", "cmd_vel", "tf"]
SECONDS = 45


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two reduced runs of one robot, which begin at the same date; and the first in other forms."""
    folder = tmp_path_factory.mktemp("made")
    first, second = (simulate(Scenario(SECONDS, seed)) for seed in (1, 2))
    runs = {"fleet/ada/one.mcap": first, "fleet/ada/two": second}
    runs |= {"converted.db3": first, "early.mcap": first.until(8), "most.db3": first.until(40)}
    for name, run in runs.items():
        write_bag(folder / name, run, topics=TOPICS)
    reduction.Reduction(folder / "fleet", reduction.Settings()).run(cluster.Workers(), print)
    return folder


@pytest.fixture
def folder(made, tmp_path):
    return Path(shutil.copytree(made / "fleet", tmp_path / "fleet"))


@pytest.fixture
def fleet(cli, folder, monkeypatch, tmp_path):
    """Runs it with no cluster. Gives the result, with the names of the bags that were opened."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    opened, bag = [], reduction.Bag
    monkeypatch.setattr(reduction, "Bag", lambda p, *a, **k: opened.append(p) or bag(p, *a, **k))

    def run(*options):
        opened.clear()
        status, output, messages = cli("fleet", folder, "--workers", 0, "--json", *options)
        assert status == 0, messages
        result = json.loads(output)
        result["seconds"] = {one["name"]: round(3600 * one["hours"]) for one in result["robots"]}
        result["reasons"] = "\n".join(one["reason"] for one in result["skipped"])
        return result, sorted(path.name for path in opened)

    return run


def evidence(folder):
    return sorted(folder.rglob("*.parquet"))


def test_a_bag_is_reduced_once_whatever_its_name_and_its_evidence_outlives_it(fleet, folder):
    first, opened = fleet()
    assert (first["seconds"], first["skipped"], opened) == ({"ada": 2 * SECONDS}, [], [])
    (folder / "ada/one.mcap").rename(folder / "ada/renamed.mcap")
    assert fleet() == (first, [])
    stored = evidence(folder)[0]
    stored.write_bytes(stored.read_bytes()[:-100])
    stored.with_name(f".{stored.name}.1234.tmp").write_text("as a kill leaves it")
    assert fleet() == (first, ["renamed.mcap"])
    stored.unlink()
    shutil.rmtree(folder / "ada/two")
    assert fleet() == (first, [])


def test_a_drive_counts_once_in_any_form(fleet, folder, made):
    before, _ = fleet()
    shutil.copytree(folder / "ada/two", folder / "ada/z/copy")
    for name in ("converted.db3", "early.mcap"):
        shutil.copy(made / name, folder / "ada")
    result, opened = fleet()
    assert (result["seconds"], opened) == (before["seconds"], ["converted.db3", "early.mcap"])
    assert result["reasons"].count("is a copy of") == 1
    assert result["reasons"].count("is of the same drive as") == 2


def test_a_bag_that_grew_replaces_its_beginning(fleet, folder, made):
    for path in [*folder.rglob("one.*")]:
        path.unlink()
    growing = shutil.copy(made / "most.db3", folder / "ada/one.db3")
    assert fleet()[0]["seconds"] == {"ada": SECONDS + 40}
    shutil.copy(made / "converted.db3", growing)
    result, opened = fleet()
    assert opened == ["one.db3"]
    assert (result["seconds"], result["skipped"]) == ({"ada": 2 * SECONDS}, [])


def test_only_settings_that_change_the_evidence_reduce_again(fleet, folder, made, tmp_path):
    shutil.rmtree(folder / "ada")
    shutil.copytree(made, folder / "ada", ignore=shutil.ignore_patterns("fleet", "*.db3"))
    params = tmp_path / "params.yaml"
    assert fleet()[1] == ["early.mcap"]
    for text, opened in ("detect.seed: 3", []), ("topics.tf: none", ["early.mcap"]), ("", []):
        params.write_text(text)
        assert fleet("--params", params)[1] == opened
    (folder / "ada/early.mcap").unlink()
    params.write_text("observe.rays: 3")
    result, _ = fleet("--params", params)
    assert result["seconds"] == {"ada": 8}
    assert "the evidence of 1 run is from other settings" in result["problems"]


def test_damaged_and_foreign_files_are_listed_and_stop_nothing(fleet, folder, made):
    (folder / "bob").mkdir()
    (folder / "bob/junk.mcap").write_text("junk")
    (folder / "bob/junk.parquet").write_text("junk")
    (folder / "bob/unmounted").symlink_to(folder / "nowhere")
    (folder / "bob/loop").symlink_to(folder)
    (folder / "bob/cut.mcap").write_bytes((made / "early.mcap").read_bytes()[:-50])
    write_bag(folder / "bob/battery", simulate(Scenario(2)), topics=["battery_state"])
    shutil.copy(made / "early.mcap", folder)
    result, _ = fleet()
    assert result["seconds"] == {"ada": 2 * SECONDS, "bob": 8}
    reasons = {Path(one["path"]).name: one["reason"] for one in result["skipped"]}
    expected = {
        "junk.mcap": "corrupt",
        "junk.parquet": "no Parquet file",
        "unmounted": "No such file",
        "battery": "no odometry",
        "early.mcap": "in no robot's folder",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in reasons.items())
    assert "cut.mcap counts only as far as it can be read" in result["problems"][0]
    assert fleet() == (result, ["battery", "junk.mcap"])


@pytest.mark.parametrize("given", [False, True])
def test_a_read_only_folder_is_left_alone(fleet, folder, made, tmp_path, monkeypatch, given):
    (folder / "bob").mkdir()
    shutil.copy(made / "early.mcap", folder / "bob")
    before = evidence(folder)
    # Permissions would not bind root.
    monkeypatch.setattr(os, "access", lambda path, _: not Path(path).is_relative_to(folder))
    options = ["--store", tmp_path / "store"] * given
    assert [fleet(*options)[1] for _ in range(2)] == [["early.mcap"], []]
    assert evidence(folder) == before
    assert len(evidence(tmp_path / ("store" if given else "cache"))) == 1


def test_the_files_of_one_recording_are_one_bag(tmp_path):
    names = "a/metadata.yaml a/x.db3 a/y.db3 b/b_0.mcap b/b_1.mcap c/r_0.mcap c/r_1.bag r_0.mcap"
    for name in [*names.split(), ".trash/old.mcap", "notes.txt"]:
        (tmp_path / "r" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "r" / name).touch()
    found = {str(path.relative_to(tmp_path / "r")) for path in holdings(tmp_path).bags["r"]}
    assert found == {"a", "b", "c/r_0.mcap", "c/r_1.bag", "r_0.mcap"}


def test_wrong_input_gives_one_error(cli, folder, tmp_path, monkeypatch):
    def error(*arguments):
        status, output, message = cli("fleet", *arguments)
        assert (status, output, message.count("\n")) == (1, "", 1)
        return message

    (tmp_path / "empty/robot").mkdir(parents=True)
    assert "No such file" in error(tmp_path / "absent")
    assert "has no bag or evidence" in error(tmp_path / "empty")
    assert "is one bag" in error(folder / "ada/two")
    for option in ("--masks", "--store"):
        assert "is a robot" in error(folder, option, folder / "out")
    assert "will not write over" in error(folder, "--rims", folder / "ada/one.mcap")
    assert "--workers must" in error(folder, "--workers", -1)
    assert "cannot reach a scheduler" in error(folder, "--scheduler", "nonsense://127.0.0.1:1")
    monkeypatch.setattr(cluster, "find_spec", lambda name: name != "pyarrow")
    assert "fleet needs pyarrow: pip install" in error(folder)


def test_the_gate_and_the_files_for_robots(cli, folder, tmp_path):
    def gate(*options):
        status, output, _ = cli("fleet", folder, "--workers", 0, "--strict", "--json", *options)
        return status, json.loads(output)["gate"]["new"]

    assert gate() == (4, [])  # one robot has no peers
    (folder / "bob").mkdir()
    (folder / "ada/two").rename(folder / "bob/two")
    out = tmp_path / "out"
    assert gate("--masks", out, "--rims", out / "rims.yaml", "--report", out / "a.html") == (0, [])
    masks = {f"map.{kind}.{suffix}" for kind in ("keepout", "speed") for suffix in ("yaml", "pgm")}
    assert {path.name for path in out.iterdir()} == {"rims.yaml", "a.html", *masks}
    stored = read(path := evidence(folder)[0])
    fault = StandingFault("latency", "it is late", "Hurry.", {})
    write(path, replace(stored, status=replace(stored.status, faults=(fault,))))
    assert gate() == (3, ["fault latency on ada"])


def listening(pid):
    import psutil

    return {one.laddr.ip for one in psutil.Process(pid).net_connections() if one.status == "LISTEN"}


def test_a_cluster_keeps_to_loopback_and_a_killed_worker_changes_nothing(cli, fleet, folder):
    expected, _ = fleet()
    shutil.rmtree(folder / "ada/evidence")
    with cluster.local_workers(2, 2) as workers, ThreadPoolExecutor() as thread:
        client = workers.client
        pids = client.run(os.getpid)
        assert [listening(pid) for pid in (os.getpid(), *pids.values())] == [{"127.0.0.1"}] * 3
        assert [*workers.map(abs, range(-401, 0))] == [*range(401, 0, -1)]  # in bundles
        assert not client.cluster.scheduler.http_application.wildcard_router.rules
        for nanny in client.cluster.workers.values():
            nanny.close_gracefully()  # so it starts no other worker
        job = thread.submit(cli, "fleet", folder, "--json", "--scheduler", client.scheduler.address)
        busy = []
        while not (busy or job.done()):
            time.sleep(0.02)
            running = client.processing().items()
            busy = [worker for worker, keys in running if any("Reduced" in key for key in keys)]
        os.kill(pids[busy[0]], signal.SIGKILL)
        status, output, messages = job.result()
    assert status == 0 and "Reduced 2 of 2" in messages
    assert json.loads(output).items() <= expected.items()
