import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from detect.circuit import LAP, confirmed, drive, elsewhere, overlap, patch

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Stage
from rim_detector.errors import RimError
from rim_detector.observations import State
from rim_detector.settings.detect import DetectSettings


def after(*batches, **settings):
    detector = Detector(DetectSettings(**settings))
    for batch in batches:
        detector.add(batch)
    return detector


def test_a_rim_says_what_where_and_how_often():
    rows = drive(0, 3 * LAP)
    (rim,) = confirmed(after(rows))
    pattern = r"10% slower than commanded within [\d.]+ m of \(\d\.\d, -?0\.\d\); 3 of 3 passes"
    assert re.match(pattern, rim.description)
    assert overlap(rim, rows, patch) > 0.95
    assert rim.gain == pytest.approx(np.array([[-0.1, 0], [0, 0]]), abs=0.005)
    assert rim.shift[0] == pytest.approx(-0.05, abs=0.005)
    assert rim.frame_id == "map"


def test_batching_does_not_change_the_result():
    rows = drive(0, 2 * LAP)
    cuts = [0, *sorted(np.random.default_rng(0).integers(0, len(rows), 70)), len(rows)]
    (whole,), (pieces,) = (
        confirmed(after(*batches)) for batches in ([rows], [rows[a:b] for a, b in pairwise(cuts)])
    )
    assert (whole.confirmed_at, whole.anomaly) == (pieces.confirmed_at, pieces.anomaly)


def test_a_rim_outlives_the_buffer_while_the_robot_stays_away():
    detector = after(drive(0, 2 * LAP), buffer_duration=60)
    (before,) = confirmed(detector)
    detector.add(drive(2 * LAP, 8 * LAP, north=20))
    detector.finish()
    (rim,) = confirmed(detector)
    assert (rim.id, rim.region.features) == (before.id, ("x", "y"))
    assert int(detector.status().details["blocks in memory"]) < 220

    detector.add(drive(8 * LAP, 9 * LAP))
    (rim,) = confirmed(detector)
    assert rim.id == before.id
    assert "3 of 3 passes" in rim.description
    assert rim.shift_sd[0] < before.shift_sd[0]


def test_one_healthy_pass_does_not_retire_a_rim_but_two_do():
    detector = after(drive(0, 3 * LAP), drive(3 * LAP, 4 * LAP, elsewhere))
    assert "3 of 4 passes" in confirmed(detector)[0].description
    detector.add(drive(4 * LAP, 5 * LAP, elsewhere))
    detector.finish()
    (rim,) = detector.history()
    assert (rim.stage, rim.region.features) == (Stage.RETIRED, ("x", "y"))
    assert 4 * LAP < rim.retired_at < 5 * LAP
    assert detector.findings() == []


def test_a_fault_that_starts_late_is_still_a_place():
    (rim,) = after(drive(0, 4 * LAP, elsewhere), drive(4 * LAP, 7 * LAP)).history()
    assert rim.region.features == ("x", "y")
    assert "3 of 3 passes" in rim.description


def test_a_single_pass_names_time_as_a_rival():
    (rim,) = confirmed(after(drive(0, LAP)))
    assert ("time",) in rim.rivals
    assert "time explains it as well" in rim.description


@pytest.mark.parametrize(
    ("fault", "features", "words"),
    [
        (lambda c: c["cmd_wz"] > 0, ("cmd_wz",), "when turning left"),
        (lambda c: c["cmd_vx"] > 0.55, ("cmd_vx",), "when cmd_vx is above 0.5"),
        (lambda c: c["ray_0"] < 2.3, ("ray_0",), "when ray_0 is below 2."),
        (lambda c: np.abs(c["yaw"]) > 2.3, ("yaw",), "when yaw is within 4"),
        (lambda c: c["time"] > 100, ("time",), "when time is after 100 s"),
        (lambda c: c["time"] >= 0, (), "everywhere"),
    ],
)
def test_causes_other_than_place(fault, features, words):
    rows = drive(0, 4 * LAP, fault)
    detector = after(rows)
    detector.finish()
    (rim,) = detector.history()
    assert rim.region.features == features
    assert words in rim.description
    assert overlap(rim, rows, fault) > 0.95


