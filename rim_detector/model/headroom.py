"""Guards against a speed limit that lies above all that calibration saw."""

from __future__ import annotations

from dataclasses import astuple
from math import inf

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.coverage import SPEED_AXES, speeds
from rim_detector.model.motion import AXES, STILL
from rim_detector.model.nominal import NominalModel
from rim_detector.model.source import AGAINST_ODOMETRY, axis_of
from rim_detector.model.trailing import Highest, Since, Trailing

_WINDOW = 1.0  # s for which a speed must be held, and that a limit may show for afterwards
_HARMLESS = 0.02  # of a prediction; less than the smallest shift that is reported


class Headroom:
    """A base has no limit below the speed that it has reached, in calibration or since."""

    def __init__(self, model: NominalModel) -> None:
        self._to_axes = np.zeros((len(model.sources), 3))
        stray = np.full(3, inf)
        for row, (name, source) in enumerate(model.sources.items()):
            if name in AXES and (gain := getattr(source.gain, name)):
                self._to_axes[row, axis_of(name)] = 1 / gain
                stray[axis_of(name)] = source.stray(model.coverage.forward, _WINDOW) / abs(gain)
        self._stray = stray[SPEED_AXES]
        self._least = STILL[[axis_of(name) for name in model.sources]] / 2
        self._driven = ~np.isin(model.residuals, AGAINST_ODOMETRY)
        self._window = Trailing(_WINDOW, model.rate, 3)
        self._reached = Highest(np.array(astuple(model.coverage)[: len(SPEED_AXES)]))
        self._since = Since(len(model.sources))

    def doubtful(
        self, time: Floats, twist: Floats, predicted: Floats, residual: Floats, sound: Bools
    ) -> Bools:
        """The residuals that such a limit could shift, at this expected twist.

        A limit only takes speed away, though maybe from all axes alike. So a reading that should
        be about zero, as the yaw rate on a straight, is never in doubt.
        """
        measured = (twist + residual @ self._to_axes) * (sound @ (self._to_axes != 0))
        asked = speeds(twist)
        held = speeds(self._window.means(measured.clip(-1e3, 1e3))) - self._stray
        reached = self._reached.of(np.minimum(held, asked)) + STILL[SPEED_AXES] / 2
        share = (1 - reached / np.maximum(asked, reached)).max(axis=1, keepdims=True)
        at_risk = self._driven & (share > _HARMLESS) & (share * np.abs(predicted) > self._least)
        # A base that was held well back is ahead of the model as it slows down.
        return at_risk | (self._since.of(time, at_risk & (share > 0.15)) < _WINDOW)
