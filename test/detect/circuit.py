"""Observations of a robot that drives a figure of eight, with faults that the test picks."""

from dataclasses import replace

import numpy as np

from rim_detector.detect.rim import Stage
from rim_detector.observations import Observations, Schema

LAP = 60.0  # s
RATE = 10
SCHEMA = Schema(
    features=("time", "x", "y", "yaw", "cmd_vx", "cmd_wz", "ray_0"),
    residuals=("vx", "wz"),
    units=("m/s", "rad/s"),
    angles=("yaw",),
    frame_id="map",
    map_id="floor 1",
)


def patch(c, x=5.0):
    return np.hypot(c["x"] - x, c["y"]) < 2


def elsewhere(c):
    return np.zeros(len(c["time"]), bool)


def drive(start, end, fault=patch, slowdown=0.1, seed=0, north=0.0, sd=0.01, **schema):
    time = np.arange(start * RATE, end * RATE) / RATE
    rng, phase, n = np.random.default_rng([seed, int(start)]), 2 * np.pi * time / LAP, len(time)
    context = {
        "time": time,
        "x": -5 * np.cos(phase),
        "y": 2.5 * np.sin(2 * phase) + north,
        "yaw": np.arctan2(np.cos(2 * phase), np.sin(phase)),
        "cmd_vx": 0.5 + 0.1 * np.sin(time / 1.7),
        "cmd_wz": 0.4 * np.sin(time / 1.3),
        "ray_0": 3 + np.sin(3 * phase) + np.cos(time / 7),
    }
    predicted = np.column_stack([context["cmd_vx"], context["cmd_wz"]])
    residual = rng.normal(0, sd, (n, 2))
    residual[:, 0] -= slowdown * predicted[:, 0] * fault(context)
    return Observations(
        replace(SCHEMA, **schema),
        time,
        np.column_stack(list(context.values())),
        residual,
        predicted,
        np.tile(0.01**2 * np.eye(2), (n, 1, 1)),
        np.ones((n, 2), bool),
    )


def confirmed(detector):
    return [rim for rim in detector.findings() if rim.stage is Stage.CONFIRMED]


def overlap(rim, rows, fault):
    """The F1 of a RIM against a fault."""
    truth = fault(dict(zip(rows.schema.features, rows.context.T, strict=True)))
    found = rim.region.contains(rows.context, rows.schema.features)
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())
