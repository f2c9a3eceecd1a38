"""Floors larger than the office, and recordings of real robots."""

import json
from dataclasses import replace

import numpy as np
import pytest
from detect.circuit import LAP, drive

from rim_detector.offline.replay import replay
from rim_detector.settings import Settings
from scenarios import floors, recordings
from scenarios.scoring import detect, f1


def test_each_patch_of_a_warehouse_is_a_rim_of_its_own():
    rows, centres = floors.warehouse(seed=2, patches=10, size=(30, 20), minutes=20, features=15)
    found, crossed, wrong = floors.score(rows, centres, detect(rows).history())
    assert crossed >= 7 and found >= 0.9 * crossed and wrong == 0


def test_a_place_stays_close_to_where_an_l_shaped_fault_was_met():
    def on_the_l(x, y):
        return (y < 0.01) | (x > 11.99)

    rows = drive(0, 4 * LAP, slowdown=0)
    along = 36 * rows.time / LAP % 36
    corners = [0, 12, 18, 30, 36], [0, 12, 12, 0, 0], [0, 0, 6, 6, 0]
    x, y = (np.interp(along, corners[0], one) for one in corners[1:])
    rows.context[:, 1], rows.context[:, 2], rows.context[:, 3] = x, y, np.nan
    rows.context[:, -1] = np.cos(rows.time / 7)
    truth = on_the_l(x, y)
    rows.residual[truth, 0] -= 0.1 * rows.predicted[truth, 0]
    rims = detect(rows).history()
    assert all(rim.features == ("x", "y") for rim in rims)
    assert f1(truth, np.any([rim.contains(rows.context) for rim in rims], axis=0)) > 0.93
    floor = np.mgrid[-10:22:0.25, -10:16:0.25].reshape(2, -1).T
    claimed = floor[np.any([rim.region.radius_squared(floor) < 1 for rim in rims], axis=0)]
    assert np.linalg.norm(claimed[:, None] - rows.context[truth, 1:3], axis=2).min(1).max() < 1.7


def test_a_ramp_is_slow_uphill_and_fast_downhill_and_apart_from_a_carpet():
    rows = drive(0, 6 * LAP, slowdown=0, sd=0.003)
    x, east = 15 * np.abs(rows.time / LAP % 1 - 0.5) * 2, rows.time / LAP % 1 > 0.5
    rows.context[:, 1:4] = np.column_stack([x, 0 * x, np.pi * ~east])
    rows.context[:, -1] = np.cos(rows.time / 7)
    shift = -0.06 * (np.abs(x - 2.5) < 1.5) * (2 * east - 1) - 0.03 * (np.abs(x - 12.5) < 1.5)
    rows.residual[:, 0] += shift
    rims = detect(replace(rows, covariance=0.09 * rows.covariance)).history()
    assert sorted(rim.features for rim in rims) == [("x", "y"), *[("x", "y", "yaw")] * 2]
    found = sum(rim.contains(rows.context) * rim.shift[0] for rim in rims)
    assert np.abs(found - shift).sum() < 0.1 * np.abs(shift).sum()


def test_left_turns_at_corners_that_hit_the_acceleration_limits():
    run, rows = floors.corner_rows(seed=1, faults=("left_turn",), seconds=180)
    (rim,) = detect(rows).history()
    assert f1(run.truth["left_turn"], rim.contains(rows.context)) > 0.85


def test_asphalt_gives_the_same_rims_twice_and_ice_is_slip_everywhere(data, tmp_path):
    bags = [tmp_path / name for name in ("asphalt-c", "asphalt-d", "ice")]
    for bag in bags:
        recordings.warthog_to_bag(data / "warthog-terrain" / f"{bag.name}.csv", bag)
    model = recordings.calibrated(bags[0])
    *asphalt, rims = (replay(bag, Settings(), model).findings for bag in bags)
    for found in asphalt:
        assert sorted(rim.features for rim in found) == [(), ("cmd_wz",)]
    slip = max(rims, key=lambda rim: rim.anomaly)
    assert "less than its wheels report everywhere" in slip.description
    assert not any(rim.is_place or rim.cause for rim in rims)  # or the gyro is at fault


@pytest.mark.parametrize(
    ("table", "model", "speed", "fast"),
    [
        ("dart-car/tiles.csv", "model_wz", "speed", 1.7),
        ("drift-car/run1.csv", "cmd_wz", "cmd_vx", 2.9),
    ],
)
def test_fast_turns_of_a_car_are_found_on_both_sides(cli, data, table, model, speed, fast):
    options = "--measured", "wz", "--predicted", model, "--time", "t", "--json"
    rim = json.loads(cli("scan", data / table, *options)[1])["rims"][0]
    assert (rim["features"], rim["open_side"]) == ([speed], [1])
    assert 0.8 * fast < rim["center"][0] - rim["shape"][0][0] ** 0.5 < 1.05 * fast
    assert rim["description"].startswith("under-turns by")
