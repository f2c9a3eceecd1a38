"""What to simulate: the base, its noise, and its faults."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rim_detector.errors import RimError
from rim_detector.model.drive import BASES
from rim_detector.sim.floor import Box

MAX_SAMPLES = 2_000_000


class OdometryNoise(NamedTuple):
    """The noise on the odometry's twist at full speed. It halves at a crawl."""

    linear: float = 0.016  # SD, m/s
    angular: float = 0.031  # SD, rad/s
    lag_one: float = 0.0  # the correlation of neighbouring samples
    bursts: float = 0.0  # SD of the log of a scale that changes within a second
    tail: float = math.inf  # Student's degrees of freedom
    drift: float = 0.0  # SD of a wander over minutes, as a share of the SD


NOISES = {
    "realistic": OdometryNoise(lag_one=0.6, bursts=0.6),
    "independent": OdometryNoise(),
    "correlated": OdometryNoise(lag_one=0.95),
    "alternating": OdometryNoise(0.024, 0.06, lag_one=-0.87),
    "heavy_tailed": OdometryNoise(tail=3.0),
    "drifting": OdometryNoise(lag_one=0.3, drift=0.2),
    "none": OdometryNoise(0.0, 0.0),
}

# Each kind's usual size.
FAULTS = {
    "corridor": 0.05,  # share of its travel that the left encoder misses
    "left_turn": 0.05,  # share of the command that the wheels miss while it turns left
    "low_battery": 0.1,  # the same, while the voltage is low
    "slippery": 0.2,  # share of the wheels' motion that does not move the robot
    "weak_turns": 0.25,  # share of the commanded yaw rate that is missed
    "dragging_wheel": 0.1,  # share of its speed that the left wheel misses
    "oscillation": 0.15,  # rad/s that the controller weaves by
    "stop_and_go": 0.8,  # share of its speed that the controller drops, every few seconds
    "wheel_radius": 0.05,  # share by which the wheels are smaller than configured
    "wheel_separation": 0.1,  # share by which they are further apart than configured
    "unequal_wheels": 0.03,  # share by which the left wheel is smaller than configured
    "encoder": 0.05,  # share of its travel that the left encoder misses
    "gyro_scale": 0.1,  # share of the yaw rate that the gyro misses
    "twist_scale": 0.2,  # share of its own pose's motion that the odometry's twist misses
    "command_scale": 0.5,  # share of every command that the base misses
    "latency": 0.65,  # s by which commands act later
    "deadband": 0.3,  # rad/s below which a command to turn does nothing
    "gyro_sign": 1.0,  # these have no size
    "encoder_reversed": 1.0,
    "odometry_sign": 1.0,  # of the yaw rate
    "motor_reversed": 1.0,
    "motors_swapped": 1.0,
    "stuck": 3.0,  # s for which the wheels stall on meeting a threshold
    "sill": 0.4,  # share of their speed that the wheels lose on it
    "stiction": 0.4,  # rad/s below which the base cannot turn on the spot
    "reverse_limit": 0.15,  # m after which it refuses to reverse
    "judder": 0.3,  # share by which the wheels' speed swings, in one corridor
    "turn_judder": 0.3,  # the same, in slow turns
    "dead_zone": 0.6,  # s by which commands come later around one junction
    "localisation_jumps": 2.0,  # m by which the localiser slips back and forth in one corridor
    "counter_wrap": 20.0,  # m after which the odometry's count of distance starts again
    "emergency_stops": 180.0,  # s between them, on average
}
SIDES = ("left", "right")
# No controller can steer with these, so the robot gets the commands that a sound one would get.
UNSTEERABLE = ("encoder_reversed", "odometry_sign", "motor_reversed", "motors_swapped")
NEED_MANOEUVRES = ("stiction", "reverse_limit", "turn_judder")
_SCALES = ("wheel_radius", "wheel_separation", "gyro_scale", "twist_scale", "command_scale")
_SIZES = {
    **dict.fromkeys((*_SCALES, "unequal_wheels", "encoder"), (-0.9, 0.9)),
    **dict.fromkeys((*UNSTEERABLE, "gyro_sign"), (1, 1)),
    **dict.fromkeys(("latency", "dead_zone", "localisation_jumps"), (0, 5)),
    "stuck": (0, 60),
    "counter_wrap": (1, 1000),
    "emergency_stops": (30, 3600),
}
_EVERYWHERE = Box(-math.inf, math.inf, -math.inf, math.inf)


