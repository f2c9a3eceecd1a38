"""A differential robot in MuJoCo. No fault touches a signal: each is contact, mass or torque."""

import cmath
import math
from collections import deque
from itertools import count
from typing import NamedTuple

import mujoco
import numpy as np

RADIUS, TRACK, MASS = 0.1, 0.46, 25.0  # m, m, kg
PERIOD = 0.04  # s between messages
_CONTROL, _STEP = 0.02, 0.004  # s between updates of the speed control, and of the physics
_LATENCY = 2  # messages
_MAX_TORQUE = 12.0  # N·m
_GEARS, _COLD, _WARM_UP = 0.05, 0.5, 300.0  # N·m of friction, the share more when cold, and s
_TICK = math.tau / 8192
_ACCELERATION = np.array([0.7, 2.0])  # the most that is commanded, m/s² and rad/s²
_LOAD = 40.0, 55.0  # kg, on every third trip
_STOP = 3.0  # s between trips


class Gains(NamedTuple):
    proportional: float  # N·m per rad/s
    integral: float  # N·m per rad


DRIVES = {"soft": Gains(1.5, 0.0), "stiff": Gains(3.0, 25.0)}


class Sample(NamedTuple):
    """Places are complex numbers, and pairs are left and right."""

    time: float
    place: complex  # the true one
    load: float
    command: np.ndarray
    localised: tuple[complex, float]
    odometry: tuple[complex, float]
    twist: tuple[float, float]
    angles: np.ndarray
    speeds: np.ndarray
    torques: np.ndarray
    orientation: np.ndarray  # w, x, y, z
    gyro: np.ndarray
    acceleration: np.ndarray


def _world(floor, gains):
    wheels = motors = ""
    for name, y in (("left", TRACK / 2), ("right", -TRACK / 2)):
        wheels += f"""<body name="{name}" pos="0 {y} 0">
          <joint name="{name}" axis="0 1 0" armature="0.015"/>
          <geom name="{name}" type="sphere" size="{RADIUS}" mass="1" priority="1"/></body>"""
        motors += f"""<velocity joint="{name}" kv="{gains.proportional}"
          forcerange="{-_MAX_TORQUE} {_MAX_TORQUE}"/>"""
    return mujoco.MjModel.from_xml_string(f"""<mujoco>
      <compiler angle="radian"/>
      <option timestep="{_STEP}" integrator="implicitfast" cone="elliptic"/>
      <worldbody>{floor.geoms()}
        <body name="base"><freejoint/><site name="imu"/>
          <inertial pos="-0.1 0 0.04" mass="{MASS - 2}" diaginertia="0.4 0.7 0.9"/>
          <geom name="caster" size="0.06" pos="-0.4 0 {0.06 - RADIUS}" condim="1" priority="1"/>
          <body name="tray" pos="-0.1 0 0.12">
            <inertial pos="0 0 0" mass="0.01" diaginertia="1e-4 1e-4 1e-4"/></body>
          {wheels}</body></worldbody>
      <actuator>{motors}</actuator>
      <sensor><gyro site="imu"/><accelerometer site="imu"/></sensor></mujoco>""")


