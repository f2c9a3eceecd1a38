"""Findings made to order."""

import numpy as np

from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.region import Region


def region(features=("x", "y"), center=(2, 1), shape=((1, 0), (0, 0.25)), open_side=None):
    return Region(
        tuple(features),
        np.array(center, float),
        np.array(shape, float).reshape(len(features), len(features)),
        np.array(open_side or [0] * len(features), int),
        np.array([name == "yaw" for name in features], bool),
    )


def finding(where=None, offset=(0, 0), gain=((-0.1, 0), (0, 0)), **fields):
    defaults = {
        "id": 1,
        "stage": Stage.CONFIRMED,
        "region": where or region(),
        "frame_id": "map",
        "residuals": ("vx", "wz"),
        "offset": np.array(offset, float),
        "gain": np.array(gain, float),
        "shift": np.array([-0.05, 0.0]),
        "shift_sd": np.array([0.002, 0.004]),
        "anomaly": 80.0,
        "p_value": 1e-9,
        "support": 200,
        "description": "10% slower than commanded within 1 m of (2.0, 1.0); 3 of 3 passes",
        "rivals": (),
        "passes": (),
        "spots": np.zeros((0, 2)),
    }
    return Rim(**{**defaults, **fields})


def sized(kind, size, where=None, **fields):
    """A RIM of a kind that leaves the mean alone."""
    zeros = {"gain": np.zeros((2, 2)), "shift": np.zeros(2), "shift_sd": np.zeros(2)}
    return finding(where, kind=Kind(kind), size=size, **{**zeros, **fields})
