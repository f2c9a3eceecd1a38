"""The sending end of `rim/observations`."""

from __future__ import annotations

import secrets

from rclpy.node import Node

from rim_detector.msg import ObservationBatch
from rim_detector.nodes.base import every
from rim_detector.nodes.convert import batch_message, fault_message
from rim_detector.observations import MAX_BATCH_ROWS, Observations, State, Status
from rim_detector.observe.buffer import RollingBuffer
from rim_detector.settings.detect import DetectSettings
from rim_detector.srv import GetBuffer

_HEARTBEAT = 0.5  # s
_ANSWER_BYTES = 2**19  # of contexts; an answer ends with the batch that passes this


class ObservationPublisher:
    """Numbers batches and, while `node` spins, serves them again and reports `status`."""

    def __init__(self, node: Node, buffer_duration: float = DetectSettings.buffer_duration) -> None:
        self.status = Status(State.WATCHING, "")
        self._clock = node.get_clock()
        self._stream = 1 + secrets.randbits(62)
        self._buffer = RollingBuffer(buffer_duration)
        self._quiet = True
        self._publisher = node.create_publisher(ObservationBatch, "rim/observations", 100)
        node.create_service(GetBuffer, "rim/get_buffer", self._serve)
        every(node, _HEARTBEAT, self._beat)

    def publish(self, observations: Observations) -> None:
        for start in range(0, len(observations), MAX_BATCH_ROWS):
            batch = observations[start : start + MAX_BATCH_ROWS]
            sequence = self._buffer.append(batch) + 1
            self._publisher.publish(self._labelled(batch_message(batch), sequence))
            self._quiet = False

    def _beat(self) -> None:
        if self._quiet:
            self._publisher.publish(self._labelled(ObservationBatch(), self._buffer.next_number))
        self._quiet = True

    def _labelled(self, message: ObservationBatch, sequence: int) -> ObservationBatch:
        message.header.stamp = self._clock.now().to_msg()
        message.stream, message.sequence = self._stream, sequence
        message.state, message.reason = self.status.state.value, self.status.reason
        message.faults = [*map(fault_message, self.status.faults)]
        return message

    def _serve(
        self, request: GetBuffer.Request, response: GetBuffer.Response
    ) -> GetBuffer.Response:
        size = 0
        for number, batch in self._buffer.since(request.after):
            response.batches.append(self._labelled(batch_message(batch), number + 1))
            size += batch.context.nbytes + batch.covariance.nbytes
            if size > _ANSWER_BYTES:
                break
        return response
