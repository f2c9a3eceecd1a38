"""The office robot of FS-RIM's CoBot experiments: random errands on one floor, with known truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from rim_detector.arrays import Floats, wrap
from rim_detector.sim import controller, floor
from rim_detector.sim.dynamics import (
    EMPTY_VOLTAGE,
    FULL_VOLTAGE,
    GYRO_SCALE,
    GYRO_SIGN,
    WHEEL_RADIUS,
    Body,
    Trace,
    wheel_matrix,
)
from rim_detector.sim.layout import laid_out
from rim_detector.sim.noise import twist_noise, wander
from rim_detector.sim.run import Run, ticks_between
from rim_detector.sim.scenario import FAULTS, NOISES, UNSTEERABLE, Drive, Fault, Scenario

__all__ = ["Drive", "Fault", "Robot", "Run", "Scenario", "simulate"]

_POSE_SD = np.array([0.015, 0.015, 0.008])  # m, m, rad
_POSE_TIME = 2.0  # s for which the localiser's error lasts
_GYRO_SD, _GYRO_BIAS = 0.005, 0.001  # rad/s
_VOLTAGE_SD = 0.01
_RECHARGE_BELOW, _RECHARGE_TIME = 0.15, 60.0
_PATIENCE = 1.5  # times as long as a manoeuvre should take, after which it is given up


def simulate(scenario: Scenario) -> Run:
    """Run errands, with a pause at each goal, and recharge there when the battery is flat."""
    if any(fault.name in UNSTEERABLE for fault in scenario.fault_list()):
        sound = replace(scenario, faults=(), manoeuvres=scenario.has_manoeuvres())
        return _repeat(scenario, simulate(sound).trace)
    rng = np.random.default_rng([scenario.seed, 0])
    errands = floor.errands(rng, turns_on_the_spot=scenario.base != "car")
    first = next(errands)
    dx, dy = first[1] - first[0]
    robot = Robot(scenario, (*first[0], np.arctan2(dy, dx)))
    manoeuvres = np.random.default_rng([scenario.seed, 5])
    robot.wait(1.0)
    for path in chain([first], errands):
        if robot.done:
            break
        robot.follow(path, speed=rng.uniform(0.5, 0.75), crab=rng.uniform(-0.5, 0.5))
        robot.wait(rng.uniform(1.5, 4.0))
        if scenario.has_manoeuvres():
            _manoeuvre(robot, manoeuvres, turns_on_the_spot=scenario.base != "car")
        if robot.charge < _RECHARGE_BELOW:
            robot.wait(_RECHARGE_TIME, charging=True)
    return robot.run()


def _manoeuvre(robot: Robot, rng: np.random.Generator, turns_on_the_spot: bool) -> None:
    """Back away from a goal, and look to one side and the other."""
    robot.move(0, -rng.uniform(0.1, 0.3), rng.uniform(0.4, 0.7))
    if turns_on_the_spot:
        for side in rng.permutation([-1, 1]):
            rate = rng.uniform(0.15, 0.8)
            robot.move(2, side * rate, rate * rng.uniform(1.5, 3.0))


def _repeat(scenario: Scenario, other: Trace) -> Run:
    """Send another run's commands, wherever they lead."""
    robot = Robot(scenario, other.pose[0].tolist())
    for command, age in zip(other.command.tolist(), other.command_age, strict=True):
        robot.step(None if age else command)
    return robot.run()


