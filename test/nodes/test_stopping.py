"""Ctrl-C ends a node at every stage."""

import signal
import subprocess
import sys
from pathlib import Path

STUCK = """
import time
from rim_detector.nodes.base import Program, every, run

class Stuck(Program):
    def __init__(self):
        super().__init__("stuck")
        every(self, 0.1, self.work)

    def work(self):
        print("working", flush=True)
        {work}

run(Stuck)
"""


def start_stuck(work):
    command = [sys.executable, "-c", STUCK.format(work=work)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_while_it_imports(graph):
    node = graph.start("detector_node")
    graph.until(lambda: "numpy" in Path(f"/proc/{node.pid}/maps").read_text())
    assert graph.end("detector_node") in (0, -signal.SIGINT)
    assert "Traceback" not in graph.log("detector_node")


def test_while_it_compiles(graph):
    empty = str(graph.folder / "empty")  # and the installed kernels are for another CPU
    graph.start("detector_node", NUMBA_CACHE_DIR=empty, NUMBA_CPU_NAME="generic")
    graph.rims()
    assert graph.end("detector_node") in (0, -signal.SIGALRM)
    assert "Traceback" not in graph.log("detector_node")


def test_while_a_callback_hangs(graph):
    with start_stuck("time.sleep(60)") as node:
        node.stdout.readline()
        node.send_signal(signal.SIGINT)
        assert node.wait() == -signal.SIGALRM


def test_a_crash_is_told_apart_from_a_wrong_setting(graph):
    with start_stuck("1 / 0") as node:
        assert "ZeroDivisionError" in node.communicate()[1]
        assert node.returncode == 70
