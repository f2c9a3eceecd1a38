from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.robots import (
    PLAIN,
    cut,
    drive,
    dynamics,
    errands,
    predict,
    scaled,
    scores,
    shift,
    steady,
)

from rim_detector.model.predictor import Predictor

ARRAYS = ("command", "predicted", "residual", "variance", "valid")


@given(seed=st.integers(0, 1000), timeout=st.sampled_from([0.3, np.inf]), car=st.booleans())
def test_the_result_does_not_depend_on_the_cuts(plain_model, seed, timeout, car):
    rng = np.random.default_rng(seed)
    slow = replace(PLAIN, max_acceleration=0.2, max_deceleration=0.4, lag=0.4)
    base = dynamics(vx=slow, timeout=timeout, base="car" if car else "differential")
    sent, command = errands(25, seed)
    keep = (np.sin(sent) < 0.8) & (sent > 1)
    log = drive((sent[keep], command[keep]), base, seed=seed)
    log.twist[rng.integers(0, len(log.time), 8), 2] = 125
    log.usable[200:210] = False
    log.twist[300:380] = 0
    model = replace(plain_model, dynamics=base)

    whole, predictor = predict(model, log), Predictor(model)
    edges = [0, *np.sort(rng.uniform(0, 25, 30).round(1)), 25]
    pieces = [predictor.step(cut(log, *span)) for span in pairwise(edges)]
    for name in ARRAYS:
        joined = np.concatenate([getattr(piece, name) for piece in pieces])
        np.testing.assert_allclose(joined, getattr(whole, name), atol=1e-9, err_msg=name)
    assert sum(piece.spikes for piece in pieces) == whole.spikes
    assert sum(piece.uncovered for piece in pieces) == whole.uncovered
    assert sum(piece.stalled for piece in pieces) == whole.stalled


def test_spikes_are_invalid_and_counted(plain_model):
    log = steady()
    rows = [100, 200, 202, 300, 301]
    log.twist[rows, 2] = [125, 125, 125, 125, -125]
    prediction = predict(plain_model, log)
    assert prediction.spikes == len(rows)
    assert (np.flatnonzero(~prediction.valid[50:, 1]) + 50).tolist() == rows
    assert prediction.valid[50:, 0].all()


@pytest.mark.parametrize("factor", [0.1, 0.5, -1.0, 100.0])
def test_a_lasting_shift_of_any_size_is_evidence(plain_model, factor):
    log = steady()
    inside = (log.time > 8) & (log.time < 12)
    prediction = predict(plain_model, scaled(log, inside, [factor, 1, 1]))
    assert prediction.spikes == 0
    # A steep loss of speed might be the start of a stop.
    assert np.count_nonzero(~prediction.valid[inside, 0]) <= (14 if factor < 1 else 1)
    assert shift(prediction, inside) == pytest.approx(factor - 1, rel=0.02)


def test_parked_samples_are_no_evidence_and_keep_a_variance(plain_model):
    prediction = predict(plain_model, steady(command=(0, 0, 0)))
    assert not prediction.valid.any()
    assert prediction.uncovered == 0
    assert prediction.variance.min() > 0.002**2


@pytest.mark.parametrize("command", [(1.4, 0, 0), (-0.3, 0, 0), (0.3, 0.3, 0), (0, 0, -94)])
def test_motion_that_calibration_did_not_see_is_counted_and_not_judged(plain_model, command):
    log = steady(command=command)
    prediction = predict(plain_model, log)
    assert not prediction.valid.any()
    assert prediction.uncovered > 0.9 * len(log.time)


def test_a_little_faster_than_in_calibration_is_judged(plain_model):
    assert predict(plain_model, steady(command=(0.7, 0, 0))).valid[50:].all()


def test_a_faster_base_that_follows_is_judged_and_counted(plain_model):
    log = steady(command=(1.0, 0, 0))
    inside = log.time > 10
    prediction = predict(plain_model, scaled(log, inside, 0.9))
    assert prediction.uncovered > 0.9 * len(log.time)
    assert prediction.valid[log.time > 5].mean() > 0.99
    assert shift(prediction, inside) == pytest.approx(-0.1, abs=0.005)


