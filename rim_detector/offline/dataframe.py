"""Observations as a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from rim_detector.errors import RimError
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import Observations
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import calibrated_observer, observe_bag, verdict
from rim_detector.region import category_code
from rim_detector.settings import Settings


def read_bag(
    path: str | Path, params: str | Path | None = None, model: str | Path | None = None
) -> Any:
    """What `rim-detector replay` gives the detector, `to_dataframe`. The files are its options."""
    _pandas()
    settings = Settings.load(Path(params) if params else None)
    given = NominalModel.load(Path(model)) if model else None
    with Bag(Path(path), settings) as bag:
        observer = calibrated_observer(bag, settings, given)
        batches = [*observe_bag(bag, observer)]
    if not any(batch.seen.any() for batch in batches):
        raise RimError(f"{path} gave no residuals: {verdict(bag, observer).reason}")
    return to_dataframe(batches)


def to_dataframe(batches: Iterable[Observations]) -> Any:
    """One row for each observation, by time. What was not measured is NaN.

    The columns are in groups: `frame.context`, `frame.residual`, `frame.predicted`, `frame.event`.
    """
    pandas = _pandas()
    runs = groupby(batches, lambda batch: batch.schema)
    parts = [_part(Observations.concatenate([*run])) for _, run in runs]
    if not parts:
        raise RimError("there are no observations")
    frame = pandas.concat(parts)
    # Sorted groups can be looked up without a warning. Within each, the order stays.
    return frame[sorted(frame.columns, key=lambda column: column[0])]


def _part(rows: Observations) -> Any:
    pandas, schema = _pandas(), rows.schema
    groups = {
        "context": (schema.features, rows.context),
        "residual": (schema.residuals, np.where(rows.valid, rows.residual, np.nan)),
        "predicted": (schema.residuals, np.where(rows.valid, rows.predicted, np.nan)),
        "event": (schema.events, rows.events),
    }
    columns = {
        (group, name): values
        for group, (names, array) in groups.items()
        for name, values in zip(names, array.T, strict=True)
    }
    frame = pandas.DataFrame(columns, pandas.Index(rows.time, name="time"))
    for name, texts in schema.categories.items():
        frame["context", name] = frame["context", name].map({category_code(t): t for t in texts})
    return frame


def _pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise RimError("a DataFrame needs pandas: pip install pandas") from error
    return pandas
