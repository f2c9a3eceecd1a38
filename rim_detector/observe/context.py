"""The context vector: what the robot was doing and sensing at each odometry sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.motion import AXES, STALL, UNITS
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import Schema
from rim_detector.observe import depth
from rim_detector.observe.fields import Field, parse_extras
from rim_detector.observe.localisation import Frame, Places
from rim_detector.observe.mounts import UPRIGHT, Mounts
from rim_detector.observe.path import PathSource
from rim_detector.observe.scan import read_scan
from rim_detector.observe.series import Series
from rim_detector.observe.topics import ROLES
from rim_detector.settings import Settings

BASIC = ("time", "x", "y", "yaw", "cmd_vx", "cmd_vy", "cmd_wz")
POSE = slice(BASIC.index("x"), BASIC.index("yaw") + 1)
ANGLES = ("yaw", "path_heading_error")


@dataclass
class Source:
    """Features that keep their values until the next message, or until they are too old."""

    names: tuple[str, ...]
    read: Callable[[Any], Any]  # a message to a small reading
    max_age: float = math.inf  # s
    min_interval: float = 0.0  # s; messages in between are skipped
    features: Callable[[Sequence[Any]], Floats] = np.array  # readings to a row each
    series: Series = field(default_factory=Series)

    def add(self, message: Any, now: float) -> None:
        if now >= self.series.last_time + self.min_interval:
            self.series.add(now, self.read(message))

    def at(self, times: Floats, places: Places) -> Floats:
        readings, index = self.series.latest(times, self.max_age)
        table = np.full((len(readings) + 1, len(self.names)), np.nan)  # index -1 stays NaN
        if readings:
            table[:-1] = self.features(readings).reshape(len(readings), -1)
        return table[index]


def context_sources(
    settings: Settings, mounts: Mounts | None = None
) -> dict[str, Source | PathSource]:
    """The source of each role, in the order of the columns."""
    bins = settings.observe.rays
    rays = tuple(f"ray_{index:02}" for index in range(bins))

    def scan(message: Any) -> Floats:
        return read_scan(message, bins, mounts.rotation("scan", message) if mounts else UPRIGHT)

    sources: dict[str, Source | PathSource] = {
        "battery": Source(("battery_voltage",), Field("voltage"), max_age=60),
        "path": PathSource(),
        "depth": Source(depth.NAMES, depth.read_depth, 2, 0.09, depth.depth_features),
        "scan": Source(rays, scan, max_age=2, min_interval=0.04),
    }
    taken = {*ROLES, *BASIC, *(name for source in sources.values() for name in source.names)}
    for extra in parse_extras(settings.observe.extras, taken):
        sources[extra.name] = Source((extra.name,), extra.field)
    return {
        role: source
        for role, source in sources.items()
        if source.names and not (role in ROLES and getattr(settings.topics, role) == "none")
    }


def feature_names(settings: Settings) -> tuple[str, ...]:
    sources = context_sources(settings).values()
    return BASIC + tuple(name for source in sources for name in source.names)


def schema_of(features: tuple[str, ...], model: NominalModel | None, frame: Frame) -> Schema:
    """Without a model, the residuals are the odometry's three axes."""
    return Schema(
        features,
        residuals=model.residuals if model else AXES,
        units=model.units if model else UNITS,
        angles=tuple(name for name in ANGLES if name in features),
        drift=model.drift if model else (),
        gain_sd=model.gain_sd if model else (),
        model_id=model.id if model else "",
        frame_id=frame.id,
        frame_epoch=frame.epoch,
        map_id=frame.map_id,
        events=(STALL,),
    )


def assemble(
    times: Floats, places: Places, command: Floats, sources: Sequence[Source | PathSource]
) -> Floats:
    position, heading = places.pose.T
    basic = [times, position.real, position.imag, np.angle(heading), command]
    context = np.column_stack(basic + [source.at(times, places) for source in sources])
    context[np.isinf(context)] = np.nan
    return context
