"""The launch files under the real `ros2 launch`, wherever that is installed."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest
from rcl_interfaces.srv import GetParameters
from rim_detector.msg import RimArray

from rim_detector.nodes.base import LATCHED
from rim_detector.sim.bag import START, write_bag
from rim_detector.sim.office import Scenario, simulate
from scenarios.live_robot import PAPER_TOPICS

pytest.importorskip("launch_ros", reason="the ROS wheels have no launch")


@contextmanager
def launched(graph, name, deaths=0, **arguments):
    """Runs a launch file in the graph's own isolated domain, and ends it as Ctrl-C would."""
    arguments = {"namespace": graph.namespace, **arguments}
    arguments = [f"{key}:={value}" for key, value in arguments.items()]
    with (graph.folder / "launch.log").open("w") as log:
        process = subprocess.Popen(
            ["ros2", "launch", "rim_detector", name, *arguments],
            env={**os.environ, "ROS_HOME": str(graph.folder)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGINT)
        process.wait(30)
    assert "Traceback" not in graph.log("launch")
    assert graph.log("launch").count("process has died") == deaths


def test_beside_a_robot_arguments_override_the_parameter_file(graph):
    params = graph.folder / "params.yaml"
    params.write_text("/**:\n  ros__parameters:\n    live: {cpu_budget: 0.5, persist: false}\n")
    with launched(graph, "rim_detector.launch.py", params_file=params, cpu_budget=0.25):
        graph.until(lambda: graph.regions and "no odometry" in graph.regions[-1].reason)
        names = ["live.cpu_budget", "live.persist"]
        budget, persist = graph.call(
            GetParameters, "detector_node/get_parameters", names=names
        ).values
        assert (budget.double_value, persist.bool_value) == (0.25, False)


def started(graph, node):
    return re.findall(rf"\[{node}-\d\]: process started with pid \[(\d+)", graph.log("launch"))


def test_a_killed_node_comes_back_but_one_that_cannot_start_does_not(graph):
    with launched(graph, "rim_detector.launch.py", deaths=2, model="absent.yaml"):
        graph.until(lambda: graph.regions and "process has died" in graph.log("launch"))
        os.kill(int(started(graph, "detector_node")[0]), signal.SIGKILL)
        graph.until(lambda: len(started(graph, "detector_node")) == 2)
        graph.spin(0.5)
        graph.rims()
    assert len(started(graph, "context_node")) == 1


def test_the_demo_finds_the_corridor(graph):
    with launched(graph, "demo.launch.py", isolate=False, rate=25):
        graph.until(
            lambda: any(rim.features == ["x", "y"] for m in graph.regions for rim in m.rims)
        )
    assert not list(graph.folder.glob("rim_detector"))


def test_the_demo_leaves_the_domain_that_it_was_started_in(graph):
    with launched(graph, "demo.launch.py"):
        graph.until(lambda: "calibrating" in graph.log("launch"))
        assert not graph.node.count_publishers("sim/cmd_vel")
    assert "export RMW_IMPLEMENTATION" in graph.log("launch")


def test_a_bag_is_replayed_in_sim_time(graph):
    pytest.importorskip("rosbag2_py")
    bag = graph.folder / "bag"
    write_bag(bag, simulate(Scenario(duration=20)), "sqlite3", PAPER_TOPICS)
    regions = graph.listen(RimArray, "/rim/regions", LATCHED)
    with launched(graph, "replay.launch.py", isolate=False, bag=bag, namespace="/"):
        graph.until(lambda: regions and regions[-1].state == "calibrating")
        assert regions[-1].header.stamp.sec - START <= 20
