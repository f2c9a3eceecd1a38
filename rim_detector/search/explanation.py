"""The RIMs found so far: their joint shifts, and what they leave to be explained."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats, wrap
from rim_detector.search import noise
from rim_detector.search.inputs import Table
from rim_detector.search.rim import Rim
from rim_detector.search.search import Fit, Search, radius_squared
from rim_detector.search.trial import evidence_of

# No ellipsoid fits a fault exactly, so rows near its surface are not searched again: this share
# of its rows within, and as many again, times its features less one, without.
_SHELL = 0.4
_OUTLIER = 5.0  # standard deviations from the fitted shifts


@dataclass(eq=False)
class _Part:
    fit: Fit
    p_value: float | None
    rivals: list[tuple[str, ...]]
    shift: Floats


class Explanation:
    def __init__(
        self, table: Table, search: Search, variance_of_mean: Callable[[Floats, Bools], float]
    ) -> None:
        self._table, self._search, self._variance_of_mean = table, search, variance_of_mean
        self._parts: list[_Part] = []
        self._rest = table.white  # less every part's shift
        self._spent = np.zeros(len(table.white), bool)  # leftovers of a fault already found

    def __len__(self) -> int:
        return len(self._parts)

    def unexplained(self) -> tuple[Floats, Floats]:
        """The design and residuals for the next search."""
        if not self._parts:
            return self._table.design, self._rest
        skipped = np.any([self._spent, *(self._shell(part.fit) for part in self._parts)], axis=0)
        return self._table.design * ~skipped[:, None, None], self._rest

    def absorbs(self, fit: Fit) -> bool:
        """Whether this is what is left of a fault already found. If so, its rows are set aside."""
        known = any(self._same_fault(part, fit) for part in self._parts)
        self._spent |= fit.inside & known
        return known

    def add(self, fit: Fit, p_value: float | None, rivals: list[tuple[str, ...]]) -> None:
        self._parts.append(_Part(fit, p_value, rivals, np.zeros(self._table.design.shape[2])))
        self._refit_shifts()
        if len(self._parts) > 1:  # each region was drawn with the other faults in the way
            for part in self._parts:
                search = self._search.with_evidence(
                    evidence_of(self._table.design, self._own(part))
                )
                fits = (
                    search.measure(part.fit.region),
                    search.improve(part.fit.region.features, part.fit.inside),
                )
                self._rest = self._rest + self._fitted(part)
                part.fit = max(fits, key=lambda fit: fit.anomaly)
                self._rest = self._rest - self._fitted(part)
            self._refit_shifts()

    def rims(self) -> list[Rim]:
        rims = [self._rim(part) for part in self._parts if part.fit.inside.any()]
        # Later RIMs may have explained what an earlier, broad one stood for.
        return [rim for rim in rims if len(rims) == 1 or rim.anomaly > 2 * self._search.penalty]

    def _fitted(self, part: _Part) -> Floats:
        return np.einsum("nkp,p->nk", self._table.design, part.shift) * part.fit.inside[:, None]

    def _own(self, part: _Part) -> Floats:
        """The residuals less the other parts' shifts, with outliers pulled in."""
        scale = np.maximum(noise.robust_scale(self._rest), 1)
        return noise.clip(self._rest, scale, _OUTLIER) + self._fitted(part)

    def _refit_shifts(self) -> None:
        """Least squares for all shifts at once, with outliers weighted down (Huber)."""
        design, white = self._table.design, self._table.white
        masks = np.column_stack([part.fit.inside for part in self._parts])
        rows = np.flatnonzero(masks.any(axis=1))
        joint = design[rows, :, None, :] * masks[rows, None, :, None]
        joint, target = joint.reshape(-1, masks.shape[1] * design.shape[2]), white[rows].ravel()
        weight, self._rest = np.ones(len(target)), white.copy()
        for _ in range(20):
            weighted = joint.T * weight
            shifts = _inverse(weighted @ joint) @ (weighted @ target)
            self._rest[rows] = (target - joint @ shifts).reshape(-1, white.shape[1])
            bound = _OUTLIER * np.maximum(noise.robust_scale(self._rest), 1)
            before, weight = weight, 1 / np.maximum(np.abs(self._rest[rows]) / bound, 1).ravel()
            if np.allclose(weight, before, rtol=0.05, atol=0):
                break
        for part, shift in zip(self._parts, shifts.reshape(len(self._parts), -1), strict=True):
            part.shift = shift

    def _shell(self, fit: Fit) -> Bools:
        m, count = len(fit.region.features), fit.inside.sum()
        if m < 2:
            return np.zeros(len(fit.inside), bool)
        order = np.argsort(radius_squared(fit.region, self._table.context, self._table.names))
        outside = min(_SHELL * count * (m - 1), (len(order) - count) / 2)
        shell = np.zeros(len(order), bool)
        shell[order[int(count * (1 - _SHELL)) : int(count + outside)]] = True
        return shell

    def _same_fault(self, part: _Part, fit: Fit) -> bool:
        """Whether `fit` only adjusts the part's shape or strength."""
        if not fit.region.features or not set(fit.region.features) <= set(part.fit.region.features):
            return False
        radius = radius_squared(part.fit.region, self._table.context, self._table.names)
        radius = np.sqrt(radius[fit.inside])
        if not ((radius < 1.3).any() and (radius < 3).mean() > 0.5):  # touching, and mostly near
            return False
        # There, does the shift go the part's way, or nowhere?
        evidence = evidence_of(self._table.design, self._own(part))
        design = self._table.design[fit.inside]
        found, known = (
            (design @ shift).ravel() for shift in (evidence.shift(fit.inside), part.shift)
        )
        unlike = found - known * max(float(found @ known), 0) / (known @ known + 1e-300)
        return bool(unlike @ unlike < max(0.2 * float(found @ found), 4 * self._search.penalty))

    def _extent(self, fit: Fit) -> Floats:
        region = fit.region
        points = region.project(self._table.context, self._table.names)[fit.inside]
        points = np.where(region.angular, region.center + wrap(points - region.center), points)
        ends = np.array([points.min(axis=0), points.max(axis=0)])
        return np.where(region.angular, wrap(ends), ends).T

    def _rim(self, part: _Part) -> Rim:
        table, inside = self._table, part.fit.inside
        design, k = table.design[inside].reshape(-1, len(part.shift)), table.white.shape[1]
        information = design.T @ design
        mean = np.kron(np.eye(k), table.regressors[inside].mean(axis=0))
        variance = np.diag(mean @ _inverse(information) @ mean.T)
        return Rim(
            region=part.fit.region,
            shift=mean @ part.shift,
            shift_error=np.sqrt(variance * self._variance_of_mean(self._rest, inside)),
            coefficients=part.shift.reshape(k, -1),
            anomaly=float(part.shift @ information @ part.shift / 2),
            p_value=part.p_value,
            support=int(inside.sum()),
            extent=self._extent(part.fit),
            rivals=tuple(part.rivals),
            feature_names=table.names,
            residual_names=table.residual_names,
        )


def _inverse(information: Floats) -> Floats:
    """The pseudo-inverse, whatever the parameters' units."""
    scale = np.sqrt(np.diag(information)) + 1e-150
    return np.linalg.pinv(information / np.outer(scale, scale), 1e-10, hermitian=True) / np.outer(
        scale, scale
    )
