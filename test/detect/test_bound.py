from dataclasses import replace

import numpy as np
import pytest
from detect.circuit import LAP, drive, elsewhere, patch
from scipy.signal import lfilter

from rim_detector.detect.blocks import average
from rim_detector.detect.bound import excess_z
from rim_detector.detect.declared import with_priors
from rim_detector.detect.detector import Detector
from rim_detector.detect.extent import Extent
from rim_detector.detect.window import ResidualWindow
from rim_detector.region import Region
from rim_detector.settings.detect import DetectSettings

NO_TOLERANCE = {"min_shift": 0.0, "min_shift_linear": 0.0, "min_shift_angular": 0.0}


def rims(rows, **settings):
    detector = Detector(DetectSettings(**settings))
    detector.add(rows)
    detector.finish()
    return detector.history()


def test_blocks_match_plain_averages():
    rows, rng = drive(0, 3), np.random.default_rng(0)
    rows.covariance[:] *= rng.uniform(0.5, 2, (len(rows), 1, 1))
    rows.valid[::3, 1] = False
    rows.context[::2, -1] = np.nan
    rows.context[:, 3] = np.resize([3.1, -3.1, 3.1, -3.1, np.pi], len(rows))
    blocks = average(rows, 0.5)
    for index in range(6):
        part = rows[5 * index : 5 * index + 5]
        weight = part.valid[:, 1] / part.covariance[:, 1, 1]
        assert blocks.weight[index, 1] == pytest.approx(weight.sum())
        mean = np.average(part.residual[:, 1], weights=weight)
        assert blocks.residual[index, 1] == pytest.approx(mean)
        assert blocks.context[index, -1] == pytest.approx(np.nanmean(part.context[:, -1]))
        assert abs(blocks.context[index, 3]) == pytest.approx(np.pi)


def test_z_counts_standard_errors_beyond_the_tolerance():
    rows = drive(0, 10, elsewhere, sd=0.0)
    rows.predicted[:] = 0.5, 0.0
    rows.residual[:, 0] = -0.02
    blocks = average(rows, 0.5)
    window = ResidualWindow(blocks, with_priors(rows.schema, DetectSettings()), min_shift=0.03)
    extent = Extent(Region.everywhere())
    z = excess_z(window, extent, blocks.weight, np.zeros((len(blocks), 2)), window.tolerance)
    assert z == pytest.approx((0.02 - 0.015) / (0.01 / np.sqrt(len(rows))))


def test_on_a_precise_robot_a_few_healthy_blocks_do_not_cancel_the_faulty_ones():
    rows = drive(0, 20, lambda c: c["time"] % 5 > 0.99, sd=0.0005)
    blocks = average(replace(rows, covariance=rows.covariance / 400), 0.5)
    window = ResidualWindow(blocks, with_priors(rows.schema, DetectSettings()), min_shift=0.03)
    nothing = np.zeros((len(blocks), 2))
    z = excess_z(window, Extent(Region.everywhere()), blocks.weight, nothing, window.tolerance)
    assert z > 4


@pytest.mark.parametrize("seed", range(3))
def test_a_side_of_a_command_just_within_the_tolerance_is_not_reported(seed):
    assert rims(drive(0, 5 * LAP, lambda c: c["cmd_wz"] > 0, slowdown=0.023, seed=seed)) == []


def test_a_rim_that_sinks_to_the_tolerance_does_not_flicker():
    detector = Detector()
    detector.add(drive(0, 2 * LAP, slowdown=0.045))
    detector.add(drive(2 * LAP, 8 * LAP, slowdown=0.024))
    assert detector.status().details["withdrawn RIMs"] == "0"
    assert [rim.p_value < 0.01 for rim in detector.history()] == [True]


def test_a_shift_that_does_not_matter_is_not_reported_however_certain():
    rows = drive(0, 10 * LAP, slowdown=0.02)
    assert rims(rows) == []
    (rim,) = rims(rows, min_shift=0.005)
    assert rim.region.features == ("x", "y")


def test_a_small_error_everywhere_does_not_hide_a_place():
    (rim,) = rims(drive(0, 4 * LAP, lambda c: 1 + 2 * patch(c), slowdown=0.02))
    assert rim.region.features == ("x", "y")
    assert np.linalg.eigvalsh(rim.region.shape).max() < 3**2


def test_a_jolt_is_not_a_rim_however_large():
    assert rims(drive(0, 2 * LAP, lambda c: np.abs(c["time"] - 70) < 1, slowdown=1.0)) == []


def test_rough_ground_is_a_spread_and_no_shift():
    rows = drive(0, 6 * LAP, elsewhere)
    rows.residual[rows.context[:, 1] > 3] *= 15
    assert {rim.kind for rim in rims(rows)} == {"spread"}


@pytest.mark.parametrize("lag_one", [0.0, 0.9])
def test_noise_above_the_declared_raises_no_alarm_even_with_no_tolerance(lag_one):
    rows = drive(0, 3 * LAP, elsewhere, sd=0.03)
    rows.residual[:] = lfilter([np.sqrt(1 - lag_one**2)], [1, -lag_one], rows.residual, axis=0)
    assert rims(rows, **NO_TOLERANCE) == []


def test_drift_that_the_model_declares_is_tolerated():
    def wander(c):
        return np.sin(c["time"] / 40)

    assert rims(drive(0, 4 * LAP, wander, slowdown=0.05))
    assert rims(drive(0, 4 * LAP, wander, slowdown=0.05, drift=(0.01, 0.0))) == []


def test_a_slide_is_measured_against_the_forward_speed():
    def sliding(speed):
        rows = drive(0, 4 * LAP, elsewhere, residuals=("vx", "vy"), units=("m/s", "m/s"))
        rows.predicted[:, 1] = 0
        rows.residual[:, 1] += speed
        return rims(rows)

    assert sliding(0.007) == []
    assert "slides left by 0.03" in sliding(0.03)[0].description
