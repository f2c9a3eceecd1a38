"""Quick versions of benchmarks/trust.py."""

import pytest

from rim_detector.detect.rim import Stage
from rim_detector.settings import Settings
from rim_detector.sim.scenario import Fault
from scenarios.office import CAUSES, NOISES, in_time
from scenarios.scoring import Trial
from scenarios.soak import soak


@pytest.mark.parametrize("noise", NOISES)
def test_a_healthy_robot_has_no_rim(noise):
    assert Trial(seed=1, noise=noise, duration=600).rims == []


@pytest.mark.parametrize("features", [7, 100])
@pytest.mark.parametrize(("fault", "f1"), [("corridor", 0.95), ("left_turn", 0.85)])
def test_the_faults_of_the_paper(fault, f1, features):
    trial = Trial(features, seed=1, faults=(fault,))
    assert [rim.region.features for rim in trial.rims] == [CAUSES[fault]]
    assert trial.match(fault).f1 >= f1
    assert fault != "corridor" or in_time(trial, fault)


@pytest.mark.parametrize("faults", [("corridor", "left_turn"), ("low_battery",)])
def test_each_fault_gives_one_rim(faults):
    trial = Trial(seed=1, faults=faults)
    assert sorted(rim.region.features for rim in trial.rims) == sorted(CAUSES[f] for f in faults)


def test_a_large_fault_leaves_no_side_effects():
    (rim,) = Trial(seed=1, faults=(Fault("left_turn", 0.4),)).rims
    assert rim.gain[0, 0] == pytest.approx(-0.4, abs=0.05)


def test_a_fault_that_comes_and_goes():
    (rim,) = Trial(seed=1, faults=(Fault("corridor", start=130, end=330),), duration=600).rims
    assert (rim.region.features, rim.stage) == (("x", "y"), Stage.RETIRED)
    assert 130 < rim.confirmed_at < 330 < rim.retired_at


def test_a_short_soak_remembers_a_bounded_part_and_keeps_its_rims():
    settings = Settings().updated({"detect.buffer_duration": 120})
    *_, (_, detector) = soak(900, settings, seed=1)
    # Of about 1,700 blocks: the buffer's 240, and what the two RIMs hold on to.
    assert int(detector.status().details["blocks in memory"]) < 1100
    assert sorted(rim.region.features for rim in detector.history()) == [("cmd_wz",), ("x", "y")]
