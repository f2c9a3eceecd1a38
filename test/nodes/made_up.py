"""Observations that need no robot."""

import numpy as np

from rim_detector.nodes.source import ObservationPublisher
from rim_detector.observations import Observations, Schema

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
