"""Features that are text. A search sees one column of 0 and 1 for each of their values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.window import ResidualWindow
from rim_detector.region import Region, category_code
from rim_detector.search import Fit

_NATS_PER_VALUE = 3.0


class Indicators:
    """A window's context in numbers alone, and the way back to its own features."""

    def __init__(self, window: ResidualWindow) -> None:
        self._window, categories = window, window.schema.categories
        self.names, self.context = window.names, window.blocks.context
        self._source: dict[str, str] = {}  # each indicator's feature
        if not categories:
            return
        plain = tuple(name for name in window.names if name not in categories)
        columns = [window.columns(plain)]
        for name, values in categories.items():
            # Of two values, one says it all.
            codes, told = window.columns((name,)), values[: 1 if len(values) == 2 else None]
            columns.append(np.where(np.isnan(codes), np.nan, codes == [*map(category_code, told)]))
            self._source |= {f"{name}\0{value}": name for value in told}
        self.names, self.context = (*plain, *self._source), np.hstack(columns)

    def features(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._source.get(name, name) for name in names))

    def region(self, fit: Fit) -> Region:
        """The values of the rows inside, and the ellipsoid's slice through those."""
        region = fit.region
        text = np.array([name in self._source for name in region.features], bool)
        if not text.any():
            return region
        rest, shape = region.marginal(np.flatnonzero(~text).tolist()), region.shape
        if rest.features and fit.inside.any():
            offset = region.project(self.context, self.names)[fit.inside].mean(0) - region.center
            inverse = np.linalg.inv(shape[np.ix_(text, text)])
            slope = shape[np.ix_(~text, text)] @ inverse
            left = max(1 - offset[text] @ inverse @ offset[text], 1e-6)
            sliced = left * (rest.shape - slope @ shape[np.ix_(text, ~text)])
            rest = replace(rest, center=rest.center + slope @ offset[text], shape=sliced)
        for name in self.features(tuple(n for n in region.features if n in self._source)):
            met = self._window.columns((name,))[fit.inside]
            values = self._window.schema.categories[name]
            inside = [value for value in values if category_code(value) in met]
            if len(inside) < len(values):
                rest = rest.intersection(Region.among(name, inside))
        return rest


def best_values(window: ResidualWindow, matched: MatchedFilter, rows: Bools) -> Iterator[Region]:
    """For each text feature, the values that show a shift. Ranking them finds the best set."""
    for name, values in window.schema.categories.items():
        member: Floats = window.columns((name,))[rows] == [*map(category_code, values)]
        s1, s2 = matched.s1[rows] @ member, matched.s2[rows] @ member
        order = np.argsort(-s1 / (s2 + 1e-300))[: np.count_nonzero(s2) - 1]
        if np.count_nonzero(s2) > 1:
            gain = anomaly(np.cumsum(s1[order]), np.cumsum(s2[order]))
            count = 1 + np.argmax(gain - _NATS_PER_VALUE * np.arange(len(order)))
            yield Region.among(name, [values[index] for index in order[:count]])
