"""What a run shows of a base's wheels, and how to speak of them."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.drive import DIFFERENTIAL
from rim_detector.model.motion import STILL, VX, WZ
from rim_detector.model.standing.estimate import exceeds
from rim_detector.model.standing.views import Views

SIDES = ("left", "right")
_MAX_CURVATURE = 4.0  # 1/m, of any car


class Layout:
    def __init__(self, views: Views, base: str) -> None:
        self.base = base
        self.arm, self.arm_known = views.arm()
        self.localised = bool(np.isfinite(views.gains("localisation", "command").speed[0]))
        self.ground = "localisation" if self.localised else "gyro"  # the view that is trusted
        self._joints = views.wheel_gains("command")
        self.paired = len(self._joints) > 3  # each side has several wheels, and all turn
        speed, _, turn = np.abs((views.brief or views).command.T)
        spins = (turn > _MAX_CURVATURE * speed + 5 * STILL[WZ]).any()
        self.may_be_car = base == DIFFERENTIAL and not spins

    def sides(self, speed: Floats, veer: Floats) -> Floats:
        """The gains of the left and the right wheels."""
        arm = self.arm
        if not self.arm_known and exceeds(veer, 0.0):  # take it that one side is right
            arm = float(np.clip(np.nan_to_num(abs((speed[0] - 1) / veer[0])), 0.05, 0.5))
        return np.array([speed - arm * veer, speed + arm * veer])

    def owner(self, side: int) -> str:
        """The words before "wheel" or "encoder"."""
        return f"the {SIDES[side]} side's mean" if self.paired else f"the {SIDES[side]}"

    def odd_joint(self, side: int) -> str:
        """A clause that tells which it is, of several wheels on a side."""
        if not self.paired:
            return ""
        usual = np.median([abs(gain[VX]) for gain in self._joints.values()])
        shares = {
            name: abs(gain[VX]) / usual
            for name, gain in self._joints.items()
            if (gain[WZ] * gain[VX] > 0) == side
        }
        name = max(shares, key=lambda name: abs(shares[name] - 1), default="")
        return name and f"; {name} reads {shares[name]:.2f} of the other joints"
