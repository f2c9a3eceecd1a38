"""Compiles the search before a robot's data needs it."""

from __future__ import annotations

import numpy as np

from rim_detector.detect.detector import Detector
from rim_detector.detect.places import enclosing
from rim_detector.observations import Observations, Schema


def warm_up() -> None:
    """Find a made-up RIM, which takes every kernel that a real one would."""
    rng, n = np.random.default_rng(0), 100
    context, residual = rng.uniform(-2, 2, (n, 4)), rng.normal(size=(n, 2))
    residual[np.hypot(context[:, 0], context[:, 1]) < 1.2] += 5
    schema = Schema(("a", "b", "c", "d"), ("e", "f"), angles=("c",))
    covariance, valid = np.tile(np.eye(2), (n, 1, 1)), np.ones((n, 2), bool)
    enclosing(context[:, :2].copy())  # only places on a path take it
    predicted = rng.normal(size=(n, 2))
    Detector().add(
        Observations(schema, np.zeros(n), context, residual, predicted, covariance, valid)
    )
