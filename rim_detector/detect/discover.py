"""Where to look for a new RIM: round the newest blocks, or anywhere by FS-RIM."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.detect.bound import excesses, log_p_value
from rim_detector.detect.categories import Indicators
from rim_detector.detect.extent import Extent
from rim_detector.detect.matched_filter import MatchedFilter
from rim_detector.detect.places import ellipse
from rim_detector.detect.proposals import Proposals, sides
from rim_detector.detect.spells import just_after
from rim_detector.detect.window import CLIP, CONSTANT, CROSS, OWN, ResidualWindow, standard_error
from rim_detector.region import Region
from rim_detector.search import Evidence, Search

_STANDS_OUT = 4.2  # z
_RADII = (1.0, 2.0, 4.0)  # lanes
_LENGTHS = (4, 8, 16, 32)  # blocks
_MIN_ANOMALY = 8.0
_BOUNDS_COST = 3.0  # nats per feature
_TRIED = 6  # of the best feature sets
_LOG_P = 1.0  # a rough region may fall a little short of significance


class Unexplained:
    """The part of each residual that lies beyond the tolerance and the `known` shifts."""

    def __init__(self, window: ResidualWindow, weight: Floats, known: Floats) -> None:
        self.window, self.weight, self.known = window, weight, known

    def near(self, new: Ints) -> Extent | None:
        """The disc round one of the `new` blocks, or the stretch that ends in one, that stands
        out most. A disc holds every earlier pass too, so a small fault adds up."""
        window, prior = self.window, self.window.prior
        if not window.smooth or not len(new):
            return None
        if window.sparse:
            new = new[window.blocks.residual[new].any(axis=1)]
        ends = np.repeat(new, len(_LENGTHS))
        starts = np.maximum(ends + 1 - np.tile(_LENGTHS, len(new)), 0)
        centres = np.repeat(window.positions[new[::-2]], len(_RADII), axis=0)
        radii = prior.lane * np.resize(_RADII, len(centres))
        low, high = np.fmin.reduce(centres) - radii.max(), np.fmax.reduce(centres) + radii.max()
        close = ((window.positions > low) & (window.positions < high)).all(axis=1)
        close[starts.min() :] = True
        index = np.flatnonzero(close)
        apart = np.abs((window.positions[index] @ [1, 1j]) - (centres @ [1, 1j])[:, None])
        stretches = (index >= starts[:, None]) & (index <= ends[:, None])
        if window.sparse:  # too sparse for a z
            discs = (
                ellipse(prior, c, r * r * np.eye(2)) for c, r in zip(centres, radii, strict=True)
            )
            return self._likeliest([Extent(one) for one in discs if np.isfinite(one.center).all()])
        z = self.z(index, np.vstack([stretches, apart < radii[:, None]]))
        best = int(z.argmax())
        if z[best] < _STANDS_OUT:
            return None
        if (disc := best - len(ends)) >= 0:
            return Extent(ellipse(prior, centres[disc], radii[disc] ** 2 * np.eye(2)))
        since = just_after(window, starts[best] - 1) if starts[best] else -math.inf
        return Extent(Region.everywhere(), ((since, float(window.blocks.time[ends[best]]) + 1e-6),))

    def z(self, index: Ints, members: np.ndarray) -> Floats:
        """The test's z for many sets of blocks at once, without its guard against rough ground."""
        window, weight = self.window, self.weight[index]
        low, high = window.allowed(self.known, window.tolerance, index)
        above, below = excesses(window.blocks.residual[index], low, high, weight)
        terms = window.terms[index]
        weighted = terms * weight[..., None] / 2
        parts = weighted * (above - below)[..., None], np.abs(weighted) * (above + below)[..., None]
        signed, short, s2 = (
            members @ one.reshape(len(index), -1) for one in (*parts, 2 * weighted * terms)
        )
        return ((np.abs(signed) + short) / np.sqrt(s2 + 1e-300)).max(axis=1)

    def anywhere(self, seed: int) -> Extent | None:
        """The most significant region of FS-RIM's, if it is more than noise usually gives."""
        window, error = self.window, standard_error(self.weight)
        # Where noise exceeds the tolerance, cutting all of that off would waste most of a shift.
        margin = window.tolerance**3 / (window.tolerance**2 + error**2 + 1e-300)
        residual = window.blocks.residual
        excess = residual - np.clip(residual, *window.allowed(self.known, margin))
        excess = np.clip(excess, -CLIP * error, CLIP * error)
        # No region can score more than all blocks would with a shift each.
        axes = np.flatnonzero((self.weight * excess**2).sum(axis=0) / 2 > _MIN_ANOMALY)
        if not len(axes):
            return None
        evidence = self._evidence(axes, excess)
        numeric = Indicators(window)
        search = Search(numeric.context, numeric.names, evidence, window.schema.angles, seed)
        fits = search.fs_rim(
            penalty=math.log(len(window.names) + 1) + _BOUNDS_COST, screened=window.screened
        )
        usual = {*window.prior.signed, *window.prior.monotonic, *window.prior.place}
        regions = [
            numeric.region(fit)
            for rank, fit in enumerate(fits)
            if rank < _TRIED or {*fit.region.features} <= usual
        ]
        if window.sparse:
            matched = MatchedFilter(excess.sum(axis=1), np.sign(self.weight.sum(axis=1)))
            regions += Proposals(window, matched, np.ones(len(window), bool), seed).preferred()
            regions = [_wide_enough(window, one) for one in regions]
        extents = [Extent.of(one, window.prior.clock) for one in (*regions, *sides(window.prior))]
        extents = [one for one in extents if window.in_order or not one.switches]
        return self._likeliest(extents)

    def _likeliest(self, extents: list[Extent]) -> Extent | None:
        log_p = [log_p_value(self.window, one, self.weight, self.known) for one in extents]
        return extents[np.argmin(log_p)] if min(log_p, default=_LOG_P) < _LOG_P else None

    def _evidence(self, axes: Ints, excess: Floats) -> Evidence:
        """Two terms for each residual: more would slow the search and add nothing."""
        window, n = self.window, len(excess)
        s1, s2 = np.zeros((n, 2 * len(axes))), np.zeros((n, 2 * len(axes), 2 * len(axes)))
        for index, axis in enumerate(axes):
            prior = window.schema.residual_priors[axis]
            crossed = prior.cross and math.isfinite(prior.likely_gain)
            terms = window.terms[:, axis, [OWN, CROSS if crossed else CONSTANT]]
            weighted, pair = terms * self.weight[:, axis, None], slice(2 * index, 2 * index + 2)
            s1[:, pair] = weighted * excess[:, axis, None]
            s2[:, pair, pair] = weighted[:, :, None] * terms[:, None, :]
        return Evidence(s1, s2)


def _wide_enough(window: ResidualWindow, region: Region) -> Region:
    """A few events fit into a sliver, which the next would miss."""
    is_place = window.smooth and region.features and region.features == window.prior.place
    return ellipse(window.prior, region.center, region.shape) if is_place else region
