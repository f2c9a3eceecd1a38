"""What the detection engine is told about features and residuals. It reads nothing from names."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rim_detector.errors import RimError


class Cost(NamedTuple):
    """What naming a cause costs: a share of the anomaly, for misfit, and nats, for chance."""

    share: float
    nats: float


SWAY = "sway"  # the key, in `Schema.attributions`, of a spread in a residual that `sways`
_USUAL = Cost(0.01, 3.0)


@dataclass(frozen=True)
class FeaturePrior:
    """Which causes are preferred among those that fit about equally well."""

    costs: Mapping[str, Cost] = field(default_factory=dict)  # of the usual causes
    other: Cost = Cost(0.03, 11.0)  # noqa: RUF009 (immutable)
    place: tuple[str, ...] = ()  # two features that give the position, and only count together
    lane: float = 0.5  # how far apart two passes along one route may run, in the place's unit
    signed: tuple[str, ...] = ()  # 0 is a natural bound, and the size alone may matter: commands
    clock: str = ""  # the feature that is the time
    monotonic: tuple[str, ...] = ()  # they move with time, as a battery's voltage does
    in_frame: tuple[str, ...] = ()  # they lose their meaning when the frame changes
    words: Mapping[str, tuple[str, str, str]] = field(
        default_factory=dict
    )  # below, above 0; either
    units: Mapping[str, str] = field(default_factory=dict)

    def check(self, features: Sequence[str]) -> None:
        named = {*self.costs, *self.place, *self.signed, *self.monotonic, self.clock} - {""}
        if unknown := named - {*features}:
            raise RimError(f"the prior names {sorted(unknown)}, which are not features")
        if len({*self.place}) not in (0, 2) or not self.lane > 0:
            raise RimError("the prior's place must be two features, and its lane above 0")

    def is_place(self, features: tuple[str, ...]) -> bool:
        """Whether a region in these features is a place, perhaps with further conditions."""
        return bool(self.place) and features[:2] == self.place

    def are_signed(self, features: tuple[str, ...]) -> bool:
        """Whether there are features, and all of them are commands or the like."""
        return bool(features) and {*features} <= {*self.signed}

    def cost(self, name: str) -> Cost:
        usual = name in self.place or name in self.signed
        return Cost(*self.costs.get(name, _USUAL if usual else self.other))


@dataclass(frozen=True)
class ResidualPrior:
    """How one residual may be shifted, what is too small to matter, and how to say it."""

    unit: str = ""
    floor: float = 0.0  # under the smallest shift that matters
    reference: str = ""  # another residual, against whose prediction a shift may be small
    cross: str = ""  # another residual, with whose prediction a shift may scale
    likely_gain: float = math.inf  # a larger error of gain is more likely a cross term
    rank: int = 0  # of two residuals that show the same, the lower one is put in words
    sways: bool = False  # whether a slow swing both ways is a spread too, and not two shifts
    scales: bool = False  # whether its faults are nearly always in proportion to its prediction
    lags: bool = True  # whether it can come later than its prediction
    gain_words: tuple[str, ...] = ()  # for less and for more, with {} for the amount
    offset_words: tuple[str, ...] = ()
