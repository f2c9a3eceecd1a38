"""`--strict`, and the file of accepted findings."""

import json
from dataclasses import replace

import numpy as np
import pytest
from offline.report_runs import LATE, ON_CARPET, STALLS, SWINGS, troubled_laps
from planning.findings import finding, region

from rim_detector.detect.rim import Stage
from rim_detector.fault import StandingFault
from rim_detector.offline.gate.faults import AcceptedFault
from rim_detector.offline.gate.rims import AcceptedRim, JudgedRows, judge_rims
from rim_detector.region import Region
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Fault, Scenario, simulate

ROWS = JudgedRows.of_run(troubled_laps(1), ["cmd_wz", "floor"])


def place(x=4, y=0, radius=1.0, loss=0.1, **fields):
    return finding(
        region(center=(x, y), shape=radius**2 * np.eye(2)), gain=np.diag([-loss, 0]), **fields
    )


def passes(accepted, *rims):
    entries = [entry for one in judge_rims(accepted, ROWS, []) for entry in one.entries]
    judged = judge_rims(rims, ROWS, [*map(AcceptedRim.read, entries)])
    return [one.is_accepted for one in judged]


@pytest.mark.parametrize(
    ("rim", "known"),
    [
        (place(4.2, 0.3, 1.3, 0.13, id=7), True),
        (place(loss=0.03), True),
        (finding(Region.interval("x", 3.9, np.inf)), True),  # the same rows by another name
        (place(loss=0.17), False),
        (place(loss=-0.1), False),
        (place(offset=(0, 0.05)), False),
        (place(3, 2.6), False),
        (place(radius=4), False),
        (place(frame_id="odom"), False),
        (finding(Region.everywhere()), False),
        (SWINGS, False),
    ],
)
def test_an_accepted_place_covers_about_its_place_kind_and_size(rim, known):
    assert passes([place()], rim) == [known]


def test_pieces_are_covered_but_rims_that_add_up_are_not():
    whole, halves = place(radius=2), [place(y=-1), place(y=1, id=2)]
    assert passes([whole], *halves) == [True, True]
    assert passes(halves, whole) == [True]
    assert passes([whole], whole, place(id=2, support=50)) == [True, False]
    assert passes([whole], whole, place(id=2, stage=Stage.RETIRED)) == [True, True]


def test_an_open_side_is_widened_by_its_rows_and_not_by_its_distance_from_zero():
    after = [finding(Region.interval("time", start, np.inf)) for start in (55.0, 54.0, 50.0)]
    assert [passes(after[:1], rim) for rim in after] == [[True], [True], [False]]


def test_each_kind_has_its_size_and_a_category_its_values():
    for rim in (SWINGS, LATE, replace(STALLS, size={"stall": 0.4})):
        grown = [replace(rim, size={k: v * by for k, v in rim.size.items()}) for by in (1.2, 2)]
        assert [passes([rim], one) for one in grown] == [[True], [False]]
    assert passes([STALLS], replace(STALLS, size={"jump": 0.1})) == [False]
    on_tile = finding(Region.among("floor", ["tile"]))
    assert passes([ON_CARPET], ON_CARPET, on_tile) == [True, False]


@pytest.mark.parametrize(
    ("words", "accepted", "near", "far"),
    [
        ("the robot turns {} of what its wheels report", "0.927", "0.91", "0.85"),
        ("the robot turns {} of what its wheels report", "0.927", "0.96", "1.05"),
        (
            "the {} low",
            "left encoder reads 5.0%",
            "left encoder reads 6.1%",
            "right encoder reads 5.0%",
        ),
        ("commands act after {} s, with a lag of 0.10 s", "0.60", "0.70", "1.20"),
        ("the limit on acceleration fell from 1 to {} m/s²", "0.45", "0.4", "0.1"),
        ("a gain of {} ± 0.004 and an offset of +0.001 ± 0.002 1/m", "0.900", "0.880", "0.700"),
    ],
)
def test_a_standing_fault_is_accepted_up_to_about_its_size(words, accepted, near, far):
    entry = AcceptedFault("latency", words.format(accepted))
    assert entry.covers(StandingFault("latency", words.format(near), ""))
    assert not entry.covers(StandingFault("latency", words.format(far), ""))
    assert not entry.covers(StandingFault("deadband", words.format(near), ""))


