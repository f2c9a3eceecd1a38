"""One window of a stream, as each kind of RIM sees it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.detect.kinds.delay import DelayWindow
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.spread import SpreadWindow
from rim_detector.detect.rim import Kind
from rim_detector.detect.window import ResidualWindow

ORDER = (Kind.EVENTS, Kind.DELAY, Kind.SHIFT, Kind.SPREAD)
_BEFORE, _AFTER = 8, 2  # blocks round a stop


class Views:
    """The window's blocks must be a copy, since some are left out."""

    def __init__(self, window: ResidualWindow) -> None:
        self._every = self._compared = window
        blocks = window.blocks
        if not (compared := blocks.samples > 0).all():
            # Braking for a stall is a part of it, and no shift.
            stopped = ~compared & (blocks.events > 0).any(axis=1)
            near = np.convolve(stopped, np.ones(_BEFORE + _AFTER + 1))[_BEFORE:-_AFTER]
            blocks.weight[near > 0] = 0
            self._compared = replace(window, blocks=blocks[compared], cache={})
        self._shifts: Floats | float = 0.0

    def explain(self, window: ResidualWindow, fitted: Floats) -> None:
        """Keep from the later kinds what the RIMs of one kind have `fitted`."""
        if window.kind is Kind.SHIFT:
            self._shifts = fitted
        elif window.kind is Kind.DELAY:
            # The fit is too rough to be subtracted, and the motion takes a moment to settle.
            late = np.asarray((fitted * window.blocks.weight).any(axis=1))
            self._compared.blocks.weight[late | np.append(False, late[:-1])] = 0

    def of(self, kind: Kind, followed: bool) -> ResidualWindow | None:
        """None if there is nothing to look at, given whether any RIM of the kind is `followed`."""
        window = self._compared
        if kind is Kind.EVENTS:
            events = self._every.blocks.events
            return EventWindow.of(self._every) if (events >= 1 - followed).any() else None
        if not len(window):
            return None
        if kind is Kind.SPREAD:
            return SpreadWindow.of_blocks(window, self._shifts)
        if kind is Kind.DELAY:
            return DelayWindow.of(window) if window.smooth else None
        return window
