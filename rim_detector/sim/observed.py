"""A run as the observations that `observe` would make of its messages, but far faster."""

from __future__ import annotations

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from rim_detector.arrays import Floats, Ints, wrap
from rim_detector.model.nominal import NominalModel
from rim_detector.model.predictor import Predictor
from rim_detector.observations import Observations
from rim_detector.observe.context import BASIC, feature_names, schema_of
from rim_detector.observe.depth import depth_features, read_depth
from rim_detector.observe.localisation import Frame
from rim_detector.observe.path import Plan, along
from rim_detector.observe.scan import read_scan, scan_features
from rim_detector.settings import Settings
from rim_detector.sim import ranging
from rim_detector.sim.run import PLAN_STRIDE, Run, ticks_between

_BATCH_ROWS = 2000
_WITHOUT_RAYS = 15  # features


def observations(run: Run, model: NominalModel, features: int = 100) -> Observations:
    """The whole run, with the paper's context of 7, 15, 30 or 100 features."""
    return Observations.concatenate(list(batches(run, model, features)))


def batches(run: Run, model: NominalModel, features: int = 100) -> Iterator[Observations]:
    """The same in pieces, for runs whose context would crowd the memory."""
    rays = max(features - _WITHOUT_RAYS, 0)
    names = feature_names(Settings().updated({"observe.rays": rays}))[:features]
    schema = schema_of(names, model, Frame("map", map_id="office"))
    prediction = Predictor(model).step(run.motion_log(channels=True))
    rng = np.random.default_rng([run.scenario.seed, 2])
    for start in range(0, len(run.time), _BATCH_ROWS):
        rows = np.arange(start, min(start + _BATCH_ROWS, len(run.time)))
        time, pose = run.time[rows], run.trace.localised[rows]
        columns = [time, pose[:, :2], wrap(pose[:, 2]), prediction.command[rows]]
        if features > len(BASIC):
            readings, latest = _held(run, "battery", rows)
            columns += [run.battery_voltage[readings][latest], _path(run, rows)]
            readings, latest = _held(run, "depth", rows)
            columns.append(_depth(run.trace.pose[readings], rng)[latest])
        if rays:
            readings, latest = _held(run, "scan", rows)
            columns.append(_rays(run.trace.pose[readings], rays, rng)[latest])
        yield Observations(
            schema,
            time,
            np.column_stack(columns)[:, :features],
            prediction.residual[rows],
            prediction.predicted[rows],
            prediction.variance[rows, :, None] * np.eye(len(model.residuals)),
            prediction.valid[rows],
            prediction.stall[rows, None],
        )


def _held(run: Run, sensor: str, rows: Ints) -> tuple[Ints, Ints]:
    """The rows of a sensor's readings, and which of them is the latest at each of `rows`."""
    return np.unique(rows - rows % ticks_between(sensor, run.scenario.rate), return_inverse=True)


def _path(run: Run, rows: Ints) -> Floats:
    features = np.full((len(rows), 3), np.nan)
    x, y, yaw = run.trace.localised[rows].T
    poses = np.column_stack([x + 1j * y, np.exp(1j * yaw)])
    latest = np.searchsorted([row for row, _ in run.plans], rows, side="right") - 1
    for index in np.unique(latest[latest >= 0]):
        points = run.plans[index][1][::PLAN_STRIDE] @ [1, 1j]
        if len(points) > 1:
            plan = Plan("map", points, np.abs(np.diff(points)).sum())
            features[latest == index] = along(plan, poses[latest == index])
    return features


def _depth(poses: Floats, rng: np.random.Generator) -> Floats:
    images = ranging.depth_images(poses, rng)
    return depth_features(
        [read_depth(SimpleNamespace(data=image, **ranging.DEPTH_LAYOUT)) for image in images]
    )


def _rays(poses: Floats, bins: int, rng: np.random.Generator) -> Floats:
    scans = ranging.scans(poses, rng)
    return scan_features(
        [read_scan(SimpleNamespace(ranges=scan, **ranging.SCAN_LAYOUT), bins) for scan in scans]
    )
