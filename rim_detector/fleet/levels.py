"""Steps and trends in a series of measurements, of n runs by d quantities."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Floats

_KNOTS = 100


class Level(NamedTuple):
    start: int
    stop: int
    s1: Floats  # (d,) the weighted sum of the values
    s2: Floats  # (d,) the sum of the weights

    @property
    def mean(self) -> Floats:
        return self.s1 / (self.s2 + 1e-300)

    def joined(self, later: Level) -> Level:
        return Level(self.start, later.stop, self.s1 + later.s1, self.s2 + later.s2)

    def z(self, other: Level) -> Floats:
        weight = self.s2 * other.s2 / (self.s2 + other.s2 + 1e-300)
        return np.abs(self.mean - other.mean) * np.sqrt(weight)

    def distance(self, other: Level, tolerance: Floats, z: float) -> Floats:
        """(d,): above 1 where the two differ by both `z` standard errors and the tolerance.

        One odd run may be one odd calibration, so it has to differ by twice as much.
        """
        lone = min(self.stop - self.start, other.stop - other.start) == 1
        return np.minimum(
            self.z(other) / z, np.abs(self.mean - other.mean) / tolerance / (1 + lone)
        )


def steps(values: Floats, weight: Floats, tolerance: Floats, z: float) -> list[Level]:
    """Bottom-up segmentation: the most alike neighbours are joined until all others differ."""
    levels = [Level(i, i + 1, weight[i] * values[i], weight[i]) for i in range(len(values))]
    tested = np.isfinite(tolerance)

    def cost(left: Level, right: Level) -> float:
        differ = left.distance(right, tolerance, z).max() > 1
        return np.inf if differ else float((left.z(right)[tested] ** 2).sum())

    costs = [*map(cost, levels, levels[1:])]
    while (least := min(costs, default=np.inf)) < np.inf:
        at = costs.index(least)
        levels[at : at + 2] = [levels[at].joined(levels[at + 1])]
        near = levels[max(at - 1, 0) : at + 2]
        costs[max(at - 1, 0) : at + 2] = map(cost, near, near[1:])
    return levels


class Trend(NamedTuple):
    """Level until the run before `start`, and a straight line in time from there."""

    start: int
    first: Floats  # (d,)
    change: Floats  # (d,) by the last run
    z: Floats  # (d,)
    misfit: Floats  # (d,) χ²


def trend(time: Floats, values: Floats, weight: Floats, lead: int) -> Trend:
    """With the start that fits the `lead` quantity best. At least three runs follow it."""

    def fit(knot: int) -> Trend:
        x = (np.maximum(time - time[knot], 0) / (time[-1] - time[knot] + 1e-9))[:, None]
        total = weight.sum(axis=0) + 1e-300
        mean_x, mean = ((weight * one).sum(axis=0) / total for one in (x, values))
        information = (weight * (x - mean_x) ** 2).sum(axis=0) + 1e-300
        slope = (weight * (x - mean_x) * values).sum(axis=0) / information
        misfit = (weight * (values - mean - slope * (x - mean_x)) ** 2).sum(axis=0)
        z = np.abs(slope) * np.sqrt(information)
        return Trend(knot and knot + 1, mean - slope * mean_x, slope, z, misfit)

    knots = range(0, len(time) - 3, len(time) // _KNOTS + 1)
    return min(map(fit, knots), key=lambda one: one.misfit[lead])


def misfit(levels: list[Level], values: Floats, weight: Floats) -> Floats:
    """(d,) χ² of the steps."""
    fitted = np.repeat([one.mean for one in levels], [one.stop - one.start for one in levels], 0)
    return (weight * (values - fitted) ** 2).sum(axis=0)