class _Base:
    """The rigid bodies, and a PI control of each wheel's speed."""

    def __init__(self, floor, gains, place):
        self._floor, self._gains, self._model = floor, gains, _world(floor, gains)
        self.data = mujoco.MjData(self._model)
        self.data.qpos[:3] = place.real, place.imag, RADIUS
        self._tyres = [self._model.geom(name).id for name in ("left", "right")]
        self._integral, self.load = np.zeros(2), 0.0

    def carry(self, load):
        self.load, tray = load, self._model.body("tray")
        tray.mass, tray.inertia = max(load, 0.01), max(load, 0.01) * 0.02
        mujoco.mj_setConst(self._model, mujoco.MjData(self._model))  # it overwrites the state

    def follow(self, command):
        """Drive for one PERIOD, and return the motors' mean torques."""
        model, data, gains = self._model, self.data, self._gains
        target = (command[0] + command[1] * np.array([-TRACK, TRACK]) / 2) / RADIUS
        gears = _GEARS * (1 + _COLD * math.exp(-data.time / _WARM_UP))
        weight, torques = (MASS + self.load) * 9.81 / 2, []
        for _ in range(round(PERIOD / _CONTROL)):
            for wheel, tyre in enumerate(self._tyres):
                grip, rolling = self._floor.under(complex(*data.geom_xpos[tyre, :2]))
                model.geom_friction[tyre, 0] = grip
                model.dof_frictionloss[6 + wheel] = gears + rolling * weight * RADIUS
            self._integral += gains.integral * _CONTROL * (target - data.qvel[6:])
            self._integral = self._integral.clip(-_MAX_TORQUE, _MAX_TORQUE)
            data.ctrl = target + self._integral / gains.proportional
            mujoco.mj_step(model, data, round(_CONTROL / _STEP))
            torques.append(data.actuator_force.copy())
        return sum(torques) / len(torques)

    def pose(self):
        x, y, _, qw, qx, qy, qz = self.data.qpos[:7].tolist()
        return complex(x, y), math.atan2(2 * (qw * qz + qx * qy), 1 - 2 * (qy * qy + qz * qz))


def _errands(route, rng, loads):
    """Takes the localised pose, and gives the wanted twist and the load."""
    place, yaw = yield
    first = rng.integers(3)
    for trip in count(first):
        load = rng.uniform(*_LOAD) * (loads and trip % 3 == 2)
        for tick in range(round(_STOP / PERIOD)):
            place, yaw = yield (0.0, 0.0), load if tick * PERIOD > _STOP / 2 else None
        for _ in range(rng.integers(3, 7)):
            goal, cruise = next(route) + complex(*rng.uniform(-0.3, 0.3, 2)), rng.uniform(0.5, 1.0)
            while (distance := abs(goal - place)) > 0.25:
                off = math.remainder(cmath.phase(goal - place) - yaw, math.tau)
                speed = min(cruise, math.sqrt(0.8 * distance)) * max(1 - abs(off) / 0.9, 0.0)
                place, yaw = yield (speed, math.tanh(1.8 * off)), None


def drive(floor, gains, loads, seed, seconds):
    """A Sample for each PERIOD."""
    plans, noise = (np.random.default_rng([seed, stream]) for stream in (1, 2))
    route = floor.patrol(plans)
    base, errands = _Base(floor, gains, next(route)), _errands(route, plans, loads)
    next(errands)
    sent, bias = deque([np.zeros(2)] * _LATENCY), noise.normal(0, 0.002, 3)
    angles, error, reckoned, heading = np.zeros(2), np.zeros(3), 0j, 0.0
    for tick in range(round(seconds / PERIOD)):
        torques = base.follow(sent.popleft()) + noise.normal(0, 0.04, 2)
        before, angles = angles, np.round(base.data.qpos[7:] / _TICK) * _TICK
        left, right = speeds = (angles - before) / PERIOD
        speed, turn = RADIUS * (left + right) / 2, RADIUS * (right - left) / TRACK
        reckoned += cmath.rect(speed * PERIOD, heading + turn * PERIOD / 2)
        heading += turn * PERIOD

        place, yaw = base.pose()
        error += -error * PERIOD / 3 + noise.normal(0, [0.003, 0.003, 0.0015])  # about 2 cm
        localised = place + complex(*error[:2]), yaw + error[2]
        wanted, load = errands.send(localised)
        if load not in (None, base.load):
            base.carry(load)
        reach = _ACCELERATION * PERIOD
        sent.append(sent[-1] + np.clip(wanted - sent[-1], -reach, reach))

        orientation = base.data.qpos[3:7] + noise.normal(0, 0.001, 4)
        yield Sample(
            *(tick * PERIOD, place, base.load, sent[-1], localised, (reckoned, heading)),
            *((speed, turn), angles, speeds, torques, orientation / np.linalg.norm(orientation)),
            base.data.sensordata[:3] + noise.normal(bias, 0.004),
            base.data.sensordata[3:] + noise.normal(0, 0.05, 3),
        )