@dataclass(frozen=True)
class Fault:
    """One of `FAULTS`. A size, place or frequency of None is left to `layout.laid_out`.

    `side` moves a fault of the left wheel to the right one.
    """

    name: str
    size: float | None = None
    start: float = 0.0  # s
    end: float = math.inf
    place: Box | None = None
    side: str = "left"
    frequency: float | None = None  # Hz, of a judder or of the localiser's slips

    def __post_init__(self) -> None:
        _require_choice("fault", self.name, FAULTS)
        _require_choice("side", self.side, SIDES)
        if self.size is not None:
            _require_range("a fault's size", self.size, *_SIZES.get(self.name, (0, 1)))
        if self.frequency is not None:
            _require_range("a fault's frequency", self.frequency, 0.01, 10)
        if not self.start < self.end:
            raise RimError(f"fault {self.name} must start before it ends")

    def row(self) -> tuple[float, ...]:
        """Kind, size, start, end, place, wheel and frequency, as the kernels read them."""
        kind, wheel = list(FAULTS).index(self.name), SIDES.index(self.side)
        place = self.place or _EVERYWHERE
        return kind, self.size or 0.0, self.start, self.end, *place, wheel, self.frequency or 0.0


class Drive(NamedTuple):
    """How the base answers a command."""

    latency: float = 0.12  # s
    lag: float = 0.08  # s, first order
    linear_gain: float = 0.99
    angular_gain: float = 0.94
    max_speed: float = 0.8  # m/s
    max_turn: float = 1.5  # rad/s
    max_acceleration: float = 1.0  # m/s²
    max_turn_acceleration: float = 3.0  # rad/s²
    timeout: float = 0.5  # s without a command, after which it stops


@dataclass(frozen=True)
class Scenario:
    """A run. The seed sets its route and noise; faults leave the route's goals as they are."""

    duration: float = 180.0  # s
    seed: int = 0
    faults: Sequence[Fault | str] = ()
    noise: OdometryNoise | str = "realistic"
    base: str = "differential"
    drive: Drive = Drive()  # noqa: RUF009 (immutable)
    rate: float = 20.0  # Hz, of odometry and commands
    battery_life: float = 1800.0  # s from full to empty
    charge: float | None = None  # at the start, 0 to 1. None: see `first_charge`
    # Of the wheel separation and the left and right radius, as in `diff_drive_controller`.
    multipliers: tuple[float, float, float] = (1.0, 1.0, 1.0)
    manoeuvres: bool = False  # back up and turn on the spot at each goal, as some faults imply

    def __post_init__(self) -> None:
        _require_range("rate", self.rate, 5, 1000)
        _require_range("duration", self.duration, 1, MAX_SAMPLES / self.rate)
        _require_range("seed", self.seed, 0, math.inf)
        _require_choice("base", self.base, BASES)
        for multiplier in self.multipliers:
            _require_range("a multiplier", multiplier, 0.1, 10)
        if isinstance(self.noise, str):
            _require_choice("noise", self.noise, NOISES)
        self.fault_list()

    def fault_list(self) -> list[Fault]:
        return [Fault(fault) if isinstance(fault, str) else fault for fault in self.faults]

    def has_manoeuvres(self) -> bool:
        return self.manoeuvres or any(one.name in NEED_MANOEUVRES for one in self.fault_list())

    def first_charge(self) -> float:
        """Nearly full or, with a low-battery fault, such that it runs low halfway through."""
        if self.charge is not None:
            return self.charge
        if any(fault.name == "low_battery" for fault in self.fault_list()):
            return min(1.0, 0.36 + self.duration / 2 / self.battery_life)
        return 0.9


def _require_choice(what: str, value: str, choices: Iterable[str]) -> None:
    if value not in choices:
        raise RimError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")


def _require_range(what: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise RimError(f"{what} must be from {low:g} to {high:g}, not {value:g}")
