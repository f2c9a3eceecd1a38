"""What a fleet keeps of one run: its half-second blocks, and the model that they were set against.

    reducer = Reducer(run_id, origin=bag.start_time)
    for batch in observe_bag(bag, observer):
        reducer.add(batch, observer.model)
    write(path, reducer.take(verdict(bag, observer)))

A block holds the sums that every kind of RIM needs. Each run may have calibrated itself, which
hides wear and added latency from its residuals, so the model is kept too. Only `write` and `read`
need pyarrow.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rim_detector import storage
from rim_detector.arrays import Floats
from rim_detector.detect.blocks import BLOCK, Blocks, average
from rim_detector.errors import RimError
from rim_detector.fault import StandingFault
from rim_detector.model.nominal import NominalModel, parse
from rim_detector.observations import Observations, Schema, State, Status
from rim_detector.observe import depth
from rim_detector.region import PLACE

FORMAT, VERSION = "rim_detector/fleet_evidence", 1
MAX_FEATURES = 24
_KEY = b"rim_detector"  # of the file's metadata
_CLOCK_AND_VIEWS = ("time", "ray_", *depth.NAMES)  # what a robot sees only stands in for its place
_SCHEMA = ("features", "residuals", "units", "angles", "drift", "gain_sd", "events")
# Significant bits that are stored. Their rounding is far below a block's noise.
_BITS = {"context": 12, "residual": 7, "predicted": 9, "weight": 5, "scatter": 5, "events": 1}
_TICK = 2.0**-8  # s and m, to which times and positions are stored


@dataclass(frozen=True, eq=False)
class Segment:
    """A stretch of a run in one frame and under one model. Block times are Unix seconds."""

    schema: Schema
    model: NominalModel | None  # None for a user's own residuals alone
    blocks: Blocks

    @property
    def site(self) -> tuple[str, str] | None:
        """The map and the frame of its positions. None if the frame drifts, as odom does."""
        return (self.schema.map_id, self.schema.frame_id) if self.schema.map_id else None


@dataclass(frozen=True, eq=False)
class Evidence:
    """A run, or a piece of a live one. Two with the same `run` and `start` count once."""

    run: str
    start: float  # Unix seconds
    end: float
    status: Status  # whether the robot could see, and its standing faults
    segments: tuple[Segment, ...] = ()


class Reducer:
    """Averages observations as they come. `origin` is the Unix time at which their clock is 0."""

    def __init__(self, run: str, origin: float = 0.0) -> None:
        self._run, self._origin = run, origin
        self._parts: list[list[Segment]] = []  # each list becomes one segment
        self._open: Observations | None = None  # the rows of a block that may go on
        self._model: NominalModel | None = None
        self._start, self._end = math.inf, -math.inf

    def __len__(self) -> int:
        """The blocks since the last `take`."""
        return sum(len(one.blocks) for parts in self._parts for one in parts)

    def add(self, rows: Observations, model: NominalModel | None = None) -> None:
        """`model` gave these residuals. It is ignored unless it is the one that the rows name."""
        rows = Observations.concatenate(
            [rows[at : at + 10_000].well_formed() for at in range(0, len(rows) or 1, 10_000)]
        )
        self._start = min(self._start, rows.time.min(initial=math.inf) + self._origin)
        self._end = max(self._end, rows.time.max(initial=-math.inf) + self._origin)
        if not len(rows := _essentials(rows[rows.seen])):
            return
        if self._open and (self._open.schema != rows.schema or rows.time[0] < self._open.time[-1]):
            self._close()
        if model and model.id == rows.schema.model_id:
            self._model = model
        elif self._model and self._model.id != rows.schema.model_id:
            self._model = None
        rows = Observations.concatenate([self._open, rows]) if self._open else rows
        slot = np.floor(rows.time / BLOCK)
        self._open = rows[slot < slot[-1]]
        self._close()
        self._open = rows[slot >= slot[-1]]

    def take(self, status: Status, span: tuple[float, float] | None = None) -> Evidence:
        """All since the last call. `span` gives its start and end, if not the observations'."""
        self._close()
        seen = (self._start, self._end) if self._start <= self._end else (self._origin,) * 2
        segments = tuple(map(_joined, self._parts))
        self._parts, self._start, self._end = [], math.inf, -math.inf
        start, end = map(float, span or seen)
        return Evidence(self._run, start, end, replace(status, details={}), segments)

    def _close(self) -> None:
        rows, self._open = self._open, None
        if not rows:
            return
        blocks = average(rows, BLOCK)
        new = Segment(rows.schema, self._model, replace(blocks, time=blocks.time + self._origin))
        if self._parts and _continues(self._parts[-1][-1], new):
            self._parts[-1].append(new)
        else:
            self._parts.append([new])


