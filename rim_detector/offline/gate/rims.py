"""A RIM is accepted by its kind, by where its rows lie, and by its size in them.

Another run gives other ids, other bounds and at times other features, so regions are compared by
the rows of this run that they hold.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.observations import Observations
from rim_detector.offline.gate.finding import Finding, by_name, is_no_larger, named_numbers, short
from rim_detector.offline.report.sample import expected, sample_run
from rim_detector.offline.table_roles import Roles
from rim_detector.region import PLACE, Region

_COVERED = 0.8  # of a RIM's rows
_MARGIN = 0.15  # of the width of its rows, in each feature
_PLACE_MARGIN = 0.75  # m; another run keeps to another lane


@dataclass(frozen=True, eq=False)
class JudgedRows:
    names: tuple[str, ...]
    context: Floats
    residuals: tuple[str, ...]
    residual: Floats  # NaN where it is no evidence
    predicted: Floats
    margins: Mapping[str, float]  # of the features whose scale is known
    outcome: bool = False

    @staticmethod
    def of_run(batches: Iterable[Observations], features: Iterable[str]) -> JudgedRows | None:
        if not (sample := sample_run(batches, features)):
            return None
        residual = np.where(np.isnan(sample.residual), np.nan, sample.raw)
        margins = dict.fromkeys(PLACE, _PLACE_MARGIN)
        context = sample.names, sample.context
        return JudgedRows(*context, sample.residuals, residual, sample.predicted, margins)

    @staticmethod
    def of_table(roles: Roles, rims: Sequence[Rim]) -> JudgedRows:
        names, residuals = tuple(roles.features), tuple(roles.residuals)
        predicted = expected(roles, [rim.inside(roles.context, names) for rim in rims])
        return JudgedRows(
            names, roles.context, residuals, roles.residual, predicted, {}, roles.outcome
        )

    def inside(self, rim: Rim) -> Bools:
        """Without those in which the robot only stood there, unless there are no others."""
        inside = rim.inside(self.context, self.names)
        judged = inside & np.isfinite(self.residual).any(axis=1)
        return judged if judged.any() else inside

    @cached_property
    def scale(self) -> Floats:
        """Each residual's SD, which makes their units comparable."""
        return np.ma.masked_invalid(self.residual).std(axis=0).filled(0.0)


@dataclass(frozen=True, eq=False)
class AcceptedRim:
    description: str
    kind: Kind
    frame_id: str
    region: Region
    widened: Region  # by its margins
    size: dict[str, float]  # for a shift, its offsets
    gain: dict[str, dict[str, float]]  # by residual, and by the prediction that it scales with

    @staticmethod
    def read(entry: dict[str, Any]) -> AcceptedRim:
        regions = (region := _region(entry)), _widened(region, named_numbers(entry["margin"]))
        gain = {str(name): named_numbers(row) for name, row in entry["gain"].items()}
        texts = str(entry["description"]), Kind(entry["kind"]), str(entry["frame_id"])
        return AcceptedRim(*texts, *regions, named_numbers(entry["size"]), gain)

    def covers(self, new: AcceptedRim, rows: JudgedRows, inside: Bools) -> Bools:
        """Which of the rows `inside` a new RIM it accounts for."""
        # Margins allow for bounds that move. Those of "turning left" take in all straight driving.
        alike = {*self.region.features} <= {*new.region.features}
        here = inside & (self.widened if alike else self.region).contains(rows.context, rows.names)
        framed = not self.region.needs_frame or self.frame_id == new.frame_id
        if not (here.any() and framed and self.kind is new.kind):
            return np.zeros_like(here)
        if self.kind is Kind.SHIFT:
            return here & is_no_larger(new._shift(rows, here), self._shift(rows, here))
        usual = rows.predicted[here].mean() if rows.outcome else float(self.kind is Kind.SPREAD)
        sizes = ({name: size - usual for name, size in one.size.items()} for one in (new, self))
        return here & is_no_larger(*by_name(*sizes))

    def _shift(self, rows: JudgedRows, where: Bools) -> Floats:
        """Row by row, since the mean of a wrong gain depends on the route and may be 0."""
        names = rows.residuals
        offset = np.array([self.size.get(name, 0.0) for name in names])
        gain = np.array([[self.gain.get(a, {}).get(b, 0.0) for b in names] for a in names])
        shift = offset + np.nan_to_num(rows.predicted[where]) @ gain.T
        return shift * np.isfinite(rows.residual[where]) / np.where(rows.scale, rows.scale, 1.0)


