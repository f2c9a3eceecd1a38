"""`make demo`: a simulated robot and both nodes, as processes on a ROS domain of their own."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

from rim_detector.errors import RimError
from rim_detector.model.nominal import NominalModel
from rim_detector.msg import RimArray
from rim_detector.nodes import processes
from rim_detector.nodes.base import LATCHED
from rim_detector.nodes.convert import rim_finding
from rim_detector.nodes.isolation import isolated
from rim_detector.offline.replay import replay
from rim_detector.offline.report.picture import write_picture
from rim_detector.offline.report.replay import write_replay_report
from rim_detector.settings import Settings
from rim_detector.sim.bag import write_bag
from rim_detector.sim.office import Fault, Scenario, simulate

NAMESPACE = "/rim_demo"
FAULT = Fault("corridor", start=90.0)
SCENARIO = Scenario(duration=300.0, seed=0, faults=[FAULT])
RATE = 15.0  # times real time

_QUIET = 2.0  # s
_PATIENCE = 900.0  # s, for a slow machine that has yet to compile


class Listener:
    """Prints what is new on `rim/regions`."""

    def __init__(self) -> None:
        self.node = rclpy.create_node("listener", namespace=NAMESPACE)
        self.node.create_subscription(RimArray, "rim/regions", self._receive, LATCHED)
        self.latest = RimArray()
        self._changed = time.monotonic()

    def has_seen_it_all(self) -> bool:
        """Whether a place is known, and the worker seems to have no backlog left."""
        has_place = any(rim_finding(rim).is_place for rim in self.latest.rims)
        return has_place and time.monotonic() - self._changed > _QUIET

    def _receive(self, message: RimArray) -> None:
        known = {(rim.id, *rim.features) for rim in self.latest.rims}
        if message.state != self.latest.state:
            print(f"[rim/regions] {message.state}", flush=True)
        for rim in message.rims:
            if (rim.id, *rim.features) not in known:
                print(f"[rim/regions] RIM {rim.id}: {rim.description}", flush=True)
        if message.rims != self.latest.rims:
            self._changed = time.monotonic()
        self.latest = message


def watch(folder: Path) -> RimArray:
    """Run the robot to its end, and return the last word of the detector."""
    os.environ.update(isolated(), ROS_HOME=str(folder))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    listener = Listener()
    detector = {"observe.calibration_duration": 60, "live.cpu_budget": 1}
    robot = {"duration": SCENARIO.duration, "seed": SCENARIO.seed, "rate": RATE}
    robot |= {"fault_start": FAULT.start}
    nodes = [
        processes.start(name, NAMESPACE, {"use_sim_time": True, **given}, "--log-level", "error")
        for name, given in (
            ("sim_robot", robot),
            ("context_node", detector),
            ("detector_node", detector),
        )
    ]
    try:
        deadline = time.monotonic() + _PATIENCE
        while nodes[0].poll() is None or not listener.has_seen_it_all():
            if any(node.poll() for node in nodes) or time.monotonic() > deadline:
                raise RimError(f"the demo failed; the detector last said: {listener.latest.reason}")
            rclpy.spin_once(listener.node, timeout_sec=0.2)
    finally:
        processes.stop(*nodes)
        rclpy.try_shutdown()
    return listener.latest


def draw(folder: Path, out: Path) -> None:
    """Replay the same run, under the model that was learned live, for the picture and the page."""
    (model,) = folder.rglob("model.yaml")
    write_bag(folder / "demo", simulate(SCENARIO))
    result = replay(folder / "demo", Settings(), NominalModel.load(model))
    write_picture(out / "demo.svg", result)
    write_replay_report(out / "demo.html", result)
    print(f"Picture: {out / 'demo.svg'}\nReport:  {out / 'demo.html'}")


def main(out: Path) -> None:
    print(
        f"A simulated robot runs errands at {RATE:.0f} times real time.",
        f"From {FAULT.start:.0f} s on, its left encoder misses 5% in one corridor.",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        for rim in watch(Path(folder)).rims:
            print(f"In the end, RIM {rim.id} in {', '.join(rim.features)}: {rim.description}")
        draw(Path(folder), out)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve())
    except RimError as error:
        sys.exit(f"rim_detector: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