def _essentials(rows: Observations) -> Observations:
    schema = rows.schema
    kept = [i for i, name in enumerate(schema.features) if not name.startswith(_CLOCK_AND_VIEWS)]
    features = tuple(schema.features[i] for i in kept[:MAX_FEATURES])
    schema = replace(
        schema,
        features=features,
        angles=tuple(name for name in schema.angles if name in features),
        categories={name: one for name, one in schema.categories.items() if name in features},
    )
    return replace(rows, schema=schema, context=rows.context[:, kept[:MAX_FEATURES]])


def _continues(old: Segment, new: Segment) -> bool:
    """A map that is still being drawn changes its name, and a feature may come late."""
    same = ("residuals", "units", "model_id", "events")
    return (
        all(getattr(old.schema, name) == getattr(new.schema, name) for name in same)
        and {*old.schema.features} <= {*new.schema.features}
        and old.schema.shares_frame(new.schema)
        and bool(old.site) == bool(new.site)
        and old.blocks.time[-1] < new.blocks.time[0]
    )


def _joined(parts: Sequence[Segment]) -> Segment:
    schema = parts[-1].schema
    blocks = Blocks.concatenate([in_columns(one.blocks, one.schema, schema) for one in parts])
    return replace(parts[-1], blocks=blocks)


def _names(schema: Schema) -> dict[str, tuple[str, ...]]:
    """The columns of each of the blocks' matrices."""
    of_residuals = dict.fromkeys(("residual", "predicted", "weight", "scatter"), schema.residuals)
    return {"context": schema.features, **of_residuals, "events": schema.events}


def in_columns(blocks: Blocks, old: Schema, new: Schema) -> Blocks:
    """The blocks with another schema's columns. What they lack is unknown and has no weight."""
    arrays, wanted = blocks.arrays(), _names(new)
    for field, names in _names(old).items():
        if names != wanted[field]:
            unknown = 0.0 if field in ("residual", "predicted", "weight") else np.nan
            padded = np.column_stack([arrays[field], np.full(len(blocks), unknown)])
            arrays[field] = padded[:, [names.index(n) if n in names else -1 for n in wanted[field]]]
    return Blocks(**arrays)


def write(path: Path, evidence: Evidence) -> None:
    """As Parquet, whole or not at all: a row for each block, and all else in the metadata."""
    arrow, parquet = _pyarrow()
    ends = np.cumsum([0, *(len(one.blocks) for one in evidence.segments)])
    columns: dict[str, Any] = {"time": np.zeros(ends[-1]), "samples": np.zeros(ends[-1], np.int32)}
    for segment, start, stop in zip(evidence.segments, ends, ends[1:], strict=False):
        for name, values in _columns(segment).items():
            if not np.isnan(values).all():
                columns.setdefault(name, np.full(ends[-1], np.nan))[start:stop] = values
    status = evidence.status
    header = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(evidence, name) for name in ("run", "start", "end")},
        "status": [status.state.value, status.reason, status.problems],
        "faults": [*map(asdict, status.faults)],
        "segments": [*map(_described, evidence.segments)],
    }
    sink = arrow.BufferOutputStream()
    parquet.write_table(
        arrow.table(columns, metadata={_KEY: json.dumps(header, separators=(",", ":"))}),
        sink,
        compression="zstd",
        use_dictionary=False,
        use_byte_stream_split=[name for name in columns if name != "samples"],
        write_statistics=False,
        write_page_checksum=True,
    )
    storage.write_atomically(path, sink.getvalue().to_pybytes())


