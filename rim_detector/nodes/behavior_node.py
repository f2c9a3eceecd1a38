"""`behavior_node`: the HMM monitor on `rim/observations`. It publishes `rim/behavior`."""

from __future__ import annotations

import math
from pathlib import Path

from rim_detector.behavior.model import BehaviorModel
from rim_detector.behavior.watch import ObservationMonitor
from rim_detector.errors import RimError
from rim_detector.msg import Behavior
from rim_detector.nodes.base import LATCHED, RimNode, every, header, run
from rim_detector.nodes.stream import ObservationSubscriber
from rim_detector.observations import Observations, Status
from rim_detector.settings import Settings


class BehaviorNode(RimNode):
    def __init__(self) -> None:
        super().__init__("behavior_node")
        settings = self.settings.behavior
        if not settings.model:
            raise RimError("set behavior.model to a file from `rim-detector behavior learn`")
        self._watch = ObservationMonitor(
            BehaviorModel.load(Path(settings.model).expanduser()), settings.margin
        )
        self._publisher = self.create_publisher(Behavior, "rim/behavior", LATCHED)
        self._source = ObservationSubscriber(self, self._add, self.settings.live.timeout)
        every(self, 1.0, self._publish)

    def status(self) -> Status:
        return self._watch.status(self._source.status())

    def configure(self, settings: Settings) -> None:
        self._watch.monitor.threshold *= settings.behavior.margin / self.settings.behavior.margin
        self._source.timeout = settings.live.timeout

    def _add(self, observations: Observations) -> None:
        if self._watch.add(observations) and self._source.caught_up:
            self._publish()

    def _publish(self) -> None:
        status, monitor = self.status(), self._watch.monitor
        message = Behavior(
            header=header(self),
            state=status.state.value,
            reason=status.reason,
            score=math.nan,
            threshold=monitor.threshold,
            hellinger=math.nan,
            hmm_state=-1,
        )
        if (scores := self._watch.latest) is not None:
            message.time, message.score = float(scores.time[-1]), float(scores.score[-1])
            message.alarm, message.hmm_state = bool(scores.alarm[-1]), int(scores.state[-1])
            message.hellinger = float(scores.hellinger[-1])
            message.features, message.shares = monitor.model.term_names, scores.shares[-1].tolist()
        self._publisher.publish(message)


def main() -> None:
    run(BehaviorNode)
