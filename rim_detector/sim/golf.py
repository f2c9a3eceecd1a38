"""The golf-putting field of the FS-RIM paper, with a bump that the robot's model does not know."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, wrap

TARGET = np.array([1.0, 0.5])  # on a unit field
NOISE = 0.1  # standard deviation of the reward


@dataclass(frozen=True)
class Bump:
    """A straight bump, square to the line from its middle to the target."""

    distance: float
    bearing: float
    width: float  # the angle that it subtends at the target

    def hides(self, positions: Floats) -> Bools:
        """Which shots have to cross it."""
        x, y = (positions - TARGET).T
        off_axis = wrap(np.arctan2(y, x) - self.bearing)
        beyond = np.hypot(x, y) * np.cos(off_axis) > self.distance
        return beyond & (np.abs(off_axis) < self.width / 2)


@dataclass(frozen=True, eq=False)
class Golf:
    """A row per shot. Of the features, only "x" and "y" matter."""

    context: Floats
    names: tuple[str, ...]
    predicted: Floats  # the reward that the model expects
    reward: Floats
    truth: Bools  # shots from behind the bump
    bump: Bump

    @property
    def residuals(self) -> Floats:
        return self.reward - self.predicted


def golf(
    dimensions: int = 100,
    shift: float = -0.2,
    seed: int = 0,
    behind: int = 30,
    shots: int | None = None,
) -> Golf:
    """Shoot until `behind` shots were from behind the bump, or else exactly `shots` times.

    The columns are shuffled. With `shift=0` the bump does nothing.
    """
    rng = np.random.default_rng(seed)
    share = 0.0
    while share < 0.01:  # the paper's ranges let a bump lie off the field
        bearing, width = np.radians(rng.uniform(135, 235)), rng.uniform(np.pi / 8, np.pi / 7)
        bump = Bump(rng.uniform(0.05, 0.75), bearing, width)
        share = bump.hides(rng.random((2000, 2))).mean()
    positions = rng.random((shots or 400 * behind + 4000, 2))
    if shots is None:
        positions = positions[: np.flatnonzero(bump.hides(positions))[behind - 1] + 1]
    n, truth = len(positions), bump.hides(positions)
    predicted = 1 - 0.5 * np.linalg.norm(positions - TARGET, axis=1)
    reward = predicted + shift * truth + rng.normal(0, NOISE, n)
    context = np.column_stack([positions, rng.uniform(-1, 1, (n, dimensions - 2))])
    names = ["x", "y", *(f"extra_{i}" for i in range(dimensions - 2))]
    order = rng.permutation(dimensions)
    shuffled = np.ascontiguousarray(context[:, order])
    return Golf(shuffled, tuple(names[i] for i in order), predicted, reward, truth, bump)