def _columns(segment: Segment) -> dict[str, np.ndarray]:
    blocks = segment.blocks
    columns = {"time": np.round(blocks.time / _TICK) * _TICK, "samples": blocks.samples}
    for field, names in _names(segment.schema).items():
        for name, values in zip(names, getattr(blocks, field).T, strict=True):
            if field == "context" and name in PLACE:
                values = np.round(values / _TICK) * _TICK
            elif field != "context" or name not in segment.schema.categories:
                values = _rounded(values, _BITS[field])
            columns[f"{field}.{name}"] = values
    return columns


def _rounded(values: Floats, bits: int) -> Floats:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**bits), exponent - bits)


def _described(segment: Segment) -> dict[str, Any]:
    schema = segment.schema
    return {
        "blocks": len(segment.blocks),
        **{name: getattr(schema, name) for name in (*_SCHEMA, "model_id", "frame_id", "map_id")},
        "categories": dict(schema.categories),
        "model": segment.model and segment.model.content(),
    }


def read(path: Path, blocks: bool = True) -> Evidence:
    """Raises `RimError` for a damaged, foreign or newer file. Segments need `blocks`."""
    arrow, parquet = _pyarrow()
    try:
        # Pyarrow would ask Python for each column by itself.
        with arrow.BufferReader(path.read_bytes()) if blocks else path.open("rb") as source:
            file = parquet.ParquetFile(source, page_checksum_verification=True, pre_buffer=False)
            header = json.loads((file.metadata.metadata or {}).get(_KEY, "{}"))
            if header.get("format") != FORMAT:
                raise RimError(f"{path} is not rim_detector's evidence")
            if (version := header["version"]) != VERSION:
                raise RimError(
                    f"{path} has format version {version!r}; this release reads version {VERSION}"
                )
            table = file.read(use_threads=False) if blocks else None
        return _evidence(header, table)
    except RimError as error:
        if str(path) in str(error):
            raise
        raise RimError(f"{path} is damaged: {error}") from error
    except (arrow.ArrowException, OSError, LookupError, AttributeError, TypeError, ValueError) as e:
        if isinstance(e, OSError) and e.errno:
            raise RimError(f"cannot read {path}: {e.strerror}") from e
        raise RimError(f"{path} is damaged, or is no Parquet file: {e}") from e


def _evidence(header: dict[str, Any], table: Any) -> Evidence:
    state, reason, problems = header["status"]
    faults = tuple(StandingFault(**one) for one in header["faults"])
    status = Status(State(state), str(reason), tuple(map(str, problems)), faults=faults)
    segments, start = [], 0
    for entry in header["segments"] if table is not None else ():
        segments.append(_segment(entry, table.slice(start, entry["blocks"])))
        start += entry["blocks"]
    span = float(header["start"]), float(header["end"])
    if not np.isfinite(span).all():
        raise ValueError("its times are not finite")
    return Evidence(str(header["run"]), *span, status, tuple(segments))


def _segment(entry: dict[str, Any], table: Any) -> Segment:
    plain: dict[str, Any] = {name: tuple(entry[name]) for name in _SCHEMA}
    plain |= {name: str(entry[name]) for name in ("model_id", "frame_id", "map_id")}
    categories = {name: tuple(values) for name, values in entry["categories"].items()}
    schema = Schema(**plain, categories=categories)
    if not len(table) == entry["blocks"] > 0:
        raise ValueError("some of its rows are missing")
    stored = {n: one.to_numpy() for n, one in zip(table.schema.names, table.columns, strict=True)}
    arrays = {name: stored[name] for name in ("time", "samples")}
    for field, names in _names(schema).items():
        arrays[field] = np.empty((len(table), len(names)))
        for column, name in enumerate(names):  # one with no value at all is not stored
            arrays[field][:, column] = stored.get(f"{field}.{name}", np.nan)
    if not all(
        np.isfinite(arrays[one]).all() for one in ("time", "residual", "predicted", "weight")
    ):
        raise ValueError("some of its numbers are not finite")
    return Segment(schema, _model(json.dumps(entry["model"])), Blocks(**arrays))


@lru_cache(64)  # a live node's files all hold one model
def _model(text: str) -> NominalModel | None:
    return parse(NominalModel(), content, "model.") if (content := json.loads(text)) else None


def _pyarrow() -> tuple[Any, Any]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise RimError("a fleet's evidence needs pyarrow: pip install pyarrow") from error
    return pyarrow, pyarrow.parquet