def test_two_places_with_the_same_fault_are_two_rims():
    def both(c):
        return patch(c) | patch(c, x=-5)

    rows = drive(0, 4 * LAP, both)
    rims = after(rows).history()
    assert sorted(np.sign(rim.region.center[0]) for rim in rims) == [-1, 1]


def test_missing_features_do_not_hide_a_place():
    rows = drive(0, 3 * LAP)
    rows.context[:, -1] = np.nan
    rows.context[:100, 1:4] = np.nan
    (rim,) = confirmed(after(rows))
    assert overlap(rim, rows, patch) > 0.95


def test_a_dismissed_rim_is_not_found_again():
    detector = after(drive(0, 2 * LAP))
    (rim,) = confirmed(detector)
    assert not detector.dismiss(rim.id + 99)
    assert detector.dismiss(rim.id)
    detector.add(drive(2 * LAP, 5 * LAP))
    assert confirmed(detector) == []


def test_ids_are_not_reused_after_a_reset():
    detector = after(drive(0, 2 * LAP))
    (old,) = confirmed(detector)
    detector.reset()
    assert detector.findings() == []
    detector.add(drive(2 * LAP, 4 * LAP))
    assert confirmed(detector)[0].id > old.id


def test_places_do_not_survive_an_odometry_reset():
    odom = {"frame_id": "odom", "map_id": ""}
    detector = after(drive(0, 2 * LAP, **odom))
    assert confirmed(detector)
    detector.add(drive(2 * LAP, 2 * LAP + 1, elsewhere, frame_epoch=1, **odom))
    assert detector.findings() == []


def test_a_clock_that_restarts_keeps_the_rim():
    (rim,) = after(drive(1000 * LAP, 1002 * LAP), drive(0, 2 * LAP)).history()
    assert (rim.id, rim.stage) == (1, Stage.CONFIRMED)


def test_parked_time_evicts_nothing():
    parked = drive(LAP, 10 * LAP)
    parked.valid[:] = False
    detector = after(drive(0, LAP), parked, buffer_duration=60)
    assert detector.status().details["blocks in memory"] == "120"


def test_skipped_searches_are_counted_and_made_up_for():
    detector = Detector()
    detector.add(drive(0, 2 * LAP), search=False)
    assert detector.findings() == []
    assert int(detector.status().details["skipped searches"]) > 20
    detector.add(drive(2 * LAP, 2 * LAP + 6))
    assert len(confirmed(detector)) == 1


def test_malformed_rows_are_dropped_and_blind_the_detector():
    assert Detector().status().state is State.WAITING
    detector = after(drive(0, LAP, elsewhere))
    assert detector.status().state is State.WATCHING
    rows = drive(LAP, LAP + 3)
    rows.residual[:10, 0] = np.nan
    rows.covariance[10:20] = 1.0
    detector.add(rows)
    assert detector.status().details["malformed rows"] == "20"
    assert detector.status().state is State.BLIND
    with pytest.raises(RimError, match="lengths do not match"):
        detector.add(replace(rows, context=rows.context[:, :3]))


def test_a_long_stay_inside_does_not_turn_a_rim_into_everywhere():
    def low(c):
        return c["time"] > LAP

    rows = drive(0, 6 * LAP, low)
    detector = after(rows, buffer_duration=60)
    detector.add(drive(6 * LAP, 9 * LAP, low, frame_epoch=1, map_id="floor 2"))
    detector.finish()
    (rim,) = detector.history()
    assert overlap(rim, rows, low) > 0.98


def test_an_episode_is_not_left_on_the_places_where_it_happened():
    (rim,) = after(drive(0, 4 * LAP, lambda c: np.abs(c["time"] - 20) < 10)).history()
    assert (rim.region.features, rim.stage) == (("time",), Stage.RETIRED)
