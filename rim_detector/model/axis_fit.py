"""How well a response explains one axis of the odometry, and how to improve it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.blocks import Blocks, robust_sd, weighted_median
from rim_detector.model.drive import CAR, Dynamics
from rim_detector.model.motion import STILL, VX, WZ, MotionLog
from rim_detector.model.response import MAX_DELAY, Response, Trajectory, latest

STEP = 0.1  # s
_PIECE = 6.0  # s that share a gain, so that a slow stretch is not mistaken for a limit
_MAX_FAULT = 0.25  # by how much the gain of a piece may differ from the whole run's
TIMING = ("latency", "lag")


class AxisFit:
    """One axis's odometry, and how well a response explains it under the best gain."""

    def __init__(self, log: MotionLog, axis: int, dynamics: Dynamics) -> None:
        reading = log.twist[:, axis]
        blocks = Blocks(log.time, log.usable & np.isfinite(reading), STEP)
        self.axis, self.time, self.measured = axis, blocks.time, blocks.mean(reading)
        self._log = log
        _, self._piece = np.unique(self.time // _PIECE, return_inverse=True)
        self._sd = 10 * STILL[axis]
        self.use(dynamics)
        self.rescale(dynamics.responses[axis])

    def use(self, dynamics: Dynamics) -> None:
        """Take the base and the timeout from these dynamics."""
        sent = self._log.command_time, self._log.command
        self._command_time, inputs = dynamics.inputs(*sent)
        self._command = inputs[:, self.axis]
        self._factor: Floats = np.ones(len(self.time))
        if dynamics.base == CAR and self.axis == WZ:
            self._factor = Trajectory(dynamics.vx, self._command_time, inputs[:, VX]).at(self.time)

    def rescale(self, response: Response) -> None:
        """Set the size of an ordinary error, and the gain in cost that is more than chance."""
        speed = self.speed(response)
        error = self.error(speed)
        active = np.abs(speed) > STILL[self.axis]
        self._sd = max(robust_sd(error[active]) if active.any() else 0.0, STILL[self.axis] / 2)
        z = np.clip(error / self._sd, -2, 2)
        correlation = np.clip(z[1:] @ z[:-1] / (z @ z + 1e-9), 0, 0.9)
        self.chance = 5 + 4 * (1 + correlation) / (1 - correlation)

    def asked(self) -> Floats:
        """The command in force at each measurement."""
        return self._command[latest(self._command_time, self.time)]

    def reached(self) -> Floats:
        """The size of each measurement, in the command's unit."""
        return np.abs(self.measured) / np.maximum(np.abs(self._factor), STILL[VX])

    def speed(self, response: Response) -> Floats:
        return Trajectory(response, self._command_time, self._command).at(self.time) * self._factor

    def gain(self, speed: Floats) -> float:
        """A median, so that neither a wild command nor a stall moves it far."""
        both = (np.abs(speed) > STILL[self.axis]) & (np.abs(self.measured) > STILL[self.axis])
        if not both.any():
            return 0.0
        weight = np.minimum(np.abs(speed[both]), np.abs(self.measured[both]))
        return weighted_median(self.measured[both] / speed[both], weight)

    def error(self, speed: Floats) -> Floats:
        """What is left once each piece of the run has a gain of its own."""
        predicted = self.gain(speed) * speed
        error = left = self.measured - predicted
        for _ in range(2):
            weighted = self._weight(left) * predicted
            share = np.bincount(self._piece, weighted * error) / (
                np.bincount(self._piece, weighted * predicted) + _MAX_FAULT**-2
            )
            left = error - predicted * share.clip(-_MAX_FAULT, _MAX_FAULT)[self._piece]
        return left

    def cost(self, response: Response) -> float:
        return self._cost(self.speed(response))

    def _cost(self, speed: Floats) -> float:
        """The negative log likelihood of Student's t with four degrees of freedom."""
        return 2.5 * float(np.log1p((self.error(speed) / self._sd) ** 2 / 4).sum())

    def _weight(self, error: Floats) -> Floats:
        return 5 / (4 * self._sd**2 + error**2)

    def best(self, responses: Iterable[Response]) -> Response:
        return min(responses, key=self.cost)

    def prefer(self, simple: Response, richer: Response) -> Response:
        return richer if self.cost(richer) < self.cost(simple) - self.chance else simple

    def refine(self, response: Response, names: Sequence[str], rounds: int = 6) -> Response:
        """Gauss-Newton steps on these fields, and on the gain."""
        speed = self.speed(response)
        cost = self._cost(speed)
        for _ in range(rounds):
            gain = self.gain(speed)
            slopes = [gain * (self.speed(_moved(response, {name: 1})) - speed) for name in names]
            jacobian = np.column_stack([*slopes, speed])
            error = self.error(speed)
            weighted = jacobian.T * self._weight(error)
            # The damping leaves a field alone when the data say nothing about it.
            damping = 0.02 * np.eye(len(names) + 1)
            steps = np.linalg.solve(weighted @ jacobian + damping, weighted @ error)[:-1]
            for share in (1.5, 0.5, 0.15):
                trial = _moved(response, dict(zip(names, share * steps, strict=True)))
                trial_speed = self.speed(trial)
                if (gained := cost - self._cost(trial_speed)) > 0:
                    response, speed, cost = trial, trial_speed, cost - gained
                    break
            if gained < 1 + cost * 1e-3:
                break
        return response


def _moved(response: Response, steps: dict[str, float]) -> Response:
    """Times move by 10 ms a step, and limits by 3%."""
    values = {}
    for name, step in steps.items():
        value, step = getattr(response, name), float(np.clip(step, -30, 30))
        if name in TIMING:
            values[name] = min(max(value + 0.01 * step, 0.0), MAX_DELAY)
        else:
            values[name] = max(value * 1.03**step, 0.01)
    return replace(response, **values)
