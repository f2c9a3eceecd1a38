from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning.findings import finding, region, sized

from rim_detector.detect.rim import Stage
from rim_detector.errors import RimError
from rim_detector.observations import State
from rim_detector.planning.query import Membership, RimSet
from rim_detector.region import Region, category_code

IN, OUT = {"x": 2.0, "y": 1.0}, {"x": 9.0, "y": 1.0}
LEFT_TURNS = finding(region(["cmd_wz"], [0.5], [0.2], [1]), gain=((0, 0), (0, -0.2)), id=2)


def watching(*findings):
    return RimSet(findings, State.WATCHING)


def test_one_context():
    rims = watching(finding())
    assert rims.query(IN).inside == (1,)
    assert not rims.query(IN).clear
    assert rims.query(OUT).inside == rims.query(OUT).may_apply == ()
    assert rims.query(OUT).clear


@given(st.integers(0, 1000))
def test_rollouts_agree_with_the_formula(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(2, 2))
    shape = root @ root.T + 0.1 * np.eye(2)
    x, y = rng.normal(size=(2, 5, 7))
    answer = watching(finding(region(center=(0, 0), shape=shape))).query({"y": y, "x": x})
    for at in np.ndindex(5, 7):
        d = np.array([x[at], y[at]])
        assert (answer.membership[at][0] == Membership.INSIDE) == (d @ np.linalg.inv(shape) @ d < 1)


@pytest.mark.parametrize("context", [{}, {"x": 99.0}, {"x": 2, "y": np.nan}, {"x": 2, "y": None}])
def test_a_missing_feature_may_apply(context):
    rims = watching(finding())
    answer = rims.query(context)
    assert (answer.inside, answer.may_apply, answer.clear) == ((), (1,), False)
    correction = rims.predict(context, {"vx": 1.0})
    assert (correction.values["vx"], correction.certain) == (1.0, False)


def test_a_gap_in_a_trajectory_may_apply_there_alone():
    answer = watching(finding()).query({"x": [2, 99, 99, np.inf], "y": [1, np.nan, 1, 1]})
    assert answer.membership[:, 0].tolist() == [2, 1, 0, 0]


def test_a_heading_wraps():
    rims = watching(finding(region(["yaw"], [3.0], [0.25])))
    assert rims.query({"yaw": [3.1, -3.1, 0.0]}).clear.tolist() == [False, False, True]


def test_another_frame_matters_only_to_places():
    answer = watching(finding(), LEFT_TURNS).query({**OUT, "cmd_wz": 3.0}, frame_id="odom")
    assert (answer.may_apply, answer.inside) == ((1,), (2,))


@pytest.mark.parametrize("state", [State.WAITING, State.CALIBRATING, State.BLIND])
def test_a_detector_that_is_not_watching_clears_nothing(state):
    assert not RimSet([], state).query(OUT).clear
    assert not RimSet([], state).command(OUT, {"vx": 1.0}).certain
    assert RimSet([finding()], state).query(IN).inside == (1,)


@pytest.mark.parametrize("stage", [Stage.CANDIDATE, Stage.RETIRED])
def test_only_confirmed_rims_count(stage):
    assert watching(replace(finding(), stage=stage)).query(IN).clear


def test_a_global_shift_applies_to_an_empty_context():
    assert watching(finding(Region.everywhere())).query({}).inside == (1,)


def test_an_empty_trajectory_has_an_empty_answer():
    rims = watching(finding())
    assert rims.query({"x": [], "y": []}).membership.shape == (0, 1)
    assert rims.command({"x": [], "y": []}, {"vx": 1.0}).values["vx"].shape == (0,)


def test_overlapping_shifts_add_up_along_a_trajectory():
    rims = watching(finding(offset=(0, 0.01), gain=((-0.1, 0), (0.2, 0))), LEFT_TURNS)
    context = {"x": [2, 2, 9, 9], "y": 1, "cmd_wz": [1, -1, 1, -1]}
    correction = rims.predict(context, {"wz": context["cmd_wz"], "vx": 0.5})
    assert correction.values["vx"] == pytest.approx([0.45, 0.45, 0.5, 0.5])
    assert correction.values["wz"] == pytest.approx([0.91, -0.89, 0.8, -1])
    assert correction.certain.all()


def test_a_shift_whose_cause_is_not_given_is_uncertain():
    rims = watching(finding(gain=((0, 0), (0.2, 0))))
    assert not rims.predict(IN, {"wz": 0.0}).certain
    assert rims.predict(IN, {"vx": 1.0}).certain


