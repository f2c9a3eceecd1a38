"""Tables and streams give the same cause, and sentences agree with the numbers."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from detect.circuit import LAP, drive, elsewhere, patch
from hypothesis import given, settings
from hypothesis import strategies as st

from rim_detector.detect.describe import where
from rim_detector.detect.detector import Detector
from rim_detector.detect.shift import fit_shift
from rim_detector.detect.table import table_window
from rim_detector.observations import State
from rim_detector.prior import FeaturePrior
from rim_detector.region import Region
from rim_detector.search import find_rims


def streamed(rows):
    detector = Detector()
    detector.add(rows)
    detector.finish()
    return detector


@pytest.mark.parametrize(
    ("fault", "features"), [(patch, ("x", "y")), (lambda c: c["cmd_wz"] > 0, ("cmd_wz",))]
)
def test_the_library_scan_and_the_stream_name_the_same_cause(cli, tmp_path, fault, features):
    rows = drive(0, 3 * LAP, fault)
    names, path = rows.schema.features, tmp_path / "rows.csv"
    (table,) = find_rims(rows.context, rows.residual, None, names, times=rows.time)
    columns = [rows.context, rows.predicted[:, 0] + rows.residual[:, 0], rows.predicted[:, 0]]
    np.savetxt(path, np.column_stack(columns), delimiter=",", header=",".join([*names, "vx", "m"]))
    _, out, _ = cli("scan", path, "--measured", "vx", "--predicted", "m", "--json")
    (scanned,), (stream,) = json.loads(out)["rims"], streamed(rows).history()
    assert table.features == tuple(scanned["features"]) == stream.features == features
    assert scanned["description"].startswith("10% slower than commanded")


def test_a_library_user_can_give_the_prior():
    rows, names = drive(0, 3 * LAP), ["t", "east", "north", "a", "b", "c", "d"]
    prior = FeaturePrior(place=("east", "north"))
    (rim,) = find_rims(rows.context, rows.residual, None, names, times=rows.time, prior=prior)
    assert rim.features == ("east", "north")


def test_the_shift_is_that_of_plain_least_squares():
    rng = np.random.default_rng(0)
    regressors, residuals = rng.normal(size=(50, 2)), rng.normal(size=(50, 2))
    arguments = [[1.0, 0.5], [0.5, 2.0]], None, None, None, regressors, None, (), None
    window, _ = table_window(regressors, residuals, *arguments)
    beta = fit_shift(window, np.arange(50), residuals, window.blocks.weight)
    np.testing.assert_allclose(beta.T, np.linalg.lstsq(regressors, residuals, rcond=None)[0], 1e-6)


SIZES = st.sampled_from([0.0, 0.0, -0.4, -0.15, 0.1, 0.3])


@settings(max_examples=20)
@given(speed=SIZES, turn=SIZES, veer=SIZES)
def test_a_sentence_agrees_with_its_numbers(speed, turn, veer):
    rows = drive(0, 2 * LAP, elsewhere)
    inside = patch({"x": rows.context[:, 1], "y": rows.context[:, 2]})
    rows.residual[inside] += rows.predicted[inside] @ np.array([[speed, veer], [0, turn]])
    rims = streamed(rows).history()
    assert bool(rims) == any((speed, turn, veer))
    for rim in rims:
        effects = rim.description.split(" within ")[0].split(" when ")[0].split(" and ")
        about_turning = [bool(re.search("turns|veers|wz", one)) for one in effects]
        assert len({*about_turning}) == len(effects)  # no residual is worded twice
        assert all(int(share) <= 100 for share in re.findall(r"(\d+)%", rim.description))
        if words := re.search(r"(\d+)% (slower|faster)", rim.description):
            sign = -1 if words[2] == "slower" else 1
            assert sign * int(words[1]) == pytest.approx(100 * rim.gain[0, 0], abs=1.5)
        if words := re.search(r"veers (left|right) by ([\d.]+)", rim.description):
            sign = 1 if words[1] == "left" else -1
            assert sign * float(words[2]) == pytest.approx(rim.shift[1], rel=0.1)
        if abs(speed) > 2 * max(abs(turn), abs(veer)):
            assert not about_turning[0]
        if abs(veer) > 2.5 * abs(speed):
            assert about_turning[0]


def test_a_bound_that_excludes_nothing_goes_unsaid():
    flags = np.zeros(2, int), np.array([False, True])
    region = Region(("speed", "yaw"), np.array([0.0, 0.8]), np.diag([1.0, 3.4**2]), *flags)
    limits = np.array([[-0.5, 2.0], [-3.1, 3.1]])
    assert where(region, FeaturePrior(), limits) == "when speed is below 1"
    narrow = where(Region.interval("v", 0.76581, 0.76584), FeaturePrior())
    assert narrow == "when v is between 0.76581 and 0.76584"


def test_much_that_is_unexplained_is_not_nothing_found():
    rows = drive(0, 5 * LAP, elsewhere)
    steps = np.repeat(np.random.default_rng(0).normal(0, 0.04, len(rows) // 50), 50)
    detector = streamed(replace(rows, residual=rows.residual + steps[:, None]))
    status = detector.status()
    assert (detector.history(), status.state) == ([], State.BLIND)
    assert "departs from the model" in status.reason