def write(path, **columns):
    rows = np.column_stack([*columns.values()])
    np.savetxt(path, rows, delimiter=",", header=",".join(columns), comments="")
    return path


def test_scan_fails_on_new_findings_alone(cli, tmp_path):
    def scan(seed, shift, *options, rows=300):
        rng = np.random.default_rng(seed)
        load = rng.uniform(0, 10, rows)
        error = rng.normal(0, 0.1, rows) + shift * (load > 7)
        table = write(tmp_path / "table.csv", load=load, error=error)
        return cli("scan", table, "--residual", "error", *options)

    file = tmp_path / "accepted.yaml"
    gate = "--strict", "--accepted", file
    assert scan(0, 0, "--strict", rows=10)[0] == 4
    assert scan(0, 1, *gate)[0] == 1  # a missing file is no empty one
    assert scan(0, 1, "--accepted", file, "--accept-new")[0] == 0
    status, out, _ = scan(1, 1, *gate, "--json")
    assert (status, json.loads(out)["gate"]["accepted"]) == (0, ["RIM 1"])
    status, out, _ = scan(2, 2, *gate)
    assert (status, out.splitlines()[-1]) == (3, "New: RIM 1.")

    text = file.read_text()
    for old, new, words in [
        ("version: 1", "version: 2", "format version 2"),
        ("kind: shift", "kind: shove", "entry 1 of rims is damaged"),
        ("center:", "centre:", "lacks 'center'"),
        ("rims:", "rim:", "it may have"),
        (text, "my: notes", "will not write over"),
    ]:
        file.write_text(text.replace(old, new))
        status, _, message = scan(0, 1, *gate, "--accept-new")
        assert (status, message.count("\n")) == (1, 1) and words in message


def test_replay_fails_on_a_standing_fault_and_without_a_verdict(cli, tmp_path):
    topics = ["cmd_vel", "odom", "imu"]
    for name, duration in {"short": 5, "run": 60}.items():
        run = simulate(Scenario(duration, faults=[Fault("gyro_sign")]))
        write_bag(tmp_path / name, run, topics=topics)
    gate = "--strict", "--accepted", tmp_path / "accepted.yaml"
    assert cli("replay", tmp_path / "run", *gate, "--accept-new")[0] == 3
    status, out, _ = cli("replay", tmp_path / "run", *gate)
    assert status == 0 and "Accepted: fault " in out
    assert cli("replay", tmp_path / "short", *gate)[0] == 4


def test_behavior_is_accepted_by_its_direction_and_size(cli, tmp_path):
    def pump(seed, wear, count=1000):
        rng, working = np.random.default_rng(seed), np.arange(count) // 50 % 2
        amps = working * (4 + wear) + rng.normal(0, 0.3, count)
        return write(tmp_path / "run.csv", amps=amps, flow=2 * working + rng.normal(0, 0.2, count))

    model, accepted = tmp_path / "model.yaml", ("--accepted", tmp_path / "accepted.yaml")
    (tmp_path / "params.yaml").write_text("behavior: {max_states: 2}")
    cli("behavior", "learn", pump(0, 0), "-o", model, "--params", tmp_path / "params.yaml")
    assert cli("behavior", "compare", model, pump(1, 0.6), *accepted, "--accept-new")[0] == 0
    statuses = [
        cli("behavior", "compare", model, pump(2, *run), *accepted, "--strict")[0]
        for run in [(0,), (0.6,), (1.3,), (-0.6,), (0, 20)]
    ]
    assert statuses == [0, 0, 3, 3, 4]
