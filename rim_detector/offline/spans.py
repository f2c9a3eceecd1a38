"""When a run was inside a RIM, for scrubbing through its bag."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from rim_detector.detect.rim import Rim
from rim_detector.observations import Observations, Schema

Span = tuple[float, float]
_DROPOUT = 1.0  # s without a sample that end a span
_MAX_PAD = 0.1  # s


def spans(batches: Iterable[Observations], findings: Sequence[Rim]) -> dict[int, list[Span]]:
    """For each id, the stretches inside its region. `batches` is read twice."""
    if not findings:
        return {}
    homes: dict[int, Schema] = {}
    for batch in batches:
        for finding in findings:
            if batch.time[0] <= (finding.confirmed_at or 0.0):
                homes[finding.id] = batch.schema

    found: dict[int, list[Span]] = {finding.id: [] for finding in findings}
    previous = -np.inf
    for batch in batches:
        time, schema = batch.time, batch.schema
        steps = np.diff(time, prepend=previous)
        # A sample stands for the time halfway to its neighbours.
        pad = min(float(np.median(steps)) / 2, _MAX_PAD)
        for finding in findings:
            if finding.region.needs_frame and not schema.shares_frame(homes[finding.id]):
                continue
            stretches = found[finding.id]
            index = np.flatnonzero(finding.inside(batch.context, schema.features))
            breaks = (np.diff(index) > 1) | (steps[index[1:]] > _DROPOUT)
            for run in np.split(index, np.flatnonzero(breaks) + 1) if len(index) else []:
                start, end = max(float(time[run[0]]) - pad, 0.0), float(time[run[-1]]) + pad
                continues = run[0] == 0 and steps[0] <= _DROPOUT
                if continues and stretches and stretches[-1][1] >= previous:
                    start = stretches.pop()[0]
                stretches.append((start, end))
        previous = time[-1]
    return found
