"""Where in a pool to start the engine. A stream starts at its newest blocks; a pool has none."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_matrix

from rim_detector.arrays import Floats, Ints
from rim_detector.detect.discover import Unexplained
from rim_detector.detect.extent import Extent
from rim_detector.detect.kinds.events import EventWindow
from rim_detector.detect.places import ellipse
from rim_detector.region import Region, category_code

_STANDS_OUT = 4.5  # z
_SQUARES = ((2.0, 0.0, 1), (2.0, 0.5, 1), (4.0, 0.25, 1), (3.0, 0.0, 4), (3.0, 0.5, 12))
_RANGES = (0.0, 0.03, 0.15, 0.5, 0.85, 0.97)  # quantiles at which a feature is cut
_STRETCH = 24  # blocks
_EPISODES = 2  # that stand out

Partition = tuple[Ints, Callable[[Ints], Extent]]  # each block's group or -1; a group's extent


class Seeds(Unexplained):
    """Groups of blocks, judged as the stream judges its discs and stretches."""

    def ranked(self) -> Iterator[Extent]:
        """The groups that stand out, the clearest first."""
        partitions = [*self._squares(), *self._ranges(), *self._stretches()]
        index = np.flatnonzero(self._weight.any(axis=1))
        labels = np.array([one[index] for one, _ in partitions])
        firsts = np.cumsum([0, *labels.max(axis=1, initial=0) + 1])
        which, block = np.nonzero(labels >= 0)
        cells = firsts[which] + labels[which, block], block
        members = csr_matrix((np.ones(len(block)), cells), (firsts[-1], len(index)))
        z = self._scores(index, members) if len(index) else np.zeros(0)
        for best in np.argsort(-z, kind="stable")[: np.count_nonzero(z >= _STANDS_OUT)]:
            _, extent = partitions[np.searchsorted(firsts, best, side="right") - 1]
            yield extent(np.sort(index[members[best].indices]))

    def stands_out(self, seed: Extent) -> bool:
        index = np.flatnonzero(seed.rows(self._window) & self._weight.any(axis=1))
        return bool(
            len(index) and self._scores(index, np.ones((1, len(index))))[0] > _STANDS_OUT - 1
        )

    def _scores(self, index: Ints, members: np.ndarray) -> Floats:
        if not isinstance(window := self._window, EventWindow):
            return self._z(index, members)
        # Too sparse for the usual z, so this is that of a Poisson count.
        at_risk = window.at_risk[index] & (self._known[index] == 0)
        count, exposure = (
            members @ (1.0 * (at_risk & one)) for one in (window.onsets[index], True)
        )
        expected = exposure * window.onsets.sum(axis=0) / (window.at_risk.sum(axis=0) + 1)
        surprise = count * np.log((count + 1e-9) / (expected + 1e-9)) - count + expected
        z = np.sqrt(2 * surprise.clip(0)) * (count > expected) * (count >= _EPISODES)
        return (z + _STANDS_OUT - 3).max(axis=1)

    def _squares(self) -> Iterator[Partition]:
        """Of so many lanes, offset by a share of that, in each of so many periods."""
        window, lane = self._window, self._window.prior.lane

        def disc(rows: Ints) -> Region:
            points = window.positions[rows]
            radius = np.ptp(points, axis=0).max() / 2 + lane / 2
            return ellipse(window.prior, points.mean(axis=0), radius**2 * np.eye(2))

        index = np.flatnonzero(np.isfinite(window.positions).all(axis=1))
        for lanes, offset, periods in _SQUARES if len(index) else ():
            x, y = np.floor(window.positions[index] / (lanes * lane) + offset).T
            square = np.unique((x - x.min()) * (np.ptp(y) + 1) + y, return_inverse=True)[1]
            labels = np.full(len(window), -1)
            labels[index] = square * periods + np.arange(len(index)) * periods // len(index)
            if periods == 1 or not window.in_order:
                yield labels, lambda rows: Extent(disc(rows))
            else:
                yield labels, lambda rows: self._during(rows, disc(rows))

    def _ranges(self) -> Iterator[Partition]:
        window, prior = self._window, self._window.prior
        yield np.zeros(len(window), int), lambda rows: Extent(Region.everywhere())
        for name in window.names:
            values = window.columns((name,))[:, 0]
            known = values[np.isfinite(values)]
            if name in (*prior.place, prior.clock) or not len(known) or not np.ptp(known):
                continue
            texts = {category_code(text): text for text in window.schema.categories.get(name, ())}
            edges = np.unique([*texts] or np.quantile(known[:: len(known) // 999 + 1], _RANGES))
            labels = np.maximum(np.searchsorted(edges, values, side="right") - 1, 0)

            def extent(rows: Ints, name: str = name, texts: dict = texts) -> Extent:
                inside = window.columns((name,))[rows, 0]
                if texts:
                    return Extent(Region.among(name, [texts.get(inside[0], "")]))
                margin = 1e-3 * np.ptp(inside) + 1e-6 * (1 + abs(inside[0]))
                return Extent(Region.interval(name, inside.min() - margin, inside.max() + margin))

            yield np.where(np.isfinite(values), labels, -1), extent

    def _stretches(self) -> Iterator[Partition]:
        if self._window.in_order:
            labels = np.arange(len(self._window)) // _STRETCH
            yield labels, lambda rows: self._during(rows, Region.everywhere())

    def _during(self, rows: Ints, region: Region) -> Extent:
        first, last = self._window.blocks.time[rows[[0, -1]]].tolist()
        return Extent(region, ((first - 1e-3, last + 1e-3),))
