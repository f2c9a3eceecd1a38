"""Finds where the whole base ignores its commands, as under an emergency stop."""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.motion import STILL
from rim_detector.model.nominal import NominalModel
from rim_detector.model.source import AGAINST_ODOMETRY, axis_of
from rim_detector.model.trailing import Since, Trailing

_WINDOW = 0.5  # s that speeds are averaged over
_STUCK = 0.7  # s, beyond the window
_RESTART = 5.0  # s that a base may take to get back up to speed


class Stalls:
    def __init__(self, model: NominalModel) -> None:
        sources = model.sources.items()
        self._driven = ~np.isin(model.residuals, AGAINST_ODOMETRY)
        # The most that each reading's mean shows at rest. It is the unit of speed below.
        self._at_rest = np.array(
            [
                max(STILL[axis_of(name)], one.stray(model.coverage.forward, _WINDOW))
                + abs(one.bias)
                for name, one in sources
            ]
        )
        self._window = Trailing(_WINDOW, model.rate, 2 * len(sources))
        self._before = Trailing(_WINDOW / 2, model.rate, 3)
        self._since = Since(3)

    def step(
        self, time: Floats, readings: Floats, predicted: Floats, sound: Bools
    ) -> tuple[Bools, Bools, Bools]:
        """The samples from a standstill until the base is back up to speed, those that may be
        leading into one, and those of one that has lasted too long for a late start."""
        scale = (sound & self._driven) / self._at_rest
        both = np.hstack([readings * scale, predicted * scale]).clip(-1e6, 1e6)
        moved, told = np.hsplit(self._window.means(both), 2)
        speed, asked = np.linalg.norm(moved, axis=1), np.linalg.norm(told, axis=1)
        short = asked - speed
        still = (np.abs(moved) < 1).all(axis=1) & (asked > np.maximum(4 * speed, 1))
        was_still, old_speed, old_short = self._before.delayed(
            np.column_stack([still, speed, short])
        ).T
        # A start that is a moment late is no stall.
        events = np.column_stack([still & (was_still > 0), speed > 0.95 * asked, ~still])
        stalled, followed, standing = self._since.of(time, events).T
        falling = np.minimum(old_speed - speed, short - old_short) > 0.5
        braking = falling & (short > np.maximum(0.2 * asked, 1))
        return stalled < np.minimum(followed, _RESTART), still | braking, standing > _STUCK
