"""A RIM in one sentence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime, timezone

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.region import Region
from rim_detector.track.extent import Extent, bounds
from rim_detector.track.finding import PLACE, Pass
from rim_detector.track.scene import OWN, Scene

_MAX_EFFECTS = 2
# For a residual in proportion to its own prediction: the words for less, and for more.
_GAIN_WORDS = {
    "vx": ("{} slower than commanded", "{} faster than commanded"),
    "vy": ("{} slower sideways than commanded", "{} faster sideways than commanded"),
    "wz": ("under-turns by {}", "over-turns by {}"),
    "loc_vx": (
        "covers {} less ground than its wheels report",
        "covers {} more ground than its wheels report",
    ),
    "loc_wz": (
        "turns {} less on the map than its wheels report",
        "turns {} more on the map than its wheels report",
    ),
    "gyro_wz": ("turns {} less than its wheels report", "turns {} more than its wheels report"),
}
_OFFSET_WORDS = {
    "vy": ("slides right by {}", "slides left by {}"),
    "wz": ("veers right by {}", "veers left by {}"),
    "loc_wz": ("veers right of its odometry by {}", "veers left of its odometry by {}"),
    "gyro_wz": ("veers right of its wheels by {}", "veers left of its wheels by {}"),
}
_SIGN_WORDS = {
    "cmd_vx": ("reversing", "driving forward"),
    "cmd_vy": ("moving right", "moving left"),
    "cmd_wz": ("turning right", "turning left"),
}


def describe(
    scene: Scene,
    extent: Extent,
    beta: Floats,
    rows: Bools,
    passes: Sequence[Pass],
    rivals: Sequence[tuple[str, ...]],
) -> str:
    parts = [f"{_effects(scene, beta, rows)} {where(extent.published)}"]
    if scene.motion and extent.region.features and passes:
        shown = sum(one.strength >= 0.5 for one in passes)
        parts.append(f"{shown} of {len(passes)} {'pass' if len(passes) == 1 else 'passes'}")
    if rivals:
        named = ("time",) if ("time",) in rivals else rivals[0]
        parts.append(f"{'place' if named == PLACE else ' with '.join(named)} explains it as well")
    return "; ".join(parts)


def _effects(scene: Scene, beta: Floats, rows: Bools) -> str:
    """The terms of the shift that matter most, in the order of the residuals."""
    schema, contribution = scene.schema, scene.terms[rows] * beta
    size = np.abs(contribution).mean(axis=0)
    allowed = scene.tolerance[rows].mean(axis=0)[:, None]
    ranking = size * np.sqrt(scene.blocks.weight[rows].mean(axis=0))[:, None]
    matters = (size > allowed) | (ranking == ranking.max())
    # Wheels, gyro and map often repeat what the odometry says, so the plainest view speaks.
    view = np.array([_view(name) for name in schema.residuals])
    ranking *= (view == view[matters.any(axis=1)].min())[:, None] & (matters | (size > allowed / 2))
    order = np.argsort(-ranking, axis=None)[:_MAX_EFFECTS]
    phrases = []
    for flat in sorted(flat for flat in order if flat == order[0] or ranking.flat[flat] > 0):
        axis, term = divmod(flat, beta.shape[1])
        name = schema.residuals[axis]
        if term == OWN:
            value, table = beta[axis, OWN], _GAIN_WORDS
            amount = f"{abs(value):.0%}" if abs(value) >= 0.0195 else f"{abs(value):.1%}"
        else:
            value, table = contribution[:, axis, term].mean(), _OFFSET_WORDS
            amount = f"{abs(value):.2g} {schema.units[axis] if schema.units else ''}".strip()
        if name in table:
            phrases.append(table[name][int(value > 0)].format(amount))
        else:
            phrases.append(f"{name} is {amount} {'above' if value > 0 else 'below'} the model")
    return " and ".join(phrases)


def _view(residual: str) -> int:
    source = residual.partition("_")[0]
    return 3 if source == "wheel" else 2 if residual == "loc_wz" else int(source in ("gyro", "loc"))


def where(region: Region) -> str:
    phrases, first = [], 0
    if region.features[:2] == PLACE and not region.open_side[:2].any():
        radius = math.sqrt(np.linalg.eigvalsh(region.shape[:2, :2])[-1])
        x, y = np.round(region.center[:2], 1) + 0.0  # no "-0.0"
        phrases, first = [f"within {float(f'{radius:.2g}'):g} m of ({x:.1f}, {y:.1f})"], 2
    conditions = [_condition(region, column) for column in range(first, len(region.features))]
    if conditions:
        phrases.append("when " + " and ".join(conditions))
    return " ".join(phrases) or "everywhere"


def _condition(region: Region, column: int) -> str:
    name, (low, high) = region.features[column], bounds(region, column)
    if name in _SIGN_WORDS and region.open_side[column] and 0 in (low, high):
        return _SIGN_WORDS[name][int(low == 0)]
    if region.angular[column]:
        middle, half = math.degrees((low + high) / 2), math.degrees((high - low) / 2)
        return f"{name} is within {half:.0f}° of {middle:.0f}°"
    start, end = (_time(value) if name == "time" else f"{value:.4g}" for value in (low, high))
    if math.isinf(high):
        return f"{name} is {'after' if name == 'time' else 'above'} {start}"
    if math.isinf(low):
        return f"{name} is {'before' if name == 'time' else 'below'} {end}"
    return f"{name} is between {start} and {end}"


def _time(seconds: float) -> str:
    """Seconds into a bag or a simulation, or else the date that a live clock means."""
    if not 1e9 < seconds < 1e10:
        return f"{seconds:.0f} s"
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
