"""`detector_node`: observations in; RIMs, markers and masks out."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from rim_detector.detect.detector import Detector
from rim_detector.detect.lifecycle import log
from rim_detector.detect.rim import Stage
from rim_detector.errors import RimError
from rim_detector.msg import MembershipStamped, RimArray
from rim_detector.nodes import query
from rim_detector.nodes.base import LATCHED, RimNode, every, header, in_background, run
from rim_detector.nodes.convert import fault_message, rim_message
from rim_detector.nodes.cutoff import Cutoff
from rim_detector.nodes.interfaces import make
from rim_detector.nodes.masks import MaskPublisher
from rim_detector.nodes.saved import SavedState, robot_folder
from rim_detector.nodes.stream import ObservationSubscriber
from rim_detector.nodes.worker import Worker
from rim_detector.observations import Observations, Status
from rim_detector.observe.buffer import RollingBuffer
from rim_detector.offline.markers import markers
from rim_detector.offline.messages import residual_messages
from rim_detector.planning.query import RimSet
from rim_detector.settings import Settings
from rim_detector.srv import DismissRim, QueryRims

_PLOTTED_ROWS = 500  # of one batch
_DISMISS_PATIENCE = 120.0  # s; a search may be under way


class _EngineLog(logging.Handler):
    """Passes the engine's changes to RIMs on to the node's log."""

    def __init__(self, node: RimNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.info(record.getMessage())


class DetectorNode(RimNode):
    def __init__(self) -> None:
        super().__init__("detector_node")
        live = self.settings.live
        self._regions = self.create_publisher(RimArray, "rim/regions", LATCHED)
        self._markers = self.create_publisher(MarkerArray, "rim/markers", LATCHED)
        self._inside = self.create_publisher(MembershipStamped, "rim/inside", LATCHED)
        self._residuals = self.create_publisher(DiagnosticArray, "rim/residuals", _PLOTTED_ROWS)
        self._recent = RollingBuffer(live.report_duration)
        self._masks = MaskPublisher(self)
        self._frame_id = ""
        self._engine_log = _EngineLog(self)
        log.addHandler(self._engine_log)
        log.setLevel(logging.INFO)
        self._located = False
        self._announced: set[int] = set()

        self._saved = SavedState(self, "rims.yaml")
        changed = self.create_guard_condition(self._publish)
        detector = Detector(self.settings.detect)
        self._worker = Worker(detector, self._saved, live.cpu_budget, changed.trigger)
        self._worker.start()
        self._stream = ObservationSubscriber(self, self._receive, live.timeout)
        self._saved_reset = SavedState(self, "reset.yaml")
        self._stream.cutoff = self._saved_cutoff = self._saved_reset.load(Cutoff.load)

        self.create_service(QueryRims, "rim/query", self._query)
        self.create_service(Trigger, "rim/reset", self._reset)
        self._create_slow_service(DismissRim, "rim/dismiss", self._dismiss)
        self._create_slow_service(Trigger, "rim/write_report", self._write_report)
        every(self, 1.0, self._tick)

    def status(self) -> Status:
        status = self._stream.status().then(self._worker.snapshot.status)
        problems = self._worker.problems.current() + self._file_problems() + self._masks.problems
        details = {"rows waiting": str(self._worker.rows_waiting)}
        return status.then(replace(status, problems=problems, details=details))

    def configure(self, settings: Settings) -> None:
        self._worker.configure(settings.detect, settings.live.cpu_budget)
        self._stream.timeout = settings.live.timeout

    def finish(self) -> None:
        self._worker.stop()
        log.removeHandler(self._engine_log)

    def _create_slow_service(self, kind: Any, name: str, serve: Any) -> None:
        self.create_service(kind, name, serve, callback_group=MutuallyExclusiveCallbackGroup())

    def _file_problems(self) -> tuple[str, ...]:
        return self._saved.problems + self._saved_reset.problems

    def _save_cutoff(self) -> None:
        cutoff = self._stream.cutoff
        if cutoff and cutoff != self._saved_cutoff and self._saved_reset.save(cutoff.save):
            self._saved_cutoff = cutoff

    def _rims(self) -> RimSet:
        return RimSet(self._worker.snapshot.findings, self.status().state)

    def _receive(self, batch: Observations) -> None:
        self._worker.submit(batch)
        self._recent.append(batch)
        self._frame_id = batch.schema.frame_id
        if self._stream.caught_up:
            self._located = True
            self._publish_inside(dict(zip(batch.schema.features, batch.context[-1], strict=True)))
            if self._residuals.get_subscription_count():
                for _, message in residual_messages(make, batch[-_PLOTTED_ROWS:]):
                    self._residuals.publish(message)

    def _tick(self) -> None:
        if not self._worker.is_alive():
            raise RimError("the worker failed, as shown above")
        if not self._located:
            self._publish_inside({})
        self._located = False
        self._save_cutoff()
        self._publish()

    def _publish_inside(self, context: dict[str, Any]) -> None:
        answer = self._rims().query(context, self._frame_id)
        (membership,) = query.memberships(answer)
        stamped = header(self, self._frame_id)
        self._inside.publish(
            MembershipStamped(header=stamped, state=answer.state.value, membership=membership)
        )

    def _publish(self) -> None:
        status, findings = self.status(), self._worker.snapshot.findings
        confirmed = [finding for finding in findings if finding.stage is Stage.CONFIRMED]
        shown = findings if self.settings.live.candidates else confirmed
        message = RimArray(
            header=header(self, self._frame_id),
            state=status.state.value,
            reason=status.verdict,
            faults=[*map(fault_message, status.faults)],
            rims=[rim_message(finding) for finding in shown],
        )
        self._regions.publish(message)
        self._markers.publish(markers(make, shown, self.get_clock().now().nanoseconds / 1e9))
        self._masks.update(confirmed)
        for finding in confirmed:
            if finding.id not in self._announced:
                self.get_logger().warning(f"RIM {finding.id}: {finding.description}")
        self._announced = {finding.id for finding in confirmed}

    def _query(self, request: QueryRims.Request, _: QueryRims.Response) -> QueryRims.Response:
        return query.answer(self._rims(), request)

    async def _dismiss(self, request: DismissRim.Request, response: DismissRim.Response) -> Any:
        def dismiss(detector: Detector) -> None:
            if not detector.dismiss(request.id):
                raise RimError(f"there is no RIM {request.id}")

        done = f"RIM {request.id} is dismissed"
        serve = partial(self._serve, dismiss, response, done, patience=_DISMISS_PATIENCE)
        return await in_background(self, serve)

    def _reset(self, _: Trigger.Request, response: Trigger.Response) -> Any:
        def reset(detector: Detector) -> None:
            # Evidence still on its way, or in the source's buffer, would confirm the same RIMs.
            self._stream.cut_off()
            self._save_cutoff()
            self._worker.drop_queue()
            self._recent = RollingBuffer(self.settings.live.report_duration)
            detector.reset()
            self.get_logger().info("reset: all RIMs, dismissals and evidence are forgotten")

        return self._serve(reset, response, "all RIMs and evidence are forgotten")

    async def _write_report(self, _: Trigger.Request, response: Trigger.Response) -> Any:
        """Anyone on the network may call it, so the caller has no say in the path."""
        path = robot_folder(self).absolute() / "report.html"
        batches = (batch for _, batch in self._recent.since(0))
        rims = [one for one in self._worker.snapshot.findings if one.stage is Stage.CONFIRMED]
        content = self.get_namespace(), batches, rims, self.status(), self.settings

        def write() -> None:
            from rim_detector.offline.report.live import write_live_report  # slow to import

            write_live_report(path, *content)

        try:
            await in_background(self, write)
            response.success, response.message = True, str(path)
            self.get_logger().info(f"wrote {path}")
        except RimError as error:
            response.message = str(error)
        except Exception as error:  # a page is not worth the robot's monitor
            self.get_logger().error(traceback.format_exc())
            response.message = f"the report failed: {error!r}"
        return response

    def _serve(
        self, action: Callable[[Detector], None], response: Any, done: str, **options: float
    ) -> Any:
        try:
            self._worker.change(action, **options)
            response.success, response.message = True, "; ".join((done, *self._file_problems()))
        except RimError as error:
            response.message = str(error)
        return response


def main() -> None:
    run(DetectorNode)
