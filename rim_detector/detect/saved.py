"""The files that carry confirmed RIMs, and the evidence for further ones, over a restart."""

from __future__ import annotations

import io
import json
import math
import re
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rim_detector import storage
from rim_detector.arrays import Floats
from rim_detector.detect.blocks import Blocks
from rim_detector.detect.declared import with_priors
from rim_detector.detect.extent import ALWAYS, Extent
from rim_detector.detect.lifecycle import log
from rim_detector.detect.memory import Memory
from rim_detector.detect.rim import Kind, Pass, Rim, Stage
from rim_detector.detect.track import Track
from rim_detector.detect.window import ResidualWindow
from rim_detector.errors import RimError
from rim_detector.observations import Schema
from rim_detector.prior import FeaturePrior
from rim_detector.region import Region
from rim_detector.settings.detect import DetectSettings

KIND, _VERSION = "rims", 2
_EVIDENCE = {"format": "rim_detector/evidence", "version": 1}
_SCHEMA = (
    "features",
    "residuals",
    "units",
    "angles",
    "model_id",
    "frame_id",
    "map_id",
    "block",
    "events",
)
_PRIOR = ("place", "lane", "clock", "in_frame")


class Saved(NamedTuple):
    tracks: list[Track]
    next_id: int  # the first that no RIM has had
    time: float  # of the latest block


def save(path: Path, state: Saved) -> None:
    content = {"next_id": state.next_id, "time": state.time, "rims": [*map(_plain, state.tracks)]}
    storage.save(path, KIND, _VERSION, content, large=True)


def load(path: Path) -> Saved:
    content = storage.load(path, KIND, _VERSION, {1: _from_version_1})
    try:
        tracks = [_track(entry) for entry in content["rims"]]
        return Saved(tracks, int(content["next_id"]), float(content["time"]))
    except KeyError as error:
        raise RimError(f"{path} is damaged: it lacks {error}") from error
    except (TypeError, ValueError, OverflowError, np.linalg.LinAlgError) as error:
        raise RimError(f"{path} is damaged: {error}") from error


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """It had only shifts, and kept an episode as a RIM everywhere under its sentence."""
    for entry in content["rims"]:
        entry |= {"absolute": [False] * len(entry["features"]), "spells": ALWAYS, "clock": ""}
        effect, *rest = re.split(" (within|when|everywhere)", entry["description"])
        entry |= {"cause": None, "advice": "", "effect": effect}
        entry |= {"kind": Kind.SHIFT, "size": {}, "coefficients": [], "categories": {}}
        if not entry["features"] and rest[:1] == ["when"]:
            entry["description"] = f"{effect} everywhere"
    return {**content, "time": -math.inf}


def timeless(rim: Rim) -> Rim:
    """An episode that goes on, once the clock has started again."""
    description = f"{rim.effect} everywhere"
    return replace(rim, region=Region.everywhere(), description=description, rivals=())


def evidence_file(path: Path) -> Path:
    return path.with_name(f"{path.stem}.evidence.npz")


def save_evidence(path: Path, memory: Memory, without: Iterable[Extent]) -> None:
    schema, without = memory.schema, list(without)
    arrays: dict[str, Any] = {}
    for name, blocks in {"recent": memory.recent, "cells": memory.cells}.items():
        keep = np.ones(len(blocks), bool)
        for extent in without:
            keep &= ~extent.rows(ResidualWindow(blocks, schema))
        arrays |= {f"{name}_{key}": array for key, array in blocks[keep].arrays().items()}
    header = {
        **_EVIDENCE,
        "schema": {name: getattr(schema, name) for name in _SCHEMA},
        "prior": {name: getattr(schema.prior, name) for name in _PRIOR},
    }
    file = io.BytesIO()
    np.savez(file, header=np.array(json.dumps(header)), **arrays)
    storage.write_atomically(evidence_file(path), file.getvalue())


def remove_evidence(path: Path) -> None:
    try:
        evidence_file(path).unlink(missing_ok=True)
    except OSError as error:
        raise RimError(f"cannot remove {evidence_file(path)}: {error.strerror}") from error


