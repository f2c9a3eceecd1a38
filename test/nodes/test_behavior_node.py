"""The behavior monitor in its own process."""

import math

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rim_detector.msg import Behavior

from rim_detector.behavior.watch import ObservationMonitor
from rim_detector.model.calibration import calibrate
from rim_detector.nodes.base import LATCHED
from rim_detector.nodes.source import ObservationPublisher
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Scenario, simulate
from scenarios.behavior_runs import SETTINGS, learned


def test_it_publishes_the_scores_and_the_alarm(graph, tmp_path):
    model = learned(seed=1)
    model.save(tmp_path / "behavior.yaml")
    run = simulate(Scenario(120, seed=2, faults=[Fault("oscillation", start=60)]))
    rows = observations(run, calibrate([run.motion_log()]), features=7)
    received = graph.listen(Behavior, "rim/behavior", LATCHED)
    graph.start("behavior_node", {"behavior.model": str(tmp_path / "behavior.yaml")})
    first = graph.until(lambda: received and received[0])
    assert first.state == "waiting" and math.isnan(first.score)

    source, watch = ObservationPublisher(graph.node), ObservationMonitor(model, SETTINGS.margin)
    for half, saying, level in (
        (rows[:1200], "behaving as usual", DiagnosticStatus.OK),
        (rows[1200:], "unusual behavior: wz_jerk", DiagnosticStatus.WARN),
    ):
        source.publish(half)
        watch.add(half)
        assert graph.diagnostic("behavior_node", saying).level == level
        graph.until(lambda: received[-1].time == watch.latest.time[-1])
        assert received[-1].score == pytest.approx(watch.latest.score[-1], rel=1e-3)
        assert received[-1].alarm == (level == DiagnosticStatus.WARN)
    assert dict(zip(received[-1].features, received[-1].shares, strict=True))["wz_jerk"] > 0.5
    assert graph.end("behavior_node") == 0


def test_it_says_that_it_needs_a_model(graph):
    assert graph.start("behavior_node").wait(60) == 1
    assert "set behavior.model" in graph.log("behavior_node")
