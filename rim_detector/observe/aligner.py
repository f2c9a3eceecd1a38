"""Commands, odometry and the other views of the motion, on one timeline."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.model.motion import MotionLog, moving
from rim_detector.observe.channels import Channels
from rim_detector.observe.clock import GAP, LOOKAHEAD, Timeline
from rim_detector.observe.commands import Commands
from rim_detector.observe.fields import Field
from rim_detector.observe.localisation import Localisation, Places
from rim_detector.observe.odometry import Odometry, Sample
from rim_detector.observe.series import Series
from rim_detector.observe.traffic import Traffic
from rim_detector.settings import Settings

MOTION_ROLES = ("command", "odometry", "pause", "imu", "joints", "tf", "pose")


class Cause(IntEnum):
    """Why a row is unusable. The highest that applies is given."""

    NONE = 0
    DISTURBED = 1
    NO_COMMAND = 2
    PAUSED = 3
    REPLAYED = 4


class Rows(NamedTuple):
    log: MotionLog
    command: Floats  # (n, 3) the last one received, or zeros
    moving: Bools  # by the odometry or by a fresh command
    cause: Ints
    seconds: Floats  # that each row stands for
    places: Places


class Aligner:
    """The rows depend on the messages and their times only, never on when they are taken."""

    def __init__(self, settings: Settings, epoch: int = 0) -> None:
        self.origin = 0.0  # the receiver's clock at time zero, to compare stamps with
        self.timeline = Timeline()
        self.traffic = Traffic()
        self.odometry = Odometry(self.traffic.dropped)
        self.localisation = Localisation(settings, self.odometry, epoch)
        self._commands = Commands(settings.observe)
        self._channels = Channels(settings.observe)
        self._is_paused, self._pauses = Field(settings.observe.pause_field), Series()
        self._last_time = -math.inf
        self.readers: dict[str, Callable[[Any, float], None]] = {
            "command": self._commands.add,
            "odometry": self.odometry.add,
            "pause": lambda message, now: self._pauses.add(now, bool(self._is_paused(message))),
            "imu": self._channels.add_imu,
            "joints": self._channels.add_joints,
            "tf": self.localisation.add_transforms,
            "pose": self.localisation.add_pose,
            "map": self.localisation.add_map,
        }

    def add(self, role: str, message: Any, received: float) -> None:
        """Take a message in. One that makes no sense is dropped and counted."""
        read, now = self.readers[role], self.timeline.advance(received)
        try:
            read(message, now)
        except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
            self.traffic.refuse(role, error)
        else:
            self.traffic.count(role, message, now, received + self.origin)

    def take(self, now: float) -> Rows | None:
        """The rows that are settled by `now`; an infinite `now` takes all."""
        samples = self.odometry.take(now if now == math.inf else self.timeline.advance(now))
        if not samples:
            return None
        time = np.array([sample.time for sample in samples])
        twist = np.array([sample.twist for sample in samples])
        command_time, command, held, expiry = self._commands.take(time)
        places = self.localisation.locate(samples, time)
        channels = self._channels.at(time)
        channels["loc_vx"], channels["loc_wz"] = (twist[:, ::2] + places.surplus).T

        commanded, held = ~np.isnan(held[:, 0]), np.where(np.isnan(held), 0.0, held)
        rolling, overdue = np.array([sample.rolling for sample in samples]), time > expiry
        cause = self._causes(samples, time, rolling & overdue)
        usable = commanded & (cause == Cause.NONE)
        log = MotionLog(command_time, command, time, twist, usable, channels)
        steps, self._last_time = np.diff(time, prepend=self._last_time), time[-1]
        active = rolling | (moving(held) & ~overdue)
        return Rows(log, held, active, cause, np.where(steps > GAP, 0.0, steps), places)

    def problems(self, now: float) -> list[str]:
        """What a person should know about the inputs."""
        odometry, place = self.odometry, self.localisation
        longest, turned = odometry.longest_dropout, odometry.twist_in_odom_frame
        found = {
            f"odometry dropouts: {odometry.dropouts}, of up to {longest:.1f} s": odometry.dropouts,
            "odometry gives its twist in the odom frame; it is turned into the body frame": turned,
            f"odometry resets: {place.resets}": place.resets,
            f"localisation jumps: {place.jumps}": place.jumps,
            "localisation is out of date, so the robot's place is unknown": place.lost,
            f"jumps back in time: {self.timeline.jumps}": self.timeline.jumps,
        }
        return self.traffic.problems(now) + [text for text, applies in found.items() if applies]

    def details(self) -> dict[str, str]:
        return self.traffic.details() | {
            "missed odometry samples": str(self.odometry.missed),
            "frame": self.localisation.frame.id,
        }

    def _causes(self, samples: list[Sample], time: Floats, uncommanded: Bools) -> Ints:
        # A base stops a little before it says so.
        pauses, index = self._pauses.latest(time + LOOKAHEAD, math.inf)
        cause = np.where([sample.disturbed for sample in samples], Cause.DISTURBED, Cause.NONE)
        cause[uncommanded] = Cause.NO_COMMAND
        cause[np.array([*pauses, False])[index]] = Cause.PAUSED
        cause[[sample.replayed for sample in samples]] = Cause.REPLAYED
        return cause
