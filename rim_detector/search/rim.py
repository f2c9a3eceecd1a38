"""What `find_rims` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.search.inputs import numbers
from rim_detector.search.search import radius_squared


@dataclass(frozen=True, eq=False)
class Rim:
    """A Region of Inaccurate Modeling. Where RIMs overlap, their shifts add."""

    region: Region
    shift: Floats  # (k,) mean over the rows inside, in the residuals' units
    shift_error: Floats  # (k,) standard error, taking the region as given
    coefficients: Floats  # (k, r) shift per unit of each regressor
    anomaly: float
    p_value: float | None  # None if not tested
    support: int  # rows inside
    extent: Floats  # (m, 2) the range of those rows in each feature; an angle's may span ±π
    rivals: tuple[tuple[str, ...], ...]  # other feature sets that explain it about as well
    feature_names: tuple[str, ...] = field(repr=False)
    residual_names: tuple[str, ...] = field(repr=False)

    @property
    def features(self) -> tuple[str, ...]:
        return self.region.features

    def contains(self, context: Any) -> Bools:
        """One bool per full-width row. A DataFrame that has the features is read by name."""
        names = self.feature_names
        labels = {str(label): label for label in getattr(context, "columns", ())}
        if labels and set(self.features) <= set(labels):
            context, names = context[[labels[name] for name in self.features]], self.features
        elif labels and set(labels) & set(names):
            raise RimError(f"context lacks the columns {sorted(set(self.features) - set(labels))}")
        rows = numbers(context, "context")
        if rows.ndim == 1:
            rows = rows[:, None] if len(names) == 1 else rows[None]
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise RimError(f"context must have {len(names)} columns, but its shape is {rows.shape}")
        return radius_squared(self.region, rows, names) < 1

    def __str__(self) -> str:
        shifts = zip(self.residual_names, self.shift, self.shift_error, strict=True)
        text = ", ".join(f"{name} {shift:+.3g} ± {error:.2g}" for name, shift, error in shifts)
        text += (
            f" {_where(self.region, self.extent)} ({self.support} rows, anomaly {self.anomaly:.1f}"
        )
        text += ")" if self.p_value is None else f", p = {self.p_value:.2g})"
        if self.rivals:
            text += "; also fits " + " or ".join(f"({', '.join(names)})" for names in self.rivals)
        return text


def _where(region: Region, extent: Floats) -> str:
    if not region.features:
        return "everywhere"
    spans = []
    for name, ends, side in zip(region.features, extent, region.open_side, strict=True):
        largest = np.abs(ends).max()
        digits = 3 + int(np.log10(max(largest / (np.ptp(ends) or np.inf), 1)))
        low, high = (f"{end:.{digits}g}" for end in ends)
        span = {0: f"from {low} to {high}", 1: f"above {low}", -1: f"below {high}"}
        spans.append(f"{name} {span[side]}")
    return ("for " if len(spans) == 1 else "in an ellipsoid with ") + " and ".join(spans)
