"""The context vector: what the robot was doing and sensing at each odometry sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.model.motion import (
    AXES,
    GOAL_ABORTED,
    LOCALISATION_JUMP,
    ODOMETRY_JUMP,
    RECOVERY,
    STALL,
    UNITS,
)
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import MAX_CATEGORIES, Schema
from rim_detector.observe import depth
from rim_detector.observe.fields import Extra, Field, parse_extras
from rim_detector.observe.inertial import Inertial
from rim_detector.observe.localisation import Frame, Places
from rim_detector.observe.mounts import UPRIGHT, Mounts
from rim_detector.observe.path import PathSource
from rim_detector.observe.readings import Readings
from rim_detector.observe.scan import Scan, read_scan, scan_features
from rim_detector.observe.topics import NAVIGATION, ROLES
from rim_detector.region import category_code
from rim_detector.settings import Settings

BASIC = ("time", "x", "y", "yaw", "cmd_vx", "cmd_vy", "cmd_wz")
POSE = slice(BASIC.index("x"), BASIC.index("yaw") + 1)
ANGLES = ("yaw", "path_heading_error")
EVENTS = (STALL, LOCALISATION_JUMP, ODOMETRY_JUMP, GOAL_ABORTED, RECOVERY)
MAX_TEXT = 100  # characters in a category


@dataclass
class Source:
    """Features that keep their values until the next message, or until they are too old."""

    names: tuple[str, ...]
    read: Callable[[Any], Any]  # a message to a small reading
    max_age: float = math.inf  # s
    min_interval: float = 0.0  # s; messages in between are skipped
    features: Callable[[Sequence[Any]], Floats] = np.array  # readings to a row each
    series: Readings = field(default_factory=Readings)

    def add(self, message: Any, now: float) -> None:
        if now >= self.series.last_time + self.min_interval:
            self.series.add(now, self.read(message))

    def at(self, times: Floats, places: Places | None) -> Floats:
        """Rows with no `places` lie between the odometry's, which are still to be looked up."""
        readings, index = self.series.latest(times, self.max_age, keep=places is None)
        table = np.full((len(readings) + 1, len(self.names)), np.nan)  # index -1 stays NaN
        if readings:
            table[:-1] = self.features(readings).reshape(len(readings), -1)
        return table[index]


class ExtraSource(Source):
    """A field that the user named. Text becomes its `category_code`."""

    def __init__(self, extra: Extra) -> None:
        super().__init__((extra.name,), extra.field.number_or_text)
        self.overflowed = False
        self._first_seen: dict[str, float] = {}

    def add(self, message: Any, now: float) -> None:
        if isinstance(value := self.read(message), str):
            if len(value) <= MAX_TEXT and len(self._first_seen) < MAX_CATEGORIES:
                self._first_seen.setdefault(value, now)
            self.overflowed |= value not in self._first_seen
            value = category_code(value) if value in self._first_seen else math.nan
        self.series.add(now, value)

    def categories(self, until: float) -> tuple[str, ...]:
        return tuple(text for text, time in self._first_seen.items() if time <= until)


class ImuSource(Source):
    """Pitch and vibration, but for one whose name an extra has `taken`."""

    def __init__(self, mounts: Mounts | None, taken: Collection[str]) -> None:
        kept = [index for index, name in enumerate(Inertial.NAMES) if name not in taken]
        super().__init__(tuple(Inertial.NAMES[index] for index in kept), tuple, 1, 0.009)
        self.features = lambda readings: np.array(readings)[:, kept]
        self._inertial, self._mounts = Inertial(), mounts

    def add(self, message: Any, now: float) -> None:
        if self._mounts and (step := now - self.series.last_time) >= self.min_interval:
            mount, speed = self._mounts.rotation("imu", message), self._mounts.odometry.twist[0]
            self.series.add(now, self._inertial.read(message, mount, speed, step))


def context_sources(
    settings: Settings, mounts: Mounts | None = None
) -> dict[str, Source | PathSource]:
    """The source of each role, in the order of the columns."""
    bins = settings.observe.rays
    rays = tuple(f"ray_{index:02}" for index in range(bins))

    def scan(message: Any) -> Scan:
        return read_scan(message, bins, mounts.rotation("scan", message) if mounts else UPRIGHT)

    sources: dict[str, Source | PathSource] = {
        "battery": Source(("battery_voltage",), Field("voltage"), max_age=60),
        "path": PathSource(),
        "depth": Source(depth.NAMES, depth.read_depth, 2, 0.09, depth.depth_features),
        "scan": Source(rays, scan, max_age=2, min_interval=0.04, features=scan_features),
    }
    taken = {
        *ROLES,
        *NAVIGATION,
        *BASIC,
        *(name for source in sources.values() for name in source.names),
    }
    extras = parse_extras(settings.observe.extras, taken)
    sources["imu"] = ImuSource(mounts, [extra.name for extra in extras])
    sources |= {extra.name: ExtraSource(extra) for extra in extras}
    return {
        role: source
        for role, source in sources.items()
        if source.names and not (role in ROLES and getattr(settings.topics, role) == "none")
    }


def feature_names(settings: Settings) -> tuple[str, ...]:
    sources = context_sources(settings).values()
    return BASIC + tuple(name for source in sources for name in source.names)


def schema_of(
    features: tuple[str, ...],
    model: NominalModel | None,
    frame: Frame,
    events: tuple[str, ...] = (STALL,),
    categories: Mapping[str, tuple[str, ...]] | None = None,
) -> Schema:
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
        events=events,
        categories=categories or {},
    )


def assemble(
    times: Floats, places: Places, command: Floats, sources: Sequence[Source | PathSource]
) -> Floats:
    position, heading = places.pose.T
    basic = [times, position.real, position.imag, np.angle(heading), command]
    return _joined(basic, times, places, sources)


def assemble_alone(times: Floats, poses: Floats, sources: Sequence[Source | PathSource]) -> Floats:
    """The context where there is no odometry."""
    return _joined([times, poses, np.full((len(times), len(AXES)), np.nan)], times, None, sources)


def _joined(
    basic: list[Floats],
    times: Floats,
    places: Places | None,
    sources: Sequence[Source | PathSource],
) -> Floats:
    context = np.column_stack(basic + [source.at(times, places) for source in sources])
    context[np.isinf(context)] = np.nan
    return context
