"""Compares the commands with the odometry, and that with the motion over the ground.

A wheel that falls short shows in the first comparison, a wrong size in the second, and an encoder
that misreads shows in both, in opposite directions.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.fault import MULTIPLIERS
from rim_detector.model.checks import Checks
from rim_detector.model.drive import CAR, DIFFERENTIAL, OMNIDIRECTIONAL
from rim_detector.model.estimate import ONE, exceeds, regress, sd
from rim_detector.model.motion import STILL, VX, VY, WZ
from rim_detector.model.views import Gains, Views

GEOMETRY = 0.01  # of a radius or the separation, or between the two radii
WEAK_WHEEL = 0.03  # between the two sides
SPEED_SCALE, TURN_SCALE = 0.1, 0.2
STEERING_OFFSET = 0.05  # 1/m
SIDES = ("left", "right")
_DEAD = 0.25  # share of its travel below which a wheel's count says nothing of its size
_MAX_CURVATURE = 4.0  # 1/m, of any car
_SKID = " On a skid-steer base the effective separation depends on the floor."


class WheelCheck:
    """On views whose signs are right. An `echo` names the axes that only repeat the command."""

    def __init__(self, views: Views, checks: Checks, base: str, echo: list[int]) -> None:
        self._views, self._checks, self._base, self._echo = views, checks, base, echo
        self._arm, self._arm_known = views.arm()
        self._localised = bool(np.isfinite(views.gains("localisation", "command").speed[0]))
        self._ground = "localisation" if self._localised else "gyro"

    def run(self) -> None:
        dead = self._base != CAR and self._check_encoders()
        if dead:
            return
        drive = self._views.gains("odometry", "command")
        if brief := self._views.brief:
            drive = drive._replace(speed=brief.gains("odometry", "command").speed)
        ground = self._views.gains(self._ground, "odometry")
        if self._echo:  # the odometry has no gain of its own, so the ground shows the drive's
            moved = self._views.gains(self._ground, "command")
            speed = moved.speed if VX in self._echo else drive.speed
            drive = drive._replace(speed=speed, turn=moved.turn)
            ground = ground._replace(turn=ground.speed * np.nan)
            if VX in self._echo:
                ground = ground._replace(speed=ground.turn)
            if not self._arm_known:
                drive, ground = drive._replace(veer=moved.veer), ground._replace(veer=ground.turn)
        if self._base == CAR:
            self._check_car(drive, ground)
        else:
            self._check_drive(drive, witnessed=bool(np.isfinite(ground.veer[0])))
            self._check_geometry(ground)
            self._add_steering(drive)

    def _sides(self, speed: Floats, veer: Floats) -> Floats:
        """The gains of the left and the right wheels."""
        arm = self._arm
        if not self._arm_known and exceeds(veer, 0.0):  # take it that one side is right
            arm = float(np.clip(np.nan_to_num(abs((speed[0] - 1) / veer[0])), 0.05, 0.5))
        return np.array([speed - arm * veer, speed + arm * veer])

    def _wheel(self, side: int) -> str:
        return f"the {SIDES[side]}" if len(self._views.wheels) <= 2 else f"a {SIDES[side]}"

    def _check_encoders(self) -> bool:
        """Correct the odometry for one that misreads. True if it hardly counts at all."""
        views, checks = self._views, self._checks
        drive, moved = views.gains("odometry", "command"), views.gains(self._ground, "command")
        if np.isnan(moved.veer[0]):
            moved = moved._replace(veer=views.gains("gyro", "command").veer)
        counted = self._sides(drive.speed, drive.veer)
        dead = bool(counted[:, 0].min() < _DEAD * counted[:, 0].max())
        false_veer = drive.veer - moved.veer
        if not dead:  # the noise of the real motion cancels in this
            ground = views.gains(self._ground, "odometry")
            false_veer = -ground.veer / np.nan_to_num(ground.turn, nan=1.0) * drive.speed
        # The odometry veers, and the robot hardly does.
        misread = abs(moved.veer[0]) < abs(false_veer[0]) / 2
        error = 2 * self._arm * false_veer
        if not checks.fails("encoder", error if misread else 0 * error, GEOMETRY):
            if dead:
                self._check_drive(drive, witnessed=bool(np.isfinite(moved.veer[0])))
            return dead

        # The other wheel agrees with the ground, or else with its command.
        sides = self._sides(drive.speed, false_veer)[:, 0]
        side = 1 - int(np.nanmin(np.abs([sides - 1, sides / moved.speed[0] - 1]), axis=0).argmin())
        share = max(sides[side] / sides[1 - side], 0)
        checks.report(
            "encoder",
            f"{self._wheel(side)} encoder reads {abs(share - 1):.1%}"
            f" {'low' if share < 1 else 'high'}, and the robot moves as commanded",
            "Check its counts per turn, its coupling and its cable.",
        )
        if not dead:
            arm = (sides[1] - sides[0]) / (2 * false_veer[0])
            wheels = np.array([[1, -arm], [1, arm]])
            undo = np.diag(np.where(np.arange(2) == side, 1 / share, 1.0))
            self._views = views.mapped("odometry", np.linalg.solve(wheels, undo @ wheels))
        return dead

    def _check_drive(self, drive: Gains, witnessed: bool) -> None:
        checks, speed, turn = self._checks, drive.speed, drive.turn
        if checks.fails("weak_wheel", 2 * self._arm * drive.veer / speed, WEAK_WHEEL):
            sides, side = self._sides(speed, drive.veer), int(drive.veer[0] < 0)
            speed, turn = sides[1 - side], turn * sides[1 - side] / speed
            share, wheel = max(sides[side, 0] / speed[0], 0), self._wheel(side)
            what = f"{wheel} wheel reaches {share:.2f} of the other side's speed on a straight"
            advice = "Check its motor, its gearbox and its speed control, and look for drag."
            if not witnessed:
                what = f"either {what}, or its encoder reads that much"
                advice = f"A gyro would tell which. {advice}"
            checks.report("weak_wheel", what, advice)

        gains = {"speed": (speed, SPEED_SCALE), "yaw rate": (turn, TURN_SCALE)}
        if self._base == OMNIDIRECTIONAL:
            views = self._views
            sideways = regress(views.odometry[:, VY], views.command, np.eye(3)[VY])[VY]
            gains["sideways speed"] = sideways, SPEED_SCALE
        self._check_scales(gains)

    def _check_scales(self, gains: dict[str, tuple[Floats, float]]) -> None:
        checks = self._checks
        if sum(checks.fails("command_scale", gain - 1, most) for gain, most in gains.values()):
            known = {name: gain[0] for name, (gain, _) in gains.items() if np.isfinite(gain[0])}
            parts = [f"{gain:.2f} of its commanded {name}" for name, gain in known.items()]
            what = f"the base reaches {' and '.join(parts)}"
            advice = "Check the gear ratio, the units and the speed control in its driver."
            if not self._localised and "speed" in known:
                what = f"either {what}, or its odometry reads that much"
                advice = f"Localisation would tell which. {advice}"
            checks.report("command_scale", what, advice)

    def _check_geometry(self, ground: Gains) -> None:
        """True over configured: the radii are `speed` on average, and `turn` is that over the
        separation. Their difference is the veer times the true separation."""
        checks, radius, turn = self._checks, ground.speed, ground.turn
        separation = np.where(np.isnan(radius / turn), 1.0, radius / turn)
        difference = 2 * self._arm * separation * ground.veer
        unequal = checks.fails("unequal_wheels", difference, GEOMETRY)
        spread = np.abs(difference) / 2 if unequal else 0 * ONE
        if not self._localised:  # the radii are as near to their settings as the gyro allows
            radius = np.where(np.isnan(turn), 1.0, turn).clip(1 - spread, 1 + spread)
            separation = radius / turn
        if not exceeds(difference, 0.0):
            radii = np.array([radius, radius])
        else:
            radii = self._sides(radius, ground.veer * np.nan_to_num(separation, nan=1.0))
        # One wheel of the wrong size is not also a wrong radius.
        common = np.clip(1.0, radii.min(axis=0), radii.max(axis=0)) if unequal else radius

        found: list[tuple[str, str, str, Floats]] = []
        if self._localised and checks.fails("wheel_radius", common - 1, GEOMETRY):
            what = f"the robot covers {common[0]:.3f} of the distance that its odometry reports"
            found.append(("wheel_radius", what, "", np.array([ONE, common, common])))
        if unequal:
            smaller, share = int(difference[0] < 0), radii[:, 0].min() / radii[:, 0].max()
            what = (
                f"{self._wheel(smaller)} wheel is {1 - share:.1%} smaller than the other side's,"
                f" so the robot veers {SIDES[smaller]} of its odometry"
                f" by {abs(ground.veer[0]):.2g} rad/m"
            )
            own = radii / (common if found else 1.0)
            found.append(("unequal_wheels", what, "Check the tyres first. ", np.array([ONE, *own])))
        if checks.fails("wheel_separation", radius / turn - 1, GEOMETRY):
            what, advice = self._turns(
                f"the robot turns {1 / separation[0]:.3f} of what its wheels report"
            )
            found.append(("wheel_separation", what, advice, np.array([separation, ONE, ONE])))

        # The first fix also takes what is clear, yet too small to be a fault of its own.
        rest = np.array([separation, *radii]) / np.prod([one[3] for one in found], axis=0)
        rest = np.array([one if exceeds(one - 1, 0.0) else ONE for one in rest])
        for cause, what, advice, factors in found:
            factors, rest = factors * rest, np.ones_like(rest)
            how, fix = self._fix(cause, factors)
            skid = cause == "wheel_separation" and self._base == DIFFERENTIAL and factors[0, 0] > 1
            checks.report(cause, what, advice + how + _SKID * bool(skid), fix)

    def _turns(self, what: str) -> tuple[str, str]:
        if self._localised:
            return what, ""
        advice = "Localisation would tell which, and check the wheel radius too. "
        return f"either {what}, or the gyro's scale is wrong", advice

    def _fix(self, cause: str, factors: Floats) -> tuple[str, dict[str, float]]:
        if cause == "unequal_wheels" and not self._arm_known:
            return "Record the joint states to get the multipliers.", {}
        plain = self._base == DIFFERENTIAL
        names = MULTIPLIERS if plain else ("the separation", "the left radius", "the right radius")
        parts = [
            f"{name} by {one[0]:.4f} ± {sd(one):.4f}"
            for name, one in zip(names, factors, strict=True)
            if abs(one[0] - 1) > 1e-9
        ]
        fix = dict(zip(MULTIPLIERS, factors[:, 0].round(4).tolist(), strict=True))
        where = "In diff_drive_controller" if plain else "In the base's kinematics"
        return f"{where}, multiply {', '.join(parts)}.", fix if plain else {}

    def _add_steering(self, drive: Gains) -> None:
        """A base that never turned on the spot may be a car, though its dynamics do not show it."""
        speed, _, turn = np.abs((self._views.brief or self._views).command.T)
        if self._base != DIFFERENTIAL or (turn > _MAX_CURVATURE * speed + 5 * STILL[WZ]).any():
            return
        steering = _steering(drive.turn / drive.speed, drive.veer / drive.speed)
        for index, fault in enumerate(self._checks.faults):
            if fault.cause in ("weak_wheel", "command_scale") and "nan" not in steering:
                advice = f"{fault.advice} If it is a car, its steering has {steering}."
                self._checks.faults[index] = replace(fault, advice=advice)

    def _check_car(self, drive: Gains, ground: Gains) -> None:
        """A car has no sides: its curvature has a gain and an offset."""
        checks = self._checks
        self._check_scales({"speed": (drive.speed, SPEED_SCALE)})
        speed = np.nan_to_num(drive.speed, nan=1.0)
        gain, offset = drive.turn / speed, drive.veer / speed
        if checks.fails("command_scale", gain - 1, TURN_SCALE) | checks.fails(
            "command_scale", offset, STEERING_OFFSET
        ):
            checks.report(
                "command_scale",
                f"the steering has {_steering(gain, offset)} against the command",
                f"Divide the steering gain by that gain. {_TRIM}",
            )
        if self._localised and checks.fails("wheel_radius", ground.speed - 1, GEOMETRY):
            checks.report(
                "wheel_radius",
                f"the car covers {ground.speed[0]:.3f} of the distance that its odometry reports",
                f"Multiply the wheel radius by {ground.speed[0]:.4f} ± {sd(ground.speed):.4f}.",
            )
        speed = ground.speed if self._localised else ONE
        gain, offset = ground.turn / speed, ground.veer / speed
        scaled = checks.fails("wheel_separation", gain - 1, GEOMETRY)
        if checks.fails("unequal_wheels", offset, STEERING_OFFSET) | scaled:
            what, advice = self._turns(
                f"the true curvature has {_steering(gain, offset)} against the odometry's"
            )
            advice += "Correct the wheelbase, or the steering gain and offset, in the odometry."
            checks.report("wheel_separation" if scaled else "unequal_wheels", what, advice)


_TRIM = "Trim it by the offset times the wheelbase, in radians, the other way."


def _steering(gain: Floats, offset: Floats) -> str:
    return (
        f"a gain of {gain[0]:.3f} ± {sd(gain):.3f} and an offset of"
        f" {offset[0]:+.3f} ± {sd(offset):.3f} 1/m to the left"
    )
