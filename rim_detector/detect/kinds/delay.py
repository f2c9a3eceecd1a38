"""Motion that comes later than modelled: a shift in proportion to the predicted acceleration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.detect.describe import amount
from rim_detector.detect.kinds.scores import ScoreWindow
from rim_detector.detect.rim import Kind, Pass
from rim_detector.detect.window import ResidualWindow
from rim_detector.observations import Attribution

LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # rows
_LATE = 0.2  # s, up to which a delay is healthy
_SHOWS = 0.5  # s of delay
_ADJACENT = 1.7  # usual steps between two blocks


def lag_term(window: ResidualWindow, lag: int = 1) -> Floats:
    """(n, k) what each second of delay adds to the residuals, or 0 where unknown.

    It is exact for a delay of `lag` blocks.
    """
    blocks, before = window.blocks, np.maximum(np.arange(len(window)) - lag, 0)
    step, measured = blocks.time - blocks.time[before], blocks.weight > 0
    known = (
        ((step > 0) & (step < _ADJACENT * np.median(step)))[:, None] & measured & measured[before]
    )
    change = blocks.predicted[before] - blocks.predicted
    return change * known / np.maximum(step, 1e-9)[:, None]


@dataclass(frozen=True, eq=False)
class DelayWindow(ScoreWindow):
    kind = Kind.DELAY

    columns_used: Ints = field(kw_only=True)  # of the source's residuals

    @classmethod
    def of(cls, source: ResidualWindow, lag: int = 1) -> DelayWindow:
        """Of the plainest residuals."""
        ranks = np.array(
            [one.rank if one.lags else np.inf for one in source.schema.residual_priors]
        )
        used = np.flatnonzero(ranks == ranks.min())
        blocks, names = source.blocks, [source.schema.residuals[axis] for axis in used]
        term, score = lag_term(source, lag)[:, used], blocks.residual[:, used]
        least = np.hypot(source.tolerance[:, used], _LATE * term) * bool(source.min_shift)
        # At a steady speed a delay cannot show, and any residual is something else.
        weight = blocks.weight[:, used] * (np.abs(term) * _SHOWS >= source.tolerance[:, used])
        unknown = np.broadcast_to(source.unknown, len(ranks))[used]
        fields = {
            "least": least,
            "columns_used": used,
            "vouched": source.vouched,
            "unknown": unknown,
        }
        return cls.scoring(source, names, score, term, weight, **fields)

    @classmethod
    def of_rows(cls, source: ResidualWindow) -> DelayWindow:
        """A table's rows may be far closer than the delay, so the best of several lags is taken."""

        def anomaly(window: DelayWindow) -> float:
            blocks = window.blocks
            s1, s2 = (
                blocks.weight * blocks.predicted * one
                for one in (blocks.residual, blocks.predicted)
            )
            return float((s1.sum(axis=0) ** 2 / (s2.sum(axis=0) + 1e-300)).sum())

        return max((cls.of(source, lag) for lag in LAGS), key=anomaly)

    def is_best_kind(self, rows: Ints, axis: int) -> bool:
        root = np.sqrt(self.blocks.weight[rows, axis])
        score = self.blocks.residual[rows, axis] * root

        def explained(terms: Floats) -> float:
            white = terms * root[:, None]
            return float(score @ white @ np.linalg.lstsq(white, score, rcond=None)[0])

        term = self.blocks.predicted[rows, axis] * root
        if np.any(self.least) and abs(score @ term) < _LATE / 2 * (term @ term):
            return False
        shift = explained(self.source.terms[rows, self.columns_used[axis]])
        return explained(self.terms[rows, axis]) > max(shift, (score @ score - len(rows)) / 3)

    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        term, weight = self.blocks.predicted[rows], self.blocks.weight[rows]
        s1, s2 = ((weight * term * one).sum(axis=0) for one in (self.blocks.residual[rows], term))
        size = {self.schema.residuals[axis]: float(s1[axis] / (s2[axis] + 1e-300)) for axis in axes}
        name, seconds = next(iter(size.items()))
        effect = f"{name} comes {amount(seconds, 's')} {'later' if seconds > 0 else 'earlier'}"
        return size, self.attributed(
            self.kind.value if seconds > 0 else "", f"{effect} than modelled"
        )
