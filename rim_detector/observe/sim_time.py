"""Recognises a simulator that is heard on the wall clock, and gives its own time instead."""

from __future__ import annotations

import math
from collections import deque
from typing import Any

from rim_detector.observe.clock import GAP, MAX_DELAY, stamp_of

_WINDOW = 1.0  # s in which some message gets through without a delay
_DRIFT = 0.03  # s in a window: far more than between two real clocks
_DRIFTS, _WITHIN = 3, 60.0  # so many such windows, in so many seconds
_MOVING = 0.05  # m/s


class SimTime:
    """Maps the receiver's timeline to the time in which the robot moves.

    The two are the same, unless the odometry's stamps drift from their arrivals and its pose
    advances by the stamps. From then on the stamps serve as /clock would.
    """

    def __init__(self) -> None:
        self.in_use = False
        self.skipped = False  # whether the last stamp leapt ahead, which mistimes other topics
        self._arrival = self._time = 0.0  # of the last odometry, on each timeline
        self._stamp = -math.inf
        self._offset = 0.0  # from stamps to time
        self._period, self._rate = 0.0, 1.0  # of the stamps; and their seconds per second
        self._position = math.nan, math.nan
        self._window_end, self._lag = -math.inf, math.inf  # the window's least arrival less stamp
        self._lags = math.inf, -math.inf  # their range so far
        self._drifts: deque[float] = deque(maxlen=_DRIFTS)
        self._drifting = False
        self._travel = 0.0, 0.0, 0.0  # in the window: by the pose, the stamps and the arrivals
        self._preference = 0.0  # m by which the stamps explain the travel better

    def at(self, arrival: float) -> float:
        if not self.in_use:
            return arrival + (self._time - self._arrival)
        # Time waits for the next stamp, and runs on once odometry has dropped out.
        waited = arrival - self._arrival
        return self._time + min(self._rate * waited, self._period) + max(waited - GAP, 0.0)

    def add(self, odometry: Any, arrival: float) -> None:
        stamp, time = stamp_of(odometry), self.at(arrival)
        stamped, waited = stamp - self._stamp, arrival - self._arrival
        if -GAP < stamped <= 0 and waited < GAP:
            return
        steady = 0 < stamped < GAP and waited < GAP
        if self.in_use and steady:
            time = max(time, stamp + self._offset)
        else:
            self._offset = time - stamp
        late = stamped > max(MAX_DELAY, 2 * self._period) or not steady
        self.skipped = self.in_use and late
        self._arrival, self._time, self._stamp = arrival, time, stamp
        point, velocity = odometry.pose.pose.position, odometry.twist.twist.linear
        moved = math.dist((point.x, point.y), self._position)
        self._position = point.x, point.y
        if not steady:  # a dropout, or a step of a clock, is no drift
            self._lag, self._lags = math.inf, (math.inf, -math.inf)
            self._window_end = arrival + _WINDOW
            return
        self._period += 0.2 * (stamped - self._period)
        self._rate = 1 / (0.5 / self._rate + 0.5 * max(waited / stamped, 1e-3))
        speed = math.hypot(velocity.x, velocity.y)
        if _MOVING < speed < 1e3 and 0 < moved < 4 * speed * max(stamped, waited):
            pose, stamps, arrivals = self._travel
            self._travel = pose + moved, stamps + speed * stamped, arrivals + speed * waited
        self._lag = min(self._lag, arrival - stamp)
        if arrival >= self._window_end:
            self._close_window(arrival)

    def _close_window(self, arrival: float) -> None:
        # A delay in transport comes and goes. Only a drift keeps breaking its own record.
        low, high = self._lags
        if low <= high and not low - _DRIFT < self._lag < high + _DRIFT:
            self._drifts.append(arrival)
            self._drifting |= len(self._drifts) == _DRIFTS and arrival - self._drifts[0] < _WITHIN
        pose, stamps, arrivals = self._travel
        if abs(stamps - arrivals) > _DRIFT * stamps:
            self._preference += abs(pose - arrivals) - abs(pose - stamps)
        self.in_use = self._drifting and self._preference >= 0
        self._lags = min(low, self._lag), max(high, self._lag)
        self._window_end, self._lag, self._travel = arrival + _WINDOW, math.inf, (0.0, 0.0, 0.0)
