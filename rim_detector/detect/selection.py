"""Which features explain a shift. Among near equals, the prior decides."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect import places
from rim_detector.detect.cost import PIECE, SECOND_CAUSE, cost, net, recurring_cost
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import JointShiftModel, Part
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.noise import MEDIAN_SQUARE
from rim_detector.detect.proposals import Proposals, sides
from rim_detector.detect.spells import best_spell, keep_onset, on_and_off
from rim_detector.prior import Cost
from rim_detector.region import Region

_GRADED = 4.0  # dispersion
_EDGELESS = 3.0  # times as much that a bound costs on a graded error
_MANY_VISITS = 8
_LEAST_SEARCHED = 16  # blocks
_REVERSED = 4.5  # nats
_ABSORBED = 0.7  # share of its evidence that an extent must hold, to replace a part
_RIVAL_SHARE = 0.9
_MAX_RIVALS = 3


@dataclass(frozen=True, eq=False)
class Explanation(Generic[Part]):
    """An account of a part's shift and of the shifts like it."""

    extents: list[Extent]  # the first holds most of the part's fault; more are further places
    rows: list[Bools]
    absorbed: list[Part]  # the other parts that it makes needless
    anomaly: float  # of the first extent
    fit: float  # all anomaly that is explained, less the costs' shares of it
    nats: float  # the rest of the costs
    outside: float  # the share of the shift that still shows where it claims none
    left: Floats  # (n,) the filter's s1 less all that is explained
    rivals: tuple[tuple[str, ...], ...] = ()

    def score(self, dispersion: float = 1.0, is_graded: bool = False) -> float:
        # A graded error has no edge, and what is left out is published as clear.
        graded = _EDGELESS * is_graded
        return (
            self.fit / (1 + graded * max(self.outside, 0)) - max(graded, 1) * dispersion * self.nats
        )

    @property
    def extent(self) -> Extent:
        return self.extents[0]


