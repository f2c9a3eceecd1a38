"""What is wrong with a robot everywhere, from the start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

CAUSES = (
    "wheel_radius",
    "wheel_separation",
    "unequal_wheels",
    "gyro_sign",
    "gyro_scale",
    "encoder_reversed",
    "odometry_sign",
    "motors_swapped",
    "twist_scale",
    "command_scale",
    "latency",
    "deadband",
    "encoder",
    "weak_wheel",
)
# The parameters of ros2_control's diff_drive_controller.
MULTIPLIERS = (
    "wheel_separation_multiplier",
    "left_wheel_radius_multiplier",
    "right_wheel_radius_multiplier",
)


@dataclass(frozen=True)
class StandingFault:
    cause: str  # one of CAUSES
    description: str
    advice: str
    # Factors for the present MULTIPLIERS: all or none. Those of several faults multiply.
    fix: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"Fault ({self.cause}): {self.description}. {self.advice}"


@dataclass(frozen=True)
class Diagnosis:
    """What to tell an owner, who may have accepted some causes."""

    faults: tuple[StandingFault, ...] = ()
    accepted_faults: tuple[StandingFault, ...] = ()
    unchecked: tuple[str, ...] = CAUSES  # neither found nor ruled out

    @staticmethod
    def of(
        found: Sequence[StandingFault], ruled_out: Sequence[str], accepted: Sequence[str]
    ) -> Diagnosis:
        decided = {*ruled_out, *(fault.cause for fault in found)}
        return Diagnosis(
            tuple(fault for fault in found if fault.cause not in accepted),
            tuple(fault for fault in found if fault.cause in accepted),
            tuple(cause for cause in CAUSES if cause not in decided),
        )

    def remarks(self) -> list[str]:
        """What is worth knowing, and is no warning."""
        remarks = [f"Accepted ({one.cause}): {one.description}." for one in self.accepted_faults]
        if self.unchecked:
            causes = ", ".join(self.unchecked)
            remarks.append(f"Not ruled out, for lack of sensors or of motion: {causes}.")
        return remarks


def in_brief(faults: Sequence[StandingFault]) -> str:
    return f"{len(faults)} standing fault{'s' * (len(faults) != 1)}"