def judge_rims(
    rims: Sequence[Rim], rows: JudgedRows, accepted: Sequence[AcceptedRim]
) -> list[Finding]:
    """RIMs that overlap add up, so an accepted one accounts for each row once."""
    unused = {one: np.ones(len(rows.context), bool) for one in accepted}
    findings = {}
    for rim in sorted(rims, key=lambda rim: -rim.support):
        inside, retired = rows.inside(rim), rim.stage is Stage.RETIRED
        entries = [_entry(rim, region, rows, inside) for region in rim.spells or [rim.region]]
        new, left, taken = AcceptedRim.read(entries[0]), inside.copy(), {}
        offers = {one: one.covers(new, rows, inside) & (unused[one] | retired) for one in accepted}
        for one in sorted(accepted, key=lambda one: -offers[one].sum()):
            taken[one] = offers[one] & left
            left &= ~taken[one]
        if inside.any():
            known = bool(left.sum() <= (1 - _COVERED) * inside.sum())
        else:
            known = any(one.description == rim.description for one in accepted)
        for one in accepted if known and not retired else ():
            unused[one] &= ~taken[one]
        findings[rim.id] = Finding(f"RIM {rim.id}", entries, known)
    return [findings[rim.id] for rim in rims]


def _entry(rim: Rim, region: Region, rows: JudgedRows, inside: Bools) -> dict[str, Any]:
    def nonzero(values: Floats) -> dict[str, float]:
        return {name: short(one) for name, one in zip(rim.residuals, values, strict=False) if one}

    # An open side has no width of its own, so the rows give the scale.
    offsets = replace(region, open_side=0 * region.open_side).offsets(
        region.project(rows.context[inside & region.contains(rows.context, rows.names)], rows.names)
    )
    widths = np.ptp(offsets, axis=0) if len(offsets) else np.zeros(len(region.features))
    gains = zip(rim.residuals, rim.gain, strict=False)
    return {
        "description": rim.description,
        "kind": rim.kind.value,
        "size": {name: short(one) for name, one in rim.size.items()} or nonzero(rim.offset),
        "gain": {name: nonzero(row) for name, row in gains if row.any()},
        "frame_id": rim.frame_id,
        **region.content(),
        "margin": {
            name: rows.margins.get(name, short(_MARGIN * width))
            for name, width in zip(region.features, widths, strict=True)
            if name not in region.categories
        },
    }


def _region(entry: dict[str, Any]) -> Region:
    features = tuple(map(str, entry["features"]))
    m = len(features)
    center, shape = np.array(entry["center"], float), np.array(entry["shape"], float)
    side, angular, absolute = (
        np.array(entry[key], int).reshape(m) for key in ("open_side", "angular", "absolute")
    )
    categories = {str(name): tuple(map(str, one)) for name, one in entry["categories"].items()}
    if not (np.isfinite([*center, *shape.ravel()]).all() and {*categories} <= {*features}):
        raise ValueError("its region needs finite numbers, and categories among its features")
    np.linalg.cholesky(shape := shape.reshape(m, m))
    sized = tuple(name for name, flag in zip(features, absolute, strict=True) if flag)
    return Region(features, center.reshape(m), shape, side, angular != 0, sized, categories)


def _widened(region: Region, margins: Mapping[str, float]) -> Region:
    """In units of the margins, each semi-axis grows by 1."""
    if not region.features:
        return region
    least = 1e-3 * np.sqrt(np.diag(region.shape))
    unit = np.maximum([margins.get(name, 0.0) for name in region.features], least)
    squares, axes = np.linalg.eigh(region.shape / np.outer(unit, unit))
    shape = (axes * (np.sqrt(squares.clip(0)) + 1) ** 2) @ axes.T
    return replace(region, shape=shape * np.outer(unit, unit))
