"""A nominal model in sentences."""

from __future__ import annotations

from collections.abc import Iterator
from math import hypot, inf

from rim_detector.model.coverage import Coverage
from rim_detector.model.drive import CAR, OMNIDIRECTIONAL, Dynamics
from rim_detector.model.effort import EFFORT_UNITS, POWER, TORQUE, Effort
from rim_detector.model.motion import AXES, UNITS, WZ
from rim_detector.model.response import Response
from rim_detector.model.source import WHEEL, Source, axis_of
from rim_detector.observations import DRIFT_SDS, GAIN_SDS

WORDS = {
    "vx": "forward speed",
    "vy": "sideways speed",
    "wz": "yaw rate",
    "gyro_wz": "the gyro's yaw rate",
    "loc_vx": "localisation's speed",
    "loc_wz": "localisation's yaw rate",
    TORQUE: "each wheel's torque",
    POWER: "the battery's power",
}


def in_words(name: str) -> str:
    return WORDS.get(name) or f"joint {name.removeprefix(WHEEL)}"


def echo_note(axis: str) -> str:
    return f"{in_words(axis)} in the odometry only echoes the command"


def describe_dynamics(dynamics: Dynamics, coverage: Coverage) -> Iterator[str]:
    if dynamics.timeout < inf:
        silence = f"stops after {dynamics.timeout:.2f} s without a command"
    elif coverage.silence < inf:
        silence = f"always had a command under {coverage.silence + 0.01:.2f} s old while moving"
    else:
        silence = "holds its last command"
    yield f"The base is {'car-like' if dynamics.base == CAR else dynamics.base}, and {silence}."
    for axis, response, unit in zip(AXES, dynamics.responses, UNITS, strict=True):
        if axis == "wz" and dynamics.base == CAR:
            yield _describe_response("curvature", response, "1/m")
        elif axis != "vy" or dynamics.base == OMNIDIRECTIONAL:
            yield _describe_response(WORDS[axis], response, unit)


def _describe_response(what: str, response: Response, unit: str) -> str:
    found = {
        f"commands truncated to {{:g}} {unit}": response.resolution,
        f"deadband {{:.2g}} {unit}": response.deadband,
        f"at most {{:.3g}} {unit}": response.max_speed,
        f"at least -{{:.3g}} {unit}": response.max_reverse,
        f"speeds up by at most {{:.2g}} {unit} a second": response.max_acceleration,
        f"slows by at most {{:.2g}} {unit} a second": response.max_deceleration,
    }
    parts = [f"follows after {response.latency:.2f} s with a lag of {response.lag:.2f} s"]
    parts += [text.format(value) for text, value in found.items() if 0 < value < inf]
    return _sentence(what, parts)


def describe_source(name: str, source: Source, coverage: Coverage) -> str:
    axis = axis_of(name)
    unit, gain = UNITS[axis], getattr(source.gain, AXES[axis])
    if name.startswith(WHEEL):
        parts = [f"reads {gain / source.scale:.3g} per m/s, {source.gain.wz:+.2f} m from the axis"]
    elif name in AXES:
        parts = [f"reaches {gain:.2f} of the command (±{source.gain_sd:.1%})"]
    else:
        parts = [f"is {gain:.2f} of the odometry's (±{source.gain_sd:.1%})"]
    if axis == WZ and abs(source.gain.vx) >= 0.01:
        parts.append(f"veers by {source.gain.vx:+.2f} rad/m")
    if abs(source.bias) >= 0.001:
        parts.append(f"bias {source.bias:+.3f} {unit}")
    noise = source.noise.at(coverage.forward)
    parts.append(f"noise {noise:.2g} {unit} over a second at full speed")
    if source.drift:
        parts.append(describe_drift(name, source))
    return _sentence(in_words(name), parts)


def describe_effort(effort: Effort) -> str:
    unit = EFFORT_UNITS[effort.name]
    hidden = hypot(DRIFT_SDS * effort.drift, GAIN_SDS * effort.gain_sd * effort.usual)
    parts = [f"is usually {effort.usual:.3g} {unit} in motion"]
    parts.append(f"a change under {hidden:.2g} {unit} counts as normal")
    if not effort.signed:
        parts.append("not judged while braking")
    return _sentence(in_words(effort.name), parts)


def describe_drift(name: str, source: Source) -> str:
    unit, hidden = UNITS[axis_of(name)], DRIFT_SDS * source.drift
    return f"drifts by {source.drift:.2g} {unit}, which hides shifts under {hidden:.2g} {unit}"


def describe_coverage(coverage: Coverage) -> str:
    speeds = {
        "forward": coverage.forward,
        "in reverse": coverage.reverse,
        "sideways": coverage.sideways,
    }
    parts = [f"{speed:.2f} m/s {way}" for way, speed in speeds.items() if speed >= 0.01]
    parts.append(f"{coverage.turn:.2f} rad/s")
    return f"Covered up to {', '.join(parts)}; motion beyond twice that is not judged."


def _sentence(subject: str, parts: list[str]) -> str:
    return f"{subject[0].upper()}{subject[1:]} {'; '.join(parts)}."
