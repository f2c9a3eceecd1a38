"""Made-up replays, for pages whose content is known."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from planning.findings import finding, region, sized

from rim_detector.fault import Diagnosis
from rim_detector.observations import Observations, Schema, State, Status
from rim_detector.offline.spans import spans
from rim_detector.region import Region, category_code
from rim_detector.settings import Settings

HOSTILE = '</style></svg><script>alert(1)</script><img src="x">&amp;$^$' + "long" * 20
SCHEMA = Schema(
    ("x", "y", "yaw", "cmd_wz", "time", HOSTILE), ("vx", "wz"), ("m/s", "rad/s"), frame_id="map"
)
CORRIDOR = finding(region(center=(4, 0), shape=[[1, 0.5], [0.5, 1]]), confirmed_at=31.0)
LEFT_TURNS = finding(region(["cmd_wz"], [1], [1], [1]), id=2, description="when turning left")
STALLS = sized("events", {"stall": 1.0}, CORRIDOR.region, id=2, confirmed_at=31.0)
SWINGS = sized("spread", {"wz": 5.0}, CORRIDOR.region, id=3, confirmed_at=31.0)
LATE = sized("delay", {"vx": 0.6}, region(center=(0, 4), shape=4 * np.eye(2)), id=4)
ON_CARPET = finding(Region.among("floor", [HOSTILE]), id=5)


def laps(minutes, schema=SCHEMA, start=0):
    """A lap of a circle each minute, 0.05 m/s slow in CORRIDOR."""
    for minute in range(start, start + minutes):
        rng = np.random.default_rng(minute)
        time = 60 * minute + np.arange(1200) / 20
        angle = 2 * np.pi * time / 60 - np.pi
        pose = 4 * np.cos(angle), 4 * np.sin(angle), angle % 6.28 - 3.14
        context = np.column_stack([*pose, np.sin(5 * angle), time, time % 7])
        residual = rng.normal(0, 0.01, (1200, 2))
        residual[CORRIDOR.region.contains(context, schema.features), 0] -= 0.05
        covariance = np.tile(1e-4 * np.eye(2), (1200, 1, 1))
        yield Observations(schema, time, context, residual, 0 * residual, covariance, residual < 9)


def troubled_laps(minutes):
    """Those laps, with the troubles of STALLS, SWINGS, LATE and ON_CARPET as well."""
    features, floors = (*SCHEMA.features, "floor"), ("tile", HOSTILE)
    schema = replace(SCHEMA, features=features, events=("stall",), categories={"floor": floors})
    for batch in laps(minutes):
        time, carpet = batch.time, batch.context[:, 1] < -3
        floor = np.array([*map(category_code, floors)])[carpet.astype(int)]
        context, residual = np.column_stack([batch.context, floor]), batch.residual
        residual[SWINGS.inside(context, features), 1] *= 5
        residual[carpet, 0] -= 0.03
        residual[:, 0] += LATE.inside(context, features) * (np.sin(time - 0.6) - np.sin(time)) / 5
        predicted = np.column_stack([0.5 + np.sin(time) / 5, 0 * time])
        stalled = (np.abs(time % 60 - 30) < 1)[:, None].astype(float)
        yield replace(batch, schema=schema, context=context, predicted=predicted, events=stalled)


def made_up(findings=(), state=State.WATCHING, batches=None, name="run.mcap", **fields):
    batches = list(laps(3)) if batches is None else batches
    defaults = {
        "bag": Path(name),
        "duration": 60.0 * len(batches),
        "status": Status(state, "odometry only echoes the command"),
        "diagnosis": Diagnosis(),
        "model": SimpleNamespace(describe=lambda: ["Yaw rate reaches 0.88 of the command."]),
        "self_calibrated": False,
        "topics": {"odometry": "/odom"},
        "findings": list(findings),
        "spans": spans(batches, findings),
        "settings": Settings(),
        "batches": lambda: iter(batches),
    }
    return SimpleNamespace(**{**defaults, **fields})


def dotted(ax, *colours):
    """The points that have a dot or a cross of these colours."""
    lines = [line.get_xydata() for line in ax.lines if line.get_color() in colours]
    points = np.vstack([np.zeros((0, 2)), *lines])
    return points[np.isfinite(points).all(axis=1)]


def in_walls(ax, points):
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    i, j = (image.get_transform() - ax.transData).inverted().transform(points).T
    rows, columns = image.get_array().shape
    cells = (j - bottom) / (top - bottom) * rows, (i - left) / (right - left) * columns
    return image.get_array()[tuple(np.floor(cells).astype(int))] > 0
