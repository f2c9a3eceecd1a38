"""The remembered blocks, with the noise and the tolerance that they are judged by."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.observations import DRIFT_SDS, Schema
from rim_detector.settings.detect import DetectSettings
from rim_detector.track.blocks import ANGULAR, LINEAR, Blocks, is_motion

# What a shift may be proportional to: the residual's own prediction, the other axis's, or 1.
OWN, CROSS, CONSTANT = range(3)
CLIP = 2.5  # standard deviations that one block can count for
# Stretches, in blocks, over which noise is measured. Over long ones, a fault that comes and goes
# passes for noise until it is fitted, and so would hide itself.
FOR_FITTING, FOR_TESTING = (1,), (8, 24)

_GAIN_SDS = 3.0
_CRAWL = 0.75  # of the usual speed
_SLACK = 1.25
_MIN_WINDOWS = 10
_QUANTILE, _NORMAL_QUANTILE = 0.6, 0.8416  # of |z|


def cross_axis(residuals: tuple[str, ...], name: str) -> int | None:
    """The other prediction that a residual's shift may scale with.

    One bad wheel gives a yaw rate in proportion to the speed, and the reverse.
    """
    other = {"vx": "wz", "vy": "vx", "wz": "vx"}.get(name.rsplit("_", 1)[-1])
    return residuals.index(other) if other in residuals else None


class Scene:
    def __init__(self, blocks: Blocks, schema: Schema, settings: DetectSettings) -> None:
        self.blocks, self.schema, self.settings = blocks, schema, settings
        self.names = schema.features
        self.motion = is_motion(schema)
        self.yaw_rates = [name.endswith("wz") for name in schema.residuals]

    @cached_property
    def terms(self) -> Floats:
        """(n, k, 3): the rows of H in Δz = Hβ, one set for each residual."""
        predicted, residuals = self.blocks.predicted, self.schema.residuals
        terms = np.zeros((*predicted.shape, 3))
        terms[..., OWN], terms[..., CONSTANT] = predicted, 1.0
        for axis, name in enumerate(residuals):
            if (other := cross_axis(residuals, name)) is not None:
                terms[:, axis, CROSS] = predicted[:, other]
        return terms

    @cached_property
    def tolerance(self) -> Floats:
        """(n, k): the largest mean residual that does not matter, or that drift could cause."""
        settings, k = self.settings, len(self.schema.residuals)
        floors = {LINEAR: settings.min_shift_linear, ANGULAR: settings.min_shift_angular}
        floor = [floors.get(u, settings.min_shift_other) for u in self.schema.units or [""] * k]
        size = np.abs(self.blocks.predicted)
        drift, gain_sd = (
            np.array(sd or [0.0] * k) for sd in (self.schema.drift, self.schema.gain_sd)
        )
        # These errors are the same in block after block, so they never average out.
        lasting = np.hypot(DRIFT_SDS * drift, _GAIN_SDS * gain_sd * size)
        return np.hypot(np.maximum(settings.min_shift * self._scale(size), floor), lasting)

    def _scale(self, size: Floats) -> Floats:
        """What a shift is small against. A slide, or an error at a crawl: the robot's speed."""
        residuals, scale = self.schema.residuals, size.copy()
        if self.motion and "vx" in residuals and len(size):
            speed = size[:, residuals.index("vx")]
            linear = np.array(self.schema.units) == LINEAR
            scale[:, linear] = np.maximum(size[:, linear], _CRAWL * np.median(speed))
            if "vy" in residuals:
                scale[:, residuals.index("vy")] = np.maximum(scale[:, residuals.index("vy")], speed)
        return scale

    def allowed(self, known: Floats, margin: Floats) -> tuple[Floats, Floats]:
        """The lowest and highest residuals that are no news, given the `known` RIMs' shifts.

        Those are inexact, and a base takes a moment to leave one behind.
        """
        low, high = band(_SLACK * known, 0.0)
        if self.motion:
            for bound, wider in ((low, np.minimum), (high, np.maximum)):
                bound[1:] = wider(bound[1:], bound[:-1])
        return low - margin, high + margin

    def weight(self, explained: Floats, windows: tuple[int, ...]) -> Floats:
        """(n, k): the blocks' weights, lowered if the unexplained noise exceeds the declared.

        Noise is measured over stretches of each length in `windows`, in blocks.
        """
        declared = self.blocks.weight
        standard = (self.blocks.residual - explained) * np.sqrt(declared)
        # A block on a RIM's edge is partly inside it, which is not noise.
        crossing = np.diff(explained != 0, axis=0, prepend=explained[:1] != 0)
        measured = ((declared > 0) & ~crossing & ~np.roll(crossing, -1, axis=0)).T
        return declared / np.array(
            [_long_run_variance(u[m], windows) for u, m in zip(standard.T, measured, strict=True)]
        )

    def shape_weight(self, weight: Floats, others: Floats) -> Floats:
        """Weights for fitting one RIM's shift and shape.

        Errors that do not matter count as noise, and so does doubt about other RIMs' shifts.
        """
        return weight / (1 + weight * ((self.tolerance / 3) ** 2 + (others / 2) ** 2))


def _long_run_variance(standard: Floats, windows: tuple[int, ...]) -> float:
    """At least 1. Differences of adjacent windows keep it blind to the shifts being sought."""
    total, variance = np.concatenate([[0.0], np.cumsum(standard)]), 1.0
    for size in {min(size, len(standard) // _MIN_WINDOWS) for size in windows} - {0}:
        steps = np.abs(total[2 * size :] - 2 * total[size:-size] + total[: -2 * size])
        rank = int(_QUANTILE * len(steps))
        spread = np.partition(steps, rank)[rank] / _NORMAL_QUANTILE
        estimate, error = spread**2 / (2 * size), 1 + 2 * (size / len(standard)) ** 0.5
        # Believe the declared noise while it is within that error, and then assume the worst.
        variance = max(variance, min((estimate / error) ** 2, estimate * error))
    return variance


def standard_error(weight: Floats) -> Floats:
    """1 / √weight, and 0 for what was not measured."""
    return np.divide(1, np.sqrt(weight), out=np.zeros_like(weight), where=weight > 0)


def band(shift: Floats, margin: Floats | float) -> tuple[Floats, Floats]:
    """The residuals from none of a shift to all of it, with a margin on both sides."""
    return np.minimum(shift, 0) - margin, np.maximum(shift, 0) + margin
