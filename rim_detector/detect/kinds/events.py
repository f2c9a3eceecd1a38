"""Stalls, jumps and failures that are more frequent in a region: a Poisson rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betainc, gammainc

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.blocks import BLOCK
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Attribution
from rim_detector.region import Region

# For rates of a block in two or ten, against one in a hundred or fewer, this weight makes the
# normal log likelihood ratio about that of the Poisson.
_WEIGHT = 16.0
_FEWEST = 3  # episodes
_QUIET = 8  # blocks without an event that end an episode
_TOLERATED = 120.0  # episodes an hour, unless the schema says
_EARLIER = 4  # blocks
_CREDIT = 3600  # blocks' worth of the budget that the first episodes may spend


@dataclass(frozen=True, eq=False)
class EventWindow(ScoreWindow):
    """The score is 1 in each block with an event. Events come in bursts, and a stall lasts, so
    the test counts only the onsets of episodes."""

    kind = Kind.EVENTS
    sparse = True

    @classmethod
    def of(cls, source: ResidualWindow) -> EventWindow:
        events = source.blocks.events
        score, weight = np.nan_to_num(events), _WEIGHT * np.isfinite(events)
        # Any few events lie in some spell, so none is sought.
        fields = {"in_order": False, "outlier": 1e9, "gap": _QUIET, "regressors": events[:, :0]}
        window = cls.scoring(source, source.schema.events, score, 1.0, weight, **fields)
        return replace(window, blocks=replace(window.blocks, context=_context_before(source)))

    @cached_property
    def _since(self) -> Ints:
        """(n, e) blocks since the last event before each block."""
        number = np.arange(len(self))[:, None]
        last = np.maximum.accumulate(np.where(self.blocks.residual > 0, number, -2 * _QUIET))
        return number - np.vstack([np.full_like(last[:1], -2 * _QUIET), last[:-1]])

    @cached_property
    def at_risk(self) -> Bools:
        """(n, e) where an episode could have begun."""
        # Old blocks come in pieces, between which far more time has passed.
        time = self.blocks.time
        long_ago = time[:, None] - time[np.maximum(np.arange(len(self))[:, None] - self._since, 0)]
        apart = long_ago > 10 * _QUIET * (self.schema.block or BLOCK)
        quiet = (self._since > _QUIET * self.smooth) | apart
        # A stall has begun some blocks before it is known to be one.
        happens = self.blocks.residual > 0
        soon = np.any([np.roll(happens, -ahead, axis=0) for ahead in range(1, _EARLIER)], axis=0)
        begun = soon & ~happens & (self.blocks.samples == 0)[:, None]
        return (self.blocks.weight > 0) & quiet & ~begun

    @cached_property
    def onsets(self) -> Bools:
        return self.at_risk & (self.blocks.residual > 0)

    def log_p_value(self, region: Region, others: Floats, parameters: int) -> float:
        """Given how many episodes there are, the chance that so many share one region of this
        size (Kulldorff, 1997). With nothing fitted, also that of so many at the tolerated rate."""
        rows, features = self.inside(region), region.features
        # The episodes of other RIMs are no background.
        at_risk = self.at_risk & (others <= 2 * self.blocks.residual.mean(axis=0))
        if not {*features}.isdisjoint(self.prior.signed):
            # What happens at rest, as a recovery does, is why the commands fell.
            at_risk &= self.source.columns(self.prior.signed).any(axis=1, keepdims=True)
        onsets = self.onsets & at_risk
        if not (met := onsets[rows].any(axis=0)).any():
            return math.inf
        if self.prior.is_place(features):  # it is drawn wider than they lie
            radius = self.radius_squared(region)
            rows = radius <= radius[rows & onsets.any(axis=1)].max()
        count, total = onsets[rows].sum(axis=0)[met], onsets.sum(axis=0)[met]
        exposure = at_risk[rows].sum(axis=0)[met]
        share = exposure / at_risk.sum(axis=0)[met]
        p = betainc(count, total - count + 1, share)
        if parameters:  # one episode gave the position, and the bounds were drawn round the others
            p *= count * np.log(count + 1.0) ** min(parameters / 2, 3) / share
        elif not features and self.smooth:
            rates = [self.schema.tolerated.get(name, _TOLERATED) for name in self.schema.residuals]
            hours = exposure * (self.schema.block or BLOCK) / 3600
            p = gammainc(count, np.array(rates)[met] * hours)
        # Only a new episode can make a RIM, so it spends what the updates before it have saved.
        updates = (len(self) + _CREDIT) * (self.schema.block or BLOCK) / self.period
        p /= np.maximum(updates / total, 1)
        return math.log(p.min() * np.count_nonzero(onsets.any(axis=0)) + 1e-300)

    def is_promising(self, rows: Ints | slice, least: int) -> bool:
        return bool(self.blocks.residual[rows].any() and self.onsets.sum() >= _FEWEST)

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        visits = self.visits(np.isin(np.arange(len(self)), rows))
        trials = visits if self.smooth else rows[:, None]
        shares = np.mean([self.blocks.residual[one].max(axis=0) for one in trials], axis=0)
        # The attributions list first the events that may bring on the others.
        order = [*self.schema.attributions, *self.schema.residuals]
        frequent = axes[shares[axes] >= shares[axes].max() / 2]
        axes = np.array(sorted(frequent, key=lambda axis: order.index(self.schema.residuals[axis])))
        names = [self.schema.residuals[axis] for axis in axes]
        words = [self.schema.attributions.get(n, Attribution(None, f"{n} happens")) for n in names]
        effect = " and ".join(one.effect for one in words)
        return dict(zip(names, shares[axes].tolist(), strict=True)), words[0]._replace(
            effect=effect
        )


def _context_before(window: ResidualWindow) -> Floats:
    """An event changes what the robot senses and is told, and that must not pass for its cause.

    So the commands are those of the last motion, and the senses those of a little earlier.
    """
    blocks, prior, number = window.blocks, window.prior, np.arange(len(window))
    if not window.smooth:
        return blocks.context
    moved = np.maximum.accumulate(number * (blocks.samples > 0))
    context = blocks.context[np.maximum(moved - _EARLIER, 0)]
    for names, rows in ((prior.signed, moved), ((*prior.in_frame, *prior.place), number)):
        columns = np.isin(window.names, names)
        context[:, columns] = blocks.context[:, columns][rows]
    return context