@given(st.integers(0, 1000))
def test_the_command_achieves_what_is_wanted(seed):
    rng = np.random.default_rng(seed)
    rims = watching(finding(offset=rng.normal(0, 0.02, 2), gain=rng.uniform(-0.2, 0.2, (2, 2))))
    context = {"x": rng.uniform(0, 4, 20), "y": 1.0}
    wanted = {"vx": rng.normal(size=20), "wz": 0.3}
    reached = rims.predict(context, rims.command(context, wanted).values).values
    assert reached["vx"] == pytest.approx(wanted["vx"])
    assert reached["wz"] == pytest.approx(0.3)


def test_the_wanted_velocity_stands_in_for_the_command():
    correction = watching(LEFT_TURNS).command({}, {"vx": 0.2, "wz": 0.8})
    assert correction.values == pytest.approx({"vx": 0.2, "wz": 1.0})
    assert correction.certain


def test_a_stop_stays_a_stop():
    correction = watching(finding(offset=(-0.05, 0.1))).command(IN, {"vx": 0.0, "wz": 0.0})
    assert correction.values == {"vx": 0.0, "wz": 0.0}


@pytest.mark.parametrize("loss", [0.6, 1.0, 1.5])
def test_a_blocked_robot_is_not_pushed_harder(loss):
    correction = watching(finding(gain=((-loss, 0), (0, 0)))).command(IN, {"vx": 0.4})
    assert (correction.values["vx"], correction.certain) == (0.4, False)


@pytest.mark.parametrize(
    ("context", "values"),
    [
        ({"x": [1, 2], "y": [1, 2, 3]}, {"vx": 1}),
        ({"x": [1, 2]}, {"vx": [1, 2, 3]}),
        ({"x": "here"}, {"vx": 1}),
        (np.ones((3, 2)), {"vx": 1}),
        (IN, {"vx": np.nan}),
        (IN, {}),
    ],
)
def test_malformed_queries_are_refused(context, values):
    with pytest.raises(RimError):
        watching(finding()).predict(context, values)


@pytest.mark.parametrize("kind", ["spread", "delay", "events"])
def test_other_kinds_correct_nothing_and_are_never_clear_or_certain(kind):
    rims, path = watching(sized(kind, {"vx": 0.6})), {"x": [2, 9], "y": 1}
    assert rims.query(path).clear.tolist() == [False, True]
    for correction in (rims.predict(path, {"vx": 0.4}), rims.command(path, {"vx": 0.4})):
        assert correction.values["vx"].tolist() == [0.4, 0.4]
        assert correction.certain.tolist() == [False, True]


def test_a_planner_gets_the_largest_size_of_each_kind():
    wide = region(shape=np.diag([9, 9]))
    rims = watching(
        sized("events", {"stall": 0.9}),
        sized("events", {"stall": 0.2, "recovery": 0.5}, wide, id=2),
        sized("spread", {"vx": 4.0}, id=3),
    )
    path = {"x": [2, 4, 9, np.nan], "y": 1}
    events = rims.size(path, "events")
    assert events.values["stall"].tolist() == [0.9, 0.2, 0, 0]
    assert events.values["recovery"].tolist() == [0.5, 0.5, 0, 0]
    assert events.certain.tolist() == [True, True, True, False]
    assert rims.size(path, "spread").values["vx"].tolist() == [4, 1, 1, 1]
    assert rims.size(IN, "delay").values == {}
    with pytest.raises(RimError, match="use predict"):
        rims.size(IN, "shift")


def test_a_category_is_given_as_text_or_as_its_code():
    rims = watching(finding(region().intersection(Region.among("floor", ["carpet", "7"]))))
    floors = ["carpet", "7", category_code("carpet"), "tile", "", None, np.nan]
    assert rims.query({**IN, "floor": floors}).membership[:, 0].tolist() == [2, 2, 2, 0, 1, 1, 1]
    assert rims.query({**IN, "floor": np.array(["tile", "carpet"])}).clear.tolist() == [True, False]
    assert rims.predict({**IN, "floor": "carpet"}, {"vx": 1.0}).values["vx"] == 0.9
    assert rims.query({**OUT, "floor": "carpet"}).clear


def test_text_that_no_rim_needs_does_no_harm():
    assert watching(finding()).query({**IN, "floor": "carpet"}).inside == (1,)
