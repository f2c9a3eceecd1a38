"""Observations and findings that need no robot."""

import numpy as np

from rim_detector.nodes.source import ObservationPublisher
from rim_detector.observations import Observations, Schema
from rim_detector.region import Region
from rim_detector.track.finding import Finding, Stage

FIELD = Schema(("x", "y", "wind"), ("miss",), frame_id="map", map_id="field")
BUMP = (3.0, 6.0)
UNTHROTTLED = {"live.cpu_budget": 1}


def shots(count, start=0.0, seed=0, shift=-0.5):
    """Shots from anywhere on a 10 m field. Those within 2 m of `BUMP` fall short."""
    rng = np.random.default_rng(seed)
    context = rng.uniform(0, 10, (count, 3))
    residual = rng.normal(0, 0.1, (count, 1))
    residual[np.hypot(*(context[:, :2] - BUMP).T) < 2] += shift
    covariance, valid = np.full((count, 1, 1), 0.01), np.ones((count, 1), bool)
    time = start + np.arange(count) * 0.05
    return Observations(FIELD, time, context, residual, np.zeros((count, 1)), covariance, valid)


def play_golf(graph, rounds=8):
    source = ObservationPublisher(graph.node)
    for seed in range(rounds):
        source.publish(shots(100, start=5 * seed, seed=seed))
    return source


def finding(features, center, shape, open_side=None, id=1, spots=(), stage=Stage.CONFIRMED):
    region = Region(
        features,
        np.array(center, float),
        np.array(shape, float),
        np.array(open_side or [0] * len(features)),
        np.array([name == "yaw" for name in features]),
    )
    return Finding(
        id=id,
        stage=stage,
        region=region,
        frame_id="map",
        residuals=("vx", "wz"),
        offset=np.array([0.0, 0.01]),
        gain=np.array([[-0.1, 0.0], [0.2, 0.0]]),
        shift=np.array([-0.05, 0.11]),
        shift_sd=np.array([0.002, 0.004]),
        anomaly=80.0,
        p_value=1e-9,
        support=400,
        description="10% slower than commanded",
        rivals=(("ray_3", "ray_9"), ("time",)),
        passes=(),
        spots=np.array(spots, float).reshape(-1, 2),
    )