@pytest.mark.parametrize(("limit", "turn"), [(0.62, 0.0), (0.62, 0.6), (0.8, 0.0), (0.8, 0.6)])
def test_an_unseen_limit_shifts_nothing_and_leaves_a_veer_visible(plain_model, limit, turn):
    sent = np.arange(0, 120, 0.05)
    speed = 0.75 + 0.3 * np.sin(sent / 4)
    command = np.column_stack([speed, 0 * sent, turn + 0 * sent])
    limited = command * np.minimum(limit / speed, 1)[:, None]  # it keeps to the curve
    log = replace(drive((sent, limited)), command=command)
    prediction = predict(plain_model, log)
    for column in range(2):
        assert scores(prediction, log.time, column, width=2.0).min() > -4
    assert (prediction.valid[50:, 1].mean() > 0.99) == (turn == 0)


@pytest.mark.parametrize("ramp", [0.01, 1.0, 3.0])
@pytest.mark.parametrize("command", [(0.5, 0, 0.3), (0.1, 0, 0), (0, 0, 0.6)])
def test_an_emergency_stop_is_counted_and_no_evidence(plain_model, command, ramp):
    log, clean = steady(40, command), steady(40, command, noise=0.0)
    lost = np.interp(log.time, [10 - ramp, 10, 20, 20 + ramp], [0, 1, 1, 0])
    prediction = predict(plain_model, replace(log, twist=log.twist - lost[:, None] * clean.twist))
    judged = prediction.valid.any(axis=1)
    assert 9 < prediction.stalled / 20 < 11 + 1.5 * ramp
    assert lost[judged].sum() / 20 < 0.2 + 0.2 * ramp  # s of motion; only the first braking
    assert judged[log.time > 21.5 + ramp].all()


@pytest.mark.parametrize("twist", [(0.03, 0, 0), (0.2, 0, 1.0), (0, 0, 0.3)])
def test_a_base_that_crawls_or_pivots_is_evidence(plain_model, twist):
    log = steady()
    log.twist[log.time > 8] += np.subtract(twist, (0.4, 0, 0))
    prediction = predict(plain_model, log)
    assert prediction.stalled == 0
    assert prediction.valid[log.time > 9].mean() > 0.97


def test_a_silence_longer_than_any_in_calibration_is_not_judged(plain_model):
    log = steady()
    keep = np.abs(log.command_time - 10) > 2
    log = replace(log, command_time=log.command_time[keep], command=log.command[keep])
    valid = predict(plain_model, log).valid[:, 0]
    assert not valid[(log.time > 8.5) & (log.time < 13)].any()
    assert valid[log.time > 14].all()


def test_a_base_gets_time_to_catch_up_after_a_pause(plain_model):
    log = steady()
    log.usable[(log.time > 8) & (log.time < 10)] = False
    valid = predict(plain_model, log).valid[:, 0]
    assert not valid[(log.time > 8) & (log.time < 11.4)].any()
    assert valid[log.time > 11.6].all()


def test_nothing_is_judged_before_the_first_command(plain_model):
    log = steady()
    log = replace(log, command_time=log.command_time[200:], command=log.command[200:])
    prediction = predict(plain_model, log)
    assert not prediction.valid[:200].any()
    assert not prediction.command[:200].any()


def test_bad_numbers_give_invalid_samples_and_finite_results(plain_model):
    log = steady()
    log.twist[100:103, 0] = np.nan, np.inf, 1e300
    log.command[150], log.command[300] = np.nan, 1e300
    prediction = predict(plain_model, log)
    assert all(np.isfinite(getattr(prediction, name)).all() for name in ARRAYS)
    assert not prediction.valid[100:103, 0].any()
    assert prediction.valid[103:290].all()


def test_the_command_is_delayed_to_line_up_with_the_motion(plain_model):
    log = steady()
    log.command[log.command_time >= 10, 2] = 0.5
    turning = predict(plain_model, log).command[:, 2] > 0
    assert log.time[turning][0] == pytest.approx(10 + PLAIN.latency + PLAIN.lag / 2, abs=0.03)


def test_a_latency_that_differs_between_runs_is_within_the_variance(plain_model):
    late = replace(PLAIN, latency=PLAIN.latency + 0.07)
    log = drive(base=dynamics(vx=late, wz=late), noise=0.0, seed=3)
    prediction = predict(plain_model, log)
    assert np.abs(prediction.residual).max() > 0.3
    for column in range(2):
        assert np.abs(scores(prediction, log.time, column, width=0.5)).max() < 2.5
