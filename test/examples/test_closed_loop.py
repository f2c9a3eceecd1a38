import pytest

from examples.closed_loop import close_the_loop
from rim_detector.detect.rim import Stage


@pytest.fixture(scope="module")
def outcome():
    return close_the_loop()


def test_the_correction_removes_most_of_the_error(outcome):
    assert (outcome.before > (0.02, 0.1)).all()
    assert (outcome.after < 0.2 * outcome.before).all()


def test_correcting_does_not_retire_the_rim(outcome):
    (rim,) = outcome.history
    assert (rim.id, rim.stage, rim.is_place) == (1, Stage.CONFIRMED, True)
    assert all(one.strength > 0.5 for one in rim.passes[-8:])


def test_a_planner_that_reads_the_mask_goes_around(outcome):
    assert outcome.faulty_seconds["without the mask"] > 5
    assert outcome.faulty_seconds["with the mask"] == 0
