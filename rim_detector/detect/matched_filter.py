"""How much each block looks like one particular shift."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class MatchedFilter:
    """FS-RIM's sufficient statistics for one parameter: the share of the shift that shows.

    All that chooses a region sees only these two numbers for each block, which add up.
    """

    s1: Floats  # (n,)
    s2: Floats  # (n,)

    @cached_property
    def log_ratio(self) -> Floats:
        """Each block's log likelihood ratio for the whole shift against none."""
        return self.s1 - self.s2 / 2

    def anomaly(self, rows: Bools | Ints) -> float:
        return float(anomaly(self.s1[rows].sum(), self.s2[rows].sum()))

    def strength(self, rows: Bools | Ints) -> float:
        return float(self.s1[rows].sum() / (self.s2[rows].sum() + 1e-300))

    def capped(self, nats: Floats | None) -> MatchedFilter:
        """With less weight on the blocks that speak against the shift by more than this."""
        if nats is None:
            return self
        share = 1 / np.maximum(-self.log_ratio / nats, 1)
        return MatchedFilter(self.s1 * share, self.s2 * share)


def anomaly(s1: Any, s2: Any) -> Any:
    """Equation 5, for shifts of the filter's sign."""
    return np.maximum(s1, 0) ** 2 / (2 * np.abs(s2) + 1e-12)
