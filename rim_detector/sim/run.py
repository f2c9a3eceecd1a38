"""What happened in a simulated run."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, stretches
from rim_detector.model.motion import MAP_RATES, POSE_RATES, MotionLog
from rim_detector.model.source import WHEEL
from rim_detector.sim.dynamics import Trace, wheel_matrix
from rim_detector.sim.floor import Box
from rim_detector.sim.layout import laid_out
from rim_detector.sim.scenario import FAULTS, Scenario

# Hz. Odometry, commands, joints and the gyro come at the scenario's rate.
RATES = {"localiser": 5.0, "scan": 5.0, "depth": 2.0, "battery": 2.0}
PLAN_STRIDE = 5  # a published plan has every fifth point of the path


def ticks_between(sensor: str, rate: float) -> int:
    return max(1, round(rate / RATES[sensor]))


@dataclass(frozen=True, eq=False)
class Run:
    """n samples at the odometry's rate."""

    scenario: Scenario
    time: Floats  # (n,) s from 0
    trace: Trace
    gyro: Floats  # (n,) rad/s
    battery_voltage: Floats  # (n,) as measured
    plans: list[tuple[int, Floats]]  # the row at which each path was planned, and its points

    @property
    def truth(self) -> dict[str, Bools]:
        """For each of the scenario's faults, the samples that it applied to."""
        names = [fault.name for fault in self.scenario.fault_list()]
        return {name: self.trace.fault_size[:, list(FAULTS).index(name)] != 0 for name in names}

    @property
    def places(self) -> dict[str, Box]:
        """Where each fault lies that has a place."""
        return {fault.name: fault.place for fault in laid_out(self.scenario) if fault.place}

    def spans(self, fault: str) -> list[list[float]]:
        """The first and last time of each stretch that a fault applied to."""
        return self.time[stretches(self.truth[fault]) - (0, 1)].round(6).tolist()

    def until(self, time: float) -> Run:
        """Its first so many seconds."""
        n = int(np.searchsorted(self.time, time, side="right"))
        trace = Trace(*(column[:n] for column in self.trace))
        plans = [(row, path) for row, path in self.plans if row < n]
        return Run(
            self.scenario, self.time[:n], trace, self.gyro[:n], self.battery_voltage[:n], plans
        )

    @property
    def joints(self) -> tuple[str, ...]:
        return wheel_matrix(self.scenario.base)[0]

    def rows(self, sensor: str) -> Ints:
        """The rows at which one of `RATES` reports."""
        return np.arange(0, len(self.time), ticks_between(sensor, self.scenario.rate))

    def map_to_odom(self, rows: Ints) -> Floats:
        """The x, y and yaw of the transform that takes odometry's poses to localised ones."""
        localised, odom = self.trace.localised[rows], self.trace.odom[rows]
        yaw = localised[:, 2] - odom[:, 2]
        offset = localised[:, :2] @ [1, 1j] - np.exp(1j * yaw) * (odom[:, :2] @ [1, 1j])
        return np.column_stack([offset.real, offset.imag, yaw])

    def motion_log(self, channels: bool = False) -> MotionLog:
        """Commands and odometry and, with `channels`, the wheels, gyro and localisation too."""
        trace, sent = self.trace, self.trace.command_age == 0
        views = {}
        if channels:
            views = dict(
                zip((WHEEL + joint for joint in self.joints), trace.wheel_speed.T, strict=True)
            )
            views["gyro_wz"] = self.gyro
            odom, localised = (self._rates(poses) for poses in (trace.odom, trace.localised))
            # What localisation has added to speed and yaw rate over the last second.
            ticks = round(self.scenario.rate)
            added = [np.convolve(row, np.ones(ticks))[: len(row)] for row in localised - odom]
            surplus = np.array(added) / self.scenario.rate
            views["loc_vx"], views["loc_wz"] = trace.twist[:, ::2].T + surplus
            views |= dict(zip((*POSE_RATES, *MAP_RATES), (*odom, *localised), strict=True))
        usable = np.maximum.accumulate(sent)
        return MotionLog(
            self.time[sent], trace.command[sent], self.time, trace.twist, usable, views
        )

    def _rates(self, poses: Floats) -> Floats:
        """(2, n) the speed and yaw rate from each pose to the next."""
        dx, dy, turn = np.diff(poses, axis=0, prepend=poses[:1]).T
        yaw = poses[:, 2] - np.diff(self.trace.odom[:, 2], prepend=0) / 2
        return np.array([dx * np.cos(yaw) + dy * np.sin(yaw), turn]) * self.scenario.rate
