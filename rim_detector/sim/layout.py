"""What the seed decides about a fault: where it lies, how fast it swings, and when it strikes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rim_detector.sim.floor import JUNCTIONS, MAIN_CORRIDOR, NORTH_WEST_CORNER, STRAIGHTS, Box
from rim_detector.sim.scenario import FAULTS, Fault, Scenario

_FIXED = {"corridor": MAIN_CORRIDOR, "slippery": NORTH_WEST_CORNER}
_LENGTHS = {"stuck": 0.3, "sill": 0.3, "localisation_jumps": 3.0, "judder": 3.0}  # m of corridor
_FREQUENCIES = {"judder": (0.4, 2.5), "turn_judder": (0.4, 2.5), "localisation_jumps": (0.3, 0.6)}
_ZONE = 1.5  # m from a junction to the edge of a dead zone
_STOPPED = 2.0, 10.0  # s until an emergency stop is released


def laid_out(scenario: Scenario) -> list[Fault]:
    """The faults with their sizes, places and frequencies, and one for each emergency stop."""
    faults: list[Fault] = []
    for number, fault in enumerate(scenario.fault_list()):
        rng = np.random.default_rng([scenario.seed, 4, number])
        size = FAULTS[fault.name] if fault.size is None else fault.size
        place, frequency = _place(fault.name, rng), None
        if fault.name in _FREQUENCIES:
            frequency = fault.frequency or rng.uniform(*_FREQUENCIES[fault.name])
        fault = replace(fault, size=size, place=fault.place or place, frequency=frequency)
        if fault.name == "emergency_stops":
            faults += _stops(fault, size, min(fault.end, scenario.duration), rng)
        else:
            faults.append(fault)
    return faults


def _place(name: str, rng: np.random.Generator) -> Box | None:
    if name == "dead_zone":  # a delay shows only where the commands change
        x, y = JUNCTIONS[rng.integers(len(JUNCTIONS))] + rng.uniform(-0.3, 0.3, 2)
        return Box(x - _ZONE, x + _ZONE, y - _ZONE, y + _ZONE)
    if name not in _LENGTHS:
        return _FIXED.get(name)
    box, axis = STRAIGHTS[rng.integers(len(STRAIGHTS))]
    low, high = box[:2] if axis == "x" else box[2:]
    start = low + rng.uniform() * max(high - low - _LENGTHS[name], 0)
    return box._replace(**{f"{axis}0": start, f"{axis}1": min(start + _LENGTHS[name], high)})


def _stops(fault: Fault, interval: float, end: float, rng: np.random.Generator) -> Iterator[Fault]:
    time = max(fault.start, 0.0)
    while (time := time + interval * rng.uniform(1 / 3, 5 / 3)) < end:
        yield replace(fault, start=time, end=min(time + rng.uniform(*_STOPPED), end))
