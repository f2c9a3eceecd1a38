"""The office floor: its walls, and errands between its rooms."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats


class Box(NamedTuple):
    """A rectangle in the map frame, in metres."""

    x0: float
    x1: float
    y0: float
    y1: float


CELL = 0.2  # m; every wall lies on this grid, whose corner is the map's origin
SIZE = (18.0, 11.0)  # m
PATH_STEP = 0.05  # m between the points of a planned path

MAIN_CORRIDOR = Box(6.4, 11.4, 4.4, 6.4)
NORTH_WEST_CORNER = Box(4.4, 6.4, 7.4, 10.4)
# Stretches of corridor that errands often take and never stop in, and the axis of each.
STRAIGHTS = (
    (MAIN_CORRIDOR, "x"),
    (Box(4.4, 6.4, 3.0, 4.8), "y"),
    (Box(11.4, 13.4, 3.0, 4.8), "y"),
)
JUNCTIONS = np.array([(5.4, 5.4), (12.4, 5.4), (5.4, 2.4), (12.4, 2.4)])

_CORRIDORS = (
    MAIN_CORRIDOR,
    Box(4.4, 6.4, 0.4, 10.4),
    Box(11.4, 13.4, 0.4, 10.4),
    Box(6.4, 11.4, 8.4, 10.4),
)
_ROOMS = (
    Box(0.4, 4.2, 0.4, 5.2),
    Box(0.4, 4.2, 5.4, 10.4),
    Box(6.6, 11.2, 0.4, 4.2),
    Box(13.6, 17.6, 0.4, 6.2),
    Box(13.6, 17.6, 6.4, 10.4),
)
_DOORS = (
    Box(4.2, 6.6, 1.6, 3.2),
    Box(11.2, 13.6, 1.6, 3.2),
    Box(4.2, 4.4, 8.6, 10.2),
    Box(13.4, 13.6, 8.6, 10.2),
    Box(1.6, 3.2, 5.2, 5.4),
    Box(14.8, 16.4, 6.2, 6.4),
)
_FURNITURE = (
    Box(0.4, 1.0, 0.4, 3.0),
    Box(0.4, 1.2, 7.0, 8.0),
    Box(7.6, 10.0, 0.4, 1.2),
    Box(16.8, 17.6, 3.0, 5.0),
    Box(13.6, 14.2, 6.4, 7.6),
)

# Lanes run through every room, so that a car never has to turn on the spot.
_LANES = (
    ((2.4, 2.4), (5.4, 2.4), (8.9, 2.4), (12.4, 2.4), (15.6, 2.4)),
    ((2.4, 9.4), (5.4, 9.4), (8.9, 9.4), (12.4, 9.4), (15.6, 9.4)),
    ((5.4, 5.4), (12.4, 5.4)),
    ((2.4, 2.4), (2.4, 4.2), (2.4, 7.2), (2.4, 9.4)),
    ((5.4, 2.4), (5.4, 5.4), (5.4, 7.4), (5.4, 9.4)),
    ((12.4, 2.4), (12.4, 5.4), (12.4, 7.4), (12.4, 9.4)),
    ((15.6, 2.4), (15.6, 4.6), (15.6, 7.6), (15.6, 9.4)),
)
_GOALS = ((2.4, 4.2), (2.4, 7.2), (8.9, 2.4), (8.9, 9.4), (5.4, 7.4), (12.4, 7.4), (15.6, 4.6),
          (15.6, 7.6))  # fmt: skip
_MAIN_LANE = set(_LANES[2])

Node = tuple[float, float]


def walls() -> Bools:
    """The occupied cells, indexed [y, x]."""
    occupied = np.ones((round(SIZE[1] / CELL), round(SIZE[0] / CELL)), bool)
    for boxes, value in ((_CORRIDORS + _ROOMS + _DOORS, False), (_FURNITURE, True)):
        for box in boxes:
            x0, x1, y0, y1 = (round(edge / CELL) for edge in box)
            occupied[y0:y1, x0:x1] = value
    return occupied


def errands(rng: np.random.Generator, turns_on_the_spot: bool) -> Iterator[Floats]:
    """Endless paths to random goals, each from where the last one ended.

    After one that avoids the main corridor, the next takes it if the way to any goal does.
    """
    neighbours: dict[Node, list[Node]] = {}
    for lane in _LANES:
        for a, b in pairwise(lane):
            neighbours.setdefault(a, []).append(b)
            neighbours.setdefault(b, []).append(a)

    here = _GOALS[rng.integers(len(_GOALS))]
    position, behind, should_cross = np.array(here), None, True
    while True:
        goals = [goal for goal in _GOALS if goal != here]
        for choice in rng.permutation(len(goals)):
            route = _route(neighbours, here, goals[choice], behind, rng)
            crosses = set(route) >= _MAIN_LANE
            if crosses or not should_cross:
                break
        corners = np.array(route) + rng.uniform(-0.2, 0.2, (len(route), 2))
        corners[0] = position
        yield smooth_path(corners)
        here, position, should_cross = route[-1], corners[-1], not crosses
        behind = None if turns_on_the_spot else route[-2]


def _route(
    neighbours: dict[Node, list[Node]],
    start: Node,
    goal: Node,
    behind: Node | None,
    rng: np.random.Generator,
) -> list[Node]:
    """Dijkstra's search with no first step `behind`. All lanes but the main one are congested."""
    queue, seen = [(0.0, [start])], set()
    while True:
        cost, route = heapq.heappop(queue)
        node = route[-1]
        if node == goal:
            return route
        if node not in seen:
            seen.add(node)
            for near in neighbours[node]:
                if (node, near) != (start, behind):
                    length = abs(near[0] - node[0]) + abs(near[1] - node[1])
                    length *= 0.1 if {node, near} == _MAIN_LANE else 1.0
                    heapq.heappush(queue, (cost + length * rng.uniform(1, 3), [*route, near]))


def smooth_path(corners: Floats) -> Floats:
    """Points about `PATH_STEP` apart along a polyline whose corners are rounded."""
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T))]
    steps = np.linspace(0, along[-1], int(along[-1] / PATH_STEP) + 2)
    half = 12
    columns = [
        np.pad(np.interp(steps, along, column), half, "reflect", reflect_type="odd")
        for column in corners.T
    ]
    window = np.full(2 * half + 1, 1 / (2 * half + 1))
    return np.column_stack([np.convolve(column, window, "valid") for column in columns])
