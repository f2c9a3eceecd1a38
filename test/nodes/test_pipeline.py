"""From a robot's topics to RIMs and markers, across processes."""

from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from visualization_msgs.msg import Marker, MarkerArray

from rim_detector.fault import MULTIPLIERS
from rim_detector.fleet.evidence import read
from rim_detector.nodes.base import LATCHED
from rim_detector.sim.floor import MAIN_CORRIDOR
from rim_detector.sim.office import Scenario
from scenarios import live_trials


def network_sockets(pid):
    """The process's sockets that are bound to a TCP or UDP port."""
    own = {str(link.readlink()) for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path for name in ("tcp*", "udp", "udp6") for path in Path("/proc/net").glob(name)]
    bound = [line.split()[9] for path in tables for line in path.read_text().splitlines()[1:]]
    return own & {f"socket:[{inode}]" for inode in bound}


def test_an_untuned_robot_calibrates_and_finds_its_corridor(graph):
    markers = graph.listen(MarkerArray, "rim/markers", LATCHED)
    parameters = {"use_sim_time": True, "live.cpu_budget": 1, "observe.calibration_duration": 60}
    parameters["live.evidence_size"] = 5
    nodes = [graph.start(name, parameters) for name in live_trials.NODES]
    graph.rims("waiting")
    assert graph.diagnostic("context_node", "no /clock").message.startswith("waiting")
    nodes.append(graph.start("sim_robot", {"use_sim_time": True, "rate": 25, "fault_start": 100}))

    # One pass may be explained in other features too; further ones show that it is the place.
    graph.until(lambda: ["x", "y"] in [rim.features for rim in graph.regions[-1].rims])
    (rim,) = graph.regions[-1].rims
    assert rim.frame_id == "map"
    left, right, bottom, top = MAIN_CORRIDOR
    assert left < rim.center[0] < right and bottom < rim.center[1] < top
    states = list(dict.fromkeys(message.state for message in graph.regions))
    assert states == ["waiting", "calibrating", "watching"]
    graph.until(lambda: Marker.SPHERE in [marker.type for marker in markers[-1].markers])
    assert "latency" in graph.state_file("model.yaml").read_text()

    assert not any(network_sockets(node.pid) for node in nodes)
    commands = [name for name, _ in graph.node.get_topic_names_and_types() if "cmd_vel" in name]
    assert f"{graph.namespace}/cmd_vel" not in commands
    for name in ("sim_robot", *live_trials.NODES):
        assert graph.end(name) == 0
        assert "Traceback" not in graph.log(name)
    kept = read(min(graph.state_file("evidence").iterdir()))
    (segment,) = kept.segments
    assert kept.status.state.value == "watching" and segment.model and segment.site
    assert 60 < segment.blocks.time[0] < segment.blocks.time[-1] <= kept.end


def test_a_bag_played_with_its_clock_gives_the_rims_of_a_replay(graph):
    scores = live_trials.agreement(graph, Scenario(180, seed=3, faults=["corridor"]), speed=25)
    assert list(scores) == [("x", "y")]
    assert scores["x", "y"] >= 0.9


def test_a_kill_of_either_node_loses_no_rim(graph):
    confirmed, lost = live_trials.kills(graph, count=2, seed=0, speed=20)
    assert confirmed and not lost


def test_ten_times_the_usual_rates_are_survived_and_reported(graph):
    load = live_trials.load(graph, seconds=3)
    assert 0 < load.rows < load.sent and load.dropped > 0
    assert "dropped" in load.diagnostic
    assert load.rims == 0


def test_a_standing_fault_is_published_and_outlasts_a_restart_until_accepted(graph):
    parameters = {"use_sim_time": True, "observe.calibration_duration": 30}
    for name in live_trials.NODES:
        graph.start(name, parameters)
    graph.start("sim_robot", {"use_sim_time": True, "rate": 25, "faults": ["wheel_separation"]})
    graph.until(lambda: graph.regions and graph.regions[-1].faults)
    graph.until(graph.state_file("model.yaml").exists)
    graph.end("sim_robot")
    (fault,) = graph.regions[-1].faults
    assert (fault.cause, fault.fix_parameters[0]) == ("wheel_separation", MULTIPLIERS[0])
    assert fault.fix_factors[0] == pytest.approx(1.1, abs=0.03)
    assert graph.diagnostic("detector_node", "the robot turns").level != DiagnosticStatus.OK

    graph.end("context_node")
    assert "Fault (wheel_separation)" in graph.log("context_node")
    graph.start("context_node", parameters)
    graph.until(lambda: graph.diagnostic("context_node", "waiting").message.count("robot turns"))
    graph.end("context_node")
    graph.start("context_node", parameters | {"observe.accepted_faults": ["wheel_separation"]})
    graph.until(lambda: not graph.regions[-1].faults)
    graph.until(lambda: "accepted faults" in graph.details("context_node"))
