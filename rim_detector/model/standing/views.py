"""The independent views of a robot's motion, as means over a few seconds, and their gains."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.blocks import Blocks
from rim_detector.model.motion import MAP_RATES, POSE_RATES, STILL, VX, VY, WZ, MotionLog
from rim_detector.model.source import WHEEL
from rim_detector.model.standing.estimate import regress

_BLOCK = 1.5  # s, long enough for the sensors' different delays not to matter
_BRIEF = 0.5  # s
_USUAL_ARM = 0.15  # m


class Gains(NamedTuple):
    """Estimates of one view per unit of another."""

    speed: Floats
    surge: Floats  # m/s per rad/s
    veer: Floats  # rad/s per m/s
    turn: Floats


@dataclass(frozen=True, eq=False)
class Views:
    """b blocks. A twist is (b, 3), with NaN for what that view does not show."""

    command: Floats  # what the modelled dynamics make of it
    odometry: Floats
    pose: Floats  # the odometry's own
    localisation: Floats
    gyro: Floats
    wheels: dict[str, Floats]  # by joint, in the driver's unit
    brief: Views | None  # the same in short blocks, which show an error that comes and goes

    @staticmethod
    def of(log: MotionLog, command: Floats, rows: Bools, width: float = _BLOCK) -> Views:
        """Every view is averaged over the same samples, so that their real noise cancels."""
        # Between its fixes, localisation only repeats the odometry. So a block ends with a fix.
        fixed = np.abs(log.reading(MAP_RATES[1]) - log.reading(POSE_RATES[1])) > 1e-6
        next_fix = np.minimum.accumulate(np.where(fixed, log.time, np.inf)[::-1])[::-1]
        blocks = Blocks(np.minimum(next_fix, log.time + width), rows, width)
        whole = blocks.count > 0.6 * np.median(blocks.count)
        # A rate is a step over its period, so only these weights add up to the steps.
        period = np.minimum(np.diff(log.time, prepend=log.time[0]), _BLOCK) + 1e-9

        def mean(values: Floats, gaps: float = 0.0) -> Floats:
            weight = period * (np.abs(values) < 1e9)
            present = blocks.mean(weight)
            enough = present > (0.999 - gaps) * blocks.mean(period)
            total = blocks.mean(np.where(weight > 0, values, 0.0) * weight)
            return (total / np.where(enough, present, np.nan))[whole]

        def twist(speed: str, turn: str, gaps: float = 0.0) -> Floats:
            return np.column_stack([mean(log.reading(name), gaps) for name in (speed, "", turn)])

        pose, localisation = twist(*POSE_RATES), twist(*MAP_RATES)
        if not fixed.any():  # a fixed transform is no localiser
            localisation[:] = np.nan
        return Views(
            np.column_stack([*map(mean, command.T)]),
            np.column_stack([*map(mean, log.twist.T)]),
            pose,
            localisation,
            twist("", "gyro_wz", gaps=0.1),
            {
                name.removeprefix(WHEEL): mean(values, gaps=0.1)
                for name, values in log.channels.items()
                if name.startswith(WHEEL)
            },
            Views.of(log, command, rows, _BRIEF) if width > _BRIEF else None,
        )

    def gains(self, view: str, per: str, most_noise: float = np.inf) -> Gains:
        """Of the twist in the field `view`, per unit of that in the field `per`."""
        reading, design = getattr(self, view), getattr(self, per)
        # A sideways speed that is missing, or only a lever arm, must not hide the other axes.
        sideways = np.abs(self.command[:, VY]).max() > STILL[VY]
        design = np.nan_to_num(design * (0, sideways, 0)) + np.where((1, 0, 1), design, 0.0)
        bias = np.full(len(design), float(view == "gyro"))
        design = np.column_stack([design, bias])
        (speed, _, surge, _), (veer, _, turn, _) = (
            regress(reading[:, axis], design, np.eye(4)[axis], most_noise) for axis in (VX, WZ)
        )
        return Gains(speed, surge, veer, turn)

    def wheel_gains(self, per: str) -> dict[str, Floats]:
        """Each drive wheel's reading per unit of vx, vy and wz."""
        design = getattr(self, per)
        gains = {name: regress(speed, design)[:, 0] for name, speed in self.wheels.items()}
        return {name: gain for name, gain in gains.items() if np.isfinite(gain[[VX, WZ]]).all()}

    def arm(self) -> tuple[float, bool]:
        """Half the configured wheel separation, and whether the wheels' own speeds gave it."""
        arms = [abs(gain[WZ] / gain[VX]) for gain in self.wheel_gains("odometry").values()]
        arms = [arm for arm in arms if 0.02 < arm < 2]
        return (float(np.mean(arms)), True) if len(arms) > 1 else (_USUAL_ARM, False)

    def with_pose(self, axis: int, ratio: float) -> Views:
        """With one axis of the odometry taken from its pose, of which the twist shows `ratio`."""
        odometry = np.where(np.arange(3) == axis, self.pose, self.odometry)
        if axis == VX and ratio:
            odometry[:, VY] /= ratio
        brief = self.brief and self.brief.with_pose(axis, ratio)
        return replace(self, odometry=odometry, brief=brief)

    def mapped(self, view: str, matrix: Floats) -> Views:
        """With the speed and yaw rate of one view multiplied by a 2 × 2 matrix."""
        twist = getattr(self, view).copy()
        planar = twist[:, None, ::2] * matrix
        twist[:, ::2] = np.where(matrix != 0, planar, 0.0).sum(axis=2)
        changed: dict[str, Any] = {view: twist}
        return replace(self, brief=self.brief and self.brief.mapped(view, matrix), **changed)
