"""The looks for standing faults that a live observer takes."""

import numpy as np
from observe import robot

from rim_detector.observations import Observations, State
from rim_detector.observe.observer import Observer
from rim_detector.sim.office import Fault


def test_a_late_base_is_reported_under_a_given_model_which_then_fits_again():
    observer = Observer(robot.settings(), robot.model(), looks=[30.0])
    run = robot.run(60.0, faults=(Fault("latency", 0.4),))
    rows = Observations.concatenate(robot.feed(observer, robot.events(of=run)))
    (fault,) = observer.overall().faults
    assert fault.description.startswith("latency rose")
    assert observer.calibrated is robot.model()
    before, after = (
        np.abs(rows.residual[part, 1]).max() for part in (slice(600), slice(-400, None))
    )
    assert after < 0.2 < before


def test_a_fault_is_reported_while_still_calibrating():
    observer = Observer(robot.settings(), looks=[30.0])
    robot.feed(observer, robot.events("imu", "tf", of=robot.run(faults=("gyro_sign",))))
    status = observer.overall()
    assert (status.state, [one.cause for one in status.faults]) == (
        State.CALIBRATING,
        ["gyro_sign"],
    )
    observer.recalibrate()
    assert observer.overall().faults == ()
