"""The robot's place along its planned path."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.observe.geometry import frame_name
from rim_detector.observe.localisation import Places
from rim_detector.observe.readings import Readings
from rim_detector.observe.required import require_fields

_SEGMENTS = 200  # a longer path is thinned to about this many
_SAME_GOAL = 0.25  # m


class Plan(NamedTuple):
    frame: str
    points: Any  # complex
    length: float  # of the longest plan to this goal, so that replanning keeps the progress


class PathSource:
    names = ("path_progress", "path_distance", "path_heading_error")

    def __init__(self) -> None:
        self.series = Readings()
        self._plan: Plan | None = None

    def add(self, path: Any, now: float) -> None:
        poses = path.poses
        kept = [*poses[: -1 : len(poses) // _SEGMENTS + 1], *poses[-1:]]
        if kept:
            require_fields("pose of a path", kept[0])
        points = np.array([complex(one.pose.position.x, one.pose.position.y) for one in kept])
        points = points[np.abs(points) < 1e9]
        points = points[np.diff(points, prepend=np.inf) != 0]
        before, self._plan = self._plan, None
        if len(points) > 1:
            length = np.abs(np.diff(points)).sum()
            if before and abs(before.points[-1] - points[-1]) < _SAME_GOAL:
                length = max(length, before.length)
            self._plan = Plan(frame_name(path.header.frame_id), points, length)
        self.series.add(now, self._plan)

    def at(self, times: Floats, places: Places | None) -> Floats:
        features = np.full((len(times), len(self.names)), np.nan)
        if places is None:
            return features
        plans, index = self.series.latest(times, math.inf)
        frames = np.array([frame.id for frame in places.frames])
        for number, plan in enumerate(plans):
            if plan is None:
                continue
            in_odom = plan.frame == places.odom_frame
            rows = (index == number) & (in_odom | (frames == plan.frame))
            features[rows] = along(plan, (places.local if in_odom else places.pose)[rows])
        return features


def along(plan: Plan, poses: Any) -> Floats:
    """Progress from 0 to 1, distance, and heading error, at the nearest point of the path."""
    segments = np.diff(plan.points)
    lengths = np.abs(segments)
    offsets = poses[:, :1] - plan.points[:-1]
    shares = np.clip((offsets * (1 / segments)).real, 0, 1)
    distances = np.abs(offsets - shares * segments)
    rows, nearest = np.arange(len(poses)), distances.argmin(axis=1)
    to_go = np.cumsum(lengths[::-1])[::-1][nearest] - shares[rows, nearest] * lengths[nearest]
    error = np.angle(poses[:, 1] * segments[nearest].conjugate())
    return np.column_stack([1 - to_go / plan.length, distances[rows, nearest], error])
