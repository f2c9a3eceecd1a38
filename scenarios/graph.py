"""An isolated ROS graph for tests and benchmarks: real nodes in processes, and a probe here."""

import functools
import os
import secrets
import signal
import threading
import time
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from rim_detector.msg import RimArray

import rim_detector
from rim_detector.nodes import processes
from rim_detector.nodes.base import LATCHED, QUEUE_DEPTH
from rim_detector.nodes.isolation import isolated

PATIENCE = 120  # s; generous, since a node may have to compile on a busy machine


@functools.cache
def join_isolated_domain():
    """From here on, this process and its children talk to no one else."""
    os.environ.update(isolated())
    # The nodes run the code under test, and share its compiled kernels.
    source = str(Path(rim_detector.__file__).parents[1])
    os.environ["PYTHONPATH"] = os.pathsep.join((source, os.environ.get("PYTHONPATH", "")))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    return rclpy.create_node("keeper")  # with no node left, DDS would leave and rejoin


class Graph:
    """One robot's namespace. `node` is the probe, which spins only inside `until` and `call`."""

    def __init__(self, folder, namespace=None):
        join_isolated_domain()
        self.folder = Path(folder)
        self.namespace = namespace or f"/test_{secrets.token_hex(4)}"
        self.node = rclpy.create_node(f"probe_{secrets.token_hex(4)}", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.running = {}
        self._diagnostics = {}
        self._closing = threading.Event()
        self._threads = []
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 100)
        self.regions = self.listen(RimArray, "rim/regions", LATCHED)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        for thread in self._threads:
            thread.join()
        processes.stop(*self.running.values())
        self._executor.shutdown()
        self.node.destroy_node()

    def start(self, executable, parameters=(), *arguments, **environment):
        with (self.folder / f"{executable}.log").open("a") as log:
            self.running[executable] = processes.start(
                executable,
                self.namespace,
                dict(parameters),
                *arguments,
                env={**os.environ, "ROS_HOME": str(self.folder), **environment},
                stdout=log,
                stderr=log,
            )
        return self.running[executable]

    def end(self, executable, how=signal.SIGINT):
        """Signal a node, and return its exit status."""
        process = self.running.pop(executable)
        process.send_signal(how)
        status = process.wait(PATIENCE)
        self._diagnostics.pop(self._name(executable), None)
        return status

    def log(self, executable):
        return (self.folder / f"{executable}.log").read_text()

    def state_file(self, name):
        (path,) = self.folder.glob(f"rim_detector/*{self.namespace}/{name}")
        return path

    def listen(self, kind, topic, qos=QUEUE_DEPTH):
        """The list that the topic's messages will be appended to."""
        received = []
        self.node.create_subscription(kind, topic, received.append, qos)
        return received

    def play(self, player, items, start=0.0):
        """Play in the background, and return the thread."""

        def until_closed():
            for item in items:
                if self._closing.is_set():
                    return
                yield item

        thread = threading.Thread(target=player.play, args=(until_closed(), start))
        self._threads.append(thread)
        thread.start()
        return thread

    def until(self, condition, patience=PATIENCE):
        """Spin until `condition` returns something true, and return that."""
        deadline = time.monotonic() + patience
        while not (result := condition()):
            dead = [name for name, process in self.running.items() if process.poll() is not None]
            if dead or time.monotonic() > deadline:
                logs = "\n".join(map(self.log, self.running))
                what = f"{dead} ended" if dead else "timed out"
                raise AssertionError(f"{what}\n{logs}\n{self._diagnostics}")
            self._executor.spin_once(timeout_sec=0.05)
        return result

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end, 2 * seconds + PATIENCE)

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def rims(self, state=None, count=None):
        """Wait for a new RimArray in this state and with this many RIMs."""
        seen = len(self.regions)

        def fitting():
            return [
                message
                for message in self.regions[seen:]
                if state in (None, message.state) and count in (None, len(message.rims))
            ]

        return self.until(fitting)[-1]

    def diagnostic(self, executable, saying=""):
        """Wait until the node's diagnostic message holds this text."""

        def fitting():
            entry = self._diagnostics.get(self._name(executable))
            return entry if entry and saying in entry.message else None

        return self.until(fitting)

    def details(self, executable):
        """The key-value pairs of the node's latest diagnostic."""
        entry = self._diagnostics.get(self._name(executable))
        return {pair.key: pair.value for pair in entry.values} if entry else {}

    def _name(self, executable):
        return f"rim_detector: {self.namespace}/{executable}"

    def _note(self, message):
        ours = (entry for entry in message.status if entry.hardware_id == self.namespace)
        self._diagnostics.update({entry.name: entry for entry in ours})
