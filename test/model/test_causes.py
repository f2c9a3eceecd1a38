"""Quick versions of benchmarks/causes.py, and what becomes of a cause."""

import re
from dataclasses import replace

import pytest
from detect.circuit import LAP, drive

from rim_detector.detect.detector import Detector
from rim_detector.detect.saved import timeless
from rim_detector.model.calibration import calibrate
from rim_detector.observations import Attribution, State
from rim_detector.planning.query import RimSet
from rim_detector.sim.floor import Box
from rim_detector.sim.observed import observations
from scenarios.causes import (
    biased_gyro,
    both_misread,
    faulty,
    observed,
    one_slipping,
    rims,
    sloping,
    weak_and_misread,
)
from scenarios.scoring import detect

SEED, SECONDS = 0, 70
CORRIDOR, WANTED = {"x": 8.9, "y": 5.4}, {"vx": 0.5, "wz": 0.0}


def short(sizes, side="left", **scenario):
    return faulty(sizes, SEED, side, duration=SECONDS, **scenario)


def command(rim):
    middle = dict(zip(rim.features, rim.region.center, strict=True))
    return RimSet([rim], State.WATCHING).command(middle, WANTED)


@pytest.mark.parametrize(
    ("cause", "side", "words"),
    [
        ("encoder", "right", "the right encoder reads {} low"),
        ("weak_wheel", "right", "the right wheel runs {} slower than commanded"),
        ("drag", "left", "the wheels run {} slower than commanded"),
        ("slip", "left", "the wheels slip by {}"),
    ],
)
def test_the_sentence_leads_with_the_cause_and_only_true_shortfalls_are_corrected(
    cause, side, words
):
    (rim,) = rims(short({cause: 0.12}, side))
    assert rim.cause == cause and rim.advice
    size = re.match(words.format(r"(\d+)%") + " within", rim.description)[1]
    assert int(size) == pytest.approx(12, abs=1.5)
    corrected = command(rim)
    assert (corrected.values["vx"] > 0.52) == (cause in ("weak_wheel", "drag"))
    assert corrected.certain


@pytest.mark.parametrize("cause", ["encoder", "weak_wheel"])
def test_one_of_four_wheels_is_named_by_its_joint(cause):
    (rim,) = rims(short({cause: 0.2}, "right", base="omnidirectional"))
    assert rim.cause == cause and "the right" in rim.effect
    assert "(front_right_wheel_joint)" in rim.effect


def test_an_encoder_is_named_where_the_odometry_takes_its_yaw_rate_from_the_gyro():
    def fused(run):
        run.trace.twist[:, 2] = run.gyro
        log = run.motion_log(channels=True)
        return replace(log, channels={k: v for k, v in log.channels.items() if "wheel" in k})

    run = short({"encoder": 0.12})
    fused(run)
    model = calibrate([fused(faulty({}, 1))])
    (rim,) = detect(observations(run, model, features=7)).history()
    assert rim.effect.startswith("the left encoder reads")


def test_a_wheel_that_slips_alone_is_named():
    (rim,) = rims(one_slipping(0.12, SEED, duration=SECONDS))
    assert rim.cause == "slip" and rim.effect.startswith("the left wheel slips by")


def test_a_slope_needs_both_directions():
    found = rims(sloping(0.1, SEED, duration=SECONDS))
    assert found and {rim.cause for rim in found} == {"slope"}
    for rim in found:
        assert ("uphill" in rim.effect) == (rim.shift[0] < 0)


@pytest.mark.parametrize(
    ("cause", "lacking"), [("encoder", ("gyro", "loc")), ("weak_wheel", "wheel"), ("drag", "loc")]
)
def test_with_too_few_sensors_there_is_no_cause(cause, lacking):
    (rim,) = rims(short({cause: 0.12}), lacking)
    assert (rim.cause, rim.advice) == (None, "")
    assert "than commanded" in rim.description
    assert command(rim).values["vx"] > 0.52


def test_the_readings_of_one_side_name_no_wheel():
    (rim,) = rims(short({"weak_wheel": 0.12}), "wheel_right")
    assert rim.cause is None


def test_what_is_none_of_the_causes_gets_none():
    for run, lacking in (
        (weak_and_misread(0.1, SEED, duration=SECONDS), ()),
        (both_misread(0.1, SEED, duration=SECONDS), ()),
        (biased_gyro(0.15, SEED, duration=SECONDS), "loc"),
        (short({"slip": 0.2}, place=Box(0, 99, 0, 99)), ()),  # or smaller wheels
    ):
        assert {rim.cause for rim in rims(run, lacking)} == {None}


def test_a_shift_that_the_gyro_denies_is_not_corrected_though_its_cause_is_unknown():
    (rim,) = rims(short({"encoder": 0.12}), ("wheel", "loc"))
    corrected = command(rim)
    assert (rim.cause, corrected.values, corrected.certain) == (None, WANTED, False)


def test_a_cause_is_saved_and_still_keeps_a_planner_from_correcting(tmp_path):
    rows, restored = observed(short({"encoder": 0.12})), Detector()
    detector = detect(rows)
    detector.save(tmp_path / "rims.yaml")
    restored.restore(tmp_path / "rims.yaml")
    restored.add(rows[:1])
    (before,), (rim,) = detector.history(), restored.history()
    assert (rim.cause, rim.advice, rim.effect) == ("encoder", before.advice, before.effect)
    planner = RimSet([rim], State.WATCHING)
    assert planner.query(CORRIDOR).inside == (rim.id,)
    assert planner.predict(CORRIDOR, WANTED).values == command(rim).values == WANTED


def test_a_diagnosis_of_ones_own_leads_the_sentence_after_a_restart_of_the_clock():
    def diagnose(_):
        return Attribution("brake", "the brake rubs when hot", "Let it cool.")

    rows = drive(0, 1.5 * LAP, lambda c: c["time"] > LAP, diagnose=diagnose)
    (rim,) = detect(rows).history()
    assert rim.cause == "brake" and rim.description.startswith("the brake rubs when hot when time")
    assert timeless(rim).description == "the brake rubs when hot everywhere"
