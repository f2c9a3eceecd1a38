"""Finds a base that answers late or ignores small commands, or does so unlike its model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.fault import StandingFault
from rim_detector.model.blocks import Blocks, window_sum
from rim_detector.model.checks import Checks
from rim_detector.model.coverage import Coverage
from rim_detector.model.drive import CAR, Drive, Dynamics
from rim_detector.model.fit_response import MAX_DEADBAND
from rim_detector.model.motion import STILL, VX, WZ, MotionLog
from rim_detector.model.response import MAX_DELAY, Response, latest

LATENCY = 0.5  # s, of dead time and lag together
LATENCY_CHANGE = 0.1  # s
DEADBAND = {VX: 0.05, WZ: 0.15}  # m/s and rad/s
_HELD = 0.5  # s to either side for which a small command must stand, and s of that in all
_ADVICE = "Look for a queue, a filter or a slow link between the command topic and the motors."


def check_latency(dynamics: Dynamics, coverage: Coverage, checks: Checks) -> None:
    """The quicker axis counts, since a heavy base may be slow to turn."""
    if not (axes := _timed_axes(coverage)):
        return
    quickest = min((dynamics.responses[axis] for axis in axes), key=_delay)
    checks.record("latency", _delay(quickest) <= LATENCY)
    if _delay(quickest) > LATENCY:
        checks.report("latency", f"commands act after {_timing(quickest)}", _ADVICE)


def latency_change(old: Dynamics, new: Dynamics, coverage: Coverage) -> StandingFault | None:
    """`coverage` is that of the run which gave the new dynamics."""
    pairs = [(old.responses[axis], new.responses[axis]) for axis in _timed_axes(coverage)]
    changes = [_delay(after) - _delay(before) for before, after in pairs]
    if not pairs or not (min(changes) > LATENCY_CHANGE or max(changes) < -LATENCY_CHANGE):
        return None
    before, after = pairs[0]
    verb = "rose" if changes[0] > 0 else "fell"
    what = f"latency {verb} from {before.latency:.2f} to {_timing(after)}"
    if abs(after.lag - before.lag) > abs(after.latency - before.latency):
        what = f"the lag {verb} from {before.lag:.2f} to {after.lag:.2f} s"
    advice = f"{_ADVICE} " * (changes[0] > 0) + "If the change was meant, calibrate again."
    return StandingFault("latency", what, advice)


def at_cap(response: Response) -> bool:
    return max(response.latency, response.lag) > 0.98 * MAX_DELAY


def check_deadband(log: MotionLog, dynamics: Dynamics, rate: float, checks: Checks) -> None:
    """A fitted deadband counts only if the base ignored a small command that stood for a while."""
    opened = {name: replace(getattr(dynamics, name), deadband=0.0) for name in ("vx", "wz")}
    free = Drive(replace(dynamics, **opened), log.command_time, log.command).expect(log.time).twist
    sent, inputs = dynamics.inputs(log.command_time, log.command)
    reach, parts = round(_HELD * rate), []
    for axis, least in DEADBAND.items():
        response = dynamics.responses[axis]
        size = np.abs(inputs[latest(sent, log.time - _delay(response)), axis])
        top = max(response.deadband, least)
        small = log.usable & (size > top / 3) & (size < top)
        rows = (window_sum(~small, reach) == 0) & np.isfinite(log.twist[:, axis])
        rows &= np.abs(free[:, axis]) > STILL[axis]
        if np.count_nonzero(rows) < reach:
            continue
        ignored = _is_ignored(log, rows, log.twist[:, axis], free[:, axis])
        checks.record("deadband", not ignored)
        if ignored and response.deadband >= least:
            unit = "m/s" if axis == VX else "1/m" if dynamics.base == CAR else "rad/s"
            capped = response.deadband > 0.98 * MAX_DEADBAND[axis]
            more = " or more, where the fit ends at its cap" * int(capped)
            parts.append(f"{response.deadband:.2g} {unit}{more}")
    if parts:
        checks.report(
            "deadband",
            f"the base ignores commands under about {' and '.join(parts)}",
            "Raise the motors' least drive, or set the planner's least speed above that.",
        )


def _is_ignored(log: MotionLog, rows: Bools, measured: Floats, asked: Floats) -> bool:
    """Nearly every time, since a base that wanders also misses a small command now and then."""
    blocks = Blocks(log.time, rows, 2 * _HELD)
    missed = np.abs(blocks.mean(measured)) < np.abs(blocks.mean(asked)) / 3
    return bool(np.average(missed, weights=blocks.count) > 0.75)


def _timed_axes(coverage: Coverage) -> list[int]:
    """Those that changed speed enough for their delay to be measured."""
    changes = {VX: coverage.speed_change, WZ: coverage.turn_change}
    return [axis for axis, change in changes.items() if change > 3 * STILL[axis]]


def _delay(response: Response) -> float:
    return response.latency + response.lag


def _timing(response: Response) -> str:
    if at_cap(response):
        return f"{MAX_DELAY:g} s or more, where the fit ends at its cap"
    return f"{response.latency:.2f} s, with a lag of {response.lag:.2f} s"
