"""Which of several topics is the command: the one that the odometry follows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.observe.clock import GAP
from rim_detector.observe.command_fit import BLOCK, STEP, CommandFit
from rim_detector.observe.commands import Commands
from rim_detector.observe.geometry import Twist
from rim_detector.observe.readings import Readings
from rim_detector.observe.topics import is_usual_command

_MARGIN = 25  # blocks' worth of noise by which one fit must beat another
_OVERRIDE = 9  # times by which a rival's squared error is less, when it has taken over
_LONGEST_HOLD = 5.0  # s
_ZERO = 0.0, 0.0, 0.0


@dataclass
class _Candidate:
    twist: Twist = _ZERO
    time: float = -math.inf
    expiry: float = -math.inf


class CommandChoice:
    """Passes one candidate on to `commands`, and tells when that choice is in doubt.

    It depends on the messages and their order only. Names merely break ties.
    """

    def __init__(self, commands: Commands, hold: float) -> None:
        self.topic = ""
        self.doubts = Readings()  # true while the base may be obeying another topic
        # Is told, after each block, of the topics that another seems to have overridden.
        self.on_block: Callable[[float, list[str]], None] | None = None
        self._commands, self._hold = commands, hold
        self._candidates: dict[str, _Candidate] = {}
        self._names: list[str] = []
        self._fit = CommandFit(np.zeros(0, bool))
        self._compares = self._switched = self._doubted = False
        self._measured, self._measured_at = _ZERO, -math.inf
        self._steps: list[list[Twist]] = []
        self._next_step = -math.inf

    def offer(self, names: Sequence[str], named: bool = False) -> None:
        """Set the candidates, best name first. One that the user has `named` is not questioned."""
        if list(names) == self._names:
            return
        fit = CommandFit(np.array([is_usual_command(name) for name in names], bool))
        if self._names and names:  # a newcomer starts level with the topic in use
            known = [name in self._names for name in names]
            sources = [self._names.index(n if n in self._names else self.topic) for n in names]
            fit.inherit(self._fit, sources, np.array(known))
        self._candidates = {name: self._candidates.get(name, _Candidate()) for name in names}
        self._names, self._fit, self._steps = list(names), fit, []
        self._measured_at = -math.inf  # the grid starts anew with the next odometry
        self._compares = len(names) > 1 or not (named or all(map(is_usual_command, names)))
        if not (self._switched and self.topic in names):
            self.topic = names[0] if names else ""

    def add_command(self, name: str, twist: Twist, now: float) -> None:
        if (candidate := self._candidates.get(name)) is None:
            return
        self._advance(now)
        interval = now - candidate.time
        hold = min(4 * interval, _LONGEST_HOLD) if interval < _LONGEST_HOLD else 0.0
        candidate.twist, candidate.time, candidate.expiry = twist, now, now + max(self._hold, hold)
        if name == self.topic:
            self._commands.add(twist, now)

    def add_odometry(self, twist: Twist, now: float) -> None:
        self._advance(now)
        self._measured, self._measured_at = twist, now

    @property
    def error(self) -> str | None:
        if self._names and self._fit.estimate.all():
            names = ", ".join(self._names)
            return f"no command topic: the motion is only measured by {names}; set topics.command"
        return None

    def passed_over(self) -> dict[str, str]:
        """Why each other candidate is not used."""
        if not self._names:
            return {}
        fit = self._fit
        worse = fit.squares > fit.squares[self._names.index(self.topic)] + _MARGIN * fit.noise
        reasons = np.select(
            [fit.estimate, [one.time == -math.inf for one in self._candidates.values()], worse],
            ["it measures the motion", "it is silent", "the odometry follows it less well"],
            "the odometry follows it no better",
        )
        pairs = zip(self._names, reasons.tolist(), strict=True)
        return {name: reason for name, reason in pairs if name != self.topic}

    def note(self) -> str | None:
        others = ", ".join(f"{name} ({why})" for name, why in self.passed_over().items())
        return f"the command is {self.topic}; passed over {others}" if others else None

    def _advance(self, now: float) -> None:
        """Sample all twists on an even grid, up to now."""
        if not self._compares:
            return
        if now - self._measured_at > GAP:
            self._steps, self._next_step = [], now
            self._fit.restart()
        while (time := self._next_step) < now:
            held = [one.twist if time < one.expiry else _ZERO for one in self._candidates.values()]
            self._steps.append([*held, self._measured])
            self._next_step += STEP
            if len(self._steps) == BLOCK:
                self._judge(time)

    def _judge(self, time: float) -> None:
        fit, steps, self._steps = self._fit, np.array(self._steps), []
        fit.add(steps)
        twists, margin = steps[-1, :-1], _MARGIN * fit.noise
        index = self._names.index(self.topic)
        own = math.inf if fit.estimate[index] else fit.squares[index]
        eligible = ~fit.estimate if fit.estimate[index] else fit.leads
        squares = np.where(eligible, fit.squares, math.inf)
        if switch := bool(squares.min() + margin < own):
            index = int(np.argmax(squares <= squares.min() + margin / 2))
            self.topic, self._switched = self._names[index], True
            if (chosen := self._candidates[self.topic]).expiry > time:
                self._commands.add(chosen.twist, time)

        # A joystick may take over through a multiplexer whose output is not on offer.
        rival = fit.error[~fit.estimate & twists.any(axis=1)].min(initial=math.inf)
        overridden = fit.error > _OVERRIDE * max(rival, fit.noise)
        level = ~fit.estimate & (fit.squares < fit.squares[index] + margin)
        undecided = (level & fit.differs(twists, index)).any()
        # Until the motion changes, only its name speaks for a topic.
        plausible = fit.usual[index] or "cmd" in self.topic
        trusted = fit.leads[index] or (plausible and not fit.estimate[index])
        doubted = bool(switch or undecided or overridden[index] or not trusted)
        if doubted != self._doubted:
            self._doubted = doubted
            self.doubts.add(time, doubted)
        if self.on_block:
            self.on_block(time, [self._names[one] for one in np.flatnonzero(overridden)])
