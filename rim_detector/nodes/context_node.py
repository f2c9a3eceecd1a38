"""`context_node`: the robot's topics in, observations out."""

from __future__ import annotations

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from std_srvs.srv import Trigger

from rim_detector.fault import StandingFault
from rim_detector.fleet.keeper import SAVE_PERIOD, EvidenceKeeper
from rim_detector.model.nominal import NominalModel
from rim_detector.nodes.base import RimNode, every, run
from rim_detector.nodes.discovery import Discovery, short_queue
from rim_detector.nodes.inbox import Inbox
from rim_detector.nodes.saved import SavedState, robot_folder
from rim_detector.nodes.source import ObservationPublisher
from rim_detector.observations import State, Status
from rim_detector.observe.observer import LOOKS, Observer

FLUSH_PERIOD = 0.25  # s


class ContextNode(RimNode):
    def __init__(self) -> None:
        super().__init__("context_node")
        self._saved = SavedState(self, "model.yaml")
        given = self.settings.live.model
        model = NominalModel.load(Path(given).expanduser()) if given else None
        self._saved_model = model or self._saved.load(NominalModel.load)
        # Positions in a drifting frame cannot be compared with those of an earlier run.
        epoch = secrets.randbits(62)
        executor = ThreadPoolExecutor(1)
        self._observer = Observer(self.settings, self._saved_model, executor, epoch, LOOKS)
        self._keeper: EvidenceKeeper | None = None
        if megabytes := self.settings.live.evidence_size:
            self._keeper = EvidenceKeeper(robot_folder(self) / "evidence", 1e6 * megabytes)
            every(self, SAVE_PERIOD, self._keeper.flush)  # for when the odometry has stopped
        self._logged_faults: tuple[StandingFault, ...] = ()
        self._inbox = Inbox(self, self._observer.add)
        self._discovery = Discovery(self, self._inbox, self._observer.aligner.choice)
        self._command_note: str | None = None
        self._publisher = ObservationPublisher(self, self.settings.detect.buffer_duration)
        self._publisher.status = self.status()
        self.create_service(Trigger, "rim/recalibrate", self._recalibrate)
        every(self, FLUSH_PERIOD, self._flush)

    def status(self) -> Status:
        discovery, inbox = self._discovery, self._inbox
        status = self._observer.status(inbox.now)
        if inbox.sim_time and not inbox.now:
            status = replace(
                status, state=State.WAITING, reason="use_sim_time is set; no /clock yet"
            )
        elif discovery.error:
            status = replace(status, state=State.WAITING, reason=discovery.error)
        overflows = [
            f"dropped {role} messages: their queue overflowed {count} times"
            for role, count in inbox.overflows.items()
            if not short_queue(role)
        ]
        problems = (*status.problems, *discovery.notes, *overflows, *self._saved.problems)
        problems += self._keeper.problems if self._keeper else ()
        topics = {f"{role} topic": name for role, name in discovery.in_use().items()}
        passed_over = self._observer.aligner.choice.passed_over()
        topics |= {f"passed over {name}": reason for name, reason in passed_over.items()}
        return replace(status, problems=problems, details=topics | status.details)

    def finish(self) -> None:
        if self._keeper:
            self._keeper.close()

    def _flush(self) -> None:
        self._inbox.collect()
        self._observer.expect(self._discovery.topics)
        batches = self._observer.flush(self._inbox.now)
        if (note := self._observer.aligner.choice.note()) and note != self._command_note:
            self._command_note = note
            self.get_logger().info(note)
        self._log_faults()
        model = self._observer.calibrated
        if model and model is not self._saved_model and self._saved.save(model.save):
            self._saved_model = model
        self._publisher.status = self.status()
        for batch in batches:
            self._publisher.publish(batch)
            if self._keeper:
                origin = self._inbox.now - self._observer.aligner.now
                self._keeper.add(batch, self._observer.model, self._publisher.status, origin)

    def _log_faults(self) -> None:
        diagnosis, logged = self._observer.diagnosis, self._logged_faults
        for fault in diagnosis.faults:
            if fault not in logged:
                self.get_logger().warning(str(fault))
        for cause in {one.cause for one in logged} - {one.cause for one in diagnosis.faults}:
            self.get_logger().info(f"the fault {cause} is no longer reported")
        self._logged_faults = diagnosis.faults

    def _recalibrate(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._observer.recalibrate()
        response.success, response.message = True, "calibrating from the motion that follows"
        if given := self.settings.live.model:
            response.message += f"; a restart goes back to {given}"
        return response


def main() -> None:
    run(ContextNode)
