"""Publishes the Nav2 masks that the settings ask for."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

from nav_msgs.msg import OccupancyGrid

from rim_detector.errors import RimError
from rim_detector.nodes.base import LATCHED, RimNode, header
from rim_detector.planning.masks import Grid, Mask, keepout_mask, masked, speed_mask
from rim_detector.track.finding import Finding, Stage


class MaskPublisher:
    """A mask is sent only when its cells change, since Nav2 rebuilds its filter each time."""

    def __init__(self, node: RimNode) -> None:
        self._node, self._settings = node, node.settings.masks
        kinds = (
            (self._settings.keepout, "rim/keepout_mask", keepout_mask),
            (self._settings.speed, "rim/speed_mask", speed_mask),
        )
        self._publishers = {
            paint: node.create_publisher(OccupancyGrid, topic, LATCHED)
            for wanted, topic, paint in kinds
            if wanted
        }
        self._map: Grid | None = None
        self._painted: object = None
        self._sent: dict[object, tuple[Grid, bytes]] = {}
        self.problems: tuple[str, ...] = ()
        if self._publishers:
            topic = node.settings.topics.map or "map"
            node.create_subscription(OccupancyGrid, topic, self._receive_map, LATCHED)
            self.problems = (f"no masks until a map arrives on {topic}",)

    def update(self, findings: Sequence[Finding]) -> None:
        if self._map is None:
            return
        shown = masked(findings, self._map.frame_id)
        regions = [(one.region.center.tobytes(), one.region.shape.tobytes()) for one in shown]
        try:
            if self._painted != (self._map, regions):
                self._publish(shown, self._map)
                self._painted = self._map, regions
        except RimError as error:
            self.problems = (f"no masks: {error}",)
            return
        self.problems = tuple(
            f"RIM {one.id} is in no mask: its frame is {one.frame_id}, not the map's"
            for one in findings
            if one.stage is Stage.CONFIRMED and one.is_place and one not in shown
        )

    def _publish(self, findings: Sequence[Finding], map_grid: Grid) -> None:
        for paint, publisher in self._publishers.items():
            mask = paint(findings, map_grid, self._settings)
            content = mask.grid, mask.cells.tobytes()
            if self._sent.get(paint) != content:
                self._sent[paint] = content
                publisher.publish(self._message(mask))

    def _message(self, mask: Mask) -> OccupancyGrid:
        grid = mask.grid
        message = OccupancyGrid(
            header=header(self._node, grid.frame_id), data=array("b", mask.cells.tobytes())
        )
        info = message.info
        info.resolution, info.width, info.height = grid.resolution, grid.width, grid.height
        info.origin.position.x, info.origin.position.y = grid.x, grid.y
        return message

    def _receive_map(self, message: OccupancyGrid) -> None:
        info, origin = message.info, message.info.origin
        yaw = 2 * math.atan2(origin.orientation.z, origin.orientation.w)
        size = info.resolution, info.width, info.height
        self._map = Grid(message.header.frame_id, *size, origin.position.x, origin.position.y, yaw)
