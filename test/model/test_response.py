from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model.robots import dynamics

from rim_detector.model.drive import CAR, Drive
from rim_detector.model.response import Response, Trajectory

TICK = 5e-4


def stepped(response, sent, command, end):
    """The response, one small tick at a time."""
    ramp = speed = 0.0
    speeds, current = [], -1
    for tick in range(round(end / TICK)):
        while current + 1 < len(sent) and sent[current + 1] <= (tick + 0.5) * TICK:
            current += 1
            goal = response.target(command[current : current + 1])[0]
            slowing = (goal - ramp) * ramp < 0
            limit = response.max_deceleration if slowing else response.max_acceleration
        ramp += min(max(goal - ramp, -limit * TICK), limit * TICK)
        speed += (ramp - speed) * (1 - np.exp(-TICK / response.lag))
        speeds.append(speed)
    return np.array(speeds)


@given(
    seed=st.integers(0, 1000),
    up=st.sampled_from([0.3, 2.0, inf]),
    down=st.sampled_from([0.5, 4.0, inf]),
    lag=st.floats(0.05, 1.0),
    latency=st.floats(0, 0.5),
)
def test_the_closed_form_matches_small_steps(seed, up, down, lag, latency):
    rng = np.random.default_rng(seed)
    sent = np.append(0, np.sort(rng.integers(0, 300, 30)) * 0.01)  # some at the same time
    command = np.repeat(rng.uniform(-1, 1, 11), 3)[:31]
    response = Response(0, 0.1, 0.8, 0.5, up, down, latency, lag)
    expected = stepped(response, sent, command, 4.0)
    time = (np.arange(len(expected)) + 1) * TICK + latency
    assert Trajectory(response, sent, command).at(time) == pytest.approx(expected, abs=0.015)


def test_commands_are_truncated_then_ignored_or_clamped():
    response = Response(resolution=0.01, deadband=0.03, max_speed=0.22, max_reverse=0.1)
    command = np.array([0.139, 0.029, -0.057, 0.5, -0.5, 0.12999999999999998])
    assert response.target(command) == pytest.approx([0.13, 0, -0.05, 0.22, -0.1, 0.12])


@pytest.mark.parametrize(("timeout", "speed"), [(0.5, 0.0), (inf, 0.4)])
def test_silence_stops_only_a_base_with_a_timeout(timeout, speed):
    drive = Drive(dynamics(timeout=timeout), np.zeros(1), np.array([[0.4, 0, 0]]))
    assert drive.expect(np.array([0.5, 3.0])).twist[:, 0] == pytest.approx([0.4, speed], abs=0.005)


def test_a_car_turns_only_as_fast_as_it_drives():
    base = dynamics(base=CAR, vx=Response(max_speed=1.0), wz=Response(max_speed=2, max_reverse=2))
    command = np.array([[2.0, 0, 1.0], [0, 0, 1.0], [-0.5, 0, 3.0]])
    expected = Drive(base, np.arange(3.0), command).expect(np.arange(3) + 0.5)
    assert expected.twist[:, 2] == pytest.approx([0.5, 0, 1.0])
