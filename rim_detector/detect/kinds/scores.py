"""What a kind of RIM gives the engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.detect.rim import Pass
from rim_detector.detect.window import OWN, ResidualWindow
from rim_detector.observations import Attribution
from rim_detector.prior import ResidualPrior

_STANDS_OUT = 1.5  # standard deviations


@dataclass(frozen=True, eq=False)
class ScoreWindow(ResidualWindow, ABC):
    """The blocks of `source`, with a score in place of each residual.

    A score has a mean of 0 on a healthy system, and of β × `predicted` inside a RIM. So it is
    searched for, fitted and followed just as a shift is.
    """

    source: ResidualWindow = field(kw_only=True)
    least: Floats | float = field(default=0.0, kw_only=True)  # the largest mean that is healthy

    @classmethod
    def scoring(
        cls,
        source: ResidualWindow,
        names: Sequence[str],
        score: Floats,
        term: Floats | float,
        weight: Floats,
        **fields: Any,
    ) -> Any:
        predicted = np.broadcast_to(term, score.shape)
        blocks = replace(source.blocks, residual=score, predicted=predicted, weight=weight)
        columns = {"residuals": tuple(names), "residual_priors": (ResidualPrior(),) * len(names)}
        schema = replace(source.schema, **columns, diagnose=None)  # type: ignore[arg-type]
        usual: dict[str, Any] = {
            "in_order": source.in_order,
            "gap": source.gap,
            "outlier": source.outlier,
            "period": source.period,
        }
        return cls(blocks, schema, source=source, **(usual | fields))

    @cached_property
    def terms(self) -> Floats:
        terms = np.zeros((*self.blocks.predicted.shape, 3))
        terms[..., OWN] = self.blocks.predicted
        return terms

    @cached_property
    def tolerance(self) -> Floats:
        return np.broadcast_to(self.least, self.blocks.predicted.shape)

    def is_promising(self, rows: Ints | slice, least: int) -> bool:
        score, term = self.blocks.residual[rows], self.blocks.predicted[rows]
        excess = (score * np.sign(term) - self.tolerance[rows]) * np.sqrt(self.blocks.weight[rows])
        return bool(np.count_nonzero(excess > _STANDS_OUT, axis=0).max() >= least)

    @abstractmethod
    def measure(
        self, rows: Ints, axes: Ints, passes: Sequence[Pass]
    ) -> tuple[dict[str, float], Attribution]:
        """`Rim.size` of these rows, and their effect in words. The clearest of `axes` is first."""

    def attributed(self, name: str, effect: str) -> Attribution:
        """With the cause that the schema gives for an event or a kind, if any."""
        return self.schema.attributions.get(name, Attribution(None, ""))._replace(effect=effect)