def load_evidence(path: Path, settings: DetectSettings) -> Memory | None:
    if not (file := evidence_file(path)).exists():
        return None
    try:
        with np.load(file, allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            if not header.items() >= _EVIDENCE.items():
                raise ValueError("it is of another format, or from a later release")
            recent, cells = (
                Blocks(*(arrays[f"{name}_{one.name}"] for one in fields(Blocks)))
                for name in ("recent", "cells")
            )
        schema, prior = _with_tuples(header["schema"]), _with_tuples(header["prior"])
        # No running source has this epoch, so positions count only on the same map.
        declared = Schema(**schema, frame_epoch=-1, prior=FeaturePrior(**prior))
        return Memory(with_priors(declared, settings), recent, cells)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        # The RIMs themselves are whole, so they are restored all the same.
        aside = file.with_name(f"{file.name}.unreadable-{uuid.uuid4().hex[:8]}")
        with suppress(OSError):
            file.rename(aside)
        log.warning("saved evidence not restored, and kept as %s: %s", aside.name, error)
        return None


def _with_tuples(content: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(one) if isinstance(one, list) else one for key, one in content.items()}


def _plain(track: Track) -> dict[str, Any]:
    rim, extent = track.rim, track.extent
    return {
        "id": rim.id,
        "description": rim.description,
        "kind": rim.kind.value,
        "size": dict(rim.size),
        "coefficients": rim.coefficients.tolist(),
        "effect": rim.effect,
        "cause": rim.cause,
        "advice": rim.advice,
        "dismissed": track.fixed,
        "frame_id": rim.frame_id,
        "map_id": track.map_id,
        **extent.region.content(),
        "spells": [list(spell) for spell in extent.spells],
        "clock": rim.features[0] if extent.is_episode and rim.features else "",
        "residuals": list(rim.residuals),
        "offset": rim.offset.tolist(),
        "gain": rim.gain.tolist(),
        "shift": rim.shift.tolist(),
        "shift_sd": rim.shift_sd.tolist(),
        "anomaly": rim.anomaly,
        "p_value": rim.p_value,
        "support": rim.support,
        "blocks": track.fitted,
        "confirmed_at": rim.confirmed_at,
        "rivals": [list(features) for features in rim.rivals],
        "passes": [[round(value, 2) for value in astuple(one)] for one in rim.passes],
        "spots": rim.spots.round(2).tolist(),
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
        tuple(name for name, flag in zip(features, entry["absolute"], strict=True) if flag),
        {str(name): tuple(map(str, one)) for name, one in dict(entry["categories"]).items()},
    )
    extent = Extent(region, tuple((float(start), float(end)) for start, end in entry["spells"]))
    np.linalg.cholesky(region.shape)
    if not {*region.categories} <= {*features}:
        raise ValueError("its categories are not among its features")
    kind = Kind(entry["kind"])
    rim = Rim(
        id=int(entry["id"]),
        stage=Stage.CONFIRMED,
        region=extent.published(str(entry["clock"])),
        frame_id=str(entry["frame_id"]),
        residuals=residuals,
        kind=kind,
        size={str(name): float(value) for name, value in dict(entry["size"]).items()},
        coefficients=numbers("coefficients", -1 if kind is Kind.SHIFT else k, 3),
        offset=numbers("offset", k),
        gain=numbers("gain", k, k),
        shift=numbers("shift", k),
        shift_sd=numbers("shift_sd", k),
        anomaly=float(entry["anomaly"]),
        p_value=float(entry["p_value"]),
        support=int(entry["support"]),
        description=str(entry["description"]),
        effect=str(entry["effect"]),
        cause=None if entry["cause"] is None else str(entry["cause"]),
        advice=str(entry["advice"]),
        rivals=tuple(tuple(map(str, rival)) for rival in entry["rivals"]),
        passes=tuple(Pass(*row) for row in numbers("passes", -1, 3).tolist()),
        spots=numbers("spots", -1, 2),
        confirmed_at=float(entry["confirmed_at"]),
    )
    fitted, map_id, dismissed = int(entry["blocks"]), str(entry["map_id"]), bool(entry["dismissed"])
    return Track(extent, rivals=rim.rivals, fixed=dismissed, rim=rim, fitted=fitted, map_id=map_id)
