"""Where the robot is, in which frame, and how that compares with what its wheels say.

Three poses are tracked: the odometry message's (`wheels`); the one in the odom frame (`local`),
which differs when a filter publishes odom→base; and that one moved by the `anchor`, map→odom.
"""

from __future__ import annotations

import cmath
import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.observe.clock import GAP, LOOKAHEAD, Dejitter, stamp_of
from rim_detector.observe.excursions import Excursions
from rim_detector.observe.geometry import (
    IDENTITY,
    UNKNOWN,
    Pose,
    frame_name,
    is_fixed,
    length,
    planar,
)
from rim_detector.observe.jumps import JUMP, driven, is_reset, size
from rim_detector.observe.maps import Maps
from rim_detector.observe.odometry import Odometry, OdometrySample
from rim_detector.observe.readings import Readings
from rim_detector.settings import Settings

AT_REST = 2.0  # s without rolling, after which the robot is parked
_WINDOW = 1.0  # s over which a correction counts as motion
_STALE = 2.0  # m without a fix, after which localisation says nothing about speed
_LOST = 5.0  # m without a fix, after which the place is unknown
_ECHOES = 0.3  # s after a jump of the odometry in which odom→base may show it
_BRISK = 1.0  # m/s
_TURNING = 0.2, 10.0  # rad/s: above the noise, and below a spike
_BASE_FRAMES = ("base_link", "base_footprint")
_NO_RATE = UNKNOWN.position


class Frame(NamedTuple):
    id: str = ""
    epoch: int = 0
    map_id: str = ""


class Places(NamedTuple):
    """For each of n samples."""

    frames: list[Frame]
    pose: Any  # (n, 2) complex, as in Pose, in its frame
    local: Any  # the same in the odom frame
    odom_frame: str
    surplus: Floats  # (n, 2) speed and yaw rate by localisation, less those by the wheels
    rates: Floats  # (n, 4) speed and yaw rate of the wheels' pose, then of the localised one
    reckoned: Floats  # (n,) the pose's turns over the twist's; NaN unless it is dead reckoning
    jumps: Floats  # (n, 2) of localisation and of the odometry, as in Observations.events
    standing: Floats  # (n,) s since the robot last rolled


class _Fix(NamedTuple):
    frame: str
    pose: Pose
    time: float | None  # of the robot's pose; None when `pose` is map→odom itself


