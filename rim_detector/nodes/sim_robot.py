"""`sim_robot`: the simulated office robot on live topics.

They all lie under `sim/`, where no real base listens for commands.
"""

from __future__ import annotations

import signal
import threading
import time
from importlib.util import find_spec
from itertools import takewhile
from typing import Any

from rim_detector.errors import RimError
from rim_detector.nodes.base import Program, declare, given_parameters, run
from rim_detector.nodes.interfaces import MessageClasses, message_class
from rim_detector.nodes.player import Player
from rim_detector.settings.declare import Declaration
from rim_detector.sim.messages import LATCHED, TOPICS, messages
from rim_detector.sim.office import Fault, Scenario, simulate

PARAMETERS = {
    "duration": Declaration(1800.0, "Length of the run.", "s"),
    "seed": Declaration(0, "Sets the route and the noise."),
    "faults": Declaration(("corridor",), "Names, as for `rim-detector simulate`."),
    "fault_start": Declaration(0.0, "When the faults begin.", "s"),
    "rate": Declaration(1.0, "Times real time; needs `use_sim_time`.", range=(0.1, 100)),
}
_AUDIENCE_TIMEOUT = 10.0  # s


class SimRobot(Program):
    def __init__(self) -> None:
        super().__init__("sim_robot")
        values = self._declare()
        sim_time = self.get_parameter("use_sim_time").value
        if values["rate"] != 1 and not sim_time:
            raise RimError("a rate other than 1 needs use_sim_time")
        faults = [Fault(name, start=values["fault_start"]) for name in values["faults"]]
        self._run = simulate(Scenario(values["duration"], values["seed"], faults))
        # The ROS wheels have no tf2_msgs; amcl_pose tells the same.
        self._topics = [name for name, kind in TOPICS.items() if find_spec(kind.split("/")[0])]
        self._player = Player(
            self,
            {f"sim/{name}": message_class(TOPICS[name]) for name in self._topics},
            latched=[f"sim/{name}" for name in LATCHED],
            speed=values["rate"] if sim_time else None,
        )
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._play)
        self._thread.start()

    def finish(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _declare(self) -> dict[str, Any]:
        given, values = given_parameters(self), {}
        for name, declaration in PARAMETERS.items():
            values[name] = declaration.check(name, given.pop(name, declaration.default))
            declare(self, name, values[name], declaration)
        if given:
            raise RimError(f"unknown parameter {min(given)}; choose from {', '.join(PARAMETERS)}")
        return values

    def _play(self) -> None:
        deadline = time.monotonic() + _AUDIENCE_TIMEOUT
        while time.monotonic() < deadline and not self._stopping.wait(0.1):
            if self._player.heard(["sim/odom", "sim/cmd_vel"]):
                break
        start = 1.0 if self.get_parameter("use_sim_time").value else time.time()
        items = messages(self._run, MessageClasses(), self._topics, start)
        items = takewhile(lambda _: not self._stopping.is_set(), items)
        self._player.play(((at, f"sim/{name}", message) for at, name, message in items), start)
        signal.raise_signal(signal.SIGTERM)  # the run is over, and so is the node


def main() -> None:
    run(SimRobot)
