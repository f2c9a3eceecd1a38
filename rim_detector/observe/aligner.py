"""Commands, odometry and the other views of the motion, on one timeline."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.errors import RimError
from rim_detector.model.motion import MAP_RATES, POSE_RATES, MotionLog, moving
from rim_detector.observe.channels import Channels
from rim_detector.observe.clock import GAP, LOOKAHEAD, Timeline
from rim_detector.observe.command_choice import CommandChoice
from rim_detector.observe.commands import Commands
from rim_detector.observe.fields import Field
from rim_detector.observe.localisation import Localisation, Places
from rim_detector.observe.mounts import Mounts
from rim_detector.observe.odometry import Odometry, OdometrySample
from rim_detector.observe.readings import Readings
from rim_detector.observe.required import require_fields
from rim_detector.observe.sim_time import SimTime
from rim_detector.observe.traffic import Traffic
from rim_detector.settings import Settings

WARM_UP = 10.0  # s in which topics are still being found


class Exclusion(IntEnum):
    """Why a row is unusable. The highest that applies is given."""

    NONE = 0
    DISTURBED = 1
    NO_COMMAND = 2
    OTHER_COMMAND = 3
    PAUSED = 4
    REPLAYED = 5


class AlignedRows(NamedTuple):
    log: MotionLog
    command: Floats  # (n, 3) the last one received; zeros once the robot has stopped without one
    moving: Bools  # by the odometry or by a fresh command
    exclusion: Ints
    seconds: Floats  # that each row stands for
    spacing: Floats  # s between rows, lately
    places: Places


class Aligner:
    """The rows depend on the messages and their times only, never on when they are taken."""

    def __init__(self, settings: Settings, epoch: int = 0) -> None:
        self.origin = 0.0  # the receiver's clock at time zero, to compare stamps with
        self.now = -math.inf  # on the rows' timeline
        self._timeline, self._sim_time = Timeline(), SimTime()
        self.traffic = Traffic()
        self.odometry = Odometry(self.traffic.dropped)
        self.localisation = Localisation(settings, self.odometry, epoch)
        self._commands = Commands(settings.observe)
        self.choice = CommandChoice(self._commands, settings.observe.command_hold)
        self.mounts = Mounts(self.odometry)
        self._channels = Channels(settings.observe, self.mounts)
        self._is_paused, self._pauses = Field(settings.observe.pause_field), Readings()
        self._last_time = -math.inf
        self.readers: dict[str, Callable[[Any, float], None]] = {
            "command": lambda message, now: self._commands.add(self._commands.read(message), now),
            "odometry": self._add_odometry,
            "pause": lambda message, now: self._pauses.add(now, bool(self._is_paused(message))),
            "imu": self._channels.add_imu,
            "joints": self._channels.add_joints,
            "battery": self._channels.add_battery,
            "tf": self.localisation.add_transforms,
            "tf_static": self.mounts.add,
            "pose": self.localisation.add_pose,
            "map": self.localisation.add_map,
        }

    def add(self, role: str, message: Any, received: float) -> None:
        """Take a message in. One that a reader refuses is dropped and counted.

        Each topic offered to `choice` comes under its `command_role`.
        """
        role, _, candidate = role.partition(" ")
        self.advance(received)
        try:
            require_fields(role, message)
            if candidate:
                self.choice.add_command(candidate, self._commands.read(message), self.now)
            else:
                self.readers[role](message, self.now)
        except RimError as error:
            self.traffic.refuse(role, error)
        else:
            if candidate in ("", self.choice.topic):
                self.traffic.count(role, message, self.now, received + self.origin)

    def advance(self, clock: float) -> float:
        """The rows' time at this time of the receiver's."""
        self.now = max(self.now, self._sim_time.at(self._timeline.advance(clock)))
        return self.now

    def _add_odometry(self, message: Any, _: float) -> None:
        self._sim_time.add(message, self._timeline.now)
        if self._sim_time.skipped:
            self.odometry.disturb()
        self.now = max(self.now, self._sim_time.at(self._timeline.now))
        self.odometry.add(message, self.now)
        self.choice.add_odometry(self.odometry.twist, self.now)

    def take(self, now: float) -> AlignedRows | None:
        """The rows that are settled by `now`; an infinite `now` takes all."""
        samples = self.odometry.take(now if now == math.inf else self.advance(now))
        if not samples:
            return None
        time = np.array([sample.time for sample in samples])
        twist = np.array([sample.twist for sample in samples])
        command_time, command, held, expiry = self._commands.take(time)
        places = self.localisation.locate(samples, time)
        channels = self._channels.at(time)
        channels["loc_vx"], channels["loc_wz"] = (twist[:, ::2] + places.surplus).T
        channels |= dict(zip((*POSE_RATES, *MAP_RATES), places.rates.T, strict=True))

        commanded, held = ~np.isnan(held[:, 0]), np.where(np.isnan(held), 0.0, held)
        rolling, overdue = np.array([sample.rolling for sample in samples]), time > expiry
        held[overdue & ~rolling] = 0.0
        exclusion = self._exclusions(samples, time, rolling & overdue)
        usable = commanded & (exclusion == Exclusion.NONE)
        log = MotionLog(command_time, command, time, twist, usable, channels)
        steps, self._last_time = np.diff(time, prepend=self._last_time), time[-1]
        seconds = np.minimum(steps, GAP) * np.isfinite(steps)
        spacing = np.array([sample.spacing for sample in samples])
        return AlignedRows(log, held, rolling | moving(held), exclusion, seconds, spacing, places)

    def problems(self, now: float) -> list[str]:
        """What is wrong with the inputs now."""
        found = self.traffic.problems(now, self._sim_time.in_use)
        if self.odometry.twist_in_odom_frame:
            found.append("odometry gives its twist in the odom frame; it is turned to the body's")
        if self.localisation.lost:
            found.append("localisation is out of date, so the robot's place is unknown")
        return found

    def incidents(self) -> list[str]:
        """What has gone wrong so far."""
        counts = [f"{name}: {count}" for name, count in self._counts().items() if count]
        if self.odometry.dropouts:
            counts[0] += f", of up to {self.odometry.longest_dropout:.1f} s"
        if self._sim_time.in_use:
            counts.append("odometry runs in simulated time, so times count simulated seconds")
        if self.traffic.seconds > WARM_UP:
            counts += self._channels.notes() + self.mounts.notes()
        return self.traffic.incidents() + counts

    def details(self) -> dict[str, str]:
        facts = {
            "missed odometry samples": self.odometry.missed,
            "frame": self.localisation.frame.id,
        }
        return self.traffic.details() | {k: str(v) for k, v in (self._counts() | facts).items()}

    def _counts(self) -> dict[str, int]:
        return {
            "odometry dropouts": self.odometry.dropouts,
            "odometry resets": self.localisation.resets,
            "localisation jumps": self.localisation.jumps,
            "jumps back in time": self._timeline.jumps,
        }

    def _exclusions(self, samples: list[OdometrySample], time: Floats, uncommanded: Bools) -> Ints:
        # A base stops a little before it says so.
        pauses, index = self._pauses.latest(time + LOOKAHEAD, math.inf)
        exclusion = np.where(
            [sample.disturbed for sample in samples], Exclusion.DISTURBED, Exclusion.NONE
        )
        exclusion[uncommanded] = Exclusion.NO_COMMAND
        doubts, doubt = self.choice.doubts.latest(time + LOOKAHEAD, math.inf)
        exclusion[np.array([*doubts, False])[doubt]] = Exclusion.OTHER_COMMAND
        exclusion[np.array([*pauses, False])[index]] = Exclusion.PAUSED
        exclusion[[sample.replayed for sample in samples]] = Exclusion.REPLAYED
        return exclusion
