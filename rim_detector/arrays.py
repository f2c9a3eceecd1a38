"""Array type names, and small functions that every part needs."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rim_detector.errors import RimError

Floats: TypeAlias = "NDArray[np.floating[Any]]"
Ints: TypeAlias = "NDArray[np.integer[Any]]"
Bools: TypeAlias = NDArray[np.bool_]


def wrap(angle: Any) -> Any:
    """The same angle in [-pi, pi)."""
    return angle - 2 * np.pi * np.floor((angle + np.pi) / (2 * np.pi))  # `%` warns on NaN


def stretches(flags: Bools) -> Ints:
    """(m, 2): the start and stop of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def best_path(evidence: Floats, switch: float) -> Bools:
    """Viterbi's path through two states, which starts and ends in the first.

    `lead` is by how much the best path that ends in the second state beats the best other one.
    """
    lead, leads = -switch, []
    for more in evidence.tolist():
        lead = more + (switch if lead > switch else -switch if lead < -switch else lead)
        leads.append(lead)
    # Going backwards, the state changes only where one of them leads by more than a switch costs.
    backwards = np.array([-np.inf, *leads[::-1]])
    decided = np.maximum.accumulate(np.arange(len(backwards)) * (np.abs(backwards) > switch))
    return (backwards[decided] > 0)[:0:-1]


def numbers(values: Any, name: str) -> Floats:
    try:
        if hasattr(values, "isna"):  # pandas, whose own missing value is not a float
            values = values.astype(float)
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise RimError(f"{name} must hold only real numbers: {error}") from error
