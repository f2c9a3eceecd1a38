"""Tells a map that grows from a map that is replaced."""

from __future__ import annotations

import hashlib
import math
from typing import Any

import numpy as np

from rim_detector.errors import RimError
from rim_detector.observe.geometry import planar

MAX_CELLS = 10**8
OCCUPIED = 65  # percent: map_saver's threshold
_COARSE = 0.5  # m: SLAM nudges walls by less than this
_MAPPING_INTERVAL = 60.0  # s: SLAM publishes more often, and a map server only once


class Maps:
    def __init__(self) -> None:
        self.id = ""  # a digest of the walls, and of where they are
        self.replacements = 0
        self._walls = np.empty(0, complex)
        self._time = -math.inf

    def add(self, grid: Any, now: float) -> None:
        info = grid.info
        if not 0 < len(grid.data) == info.width * info.height <= MAX_CELLS:
            raise RimError(f"the map is empty, cut short or over {MAX_CELLS:.0e} cells")
        cells = np.flatnonzero(np.frombuffer(grid.data, np.int8) >= OCCUPIED)
        origin = planar(info.origin.position, info.origin.orientation)
        geometry = np.round([*origin, info.resolution, info.width], 2) + 0.0
        name = hashlib.sha256(geometry.tobytes() + cells.astype("<i8").tobytes()).hexdigest()[:12]
        if name != self.id:
            row, column = np.divmod(cells, info.width)
            points = origin.position + origin.heading * info.resolution * (column + 1j * row)
            walls = np.unique(np.round(points / _COARSE))
            kept = np.isin(self._walls, walls).sum()
            mapping = now - self._time < _MAPPING_INTERVAL
            self.replacements += bool(kept < (0.6 if mapping else 0.95) * len(self._walls))
            self.id, self._walls = name, walls
        self._time = now
