"""What nominal behavior looks like, and the file that holds it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rim_detector import storage
from rim_detector.arrays import Floats
from rim_detector.behavior import motion
from rim_detector.behavior.features import KINDS, Feature
from rim_detector.behavior.hmm import HMM
from rim_detector.errors import RimError
from rim_detector.settings.behavior import MAX_STATES, MAX_WINDOW

MAX_FEATURES = 256
KIND, _VERSION = "behavior", 1
_FURTHEST = 10.0  # SDs


def standardise(values: Floats, center: Floats, scale: Floats) -> Floats:
    return np.minimum(np.maximum((values - center) / scale, -_FURTHEST), _FURTHEST)


def combine(terms: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The score, and each term's share. As a norm, it lets one term outweigh many small ones."""
    squares = (terms * weights) ** 2
    total = squares.sum(axis=-1, keepdims=True)
    return np.sqrt(total[..., 0]), squares / (total + 1e-300)


@dataclass(frozen=True, eq=False)
class BehaviorModel:
    features: tuple[Feature, ...]
    center: Floats  # (d,)
    scale: Floats  # (d,)
    hmm: HMM  # of standardised samples
    weights: Floats  # (d + 1,) of `term_names`: less for terms that vary in nominal data
    period: float  # s between samples; 0 when the runs had no times
    # The highest held-out score of a window, of a fifth of the runs, and of them all.
    lengths: Floats  # (3,) samples
    peaks: Floats  # (3,)

    @property
    def window(self) -> int:
        return int(self.lengths[0])

    def peak(self, length: int) -> float:
        """The highest score to expect of that many nominal samples."""
        return float(np.interp(np.log(length), np.log(self.lengths), self.peaks))

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def term_names(self) -> list[str]:
        return [*self.names, "(transitions)"]

    def standardised(self, values: Floats) -> Floats:
        return standardise(values, self.center, self.scale)

    def save(self, path: Path) -> None:
        content = {"features": [[kind, *columns] for kind, columns in self.features]}
        numbers = {**vars(self), **vars(self.hmm)}
        content |= {name: np.asarray(numbers[name]).tolist() for name in _shapes(0, 0)}
        storage.save(path, KIND, _VERSION, content)

    @staticmethod
    def load(path: Path) -> BehaviorModel:
        content = storage.load(path, KIND, _VERSION)
        try:
            return _parse(content)
        except KeyError as error:
            raise RimError(f"{path} is damaged: it has no {error}") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise RimError(f"{path} is damaged: {error}") from error


def _shapes(states: int, features: int) -> dict[str, tuple[int, ...]]:
    return {
        "period": (),
        **dict.fromkeys(("lengths", "peaks"), (3,)),
        **dict.fromkeys(("center", "scale"), (features,)),
        "weights": (features + 1,),
        "start": (states,),
        "transitions": (states, states),
        **dict.fromkeys(("means", "variances"), (states, features)),
    }


def _parse(content: dict[str, Any]) -> BehaviorModel:
    states, width = len(content["start"]), len(content["features"])
    if not (0 < states <= MAX_STATES and 0 < width <= MAX_FEATURES):
        raise ValueError(f"it has {states} states and {width} features")
    features = tuple(Feature(kind, tuple(columns)) for kind, *columns in content["features"])
    for kind, columns in features:
        if len(columns) != KINDS.get(kind) or not all(isinstance(one, str) for one in columns):
            raise ValueError("a feature is of no known kind")
        if kind == "motion" and columns[0] not in motion.NAMES:
            raise ValueError(f"{columns[0]!r} is not a motion feature")

    numbers: dict[str, Any] = {}
    for name, shape in _shapes(states, width).items():
        numbers[name] = values = np.array(_nested(content[name], shape, name))
        low = -np.inf if name in ("center", "means", "period") else 0
        if not ((values > low) & (values < np.inf)).all():
            raise ValueError(f"{name} is out of range")
    if not 2 <= numbers["lengths"][0] <= MAX_WINDOW:
        raise ValueError("the window is out of range")
    hmm = HMM(*(numbers.pop(name) for name in ("start", "transitions", "means", "variances")))
    if not np.allclose([hmm.start.sum(), *hmm.transitions.sum(axis=1)], 1):
        raise ValueError("its probabilities do not add up to 1")
    return BehaviorModel(features, hmm=hmm, period=float(numbers.pop("period")), **numbers)


def _nested(value: Any, shape: tuple[int, ...], name: str) -> Any:
    """Floats in lists of exactly this shape."""
    if not shape:
        return float(value)
    if len(value) != shape[0]:
        raise ValueError(f"{name} has the wrong length")
    return [_nested(item, shape[1:], name) for item in value]
