"""Odometry messages in, clean samples out: in order, in the body frame, replays marked."""

from __future__ import annotations

import math
from array import array
from collections import Counter, deque
from typing import Any, NamedTuple

from rim_detector.observations import MAX_BATCH_ROWS
from rim_detector.observe.clock import GAP, HOLD, MAX_DELAY, Dejitter, stamp_of
from rim_detector.observe.commands import checked
from rim_detector.observe.geometry import UNKNOWN, Pose, Twist, frame_name, length, planar
from rim_detector.observe.jumps import is_leap, is_reset
from rim_detector.observe.readings import Readings

MAX_RATE = 250.0  # Hz
_BURST = 10  # samples that may come faster than that
_BUNCHED = 1e-4  # s put between samples that arrive together
_AT_REST = 0.02, 0.05  # m/s and rad/s
_SLOTS = 2**18  # fingerprints kept: hours of samples, in 1 MiB
_REPLAY_HOLD = 3.0  # s that one recognised sample vouches for the next


class OdometrySample(NamedTuple):
    time: float
    elapsed: float  # s of motion since the sample before
    spacing: float  # s between samples, lately
    twist: Twist
    pose: Pose
    frame: str
    rolling: bool  # beyond the noise at rest
    disturbed: bool  # by a dropout, a delay or a jump of a clock
    replayed: bool
    standing: float = math.inf  # s since it last rolled
    leapt: bool = False  # whether the pose jumped
    pace: Twist = (0.0, 0.0, 0.0)  # the twist before, since a spike may come with a jump


class Odometry:
    def __init__(self, dropped: Counter[str]) -> None:
        self.frame = self.base_frame = ""
        self.missed = 0  # samples that never arrived, judged by the gaps between the others
        self.dropouts = 0
        self.longest_dropout = 0.0
        self.leaps = Readings()  # of the pose, each with whether it was a reset
        self._frozen = 0.0  # s for which the pose has not changed, although the base rolls
        self._dropped = dropped
        self._waiting: deque[OdometrySample] = deque(maxlen=MAX_BATCH_ROWS)
        self._last = OdometrySample(
            -math.inf, 0.0, 0.0, (0.0, 0.0, 0.0), UNKNOWN, "", False, False, False
        )
        self._stamp = 0.0
        self._period = _Mean()  # of the stamps
        self._spacing = _Mean()  # of the samples that are kept
        self._skipped = 0.0  # s of samples dropped since the last one kept
        self._speed, self._turn = 0j, 0.0  # smoothed
        self._disturbed = self._leapt_twice = False
        self._earliest = -math.inf  # for the next sample, under the rate limit
        self._dejitter = Dejitter()
        self._repeats = RepeatDetector()
        self._axes = _Axes()

    @property
    def last_time(self) -> float:
        return self._last.time

    @property
    def twist_in_odom_frame(self) -> bool:
        return self._axes.in_odom_frame

    @property
    def twist(self) -> Twist:
        return self._last.twist

    def disturb(self) -> None:
        """The next sample cannot be lined up with the other topics."""
        self._disturbed = True

    def time_of(self, stamp: float, now: float) -> float:
        """When a message that shares the odometry's clock was stamped; else `now`."""
        time = self._last.time + stamp - self._stamp
        return time if stamp and now - 2 * GAP < time < now else now

    def add(self, message: Any, now: float) -> None:
        last, stamp, velocity = self._last, stamp_of(message), message.twist.twist
        twist = checked(velocity.linear.x, velocity.linear.y, velocity.angular.z)
        pose = planar(message.pose.pose.position, message.pose.pose.orientation)
        stamped = stamp - self._stamp if stamp else math.nan
        if -GAP < stamped < 0:
            self._dropped["odometry out of order"] += 1
            return
        if stamped == 0 and pose == last.pose and any(twist):
            self._dropped["odometry repeated"] += 1
            return

        time = max(self._dejitter.time(stamp, now), last.time + _BUNCHED)
        step, self._stamp = time - last.time, stamp
        self._count_missed(stamped if stamped > 0 else step)
        self._disturbed |= self._dejitter.late or abs(stamped - step) > GAP
        if time < self._earliest:
            self._dropped[f"odometry bunched or over {MAX_RATE:.0f} Hz"] += 1
            self._skipped += self._period.value
            return
        self._earliest = max(self._earliest, time - _BURST / MAX_RATE) + 1 / MAX_RATE
        if GAP < step < math.inf:
            self.dropouts += 1
            self.longest_dropout = max(self.longest_dropout, step)
        self._disturbed |= GAP < step < math.inf or self._skipped > MAX_DELAY

        # A sample that merely stands still is no sign of a replay.
        telling = stamped != 0 and (bool(stamp) or (pose.known and pose != last.pose))
        replayed = self._repeats.replayed(time, (stamp, *pose, *twist) if telling else None)
        was_in_odom_frame = self._axes.in_odom_frame
        twist = self._axes.body_twist(twist, pose, last.pose, step)
        disturbed = self._disturbed or was_in_odom_frame != self._axes.in_odom_frame
        rolling = self._is_rolling(twist, step)
        spacing = self._spacing.add(step)
        elapsed, moved = step + self._skipped, last.pose.to(pose)
        pace = last.pace if last.leapt and not self._leapt_twice else last.twist
        seconds = max(elapsed, spacing) + self._frozen
        leapt = not (disturbed or replayed) and is_leap(moved, pace, seconds)
        self._leapt_twice = leapt and last.leapt  # then the pace itself may be out of date
        self._frozen = self._frozen + elapsed if rolling and pose == last.pose else 0.0
        if leapt:
            self.leaps.add(time, is_reset(moved, pose))
        self.frame = frame_name(message.header.frame_id)
        self.base_frame = frame_name(message.child_frame_id)
        self._last = OdometrySample(
            time,
            elapsed,
            spacing,
            twist,
            pose,
            self.frame,
            rolling,
            disturbed,
            replayed,
            0.0 if rolling else last.standing + elapsed,
            leapt,
            pace,
        )
        self._disturbed, self._skipped = False, 0.0
        if len(self._waiting) == MAX_BATCH_ROWS:
            self._dropped["odometry not collected in time"] += 1
        self._waiting.append(self._last)

    def _is_rolling(self, twist: Twist, step: float) -> bool:
        speed, turn, weight = complex(twist[0], twist[1]), twist[2], min(2 * step, 1.0)
        self._speed += weight * (speed - self._speed)
        self._turn += weight * (turn - self._turn)
        drives = min(abs(speed), abs(self._speed)) > _AT_REST[0]
        return drives or min(abs(turn), abs(self._turn)) > _AT_REST[1]

    def _count_missed(self, step: float) -> None:
        period = self._period.add(step)
        if step < GAP and self._period.count > 20:  # a short step makes up for a long one
            self.missed = max(0, self.missed + round(step / period) - 1)

    def take(self, now: float) -> list[OdometrySample]:
        """The samples that nothing still to arrive can change."""
        samples = []
        while self._waiting and self._waiting[0].time < now - HOLD:
            samples.append(self._waiting.popleft())
        return samples


