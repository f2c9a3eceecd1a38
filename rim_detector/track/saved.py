"""The file that carries confirmed RIMs over a restart."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from rim_detector import storage
from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.region import Region
from rim_detector.track.extent import Extent
from rim_detector.track.finding import Finding, Pass, Stage
from rim_detector.track.record import Track

_KIND, _VERSION = "rims", 1


def save(path: Path, tracks: Iterable[Track], next_id: int) -> None:
    storage.save(path, _KIND, _VERSION, {"next_id": next_id, "rims": [*map(_plain, tracks)]})


def load(path: Path) -> tuple[list[Track], int]:
    """The saved tracks, and the first id that no RIM has had."""
    content = storage.load(path, _KIND, _VERSION)
    try:
        return [_track(entry) for entry in content["rims"]], int(content["next_id"])
    except KeyError as error:
        raise RimError(f"{path} is damaged: it lacks {error}") from error
    except (TypeError, ValueError, OverflowError, np.linalg.LinAlgError) as error:
        raise RimError(f"{path} is damaged: {error}") from error


def _plain(track: Track) -> dict[str, Any]:
    finding = track.finding
    return {
        "id": finding.id,
        "description": finding.description,
        "dismissed": track.dismissed,
        "frame_id": finding.frame_id,
        "map_id": track.map_id,
        **track.extent.region.content(),
        "residuals": list(finding.residuals),
        "offset": finding.offset.tolist(),
        "gain": finding.gain.tolist(),
        "shift": finding.shift.tolist(),
        "shift_sd": finding.shift_sd.tolist(),
        "anomaly": finding.anomaly,
        "p_value": finding.p_value,
        "support": finding.support,
        "blocks": track.fitted,
        "confirmed_at": finding.confirmed_at,
        "rivals": [list(features) for features in finding.rivals],
        "passes": [[round(value, 2) for value in astuple(one)] for one in finding.passes],
        "spots": finding.spots.round(2).tolist(),
    }


def _track(entry: dict[str, Any]) -> Track:
    def numbers(key: str, *shape: int) -> Floats:
        values = np.array(entry[key], float).reshape(shape)
        if not np.isfinite(values).all():
            raise ValueError(f"{key} is not finite")
        return values

    features, residuals = tuple(map(str, entry["features"])), tuple(map(str, entry["residuals"]))
    m, k = len(features), len(residuals)
    region = Region(
        features,
        numbers("center", m),
        numbers("shape", m, m),
        numbers("open_side", m).astype(int),
        numbers("angular", m).astype(bool),
    )
    np.linalg.cholesky(region.shape)
    finding = Finding(
        id=int(entry["id"]),
        stage=Stage.CONFIRMED,
        region=region,
        frame_id=str(entry["frame_id"]),
        residuals=residuals,
        offset=numbers("offset", k),
        gain=numbers("gain", k, k),
        shift=numbers("shift", k),
        shift_sd=numbers("shift_sd", k),
        anomaly=float(entry["anomaly"]),
        p_value=float(entry["p_value"]),
        support=int(entry["support"]),
        description=str(entry["description"]),
        rivals=tuple(tuple(map(str, rival)) for rival in entry["rivals"]),
        passes=tuple(Pass(*row) for row in numbers("passes", -1, 3).tolist()),
        spots=numbers("spots", -1, 2),
        confirmed_at=float(entry["confirmed_at"]),
    )
    fitted, map_id, dismissed = int(entry["blocks"]), str(entry["map_id"]), bool(entry["dismissed"])
    return Track(finding, Extent(region), fitted, map_id=map_id, dismissed=dismissed)
