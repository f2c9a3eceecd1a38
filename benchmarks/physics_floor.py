"""Corridors between nine junctions, with faults where the seed puts them."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

PLACES = ("ice", "ramp", "ribs", "carpet")
FAULTS = (*PLACES, "load")
_HALF_WIDTH = 1.1  # m, of a corridor
_GRIP, _ROLLING = 0.8, 0.015  # of the plain floor


@dataclass(frozen=True)
class Patch:
    """A rectangle. Points are complex numbers."""

    centre: complex
    along: complex  # of length 1
    half_length: float

    def holds(self, point, margin=0.0):
        local = (point - self.centre) / self.along
        ends, sides = self.half_length + margin, _HALF_WIDTH + margin
        return (abs(local.real) < ends) & (abs(local.imag) < sides)

    def frame(self, geoms):
        where = f"{self.centre.real} {self.centre.imag} 0"
        return f'<frame pos="{where}" euler="0 0 {np.angle(self.along)}">{geoms}</frame>'


class Floor:
    """The layout depends on the seed alone, whichever `faults` are present."""

    def __init__(self, seed, faults):
        rng = np.random.default_rng([seed, 0])
        xs, ys = np.cumsum(rng.uniform(5.5, 6.5, (2, 3)), axis=1)
        turn = np.exp(1j * rng.uniform(-np.pi, np.pi))
        cells = list(product(range(3), repeat=2))
        self.junctions = [complex(turn * (xs[i] + 1j * ys[j])) for i, j in cells]
        self.corridors = [
            (a, b)
            for a, b in combinations(range(len(cells)), 2)
            if np.abs(np.subtract(cells[a], cells[b])).sum() == 1
        ]
        # Ice shows only where the robot brakes or turns.
        patches = {"ice": Patch(self.junctions[rng.integers(len(cells))], complex(turn), 1.1)}
        for name, corridor in zip(PLACES[1:], rng.permutation(self.corridors), strict=False):
            start, end = (self.junctions[one] for one in corridor)
            along = (end - start) / abs(end - start)
            patches[name] = Patch((start + end) / 2, along, rng.uniform(1.1, 1.5))
        self.patches = {name: patch for name, patch in patches.items() if name in faults}
        self._ice, self._carpet = rng.uniform(0.03, 0.05), rng.uniform(0.04, 0.07)
        self._slope = np.radians(rng.uniform(3.5, 6.0))
        self._rib_height, self._rib_spacing = rng.uniform(0.006, 0.01), rng.uniform(0.2, 0.3)

    def under(self, point):
        """The coefficients of sliding friction and of rolling resistance."""
        ice, carpet = (
            name in self.patches and self.patches[name].holds(point) for name in ("ice", "carpet")
        )
        return self._ice if ice else _GRIP, self._carpet if carpet else _ROLLING

    def geoms(self):
        """As MJCF."""
        shapes = {"ramp": self._ramp, "ribs": self._ribs}
        built = (
            patch.frame(shapes[name](patch.half_length))
            for name, patch in self.patches.items()
            if name in shapes
        )
        return '<geom type="plane" size="0 0 1"/>' + "".join(built)

    def _ramp(self, half):
        """Up to a ridge, and down again."""
        depth, slope = 0.05, self._slope
        size = f"{half / np.cos(slope) / 2} {_HALF_WIDTH} {depth}"
        x, z = half / 2 - depth * np.sin(slope), half / 2 * np.tan(slope) - depth * np.cos(slope)
        return "".join(
            f'<geom type="box" size="{size}" pos="{side * x} 0 {z}" euler="0 {side * slope} 0"/>'
            for side in (-1, 1)
        )

    def _ribs(self, half):
        radius = 0.02
        z = self._rib_height - radius
        return "".join(
            f'<geom type="capsule" size="{radius}"'
            f' fromto="{x} {-_HALF_WIDTH} {z} {x} {_HALF_WIDTH} {z}"/>'
            for x in np.arange(-half + radius, half, self._rib_spacing)
        )

    def patrol(self, rng):
        """Junctions without end. It prefers the corridors that it has used least."""
        visits, last, here = Counter(), None, int(rng.integers(len(self.junctions)))
        while True:
            yield self.junctions[here]
            ways = [one for one in self.corridors if here in one and one != last]
            odds = np.array([0.5 ** visits[one] for one in ways])
            last = ways[rng.choice(len(ways), p=odds / odds.sum())]
            visits[last] += 1
            here = sum(last) - here
