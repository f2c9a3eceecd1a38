"""Findings as RViz markers."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.nodes.convert import points

_HEIGHT = 0.3  # m, of an ellipsoid
_SPOT = 0.15  # m
_TEXT = 0.35  # m
_SPACE = _TEXT / 2  # RViz 2 takes `scale.x` for the width of a space, which is otherwise huge
_LABEL_REACH, _LABEL_HEIGHT = 11 * _TEXT, 4 * _TEXT  # m: half the width of a label, and its height
_COLORS = ((0.9, 0.3, 0.1), (0.1, 0.5, 0.9), (0.8, 0.3, 0.8), (0.1, 0.7, 0.5), (0.9, 0.7, 0.1))
_CANDIDATE_COLOR = (0.6, 0.6, 0.6)


def markers(findings: Iterable[Rim], stamp: Time) -> MarkerArray:
    """The whole picture. It starts by clearing the last one, even if another process drew that."""
    drawn: list[Marker] = []
    for finding in sorted(findings, key=lambda finding: not finding.is_place):
        labels = [one.pose.position for one in drawn if one.type == Marker.TEXT_VIEW_FACING]
        drawn += _draw(finding, stamp, labels)
    clear = Marker(
        header=drawn[0].header if drawn else Header(stamp=stamp), action=Marker.DELETEALL
    )
    return MarkerArray(markers=[clear, *drawn])


def _draw(finding: Rim, stamp: Time, labels: list[Point]) -> Iterator[Marker]:
    """A bounded place is an ellipsoid. Any other RIM shows only the spots where it was met."""
    confirmed = finding.stage is Stage.CONFIRMED
    r, g, b = _COLORS[(finding.id - 1) % len(_COLORS)] if confirmed else _CANDIDATE_COLOR

    def marker(namespace: str, alpha: float, **fields: Any) -> Marker:
        return Marker(
            header=Header(stamp=stamp, frame_id=finding.frame_id or "map"),
            ns=namespace,
            id=int(finding.id),
            color=ColorRGBA(r=r, g=g, b=b, a=alpha),
            **fields,
        )

    region, spots = finding.region, finding.spots[np.isfinite(finding.spots).all(axis=1)]
    if finding.is_place and not region.open_side[:2].any():
        x, y = region.center[:2].tolist()
        # In more features than x and y, this block is the region's shadow on the floor.
        variances, axes = np.linalg.eigh(region.shape[:2, :2])
        minor, major = np.sqrt(variances.clip(1e-6)).tolist()
        yaw = math.atan2(axes[1, 1], axes[0, 1])
        pose = Pose(
            position=Point(x=x, y=y),
            orientation=Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2)),
        )
        scale = Vector3(x=2 * major, y=2 * minor, z=_HEIGHT)
        yield marker("regions", 0.5, type=Marker.SPHERE, pose=pose, scale=scale)
    elif len(spots):
        x, y = max(spots.tolist(), key=lambda spot: _clearance(spot, labels))
        scale = Vector3(x=_SPOT, y=_SPOT, z=_SPOT)
        yield marker("spots", 0.9, type=Marker.SPHERE_LIST, points=points(spots), scale=scale)
    else:
        x, y = 0.0, -_LABEL_HEIGHT * (finding.id % 8)  # a list below the origin

    y += 3 * _TEXT
    # RIMs of several kinds may share a place, so a label climbs over those in its way.
    for other in sorted(labels, key=lambda label: label.y):
        if abs(other.x - x) < _LABEL_REACH and abs(other.y - y) < _LABEL_HEIGHT:
            y = other.y + _LABEL_HEIGHT
    name = f"{'RIM' if confirmed else 'candidate'} {finding.id}"
    if finding.kind is not Kind.SHIFT:
        name += f" ({finding.kind.value})"
    yield marker(
        "labels",
        1.0,
        type=Marker.TEXT_VIEW_FACING,
        pose=Pose(position=Point(x=x, y=y, z=1.0)),
        scale=Vector3(x=_SPACE, z=_TEXT),
        text=textwrap.fill(f"{name}: {finding.description}", 45),
    )


def _clearance(spot: list[float], labels: list[Point]) -> float:
    return min((math.dist(spot, (label.x, label.y)) for label in labels), default=0.0)
