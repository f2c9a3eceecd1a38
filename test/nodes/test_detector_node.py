"""The worker in its own process, fed by a source other than the context node."""

import signal
from itertools import pairwise

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from nav_msgs.msg import OccupancyGrid
from nodes.made_up import BUMP, UNTHROTTLED, play_golf, shots
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.time import Time
from rim_detector.msg import MembershipStamped
from rim_detector.srv import DismissRim, QueryRims
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from rim_detector.nodes.base import LATCHED
from rim_detector.nodes.client import RimClient
from rim_detector.nodes.source import ObservationPublisher
from rim_detector.observations import State, Status
from scenarios.graph import Graph


def set_parameter(graph, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    return graph.call(SetParameters, "detector_node/set_parameters", parameters=parameters).results[
        0
    ]


def test_a_days_work_with_thresholds_plots_reports_and_a_restart(graph):
    graph.start("detector_node", {**UNTHROTTLED, "detect.min_shift_other": 5})
    residuals = graph.listen(DiagnosticArray, "rim/residuals")
    graph.until(lambda: "waiting: nothing yet" in graph.log("detector_node"))
    source = play_golf(graph, rounds=4)
    assert not graph.rims("watching").rims
    for name, value, words in [
        ("detect.min_shift", 7.0, "from 0 to 1"),
        ("detect.min_shift", "much", "a number"),
        ("detect.seed", 1, "read-only"),
        ("behavior.margin", 3.0, "set it on behavior_node"),
        ("use_sim_time", True, "cannot change"),
    ]:
        result = set_parameter(graph, name, value)
        assert not result.successful and words in result.reason
    assert set_parameter(graph, "detect.min_shift_other", 0).successful
    for seed in range(4, 8):
        source.publish(last := shots(100, start=5 * seed, seed=seed))
    (rim,) = graph.rims(count=1).rims

    graph.until(
        lambda: residuals and Time.from_msg(residuals[-1].header.stamp).nanoseconds > 39.9e9
    )
    (entry,) = residuals[-1].status
    assert (entry.name, entry.values[0].key) == ("miss", "residual")
    np.testing.assert_allclose(float(entry.values[0].value), last.residual[-1, 0], rtol=1e-6)
    answer = graph.call(Trigger, "rim/write_report")
    assert answer.message == str(graph.state_file("report.html"))
    assert "wrong in 1 region" in graph.state_file("report.html").read_text()

    assert graph.end("detector_node") == 0
    with Graph(graph.folder, graph.namespace) as restarted:  # with no source yet
        restarted.start("detector_node")
        restarted.diagnostic("detector_node", "nothing yet")
        assert restarted.call(DismissRim, "rim/dismiss", id=rim.id).success
        assert '"dismissed": true' in restarted.state_file("rims.yaml").read_text()
        assert f"RIM {rim.id} is dismissed: " in restarted.log("detector_node")


def test_a_late_worker_catches_up_and_serves_planners(graph):
    source = play_golf(graph)
    graph.start("detector_node", {**UNTHROTTLED, "masks.keepout": True, "masks.speed": True})
    (rim,) = graph.rims("watching", count=1).rims
    assert (rim.features, rim.stage, rim.frame_id) == (["x", "y"], "confirmed", "map")
    np.testing.assert_allclose(rim.center, BUMP, atol=0.4)

    client = RimClient(graph.node)
    graph.until(lambda: client.rims.state is State.WATCHING)
    assert client.rims.query({"x": 3, "y": 6}).inside == (rim.id,)
    answer = graph.call(QueryRims, "rim/query", features=["x", "y"], context=[3.0, 6.0, 9.0, 1.0])
    assert [list(one.inside) for one in answer.memberships] == [[rim.id], []]

    inside = graph.listen(MembershipStamped, "rim/inside")
    graph.until(lambda: inside and inside[-1].membership.may_apply)  # the source has gone idle
    here = shots(1, start=41)
    here.context[0, :2], here.valid[0] = BUMP, False
    source.publish(here)
    graph.until(lambda: any(list(one.membership.inside) == [rim.id] for one in inside))

    graph.diagnostic("detector_node", "no masks until a map arrives")
    field = OccupancyGrid(data=[0] * 20 * 24)
    field.header.frame_id = "map"
    field.info.resolution, field.info.width, field.info.height = 0.5, 20, 24
    graph.node.create_publisher(OccupancyGrid, "map", LATCHED).publish(field)
    keepout = graph.listen(OccupancyGrid, "rim/keepout_mask", LATCHED)
    speed = graph.listen(OccupancyGrid, "rim/speed_mask", LATCHED)
    markers = graph.listen(MarkerArray, "rim/markers", LATCHED)
    graph.until(lambda: keepout and speed and markers)
    assert keepout[-1].info == speed[-1].info == field.info
    assert np.reshape(keepout[-1].data, (24, 20))[[12, 2], [6, 18]].tolist() == [90, -1]
    assert np.reshape(speed[-1].data, (24, 20))[[12, 2], [6, 18]].tolist() == [50, 0]
    assert [marker.ns for marker in markers[-1].markers[1:]] == ["regions", "labels"]
    graph.rims()
    graph.rims()
    assert all(earlier.data != later.data for earlier, later in pairwise(keepout))

    assert set_parameter(graph, "masks.keepout_cost", 70).successful
    graph.until(lambda: max(keepout[-1].data) == 70)

    assert graph.call(DismissRim, "rim/dismiss", id=rim.id + 99).message.startswith("there is no")
    assert graph.call(DismissRim, "rim/dismiss", id=rim.id).success
    graph.rims(count=0)
    graph.until(lambda: max(keepout[-1].data) == -1 and len(markers[-1].markers) == 1)
    assert graph.end("detector_node") == 0
    assert "Traceback" not in graph.log("detector_node")


def test_it_never_looks_healthy_when_it_cannot_see(graph):
    local = graph.listen(DiagnosticArray, "diagnostics")  # as an aggregator in the namespace does
    graph.start("detector_node", {"live.timeout": 1.5})
    assert graph.until(lambda: local)[0].status[0].name == graph.diagnostic("detector_node").name
    assert "nothing yet" in graph.rims("waiting").reason
    with Graph(graph.folder, graph.namespace) as robot:
        source = ObservationPublisher(robot.node)
        source.publish(shots(200, shift=0))
        for state, level in (
            (State.WATCHING, DiagnosticStatus.OK),
            (State.BLIND, DiagnosticStatus.ERROR),
            (State.CALIBRATING, DiagnosticStatus.WARN),
            (State.WATCHING, DiagnosticStatus.OK),
        ):
            source.status = Status(state, "as told")
            assert not robot.rims(state.value).rims
            assert robot.diagnostic("detector_node", f"{state.value}:").level == level
    graph.until(lambda: "nothing on rim/observations for" in graph.regions[-1].reason)
    assert graph.regions[-1].state == "waiting"
    graph.until(lambda: "waiting: nothing on rim/observations" in graph.log("detector_node"))


def test_rims_outlive_a_kill_and_stay_with_their_robot(graph):
    play_golf(graph)
    graph.start("detector_node", UNTHROTTLED)
    (rim,) = graph.rims(count=1).rims
    graph.end("detector_node", signal.SIGKILL)

    with Graph(graph.folder) as other, Graph(graph.folder, graph.namespace) as restarted:
        other.start("detector_node")
        ObservationPublisher(other.node).publish(shots(100, shift=0))
        assert not other.rims("watching").rims

        # The first source has stopped spinning, so the RIM can only come from the file.
        restarted.start("detector_node")
        ObservationPublisher(restarted.node).publish(shots(1, start=100))
        (restored,) = restarted.rims(count=1).rims
        assert (restored.id, restored.features) == (rim.id, rim.features)

        restarted.until(lambda: restarted.call(Trigger, "rim/reset").success)
        restarted.rims(count=0)
        assert "center" not in restarted.state_file("rims.yaml").read_text()


def test_a_reset_outlives_a_restart(graph):
    source = play_golf(graph)
    graph.start("detector_node", UNTHROTTLED)
    graph.rims(count=1)
    graph.until(lambda: graph.call(Trigger, "rim/reset").success)
    graph.end("detector_node", signal.SIGKILL)

    source.publish(shots(100, start=50, shift=0))
    graph.start("detector_node", UNTHROTTLED)
    graph.until(lambda: graph.details("detector_node").get("rows received") == "100")
    assert not graph.rims("watching").rims


def test_a_short_cpu_budget_skips_searches_and_says_so(graph):
    play_golf(graph, rounds=100)
    graph.start("detector_node", {"live.cpu_budget": 0.001})
    assert graph.diagnostic("detector_node", "live.cpu_budget").level == DiagnosticStatus.WARN
    graph.until(lambda: int(graph.details("detector_node").get("skipped searches", 0)))
    assert graph.details("detector_node")["rows received"] == "10000"