class Selection(Generic[Part]):
    """Chooses one part's extent. Parts with a shift like it may turn out to be the same fault."""

    def __init__(self, model: JointShiftModel[Part], part: Part, seed: int) -> None:
        self._model, self._window, self._part, self._seed = model, model.window, part, seed
        alike = model.alike(part)
        self._matched = matched = model.matched_filter(part, *alike, *model.cancelling(part))
        self._evidence = np.maximum(matched.log_ratio, 0) * model.rows[part]
        self._alike: dict[Part, tuple[Ints, Cost]] = {}  # each one's blocks and cost
        for one in alike:
            extent, rows = one.extent, model.rows[one]
            its = recurring_cost(extent) if extent.is_episode else cost(self._window, extent, rows)
            self._alike[one] = np.flatnonzero(rows), its

    def best(self, search: bool = True, outline_only: bool = False) -> Explanation[Part]:
        """The present region stays unless another is clearly better.

        `search` runs FS-RIM too. With `outline_only`, a place is only drawn again.
        """
        window, matched, own = self._window, self._matched, self._part.extent
        present = self._explain([self._timed(own.region)])
        regions, options = [Region.everywhere()], []
        # A command that has explained many visits is preferred to any set of places.
        commanded = window.prior.are_signed(own.region.features)
        may_be_places = not commanded or window.count_visits(present.rows[0]) < _MANY_VISITS
        outline_only &= self._on_path(own.region)
        onsets = dict.fromkeys([-math.inf, own.since, present.extent.since])
        fits = [Proposals(window, matched, window.blocks.time > t, self._seed) for t in onsets]
        for onset, proposals in zip(onsets, fits, strict=True):
            regions += () if outline_only else proposals.preferred()
            options += self._places(onset) if may_be_places else []
        options += self._slope()
        if window.in_order and (spells := on_and_off(window, matched)):
            options.append(self._explain([spells]))
        if not self._on_path(own.region):
            regions += fits[0].refitted(own.region, self._model.rows[self._part])
        options += self._single(regions)

        # No other feature can win if these already explain nearly all that could be explained.
        ceiling = net(np.maximum(matched.log_ratio, 0).sum(), window.prior.other)
        # A few blocks fit a hundred features alike, and could not be confirmed in any.
        blocks = present.rows[0].sum() + sum(len(index) for index, _ in self._alike.values())
        search &= not outline_only and blocks >= _LEAST_SEARCHED
        if search and max(one.score() for one in (present, *options)) < ceiling:
            for proposals in fits[:: max(len(fits) - 1, 1)]:
                options += self._single(proposals.searched(present.anomaly))

        options = [one for one in options if self._is_same_fault(one.rows)]
        dispersion, graded = self._dispersion(max((present, *options), key=Explanation.score))
        options.sort(key=lambda one: -one.score(dispersion, graded))
        to_beat = present.score(dispersion, graded) + 0.5 * dispersion + 0.002 * present.anomaly
        stays = self._is_compact(present) and self._is_same_fault(present.rows)
        better = options and (not stays or options[0].score(dispersion, graded) > to_beat)
        best = options[0] if better else present
        # What moves with time explains an onset, and so needs none.
        monotonic = {*best.extent.region.features} & {*window.prior.monotonic}
        since = -math.inf if monotonic else own.since
        if (extent := keep_onset(window, matched, best.extent, since)) is not best.extent:
            best = replace(self._explain([extent, *best.extents[1:]]), absorbed=best.absorbed)
        best = self._where_it_can_show(best)
        return replace(best, rivals=self._rivals(best, options))

    def _slope(self) -> list[Explanation[Part]]:
        """Places for each heading, if the way back shows the opposite of the shift."""
        window, own = self._window, self._part.extent
        if not (window.smooth and window.pose and (self._on_path(own.region) or own.is_episode)):
            return []
        headings = places.both_ways(window, self._evidence)
        if own.is_episode:
            there = places.near(window, self._evidence > 0)
        else:
            there = window.inside(own.region.marginal([0, 1]))
        opposite = MatchedFilter(-self._matched.s1, self._matched.s2)
        if max(opposite.anomaly(there & window.inside(one)) for one in headings) < _REVERSED:
            return []
        return self._places(-math.inf, headings)

    def _dispersion(self, best: Explanation[Part]) -> tuple[float, bool]:
        """By how much even the best fit misses whole stretches, and whether it misses most.

        Chance then buys that many times more anomaly, so every bound and spell costs more.
        """
        starts = np.arange(0, len(self._window), self._window.stretch)
        s1, s2 = (np.add.reduceat(one, starts) for one in (best.left, self._matched.s2))
        telling = s2 > np.quantile(s2, 0.9) / 10
        if not self._window.smooth or telling.sum() < 2:
            return 1.0, False
        squares = s1[telling] ** 2 / s2[telling]
        return max(float(squares.mean()), 1.0), np.median(squares) > _GRADED * MEDIAN_SQUARE

    def _timed(self, region: Region) -> Extent:
        return best_spell(self._window, self._matched, region)

    def _single(self, regions: Iterable[Region]) -> Iterator[Explanation[Part]]:
        held = (one for one in regions if self._is_same_fault([self._window.inside(one)]))
        return filter(self._is_compact, (self._explain([self._timed(one)]) for one in held))

    def _on_path(self, region: Region) -> bool:
        return self._window.smooth and self._window.prior.is_place(region.features)

    def _is_compact(self, option: Explanation[Part]) -> bool:
        met = self._window.positions[option.rows[0] & (self._matched.log_ratio > 0)]
        region, place = option.extent.region, self._window.prior.place
        if self._window.smooth and len({*place} & {*region.features}) == 1:
            return False  # x without y runs across the whole map
        return not self._on_path(region) or places.is_compact(self._window.prior, region, met)

    def _is_same_fault(self, rows: list[Bools]) -> bool:
        """Another fault with the same shift is not this one."""
        return bool(self._evidence[np.any(rows, axis=0)].sum() >= self._evidence.sum() / 2)

    def _places(self, onset: float, headings: Sequence[Region] = ()) -> list[Explanation[Part]]:
        """All floor that shows the shift since `onset`, less the known places far from this one.

        With `headings`, each of them has places of its own.
        """
        window = self._window
        if not (window.smooth and window.prior.place):
            return []
        known = np.zeros(len(window), bool)
        for one, (index, _) in self._alike.items():
            known[index] |= self._on_path(one.extent.region)
        extents, pieces = [], set()
        for heading in headings or [Region.everywhere()]:
            since = Extent(heading).starting(onset)
            log_ratio = self._matched.log_ratio * since.rows(window)
            for faulty in places.clusters(window, log_ratio):
                if self._evidence[faulty].any() or known[faulty].mean() < 0.5:
                    cover = places.cover(window, log_ratio, faulty)
                    regions = [region.intersection(heading) for region in cover]
                    if len(regions) == 1:
                        extents.append(self._timed(regions[0]))
                    else:
                        extents += [replace(since, region=region) for region in regions]
                        pieces |= {*regions}
        extents.sort(key=lambda extent: -self._evidence[extent.rows(window)].sum())
        return [self._explain(extents, pieces)] if extents else []

    def _explain(self, extents: list[Extent], pieces: Container[Region] = ()) -> Explanation[Part]:
        window, (s1, s2) = self._window, (self._matched.s1.copy(), self._matched.s2)
        masks = [extent.rows(window) for extent in extents]
        taken, absorbed, paid = np.any(masks, axis=0), [], []

        def take(rows: Bools | Ints) -> float:
            sums = s1[rows].sum(), s2[rows].sum()
            s1[rows] -= s2[rows] * max(sums[0], 0) / (sums[1] + 1e-300)
            return float(anomaly(*sums))

        # A part that is alike stays, with its blocks, unless the extents hold most of its evidence.
        for one, (index, its_cost) in self._alike.items():
            shared = taken[index]
            evidence = np.maximum(self._matched.log_ratio[index], 0) if shared.any() else shared
            if evidence[shared].sum() > _ABSORBED * evidence.sum():
                absorbed.append(one)
            else:
                paid.append((take(index), its_cost))
        kept: list[tuple[Extent, Bools]] = []
        for extent, rows in zip(extents, masks, strict=True):
            share, nats = cost(window, extent, rows)
            gain = take(rows), Cost(share + PIECE.share * (extent.region in pieces), nats)
            if net(*gain) > 0 or not kept:
                kept.append((extent, rows))
                paid.append(gain)
        fit = sum(value * (1 - one.share) for value, one in paid)
        # The same shift at several places is common. Under two other causes it is a coincidence.
        apart = [one.extent for one in self._alike if one not in absorbed]
        if sum(not self._on_path(one.region) for one in (extents[0], *apart)) > 1:
            fit *= 1 - SECOND_CAUSE.share
        outside = s2[~taken].sum() + 1e-12
        strength = s1[~taken].sum() / outside - 2 / math.sqrt(outside)
        if extents[0].is_episode and any(
            one.extent.is_episode and one not in absorbed for one in self._alike
        ):
            fit = -math.inf  # one shift at two times is one fault that comes and goes
        extents, masks = ([*column] for column in zip(*kept, strict=True))
        return Explanation(
            extents,
            masks,
            absorbed,
            self._matched.anomaly(masks[0]),
            fit,
            sum(one.nats for _, one in paid),
            strength,
            s1,
        )

    def _where_it_can_show(self, best: Explanation[Part]) -> Explanation[Part]:
        """A robot that has only ever turned left under-turns when turning left, not everywhere."""
        if best.extent.region.features or best.extent.switches:
            return best
        s2 = self._matched.s2
        for region in sides(self._window.prior):
            rows = self._window.inside(region)
            if rows.mean() < 0.7 and s2[rows].sum() > 0.97 * s2.sum():
                return self._explain([Extent(region)])
        return best

    def _rivals(
        self, best: Explanation[Part], options: list[Explanation[Part]]
    ) -> tuple[tuple[str, ...], ...]:
        """Other feature sets that explain about the same blocks about as well."""
        clock, rows = self._window.prior.clock, best.rows[0]
        chosen = {*best.extent.published(clock).features}
        close = [
            one.extent
            for one in options
            if one.anomaly >= _RIVAL_SHARE * best.anomaly
            and np.count_nonzero(one.rows[0] & rows) > np.count_nonzero(one.rows[0] | rows) / 2
            # A region that needs a spell which the best one does not is only time in disguise.
            and one.extent.switches
            <= (2 if one.extent.is_episode else best.extent.switches * (not best.extent.is_episode))
        ]
        sets = [extent.published(clock).features for extent in close]
        sets = [features for features in sets if len(features) <= max(len(chosen), 2)]
        if self._window.smooth and clock and self._window.count_visits(rows) == 1:
            sets.insert(0, (clock,))
        rivals = [one for one in dict.fromkeys(sets) if one and chosen and not chosen <= {*one}]
        return tuple(rivals[:_MAX_RIVALS])
