"""Nav2's aborted goals and recoveries, from its actions' status topics."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.observe.aligner import AlignedRows
from rim_detector.observe.clock import GAP
from rim_detector.observe.localisation import AT_REST
from rim_detector.observe.readings import Readings
from rim_detector.observe.required import require_fields
from rim_detector.observe.topics import GOALS, RECOVERIES

_ACTIVE, _ABORTED = (1, 2, 3), 6  # of action_msgs/GoalStatus: accepted, executing, canceling
_PATIENCE = 60.0  # s of standing after which the robot is parked, even if it has a goal
_COLUMNS = dict.fromkeys(GOALS, 0) | dict.fromkeys(RECOVERIES, 1)


class Actions:
    """Each message lists all of an action's recent goals, so only what has changed is news."""

    def __init__(self) -> None:
        self._goals: dict[str, dict[bytes, int]] = {}  # by role: the status of each id
        self._busy: set[str] = set()  # the roles that have an active goal
        self._counts = [math.nan, math.nan]  # of aborts and recoveries; NaN without a topic
        self._series = Readings()  # of the counts, and whether any action is busy
        self._counted = np.zeros((1, 2))  # by the last row

    def readers(self) -> dict[str, Callable[[Any, float], None]]:
        return {role: partial(self._add, role) for role in _COLUMNS}

    def expect(self, roles: Iterable[str], now: float) -> None:
        for column in {_COLUMNS[role] for role in roles if role in _COLUMNS}:
            if math.isnan(self._counts[column]):
                self._counts[column] = 0
                self._series.add(now, (*self._counts, bool(self._busy)))

    def events(self, rows: AlignedRows) -> Floats:
        """(n, 2) aborted goals and recoveries, as in Observations.events."""
        readings, index = self._series.latest(rows.log.time, math.inf)
        table = np.array([*readings, (math.nan, math.nan, False)])[index]
        counts = np.vstack([self._counted, np.nan_to_num(table[:, :2])])
        happened, self._counted = np.diff(counts, axis=0) > 0, counts[-1:]
        under_way = rows.places.standing < np.where(table[:, 2], _PATIENCE, AT_REST)
        # Nobody knows where something happened while there was no odometry.
        placed = (rows.seconds > 0) & (rows.seconds < GAP)
        seen = (happened | under_way[:, None]) & placed[:, None] & ~np.isnan(table[:, :2])
        return np.where(seen, happened, np.nan)

    def _add(self, role: str, message: Any, now: float) -> None:
        require_fields("goal statuses", message)
        for entry in message.status_list[:1]:
            require_fields("goal status", entry)
        goals = {bytes(one.goal_info.goal_id.uuid): one.status for one in message.status_list}
        # The first message is latched, and what has ended in it may be hours old.
        ended = {goal: status for goal, status in goals.items() if status not in _ACTIVE}
        before, self._goals[role] = self._goals.get(role, ended), goals
        busy = len(ended) < len(goals)
        if role in RECOVERIES:
            news = goals.keys() - before.keys()
        else:
            # Nav2 also aborts a goal that is preempted, but then its successor is active.
            aborted = {goal for goal, status in ended.items() if status == _ABORTED and not busy}
            news = {goal for goal in aborted if before.get(goal) != _ABORTED}
        self.expect([role], now)
        self._counts[_COLUMNS[role]] += len(news)
        (self._busy.add if busy else self._busy.discard)(role)
        self._series.add(now, (*self._counts, bool(self._busy)))
