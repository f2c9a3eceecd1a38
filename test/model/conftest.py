import pytest
from model.robots import drive, errands

from rim_detector.model.calibration import calibrate


@pytest.fixture(scope="session")
def plain_model():
    return calibrate([drive(errands(200))])
