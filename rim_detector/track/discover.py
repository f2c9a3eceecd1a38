"""FS-RIM over whatever the tolerance and the known RIMs leave unexplained."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.search import Evidence, Fit, Search
from rim_detector.track.extent import Extent
from rim_detector.track.scene import CLIP, CONSTANT, CROSS, OWN, Scene, standard_error
from rim_detector.track.significance import USUAL, excess_z, log_choices, log_p_value

_WORTH_A_LOOK = 5.0  # anomaly of the newest blocks
_MIN_ANOMALY = 8.0
_BOUNDS_COST = 3.0  # nats per feature
_TRIED = 4  # of the best feature sets, beside the usual ones
_LOG_P = 1.0  # a rough region may fall a little short of significance


class Unexplained:
    """The part of each residual that lies beyond the tolerance and the known shifts."""

    def __init__(self, scene: Scene, weight: Floats, known: Floats) -> None:
        residual, error = scene.blocks.residual, standard_error(weight)
        # Where noise exceeds the tolerance, cutting all of that off would waste most of a shift.
        margin = scene.tolerance**3 / (scene.tolerance**2 + error**2 + 1e-300)
        beyond = residual - np.clip(residual, *scene.allowed(known, margin))
        self._scene, self._weight, self._known = scene, weight, known
        self._excess = np.clip(beyond, -CLIP * error, CLIP * error)

    def stands_out(self, rows: slice) -> bool:
        """Whether these blocks, taken together, call for a search now."""
        terms = self._scene.terms[rows]
        weighted = terms * self._weight[rows, :, None]
        s1 = (weighted * self._excess[rows, :, None]).sum(axis=0)
        return bool((s1**2 > 2 * _WORTH_A_LOOK * (weighted * terms).sum(axis=0)).any())

    def search(self, seed: int) -> Extent | None:
        """The most significant region, if it is more than noise usually gives."""
        scene = self._scene
        # No region can score more than all blocks would with a shift each.
        axes = np.flatnonzero((self._weight * self._excess**2).sum(axis=0) / 2 > _MIN_ANOMALY)
        if not len(axes):
            return None
        search = Search(
            scene.blocks.context, scene.names, self._evidence(axes), scene.schema.angles, seed
        )
        fits = search.fs_rim(penalty=math.log(len(scene.names) + 1) + _BOUNDS_COST)
        fits = [
            fit for rank, fit in enumerate(fits) if rank < _TRIED or fit.region.features in USUAL
        ]
        log_p, extent = min(map(self._test, fits), key=lambda tested: tested[0])
        return extent if log_p < _LOG_P else None

    def _test(self, fit: Fit) -> tuple[float, Extent]:
        scene, extent = self._scene, Extent.of(fit.region)
        z = excess_z(scene, fit.inside, self._weight, self._known)
        return log_p_value(scene, z, log_choices(extent, len(scene.names))), extent

    def _evidence(self, axes: np.ndarray) -> Evidence:
        """Two terms for each residual: more would slow the search and add nothing."""
        scene, n = self._scene, len(self._excess)
        s1, s2 = np.zeros((n, 2 * len(axes))), np.zeros((n, 2 * len(axes), 2 * len(axes)))
        for index, axis in enumerate(axes):
            veers = scene.yaw_rates[axis] and scene.terms[:, axis, CROSS].any()
            terms = scene.terms[:, axis, [OWN, CROSS if veers else CONSTANT]]
            weighted, pair = terms * self._weight[:, axis, None], slice(2 * index, 2 * index + 2)
            s1[:, pair] = weighted * self._excess[:, axis, None]
            s2[:, pair, pair] = weighted[:, :, None] * terms[:, None, :]
        return Evidence(s1, s2)
