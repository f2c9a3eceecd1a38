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
from rim_detector.region import Region

_STANDS_OUT, _EVENTS_STAND_OUT = 4.5, 3.0  # z
# The side in lanes, the offset in sides, and the number of periods into which time is cut.
_SQUARES = ((2.0, 0.0, 1), (2.0, 0.5, 1), (4.0, 0.25, 1), (3.0, 0.0, 4), (3.0, 0.5, 12))
_RANGES, _SIZES = (0.03, 0.15, 0.5, 0.85, 0.97), (0.1, 0.35, 0.65, 0.9)  # quantiles
_STRETCH = 24  # blocks
_EPISODES = 2  # at least, in a group that stands out

# Each block's group or -1, and how a group's blocks become a seed. None: FS-RIM is to find it.
Partition = tuple[Ints, Callable[[Ints], Extent] | None]


class Seeds(Unexplained):
    """Groups of blocks, judged as the stream judges its discs and stretches.

    FS-RIM takes too long for every pool, so it runs only if some range of a feature stands out.
    """

    def ranked(self) -> Iterator[Extent | None]:
        """The squares of floor and stretches of time that stand out, the clearest first.

        None says that a range of some feature does.
        """
        partitions = [*self._squares(), *self._ranges(), *self._stretches()]
        if not len(index := np.flatnonzero(self.weight.any(axis=1))):
            return
        labels = np.array([one[index] for one, _ in partitions])
        firsts = np.cumsum([0, *labels.max(axis=1) + 1])
        which, block = np.nonzero(labels >= 0)
        cells = firsts[which] + labels[which, block], block
        members = csr_matrix((np.ones(len(block)), cells), (firsts[-1], len(index)))
        lead = self._lead(index, members)
        for best in np.argsort(-lead, kind="stable")[: np.count_nonzero(lead > 0)]:
            _, seed = partitions[np.searchsorted(firsts, best, side="right") - 1]
            yield seed(np.sort(index[members[best].indices])) if seed else None

    def stands_out(self, seed: Extent | None) -> bool:
        """Whether a seed still does, once some RIMs are known."""
        if seed is None:
            return None in self.ranked()
        index = np.flatnonzero(seed.rows(self.window) & self.weight.any(axis=1))
        return bool(len(index) and self._lead(index, np.ones((1, len(index))))[0] > -1)

    def _lead(self, index: Ints, members: np.ndarray) -> Floats:
        """By how much each group's z exceeds what stands out."""
        if not isinstance(window := self.window, EventWindow):
            return self.z(index, members) - _STANDS_OUT
        # Too sparse for the usual z, so this is that of a Poisson count.
        at_risk = window.at_risk[index] & (self.known[index] == 0)
        count, exposure = (members @ (1.0 * (at_risk & a)) for a in (window.onsets[index], True))
        expected = exposure * window.onsets.sum(axis=0) / (window.at_risk.sum(axis=0) + 1)
        surprise = count * np.log((count + 1e-9) / (expected + 1e-9)) - count + expected
        z = np.sqrt(2 * surprise.clip(0)) * (count > expected) * (count >= _EPISODES)
        return z.max(axis=1) - _EVENTS_STAND_OUT

    def _squares(self) -> Iterator[Partition]:
        window, lane = self.window, self.window.prior.lane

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
        """Of each feature, and of the commands' sizes together, as in slow turns on the spot."""
        window, prior = self.window, self.window.prior
        together = np.zeros(len(window), int)
        for size in np.abs(np.nan_to_num(window.columns(prior.signed))).T:
            together = together * (len(_SIZES) + 1) + _binned(size, _SIZES)
        yield together, None
        for name in window.names:
            if name not in (*prior.place, prior.clock):
                cuts = None if name in window.schema.categories else _RANGES
                yield _binned(window.columns((name,))[:, 0], cuts), None

    def _stretches(self) -> Iterator[Partition]:
        number = np.arange(len(self.window))
        if self.window.in_order:
            yield number // _STRETCH, lambda rows: self._during(rows, Region.everywhere())

    def _during(self, rows: Ints, region: Region) -> Extent:
        first, last = self.window.blocks.time[rows[[0, -1]]].tolist()
        return Extent(region, ((first - 1e-3, last + 1e-3),))


def _binned(values: Floats, quantiles: tuple[float, ...] | None) -> Ints:
    """A value that is an edge, as 0 often is, goes with those below. With None each is an edge."""
    known = values[np.isfinite(values)]
    if quantiles and len(known):
        known = np.quantile(known[:: len(known) // 999 + 1], quantiles)
    return np.where(np.isfinite(values), np.searchsorted(np.unique(known), values), -1)
