"""One trouble gives one RIM. A stall also makes the speed swing, and a swing may lower its mean."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect.rim import Kind, Stage
from rim_detector.detect.track import Track
from rim_detector.detect.window import ResidualWindow

# A delay or a spread is confirmed only where the kinds after it explain less.
_ORDER = (Kind.EVENTS, Kind.DELAY, Kind.SPREAD, Kind.SHIFT)
_NEAR = 3  # blocks
_WITHIN = 0.6  # of a RIM's blocks
_LARGER = 4.0


def mark_side_effects(window: ResidualWindow, tracks: Sequence[Track]) -> None:
    """Mark the RIMs that lie where one of another kind, which explains them better, shows."""
    rows = {one: one.extent.rows(window) for one in tracks if one.stage is not Stage.CANDIDATE}
    confirmed = [one for one in rows if one.stage is Stage.CONFIRMED]
    causes = {
        one: _shows(window, one, rows[one]) for one in confirmed if one.kind is not Kind.SHIFT
    }
    for track, own in rows.items():
        if own.any():
            track.is_side_effect = any(
                _ORDER.index(cause.kind) < _ORDER.index(track.kind)
                and shows[own].mean() > _WITHIN
                and (window.prior.is_place(cause.rim.features) or shows.sum() < _LARGER * own.sum())
                for cause, shows in causes.items()
            )


def _shows(window: ResidualWindow, track: Track, rows: Bools) -> Bools:
    if track.kind is Kind.EVENTS:
        rows = rows & (window.blocks.events > 0).any(axis=1)
    return np.convolve(rows, np.ones(2 * _NEAR + 1))[_NEAR:-_NEAR] > 0
