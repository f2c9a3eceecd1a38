"""Finds a base that answers late or ignores small commands, or does so unlike its model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.fault import StandingFault
from rim_detector.model.blocks import Blocks
from rim_detector.model.coverage import Coverage
from rim_detector.model.drive import CAR, Drive, Dynamics
from rim_detector.model.fit_response import MAX_DEADBAND, RAMP
from rim_detector.model.motion import STILL, VX, WZ, MotionLog
from rim_detector.model.response import MAX_DELAY, Response
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.estimate import exceeds, regress, within

LATENCY = 0.5  # s, of dead time and lag together
LATENCY_CHANGE = 0.1  # s
RAMP_CHANGE = 0.5  # share of an acceleration limit that is left
DEADBAND = {VX: 0.05, WZ: 0.15}  # m/s and rad/s
_BLOCK = 0.5  # s
_IGNORED = 0.35  # share of a small command that may still show
_AT_CAP = 0.98
_CAPPED = "or more, where the fit ends at its cap"
_MEANT = "If the change was meant, calibrate again."
_ADVICE = "Look for a queue, a filter or a slow link between the command topic and the motors."


def check_latency(dynamics: Dynamics, coverage: Coverage, checks: Checks) -> bool:
    """The quicker axis counts, since a heavy base may be slow to turn.

    False if the dead time ends at its cap, so that no command can be matched with its motion.
    """
    if not (axes := _timed_axes(coverage)):
        return True
    quickest = min((dynamics.responses[axis] for axis in axes), key=_delay)
    checks.record("latency", _delay(quickest) <= LATENCY)
    if _delay(quickest) > LATENCY:
        checks.report("latency", f"commands act after {_timing(quickest)}", _ADVICE)
    return quickest.latency < _AT_CAP * MAX_DELAY


def dynamics_change(old: Dynamics, new: Dynamics, coverage: Coverage) -> StandingFault | None:
    """`coverage` is that of the run which gave the new dynamics."""
    pairs = [(old.responses[axis], new.responses[axis]) for axis in _timed_axes(coverage)]
    changes = [_delay(after) - _delay(before) for before, after in pairs]
    for name in RAMP:
        was, now = getattr(old.vx, name), getattr(new.vx, name)
        if now < RAMP_CHANGE * was < np.inf:
            what = f"the limit on {name.removeprefix('max_')} fell from {was:.2g} to {now:.2g} m/s²"
            return StandingFault("latency", what, f"Check its settings and its load. {_MEANT}")
    if not pairs or not (min(changes) > LATENCY_CHANGE or max(changes) < -LATENCY_CHANGE):
        return None
    before, after = pairs[0]
    verb = "rose" if changes[0] > 0 else "fell"
    what = f"latency {verb} from {before.latency:.2f} to {_timing(after)}"
    if abs(after.lag - before.lag) > abs(after.latency - before.latency):
        what = f"the lag {verb} from {before.lag:.2f} to {after.lag:.2f} s"
    advice = f"{_ADVICE} " * (changes[0] > 0) + _MEANT
    return StandingFault("latency", what, advice)


def check_deadband(log: MotionLog, dynamics: Dynamics, checks: Checks) -> None:
    """A fitted deadband counts only if the base clearly ignored the commands within it."""
    blocks = Blocks(log.time, log.usable & np.isfinite(log.twist).all(axis=1), _BLOCK)

    def expected(vx: float, wz: float) -> Floats:
        trial = replace(
            dynamics, vx=replace(dynamics.vx, deadband=vx), wz=replace(dynamics.wz, deadband=wz)
        )
        return blocks.mean(Drive(trial, log.command_time, log.command).expect(log.time).twist)

    fitted = {axis: dynamics.responses[axis].deadband for axis in DEADBAND}
    large = expected(*(max(fitted[axis], least) for axis, least in DEADBAND.items()))
    small, measured, parts = expected(0.0, 0.0) - large, blocks.mean(log.twist), []
    for axis, least in DEADBAND.items():
        gains = regress(measured[:, axis], np.column_stack([large, small[:, axis]]))
        followed = gains[-1] / gains[axis]
        if np.isnan(followed[0]):
            continue
        checks.record("deadband", exceeds(followed, 0.5))
        if within(followed, _IGNORED) and fitted[axis] >= least:
            unit = "m/s" if axis == VX else "1/m" if dynamics.base == CAR else "rad/s"
            capped = fitted[axis] >= _AT_CAP * MAX_DEADBAND[axis]
            parts.append(f"{fitted[axis]:.2g} {unit}{f' {_CAPPED}' if capped else ''}")
    if parts:
        checks.report(
            "deadband",
            f"the base ignores commands under about {' and '.join(parts)}",
            "Raise the motors' least drive, or set the planner's least speed above that.",
        )


def _timed_axes(coverage: Coverage) -> list[int]:
    """Those that changed speed enough for their delay to be measured."""
    changes = {VX: coverage.speed_change, WZ: coverage.turn_change}
    return [axis for axis, change in changes.items() if change > 3 * STILL[axis]]


def _delay(response: Response) -> float:
    return response.latency + response.lag


def _timing(response: Response) -> str:
    if max(response.latency, response.lag) >= _AT_CAP * MAX_DELAY:
        return f"{MAX_DELAY:g} s {_CAPPED}"
    return f"{response.latency:.2f} s, with a lag of {response.lag:.2f} s"