class Robot:
    """A robot to drive step by step, until the scenario's time is up. Walls do not stop it."""

    def __init__(self, scenario: Scenario, pose: Sequence[float] = (2.4, 4.2, 0.0)) -> None:
        n, rate = round(scenario.duration * scenario.rate), scenario.rate
        rng = np.random.default_rng([scenario.seed, 1])
        noise = NOISES[scenario.noise] if isinstance(scenario.noise, str) else scenario.noise
        _, sound = wheel_matrix(scenario.base)
        separation, *radii = scenario.multipliers
        wheels = sound * (1, 1, separation)
        self._scenario = scenario
        self._body = Body(
            drive=Drive(*map(float, scenario.drive)),
            period=1 / rate,
            holonomic=scenario.base == "omnidirectional",
            car=scenario.base == "car",
            battery_life=float(scenario.battery_life),
            localise_every=ticks_between("localiser", rate),
            wheels=wheels,
            radii=WHEEL_RADIUS * np.resize(radii, len(wheels)),
            wheel_twists=np.linalg.pinv(wheels).T.round(12).copy(),
            sound_twists=np.linalg.pinv(sound).T.round(12).copy(),
            faults=np.array([fault.row() for fault in laid_out(scenario)], float).reshape(-1, 10),
            noise=twist_noise(rng, n, rate, noise),
            pose_noise=_POSE_SD * wander(rng, (n, 3), _POSE_TIME * rate),
        )
        self._gyro_noise = rng.normal(_GYRO_BIAS, _GYRO_SD, n)
        self._voltage_noise = rng.normal(0, _VOLTAGE_SD, n)

        shapes = dict.fromkeys(
            ("command_age", "charge", "voltage", "stuck_for", "backed", "distance"), n
        )
        widths = {"wheel_speed": len(wheels), "fault_size": len(FAULTS)}
        self._trace = trace = Trace(
            *(np.zeros(shapes.get(name, (n, widths.get(name, 3)))) for name in Trace._fields)
        )
        trace.pose[0] = trace.localised[0] = pose
        trace.command_age[0] = np.inf
        trace.distance[0] = rng.uniform(0, 1000)
        trace.charge[0] = scenario.first_charge()
        trace.voltage[0] = np.interp(trace.charge[0], (0, 1), (EMPTY_VOLTAGE, FULL_VOLTAGE))
        self._row = 0
        self._plans: list[tuple[int, Floats]] = []

    @property
    def time(self) -> float:
        return self._row * self._body.period

    @property
    def done(self) -> bool:
        return self._row == len(self._trace.pose) - 1

    @property
    def pose(self) -> Floats:
        """Where the robot believes it is: x, y and yaw in the map."""
        x, y, yaw = self._trace.localised[self._row]
        return np.array([x, y, wrap(yaw)])

    @property
    def charge(self) -> float:
        return float(self._trace.charge[self._row])

    def step(self, command: Sequence[float] | None) -> None:
        """Send vx, vy and wz, or nothing, and let one period pass."""
        if command is not None:
            self._send(command)
        self._row = controller.coast(self._body, self._trace, self._row, 1, 0.0)

    def follow(self, path: Floats, speed: float = 0.6, crab: float = 0.0) -> None:
        """Drive along a `floor.smooth_path`. The last command stays in force at its end."""
        path = np.ascontiguousarray(path, float)
        self._plans.append((self._row, path))
        self._row = controller.follow(
            self._body, self._trace, self._row, path, float(speed), float(crab)
        )

    def move(self, axis: int, speed: float, distance: float) -> None:
        """Go so far along one axis by the odometry, or give up, as Nav2's BackUp and Spin do."""
        command, left = np.eye(3)[axis] * speed, distance
        end = self.time + _PATIENCE * distance / abs(speed)
        while left > 0 and self.time < end and not self.done:
            self.step(command.tolist())
            left -= np.sign(speed) * self._trace.counted[self._row, axis] * self._body.period
        self.wait(1.0)

    def wait(self, seconds: float, charging: bool = False) -> None:
        """Send one stop and then fall silent, as Nav2 does."""
        self._send((0.0, 0.0, 0.0))
        ticks = round(seconds * self._scenario.rate)
        gain = self._body.period / _RECHARGE_TIME if charging else 0.0
        self._row = controller.coast(self._body, self._trace, self._row, ticks, gain)

    def run(self) -> Run:
        """Everything up to now."""
        n = self._row + 1
        trace = Trace(*(column[:n] for column in self._trace))
        gyro_gain = (1 - trace.fault_size[:, GYRO_SCALE]) * (1 - 2 * trace.fault_size[:, GYRO_SIGN])
        return Run(
            self._scenario,
            time=np.arange(n) * self._body.period,
            trace=trace,
            gyro=gyro_gain * trace.velocity[:, 2] + self._gyro_noise[:n],
            battery_voltage=trace.voltage + self._voltage_noise[:n],
            plans=list(self._plans),
        )

    def _send(self, command: Sequence[float]) -> None:
        self._trace.command[self._row] = command
        self._trace.command_age[self._row] = 0.0
