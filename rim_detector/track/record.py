"""What is known of one RIM."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.track.describe import describe
from rim_detector.track.extent import Extent
from rim_detector.track.finding import PLACE, Finding, Stage
from rim_detector.track.passes import passes
from rim_detector.track.scene import CONSTANT, CROSS, OWN, Scene, cross_axis
from rim_detector.track.shift import shift_at
from rim_detector.track.signature import Signature

MAX_PASSES = 50
_MAX_SPOTS = 40


@dataclass(eq=False)
class Track:
    finding: Finding
    extent: Extent
    fitted: int = 0  # blocks inside at the last fit of its shape
    fresh: int = 0  # blocks inside since
    surprise: float = 0.0  # nats by which those contradict it
    map_id: str = ""
    dismissed: bool = False

    @staticmethod
    def start(extent: Extent) -> Track:
        """A candidate with no shift yet, and id 0 until it has survived a look."""
        none = np.zeros(0)
        finding = Finding(
            0, Stage.CANDIDATE, extent.published, "", (), none, np.zeros((0, 0)), none, none,
            anomaly=0.0, p_value=1.0, support=0, description="", rivals=(), passes=(),
            spots=np.zeros((0, 2)),
        )  # fmt: skip
        return Track(finding, extent)

    @property
    def stage(self) -> Stage:
        return self.finding.stage

    @property
    def needs_frame(self) -> bool:
        return self.extent.region.needs_frame

    def beta(self, residuals: tuple[str, ...]) -> Floats:
        """Its shift as coefficients of a scene's terms. The scene's residuals may be others."""
        finding, beta = self.finding, np.zeros((len(residuals), 3))
        for old, name in enumerate(finding.residuals):
            if name in residuals:
                row = beta[residuals.index(name)]
                row[OWN], row[CONSTANT] = finding.gain[old, old], finding.offset[old]
                if (other := cross_axis(finding.residuals, name)) is not None:
                    row[CROSS] = finding.gain[old, other]
        return beta

    def set_shift(self, residuals: tuple[str, ...], beta: Floats) -> None:
        gain = np.diag(beta[:, OWN])
        for axis, name in enumerate(residuals):
            if (other := cross_axis(residuals, name)) is not None:
                gain[axis, other] = beta[axis, CROSS]
        self.finding = replace(
            self.finding, residuals=residuals, offset=beta[:, CONSTANT], gain=gain
        )

    def summarise(
        self, scene: Scene, signature: Signature, weight: Floats, log_p: float, horizon: float
    ) -> None:
        """Bring the finding up to date. Blocks before `horizon` are only partly remembered."""
        blocks, rows, beta = (
            scene.blocks,
            self.extent.rows(scene),
            self.beta(scene.schema.residuals),
        )
        since = self.extent.since
        old = [one for one in self.finding.passes if since < one.end < horizon]
        visits = self.extent.visits(scene) & (blocks.time > since)
        new = [one for one in passes(scene, signature, visits) if one.end >= horizon]
        history = (*old, *new)[-MAX_PASSES:]

        spots: Floats = np.zeros((0, 2))
        if {*PLACE} <= {*scene.names}:
            spots = blocks.context[rows][:, [scene.names.index(name) for name in PLACE]]
            spots = spots[np.isfinite(spots).all(axis=1)]

        shift, information = shift_at(scene.terms[rows], beta), weight[rows].sum(axis=0)
        share = weight[rows] / np.maximum(information, 1e-300)
        mean = (share * blocks.residual[rows]).sum(axis=0)
        self.map_id = scene.schema.map_id
        self.finding = replace(
            self.finding,
            region=self.extent.published,
            frame_id=scene.schema.frame_id,
            shift=mean,
            shift_sd=np.sqrt(1 / np.where(information > 0, information, np.inf)),
            anomaly=float((weight[rows] * shift**2).sum() / 2),
            p_value=math.exp(min(max(log_p, -690.0), 0.0)),
            support=int(blocks.samples[rows].sum()),
            description=describe(scene, self.extent, beta, rows, history, self.finding.rivals),
            passes=history,
            spots=spots[:: len(spots) // _MAX_SPOTS + 1],
        )
