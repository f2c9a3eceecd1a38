"""How much of each RIM each stretch shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.joint import JointShiftModel
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.kinds.views import Views
from rim_detector.detect.rim import Kind
from rim_detector.detect.shift import shift_at
from rim_detector.detect.summary import coefficients
from rim_detector.detect.window import ResidualWindow, band, standard_error
from rim_detector.fleet import response
from rim_detector.fleet.finding import Finding, surroundings
from rim_detector.fleet.pool import Pool
from rim_detector.fleet.response import Response
from rim_detector.fleet.stretches import SiteKey, Stretch, centred, load
from rim_detector.settings.detect import DetectSettings

SHOWS = 0.35  # of a RIM's shift: nearer to 0.7 of it, as on a lighter robot, than to none
_DENIED = 1.0  # about in nats


def sums(pool: Pool, findings: Sequence[Finding], site: SiteKey | None) -> Floats:
    """(parts, findings, 2): s1 and s2 of each finding's matched filter, summed over each part."""
    total = np.zeros((len(pool.starts), len(findings), 2))
    blocks = pool.window.blocks
    copy = ResidualWindow(blocks[np.arange(len(blocks))], pool.window.schema, pool.window.min_shift)
    views, applying = Views(copy), [one.applies(site) for one in findings]
    for kind in {one.rim.kind for one, applies in zip(findings, applying, strict=True) if applies}:
        if (view := views.of(kind, followed=True)) is None:
            continue
        parts = pool.parts(view)
        weight = JointShiftModel(view).shape_weight(np.zeros_like(view.blocks.weight))
        for column, finding in enumerate(findings):
            if applying[column] and finding.rim.kind is kind:
                rows = np.flatnonzero(view.inside(finding.region))
                for which, values in enumerate(_filter(view, rows, weight[rows], finding)):
                    total[:, column, which] = np.bincount(parts[rows], values, len(total))
    return total


def measure(
    findings: Sequence[Finding], settings: DetectSettings, batch: list[Stretch]
) -> list[tuple[Floats, Response | None]]:
    """Each stretch's `sums`, and how its robot responded away from the RIMs."""
    segments, site = [*load(batch)], batch[0].site
    pool = Pool.of([*map(centred, batch, segments)], settings)
    window, totals = pool.window, sums(pool, findings, site)
    clear = np.ones(len(window), bool)
    for one, rows in zip(findings, taken(pool, findings, totals), strict=True):
        partial = one.rim.kind in (Kind.SHIFT, Kind.SPREAD) and one.region.features
        if one.applies(site) and (one.rim.is_place or partial):
            clear &= ~rows
    responses = (
        response.measure(one, pool.of_part(i, one, clear)) for i, one in enumerate(segments)
    )
    return [*zip(totals, responses, strict=True)]


def taken(pool: Pool, findings: Sequence[Finding], totals: Floats) -> Iterator[Bools]:
    """The blocks that each finding may have touched, given the `sums` of each part.

    Where a robot clearly does not show a place, it may have another trouble there.
    """
    window, parts = pool.window, pool.parts(pool.window)
    for one, (s1, s2) in zip(findings, totals.transpose(1, 2, 0), strict=True):
        if one.rim.is_place:
            yield surroundings(window, one.region) & (SHOWS * s2 - s1 < _DENIED)[parts]
        else:
            yield window.inside(one.region) & (s1 > SHOWS * s2)[parts]


def _filter(
    view: ResidualWindow, rows: Ints, weight: Floats, finding: Finding
) -> tuple[Floats, Floats]:
    if isinstance(view, EventWindow):  # a Poisson count, and what it is expected to be
        axis = np.equal(np.array(view.schema.residuals, object), next(iter(finding.rim.size)))
        return view.onsets[rows] @ (1.0 * axis), view.at_risk[rows] @ (finding.rate * axis)
    shift = shift_at(view.terms[rows], coefficients(finding.rim, view))
    reach = view.outlier * standard_error(weight)
    residual = np.clip(view.blocks.residual[rows], *band(shift, reach))
    return (weight * shift * residual).sum(axis=1), (weight * shift**2).sum(axis=1)
