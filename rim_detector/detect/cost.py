"""What an explanation costs, under the feature prior."""

from __future__ import annotations

import math

import numpy as np

from rim_detector.arrays import Bools
from rim_detector.detect.extent import Extent
from rim_detector.detect.window import ResidualWindow
from rim_detector.prior import Cost
from rim_detector.region import Region

SWITCH = 5.0  # nats for each start or end of a fault
_TIME_SHARES = (0.0, 0.12, 0.13, 0.35)  # by the number of switches; time fits any fault
_BOUND = Cost(0.025, 2.5)  # each end of a range that was fitted
_NEARLY_ZERO = Cost(0.09, 0.0)  # blocks there mix both signs, which moves a bound off 0
_VALUE = Cost(0.005, 3.0)  # of a text feature, which somebody thought worth naming
SECOND_CAUSE = Cost(0.15, 4.0)
PIECE = Cost(0.12, 0.0)  # for each of several places that the fault runs straight through
_LONGEST_PLACE = 8.0  # lanes from its middle, while it has been passed only once


def net(anomaly: float, cost: Cost) -> float:
    return float(anomaly * (1 - cost.share) - cost.nats)


def time_cost(switches: int) -> Cost:
    return Cost(_TIME_SHARES[min(switches, 3)], SWITCH * switches)


def recurring_cost(extent: Extent) -> Cost:
    """What an episode costs once its shift has shown at another time too."""
    return Cost(_TIME_SHARES[-1], SWITCH * extent.switches)


def cost(window: ResidualWindow, extent: Extent, rows: Bools) -> Cost:
    prior, region, switches = window.prior, extent.region, extent.switches
    features, is_place = region.features, prior.is_place(region.features)
    costs = [prior.cost(name) for name in features if name not in region.categories]
    costs += [_VALUE for values in region.categories.values() for _ in values]
    costs += [prior.costs[name] for name in region.categories if name in prior.costs]
    # A place that is faulty one way only, as a slope is, is still one cause.
    located = len(features) if features == window.pose else 2 * is_place
    fitted = 0
    for column in range(located, len(features)):
        ends = [end for end in region.bounds(column) if math.isfinite(end)]
        ends *= features[column] not in region.categories
        if features[column] in prior.signed:
            ends = [end for end in ends if end]
            largest = np.fmax.reduce(np.abs(window.columns(features[column : column + 1])))
            costs += [_NEARLY_ZERO for end in ends if abs(end) < 0.04 * largest]
        fitted += len(ends)
        # A threshold in what moves with time is blurred by noise, and competes with a sharp onset.
        costs += [_BOUND] * len(ends) * (features[column] not in prior.monotonic)

    causes = len(features) - located + is_place
    if prior.costs or prior.place:
        costs += [SECOND_CAUSE] * (causes - 1)
    least = max(3 if switches and not is_place else 2, 2 * fitted)  # visits
    # What singles out one stretch of a path only tells the time, and pays as time does.
    if {*features} & {*prior.monotonic}:
        switches = max(switches, causes > 1, 2 * (fitted > 1))
    elif window.smooth and features and window.count_visits(rows) < least:
        # A place is crossed. A mere spot is where the robot stood, and a long one is its route.
        crossed = not is_place or 0.5 < _half_length(region) / prior.lane < _LONGEST_PLACE
        if switches:
            costs.append(time_cost(2))
        switches = 2 if fitted or not crossed else switches
    costs.append(time_cost(switches))
    return Cost(sum(one.share for one in costs), sum(one.nats for one in costs))


def _half_length(place: Region) -> float:
    return math.sqrt(np.linalg.eigvalsh(place.shape[:2, :2])[-1])
