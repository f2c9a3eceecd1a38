"""Where the robot is while its pose has jumped away, and who is to blame for each jump."""

from __future__ import annotations

import math
from dataclasses import dataclass

from rim_detector.observe.geometry import Pose, length
from rim_detector.observe.jumps import DRIFT, JUMP, LEAST_JUMP, CorrectionKind, Corrections, size

_HELD = 15.0  # s after a jump of the localiser for which the odometry is believed instead
_REMEMBERED = 60.0  # s for which a jump back is known as one
_SETTLING = 1.5  # m in which a localiser converges from a first or a given pose
_EXCUSED = 2.0  # s in which it finishes putting the odometry right
_REPEATED = 1e-6  # m or rad: a fix that changes less says nothing new


@dataclass
class _Excursion:
    anchor: Pose  # from the odom frame to where the robot was before, carried on by the odometry
    began: float
    held_until: float = -math.inf
    by_odometry: bool = False
    distance: float = 0.0

    def gap(self, anchor: Pose, local: Pose) -> float:
        return size(self.anchor.compose(local).to(anchor.compose(local)))

    def ends(self, before: Pose, anchor: Pose, local: Pose) -> bool:
        """Whether the localised pose is back, now that its anchor has changed from `before`."""
        if self.by_odometry:  # what is left could not be taken for a jump
            return self.gap(anchor, local) < LEAST_JUMP + DRIFT / 3 * self.distance
        near = min(self.gap(before, local) / 2, LEAST_JUMP + DRIFT * self.distance)
        return self.gap(anchor, local) < max(near, LEAST_JUMP / 2)


class Excursions:
    """After a jump, the robot is taken to be where the odometry has carried it from before.

    If the localised pose does not come back there, the jump was a correction, and is accepted.
    """

    def __init__(self) -> None:
        self.doubted_at = -math.inf  # when the localised pose last moved without the robot
        self._corrections = Corrections()
        self._open: _Excursion | None = None
        self._settling = _SETTLING  # m to go
        self._excused_at = -math.inf

    def held(self, time: float) -> Pose | None:
        """The anchor to use in place of the localiser's."""
        return self._open.anchor if self._open and time < self._open.held_until else None

    def move(self, step: Pose) -> None:
        self._corrections.move(step)
        self._settling -= length(step.position)
        if self._open:
            self._open.distance += length(step.position)

    def start_afresh(self) -> None:
        """The localiser's next poses owe nothing to its earlier ones."""
        self._settling, self._open = _SETTLING, None

    def excuse(self, time: float) -> None:
        """The odometry has jumped, so the localiser has to."""
        self._excused_at = self.doubted_at = time

    def bridge(self, anchor: Pose, undo: Pose, time: float) -> None:
        """Keep the place while the odometry jumps. `undo` takes its pose to where it belongs."""
        anchor = (self.held(time) or anchor).compose(undo)
        self._open = _Excursion(anchor, time, math.inf, by_odometry=True)

    def expire(self, anchor: Pose, local: Pose, time: float) -> bool:
        """Forget an old jump. True if the odometry's has taken the localiser's frame along."""
        if (old := self._open) is None or time < old.began + _REMEMBERED:
            return False
        self._open = None
        return old.by_odometry and old.gap(anchor, local) > JUMP

    def judge(
        self, before: Pose, anchor: Pose, local: Pose, time: float, unfixed: float, seen: bool
    ) -> float:
        """Whether the localiser jumped from the anchor `before`: 1, 0, or NaN if it is excused."""
        verdict = None
        if anchor is not before:
            correction = before.compose(local).to(anchor.compose(local))
            if size(correction) > _REPEATED:
                verdict = self._corrections.judge(correction, unfixed)
        held = self.held(time)
        # While the anchor is held, even a small correction may be the pose creeping back.
        if verdict and (held or verdict is not CorrectionKind.MOTION):
            self.doubted_at = time
        if self._open and self._open.by_odometry:
            self._excused_at = time
        if back := bool(self._open and self._open.ends(before, anchor, local)):
            self._open = None
        if time < self._excused_at + _EXCUSED:
            return math.nan
        if self._settling > 0:
            return math.nan
        if not seen:
            if verdict is CorrectionKind.JUMP:
                self.start_afresh()
            return math.nan
        if verdict in (CorrectionKind.UNCLEAR, CorrectionKind.JUMP) and not (back or held):
            self._open = _Excursion(before, time)
        if verdict is CorrectionKind.JUMP and self._open:
            self._open.held_until = time + _HELD
        return float(verdict is CorrectionKind.JUMP)