class _Mean:
    """Of about the last hundred steps in time, dropouts aside."""

    def __init__(self) -> None:
        self.value, self.count = 0.0, 0

    def add(self, step: float) -> float:
        if step < GAP:
            self.count += 1
            self.value += (step - self.value) / min(self.count, 100)
        return self.value


class RepeatDetector:
    """Recognises samples that came before. A restarted simulator repeats stamps but not data."""

    def __init__(self) -> None:
        self._seen = array("I", bytes(4 * _SLOTS))
        self._until = -math.inf

    def replayed(self, time: float, content: tuple[complex, ...] | None) -> bool:
        if content:
            rest, slot = divmod(hash(content), _SLOTS)
            fingerprint = rest % 2**32
            if self._seen[slot] == fingerprint:
                self._until = time + _REPLAY_HOLD
            self._seen[slot] = fingerprint
        return time < self._until


class _Axes:
    """Finds out from the pose whether a driver gives its twist in the odom frame."""

    def __init__(self) -> None:
        self.in_odom_frame = False
        self._body_error = self._odom_error = 0.0

    def body_twist(self, twist: Twist, pose: Pose, last: Pose, step: float) -> Twist:
        velocity, moved = complex(twist[0], twist[1]), pose.position - last.position
        if step < GAP and 0 < length(moved) < 4 * abs(velocity) * step:
            # Distance travelled, weighted by how far off each reading of the twist points.
            along = moved.conjugate() * velocity / abs(velocity)
            self._odom_error += abs(moved) - along.real
            self._body_error += abs(moved) - (along * pose.heading).real
            self.in_odom_frame = self._body_error > 0.01 + 4 * self._odom_error
        if not self.in_odom_frame:
            return twist
        velocity *= pose.heading.conjugate()
        return checked(velocity.real, velocity.imag, twist[2])