class Localisation:
    def __init__(self, settings: Settings, odometry: Odometry, epoch: int) -> None:
        self.resets = self.jumps = self.odometry_jumps = 0
        self.frame = Frame(epoch=epoch)
        self.lost = False
        self._odometry = odometry
        self._map_name = settings.observe.map_name
        self._pose_topic_wins = settings.topics.pose not in ("", "none")
        self._has_anchor_transform = False
        self._maps, self._map_changes = Maps(), Readings()
        self._fixes, self._positions, self._headings = Readings(), Readings(), Readings()
        self._given = Readings()  # when a pose was given to the localiser
        self._dejitter = Dejitter()

        self._last: OdometrySample | None = None
        self._history: deque[tuple[float, Pose]] = deque([(-math.inf, UNKNOWN)], maxlen=400)
        self._filtered = IDENTITY  # from the wheels' pose to the local one
        self._fix: _Fix | None = None
        self._anchor = IDENTITY
        self._outdated: Pose | None = None  # the anchor from before an odometry reset
        self._unfixed = 0.0  # m since the last fix
        self._fixed_at = self._jumped_at = -math.inf
        self._excursions = Excursions()
        self._leapt_at = -math.inf
        self._replacements = 0
        self._corrections: deque[tuple[float, complex]] = deque()  # along-track + i yaw
        self._corrected = 0j
        self._carried = 0.0  # m since the odometry last had a pose
        self._unposed = self._untransformed = 0.0  # s without its pose, and without odom→base
        self._blank = False  # whether the last sample had no pose, not even a carried one
        self._pose_turn = self._twist_turn = 0.1  # rad; equal until a turn tells otherwise

    def add_transforms(self, message: Any, now: float) -> None:
        odom, base = self._odometry.frame, self._odometry.base_frame
        for link in message.transforms:
            child = frame_name(link.child_frame_id)
            if child not in (odom, base) and not child.endswith(_BASE_FRAMES):
                continue
            parent = frame_name(link.header.frame_id)
            pose = planar(link.transform.translation, link.transform.rotation)
            if not (pose.known and odom):
                continue
            if child == odom:
                if not self._pose_topic_wins:
                    self._has_anchor_transform = True
                    self._fixes.add(now, _Fix(parent, pose, None))
            elif parent == odom:
                time = self._dejitter.time(stamp_of(link), now)
                self._positions.add(time, pose.position)
                self._headings.add(time, pose.heading)
            elif child == base and is_fixed(parent) and not self._pose_topic_wins:
                self._add_pose(link, pose, now)

    def add_pose(self, message: Any, now: float) -> None:
        body = getattr(message.pose, "pose", message.pose)
        pose = planar(body.position, body.orientation)
        if not pose.known:
            raise RimError("the pose is NaN or out of range")
        # Many things publish `pose`; unless asked for, only a fixed frame makes it localisation.
        if self._pose_topic_wins or is_fixed(message.header.frame_id):
            self._add_pose(message, pose, now)

    def _add_pose(self, message: Any, pose: Pose, now: float) -> None:
        if not self._has_anchor_transform:
            time = self._odometry.time_of(stamp_of(message), now)
            self._fixes.add(now, _Fix(frame_name(message.header.frame_id), pose, time))

    def add_initial_pose(self, _: Any, now: float) -> None:
        self._given.add(now, True)

    def add_map(self, grid: Any, now: float) -> None:
        self._maps.add(grid, now)
        self._map_changes.add(now, (self._maps.id, self._maps.replacements))

    def locate(self, samples: Sequence[OdometrySample], times: Floats) -> Places:
        fixes, fix_index = self._fixes.latest(times, math.inf)
        maps, map_index = self._map_changes.latest(times, math.inf)
        fixes.append(None)  # at index -1
        maps.append(("", 0))
        positions = self._positions.interpolated(times).tolist()
        headings = self._headings.interpolated(times).tolist()
        # The localiser's answer to either may be heard first.
        given = self._given.latest(times + LOOKAHEAD, LOOKAHEAD + 2 * _WINDOW)[1] >= 0
        leaps, leap_index = self._odometry.leaps.latest(times + LOOKAHEAD, LOOKAHEAD + _ECHOES)
        leaps.append(None)
        indices = np.column_stack([fix_index, map_index, leap_index, given]).tolist()
        frames, rows, reckoned = [], [], []
        for sample, position, heading, (fix, grid, leap, is_given) in zip(
            samples, positions, headings, indices, strict=True
        ):
            if is_given:
                self._excursions.start_afresh()
            transform = Pose(position, heading / length(heading)) if heading else UNKNOWN
            rows.append(self._step(sample, transform, fixes[fix], leaps[leap]))
            frames.append(self._name_frame(sample, *maps[grid]))
            localised = self._fix or is_fixed(sample.frame)
            reckoned.append(math.nan if localised else self._pose_turn / self._twist_turn)
        table = np.array(rows, complex)
        surplus, rates, jumps = np.hsplit(table[:, 4:].copy().view(float), [2, 6])
        poses, odom_frame = (table[:, :2], table[:, 2:4]), samples[-1].frame
        standing = np.array([sample.standing for sample in samples])
        return Places(
            frames, *poses, odom_frame, surplus, rates, np.array(reckoned), jumps, standing
        )

    def _step(
        self, sample: OdometrySample, transform: Pose, fix: _Fix | None, reset: bool | None
    ) -> tuple[complex, ...]:
        """The pose in the best frame and in the odom frame, the surplus, both rates, and the jumps.

        `reset` is None unless the odometry's pose jumps about now.
        """
        sample, missing = self._bridged(sample, transform)
        if transform.known and sample.pose.known:
            self._filtered = transform.compose(sample.pose.inverse())
        local = transform if transform.known else self._filtered.compose(sample.pose)
        self._blank = not local.known
        if self._blank:
            return (*UNKNOWN, *UNKNOWN, _NO_RATE, _NO_RATE, _NO_RATE, _NO_RATE)
        last, local_before, anchor_before = self._last or sample, self._history[-1][1], self._anchor
        self._last = sample
        self._history.append((sample.time, local))

        step, rolled = local_before.to(local), last.pose.to(sample.pose)
        rate = _NO_RATE if sample.leapt else _rate(rolled, rolled, sample)
        jumped = _is_jump(step, last, sample, missing) and not sample.replayed
        jumped |= sample.leapt and size(step) > JUMP
        leapt = self._odometry_jump(sample, jumped, reset)
        if reset is False and self._fix and not sample.disturbed:
            step = driven(sample.pace, sample.elapsed)
            undo = local_before.compose(step).compose(local.inverse())
            self._excursions.bridge(self._anchor, undo, sample.time)
        elif jumped:
            self.resets += reset is not False
            self._reset(sample.time)
            step = UNKNOWN
        if step.known:
            self._unfixed += length(step.position)
            if self._fix:
                self._excursions.move(step)
            if _TURNING[0] < abs(turn := sample.twist[2]) < _TURNING[1] and not sample.disturbed:
                self._pose_turn += cmath.phase(step.heading) * math.copysign(1, turn)
                self._twist_turn += abs(turn) * sample.elapsed
        if fix is None:
            return (*local, *local, _NO_RATE, rate, _NO_RATE, complex(math.nan, leapt))
        if reset is not None or self._outdated:
            self._excursions.excuse(sample.time)
        unfixed = self._unfixed
        if fix is not self._fix:
            self._take(fix, local, sample.time)
        # Localisers update as the robot moves, so at rest someone has set the pose.
        seen = sample.standing < AT_REST and not (self.lost or sample.disturbed or sample.replayed)
        event = self._excursions.judge(
            anchor_before, self._anchor, local, sample.time, unfixed, seen
        )
        self.jumps += event == 1
        if self._excursions.expire(self._anchor, local, sample.time):
            self._next_epoch()

        pose, held = self._anchor.compose(local), self._excursions.held(sample.time)
        place = held.compose(local) if held else pose
        if self._outdated and self._unfixed > _LOST and sample.time < self._fixed_at + GAP:
            # The localiser runs but ignores the reset, so its frame has moved with the odometry.
            self._outdated, self._unfixed = None, 0.0
            self._next_epoch()
        was_lost, self.lost = self.lost, self._outdated is not None or self._unfixed > _LOST
        before = anchor_before.compose(local_before)
        if self.lost:  # but a reset itself happened where the robot last was
            place = before if leapt == 1 and not was_lost else UNKNOWN
        surplus = self._surplus(before.compose(rolled).to(pose), sample.time)
        localised = _rate(before.to(pose), rolled, sample) if cmath.isfinite(surplus) else _NO_RATE
        jumps = complex(event, leapt)
        return (*place, *local, surplus, rate, localised, jumps)

    def _odometry_jump(self, sample: OdometrySample, jumped: bool, reset: bool | None) -> float:
        """The event. The odometry's message and odom→base may both show one jump."""
        if sample.disturbed or sample.replayed:
            return math.nan
        new = sample.leapt or (jumped and reset is None)
        new &= sample.time > self._leapt_at + _ECHOES
        if new:
            self._leapt_at = sample.time
            self.odometry_jumps += reset is False
        return float(new) if sample.standing < AT_REST else math.nan

    def _bridged(self, sample: OdometrySample, transform: Pose) -> tuple[OdometrySample, float]:
        """The sample, with a missing pose carried on by the twist; and for how many seconds
        a pose that returns with it was missing."""
        missing = 0.0
        if transform.known:
            missing, self._untransformed = self._untransformed, 0.0
        elif self._filtered is not IDENTITY:
            self._untransformed += sample.elapsed
        if sample.pose.known:
            missing, self._unposed, self._carried = max(missing, self._unposed), 0.0, 0.0
        elif self._last:
            self._unposed += sample.elapsed
            step = driven(sample.twist, sample.elapsed)
            self._carried += length(step.position)
            if self._carried < _LOST and not (sample.disturbed or self._blank):
                sample = sample._replace(pose=self._last.pose.compose(step))
        return sample, missing

    def _reset(self, time: float) -> None:
        self._excursions.start_afresh()
        if self._fix is None:
            if not is_fixed(self.frame.id):
                self._next_epoch()
        elif time - self._jumped_at > GAP:  # else the localiser was first to tell
            self._outdated = self._outdated or self._anchor

    def _take(self, fix: _Fix, local: Pose, time: float) -> None:
        anchor = fix.pose
        if fix.time is not None:
            anchor = fix.pose.compose(self._local_at(fix.time).inverse())
        if self._fix is None:  # a change of frame, which is no jump
            self._jumped_at = time
        elif fix.frame != self._fix.frame:
            self._excursions.start_afresh()
        self._fix, self._anchor, self._fixed_at = fix, anchor, time
        if self._outdated and size(self._outdated.compose(local).to(anchor.compose(local))) > JUMP:
            self._outdated = None
        if not self._outdated:
            self._unfixed = 0.0

    def _local_at(self, time: float) -> Pose:
        later_time, later = self._history[-1]
        for then, pose in reversed(self._history):
            if then <= time:
                if then == later_time or not size(pose.to(later)) < JUMP:
                    break
                share = (time - then) / (later_time - then)
                turn = cmath.phase(pose.to(later).heading)
                position = pose.position + share * (later.position - pose.position)
                return Pose(position, pose.heading * cmath.rect(1, share * turn))
            later_time, later = then, pose
        return later

    def _surplus(self, correction: Pose, time: float) -> complex:
        if size(correction) < JUMP and self._unfixed < _STALE and not self.lost:
            change = complex(correction.position.real, cmath.phase(correction.heading))
            self._corrections.append((time, change))
            self._corrected += change
        else:
            self._jumped_at = time
        while self._corrections and self._corrections[0][0] <= time - _WINDOW + 1e-6:
            self._corrected -= self._corrections.popleft()[1]
        settled = time - max(self._jumped_at, self._excursions.doubted_at) > 2 * _WINDOW
        return self._corrected / _WINDOW if settled else _NO_RATE

    def _next_epoch(self) -> None:
        self.frame = self.frame._replace(epoch=self.frame.epoch + 1)

    def _name_frame(self, sample: OdometrySample, map_id: str, replacements: int) -> Frame:
        name = self._fix.frame if self._fix else sample.frame
        drifts = name == sample.frame and not is_fixed(name)
        map_id = "" if drifts else self._map_name or map_id or f"frame:{name}"
        replaced = replacements != self._replacements and not drifts
        self._replacements = replacements
        if replaced or (name != self.frame.id and self.frame.id):
            self._next_epoch()
            self._excursions.start_afresh()
        if (name, map_id) != (self.frame.id, self.frame.map_id):
            self.frame = Frame(name, self.frame.epoch, map_id)
        return self.frame


def _rate(step: Pose, rolled: Pose, sample: OdometrySample) -> complex:
    """Speed + i yaw rate. The way ahead is taken from the step's end, which a fix has put right."""
    if not (step.known and rolled.known):
        return _NO_RATE
    turn = cmath.phase(step.heading)
    ahead = step.position * cmath.rect(1, cmath.phase(rolled.heading) / 2 - turn)
    return complex(ahead.real, turn) / sample.elapsed


def _is_jump(step: Pose, last: OdometrySample, sample: OdometrySample, missing: float) -> bool:
    if not size(step) > JUMP:
        return False
    speed = max(math.hypot(*one.twist[:2]) for one in (last, sample))
    turn = max(abs(one.twist[2]) for one in (last, sample))
    elapsed = sample.elapsed + missing
    if sample.disturbed or missing:
        # The robot may have driven on meanwhile, but a reset goes back to the origin.
        if is_reset(step, sample.pose):
            return True
        speed, turn = max(speed, _BRISK), math.inf
    too_far = length(step.position) > JUMP + 2 * speed * elapsed
    return too_far or abs(cmath.phase(step.heading)) > JUMP + 2 * turn * elapsed
