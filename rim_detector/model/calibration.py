"""Learns a nominal model from logs of a robot that is mostly healthy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.model.blocks import window_sum
from rim_detector.model.coverage import Coverage, covered
from rim_detector.model.describe import describe_drift, echo_note, in_words
from rim_detector.model.drive import OMNIDIRECTIONAL, Drive, commands, settled
from rim_detector.model.fit_dynamics import fit_dynamics, rough_dynamics
from rim_detector.model.fit_effort import fit_effort
from rim_detector.model.fit_source import Learned, Run, fit_source
from rim_detector.model.motion import AXES, WZ, MotionLog, moving
from rim_detector.model.nominal import NominalModel
from rim_detector.model.response import latest
from rim_detector.model.screening import ECHO, echoes, with_wheel_twist, without_spikes
from rim_detector.model.source import WHEEL, Gain, Source, is_source
from rim_detector.model.standing.checks import Checks
from rim_detector.model.standing.diagnosis import check_gains, unmixed
from rim_detector.model.standing.dynamics import check_deadband, check_latency
from rim_detector.observations import MAX_RESIDUALS

MIN_SECONDS = 27.0  # half a minute, less what starting and stopping take from it
_LEAST_FIT = 10.0  # s of readings that one residual is learned from
_MAX_PERIOD = 1.0  # s between samples; more is a dropout
_FRESH = 0.25  # s, the age of a command that cannot yet have timed out
_BETWEEN_LOGS = 10.0  # s


class NotEnoughMotion(RimError):
    """The logs hold too little motion to calibrate on."""


def moving_seconds(log: MotionLog) -> float:
    """For how long the robot was told to move while odometry came in."""
    time, command = commands(log)
    if not len(time):
        return 0.0
    index = latest(time, log.time)
    age = log.time - time[index]
    # An old command counts only while the base shows that it has not timed out.
    told = moving(command)[index] & (age >= 0) & ((age < _MAX_PERIOD) | moving(log.twist))
    return float(_periods(log.time)[told & log.usable].sum())


def calibrate(logs: Sequence[MotionLog]) -> NominalModel:
    seconds = sum(moving_seconds(log) for log in logs)
    if seconds < MIN_SECONDS:
        raise NotEnoughMotion(
            f"only {seconds:.0f} s of commanded motion; calibration needs about half a minute"
        )
    raw = _joined([log for log in logs if moving_seconds(log)])
    model = NominalModel(seconds, len(raw.time) / float(_periods(raw.time).sum()))
    log = _cleaned(raw, model.rate)
    whole = log.usable & np.isfinite(log.twist).all(axis=1)
    if np.count_nonzero(whole & moving(log.twist)) < _LEAST_FIT * model.rate / 4:
        return _blind(model, "odometry shows no motion while the robot is told to move")

    echoed = [axis for axis in range(len(AXES)) if echoes(raw, axis)]
    measured = with_wheel_twist(log, echoed)
    rough = rough_dynamics(measured)
    apart = unmixed(measured, rough, whole)
    dynamics = fit_dynamics(apart) if apart else rough
    drive = Drive(dynamics, log.command_time, log.command)
    expected = drive.expect(log.time)
    rows = whole & moving(expected.twist)
    if np.count_nonzero(rows) < _LEAST_FIT * model.rate:
        return _blind(model, "odometry shows too little motion that follows the commands")
    coverage = Coverage.of(expected, rows, model.rate, dynamics.timeout < inf)
    usual = covered(expected, coverage.bounds())

    checks = Checks()
    if timed := not apart or check_latency(dynamics, coverage, checks):
        check_gains(log, expected.twist, whole & usual, dynamics.base, echoed, checks)
    if timed and apart:
        check_deadband(apart, dynamics, checks)
    model = replace(model, dynamics=dynamics, coverage=coverage)
    model = replace(model, faults=tuple(checks.faults), ruled_out=checks.ruled_out)
    if not timed:
        return _blind(model, _no_fit(model))
    turn = drive.cause(log.time)[:, -1]
    run = Run(
        log, expected, turn, rows & usual, model.rate, WZ in echoed, coupled=checks.couples_axes
    )
    return _with_sources(model, run, [AXES[axis] for axis in echoed])


def _with_sources(model: NominalModel, run: Run, echoing: list[str]) -> NominalModel:
    """The model, with every residual that can be trusted."""
    axes = ["vx", "vy", "wz"] if model.dynamics.base == OMNIDIRECTIONAL else ["vx", "wz"]
    echoed = [name for name in axes if name in echoing]
    notes = [*map(echo_note, echoed)]
    sources: dict[str, Source] = {}
    for name in [
        *(name for name in axes if name not in echoed),
        *filter(is_source, run.log.channels),
    ]:
        rows = run.rows & np.isfinite(run.log.reading(name))
        if np.count_nonzero(rows) < _LEAST_FIT * model.rate or len(sources) == MAX_RESIDUALS:
            continue
        learned = fit_source(name, run, rows)
        if _follows(name, learned):
            sources[name] = learned.source
            notes += _left_out(name, learned, run)
            if name == "vx":  # it shows best where the wheels are weak, which affects the rest
                healthy = run.rows & ~learned.faulty
                enough = np.count_nonzero(healthy) > 1.5 * _LEAST_FIT * model.rate
                run = replace(run, rows=healthy if enough else rows, weak_turns=learned.weak_turns)
        elif name in AXES:
            lost = f"{in_words(name)} does not follow the commands; are the topics right?"
            return _blind(model, notes[0] if echoed else _no_fit(model) if model.faults else lost)
        else:
            notes.append(f"{in_words(name)} was not seen to follow the odometry, and is not used")
    if not sources or ("vx" in echoed and not any(name.startswith(WHEEL) for name in sources)):
        return _blind(model, ECHO)
    effort = fit_effort(run, sources) if len(sources) < MAX_RESIDUALS else None
    return replace(model, sources=sources, effort=effort, notes=tuple(notes)).rounded()


def _follows(name: str, learned: Learned) -> bool:
    if not learned.excited:  # the odometry's own axes are expected to work
        return name in AXES
    return learned.unexplained < (0.15 if name.startswith(WHEEL) else 0.6)


def _left_out(name: str, learned: Learned, run: Run) -> list[str]:
    parts = []
    if learned.weak_turns not in ("", run.weak_turns):
        parts.append(f"in {learned.weak_turns}")
    if (share := np.count_nonzero(learned.faulty) / np.count_nonzero(run.rows)) > 0.05:
        parts.append(f"for {share:.0%} of the motion")
    notes = [f"{in_words(name)} was unlike the rest {part}, which was left out" for part in parts]
    if notes and learned.source.drift:  # so what was left out may never be reported
        notes.append(f"{in_words(name)} {describe_drift(name, learned.source)}")
    return notes


def _no_fit(model: NominalModel) -> str:
    return "no model fits, since " + ", and ".join(fault.description for fault in model.faults)


def _blind(model: NominalModel, reason: str) -> NominalModel:
    ideal = {"vx": Source(gain=Gain(vx=1.0)), "wz": Source(gain=Gain(wz=1.0))}
    return replace(model, blind=reason, sources=ideal).rounded()


def _periods(time: Floats) -> Floats:
    """The time that each sample stands for, with none for a dropout."""
    periods = np.diff(time, prepend=time[:1])
    return np.where(periods < _MAX_PERIOD, periods, 0.0)


def _joined(logs: Sequence[MotionLog]) -> MotionLog:
    """The logs one after another, each unusable until the base has caught up with its commands."""
    parts, end = [], 0.0
    for log in logs:
        time, command = commands(log)
        shift = end + _BETWEEN_LOGS - min(time[0], log.time[0])
        usable = settled(log.time, log.usable, max(time[0], log.time[0]))
        parts.append((time + shift, command, log.time + shift, log.twist, usable))
        end = max(time[-1], log.time[-1]) + shift
    names = sorted({name for log in logs for name in log.channels})
    channels = {name: np.concatenate([log.reading(name) for log in logs]) for name in names}
    sent, command, time, twist, usable = (np.concatenate(one) for one in zip(*parts, strict=True))
    return MotionLog(sent, command, time, twist, usable, channels)


def _cleaned(log: MotionLog, rate: float) -> MotionLog:
    """Without spikes, and without the times when a bumper or an emergency stop held the robot."""
    index = latest(log.command_time, log.time)
    # Coarse encoders read zero between ticks, so standing still takes more than one sample.
    rolling = window_sum(moving(log.twist), round(rate)) > 0
    # Standing still under an old command is no stall, but the sign of a timeout.
    pushed = moving(log.command / 10)[index] & (log.time - log.command_time[index] < _FRESH)
    standstill = np.cumsum(rolling)  # numbers each stretch without motion
    stalled = ~rolling & np.isin(standstill, standstill[pushed & ~rolling])
    stalled = window_sum(stalled, round(rate)) > 0
    active = moving(log.command)[index] & rolling
    active = active if np.count_nonzero(active) > 5 else np.ones_like(active)
    twist = np.column_stack([without_spikes(speed, active) for speed in log.twist.T])
    sources = filter(is_source, log.channels)  # the steps of a pose are spiky by nature
    channels = log.channels | {name: without_spikes(log.channels[name], active) for name in sources}
    return replace(log, twist=twist, usable=log.usable & ~stalled, channels=channels)
