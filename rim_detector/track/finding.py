"""A tracked RIM as planners and people see it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from rim_detector.arrays import Floats
from rim_detector.region import Region

PLACE = ("x", "y")


class Stage(str, Enum):
    CANDIDATE = "candidate"
    CONFIRMED = "confirmed"
    RETIRED = "retired"


@dataclass(frozen=True)
class Pass:
    """One visit to a region."""

    start: float
    end: float
    strength: float  # the share of the RIM's shift that this visit showed: near 1, or near 0


@dataclass(frozen=True, eq=False)
class Finding:
    """Inside `region`, expect `predicted + offset + gain @ predicted` instead of `predicted`."""

    id: int
    stage: Stage
    region: Region
    frame_id: str
    residuals: tuple[str, ...]  # k names
    offset: Floats  # (k,)
    gain: Floats  # (k, k)
    shift: Floats  # (k,) the mean residual inside
    shift_sd: Floats  # (k,) its standard error
    anomaly: float
    p_value: float
    support: int  # samples inside
    description: str
    rivals: tuple[tuple[str, ...], ...]  # other feature sets that explain it about as well
    passes: tuple[Pass, ...]  # the latest ones
    spots: Floats  # (m, 2) some of the positions where it was met, in `frame_id`
    confirmed_at: float | None = None
    retired_at: float | None = None

    @property
    def is_place(self) -> bool:
        """Whether it depends on position. Then x and y are its first two features."""
        return self.region.features[:2] == PLACE
