"""Half-second averages of the observations, which are all that the tracker looks at."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints, wrap
from rim_detector.observations import Observations, Schema

BLOCK = 0.5  # s
_TICK = 1e-5  # s
LINEAR, ANGULAR = "m/s", "rad/s"


def is_motion(schema: Schema) -> bool:
    """Motion changes smoothly, so neighbouring samples may be averaged. Other data may not."""
    return LINEAR in schema.units or ANGULAR in schema.units


@dataclass(frozen=True, eq=False)
class Blocks:
    time: Floats  # (n,)
    samples: Ints  # (n,)
    context: Floats  # (n, d)
    residual: Floats  # (n, k)
    predicted: Floats  # (n, k)
    weight: Floats  # (n, k) 1 / variance of `residual`; 0 where it was not measured

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Bools) -> Blocks:
        return Blocks(*(getattr(self, one.name)[rows] for one in fields(self)))

    def then(self, later: Blocks) -> Blocks:
        pairs = ((getattr(self, one.name), getattr(later, one.name)) for one in fields(self))
        return Blocks(*(np.concatenate(pair) for pair in pairs))


def average(rows: Observations, after: float = -np.inf) -> Blocks:
    """One block for each half second of rows, which must each have a valid residual.

    Block times rise strictly from `after`, so that a window can end between any two.
    """
    schema = rows.schema
    slot = np.floor(rows.time / BLOCK) if is_motion(schema) else np.arange(len(rows))
    starts = np.flatnonzero(np.diff(slot, prepend=-np.inf))
    samples = np.diff(starts, append=len(rows))

    def total(values: np.ndarray) -> Floats:
        return np.add.reduceat(values, starts, axis=0, dtype=float)

    precision = rows.valid / np.diagonal(rows.covariance, axis1=1, axis2=2)
    weight = total(precision)
    divisor = np.where(weight > 0, weight, 1.0)

    known = np.isfinite(rows.context)
    filled = np.where(known, rows.context, 0.0)
    count = total(known)
    context = total(filled) / np.where(count > 0, count, np.nan)
    for column in np.flatnonzero(np.isin(schema.features, schema.angles)):
        angle, seen = filled[:, column], known[:, column]
        mean = np.arctan2(total(np.sin(angle) * seen), total(np.cos(angle) * seen))
        context[:, column] = np.where(count[:, column] > 0, wrap(mean), np.nan)

    ticks = _TICK * np.arange(1, len(starts) + 1)
    time = np.maximum.accumulate(np.maximum(total(rows.time) / samples - ticks, after)) + ticks
    if "time" in schema.features:
        context[:, schema.features.index("time")] = time

    return Blocks(
        time=time,
        samples=samples,
        context=context,
        residual=total(precision * rows.residual) / divisor,
        predicted=total(precision * rows.predicted) / divisor,
        weight=weight,
    )
