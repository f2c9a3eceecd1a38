"""Stalls, jumps and failures that are more frequent in a region: a Poisson rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, gammainc

from rim_detector.arrays import Bools, Ints
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Attribution

# For rates of a block in two or ten, against one in a hundred or fewer, this weight makes the
# normal log likelihood ratio about that of the Poisson.
_WEIGHT = 16.0
_FEWEST = 3  # episodes
_QUIET = 8  # blocks without an event that end an episode
_TOLERATED = 1 / 60  # episodes a block, even if they are everywhere
_CREDIT = 1200  # blocks' worth of the budget that the first episodes may spend


@dataclass(frozen=True, eq=False)
class EventWindow(ScoreWindow):
    """The score is 1 in each block with an event. Events come in bursts, and a stall lasts, so
    the test counts only the onsets of episodes."""

    kind = Kind.EVENTS

    @classmethod
    def of(cls, source: ResidualWindow) -> EventWindow:
        events = source.blocks.events
        score, weight = np.nan_to_num(events), _WEIGHT * np.isfinite(events)
        # Any few events lie in some spell, so none is sought.
        fields = {"in_order": False, "outlier": 1e9, "gap": _QUIET}
        return cls.scoring(source, source.schema.events, score, 1.0, weight, **fields)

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
        apart = long_ago > 10 * _QUIET * (self.schema.block or 0)
        return (self.blocks.weight > 0) & ((self._since > _QUIET) | apart)

    @cached_property
    def onsets(self) -> Bools:
        return self.at_risk & (self.blocks.residual > 0)

    def log_p_value(self, rows: Bools, free: Bools, parameters: int) -> float:
        """Given how many episodes there are, the chance that so many share one region of this
        size (Kulldorff, 1997). Or else, that of so many at the tolerated rate."""
        at_risk, onsets = self.at_risk & free[:, None], self.onsets & free[:, None]
        inside, everywhere = onsets[rows].sum(axis=0), onsets.sum(axis=0)
        exposure = at_risk[rows].sum(axis=0)
        if not inside.any():
            return math.inf
        share = exposure / np.maximum(at_risk.sum(axis=0), 1)
        count, total, share, exposure = (
            one[inside > 0] for one in (inside, everywhere, share, exposure)
        )
        # One episode gives the region its position, and its bounds were drawn round the others.
        positions = (count * np.log(count + 1.0) ** min(parameters / 2, 3) / share) ** bool(
            parameters
        )
        concentrated = positions * betainc(count, total - count + 1, share)
        frequent = positions * gammainc(count, _TOLERATED * exposure)
        p = np.minimum(concentrated, frequent if not parameters else np.inf).min()
        return math.log(p * np.count_nonzero(everywhere) + 1e-300)

    def is_promising(self, rows: Ints | slice, least: int) -> bool:
        return bool(self.blocks.residual[rows].any() and self.onsets.sum() >= _FEWEST)

    def updates_per_look(self, period: float) -> float:
        """Only a new episode can make a RIM, so it may spend what the updates before it saved."""
        seconds = (len(self) + _CREDIT) * (self.schema.block or 0)
        return max(seconds / period / max(int(self.onsets.sum()), 1), 1.0)

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        visits = self.visits(np.isin(np.arange(len(self)), rows))
        shares = np.mean([self.blocks.residual[visit].max(axis=0) for visit in visits], axis=0)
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
