"""A table's file as rows in DuckDB, before its cells are read as numbers."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from rim_detector.errors import RimError
from rim_detector.offline.table_cells import decimal_mark
from rim_detector.offline.table_text import extract_rows

MAX_BYTES = 2 * 2**30
MAX_COLUMNS = 2048
MAX_CELLS = 250_000_000
_NOT_TABLES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")  # zip and xlsx, xls, gzip
_NESTED = ("list", "array", "struct", "map")
_END = "end of the copy"
_OFFLINE: dict = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@dataclass(frozen=True)
class TableSource:
    rows: duckdb.DuckDBPyRelation  # columns c0, c1, ...: DOUBLE if the file says so, else text
    names: list[str]  # may be fewer than the columns
    mark: str  # the decimal mark
    notes: list[str]
    nested: tuple[str, ...] = ()  # the columns that hold lists or records


@contextmanager
def open_source(path: Path, encoding: str) -> Iterator[TableSource]:
    """The file's rows. Whatever goes wrong while they are read becomes one RimError."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise RimError(f"it is over the limit of {MAX_BYTES // 2**30} GiB")
        with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            # This optimiser would run the rare cells' slow readings on every cell.
            database.execute("SET disabled_optimizers = 'common_subexpressions'")
            # DuckDB gets a copy, since it takes some paths for URLs or patterns.
            copy = Path(folder) / "rows"
            yield _open(database, path.read_bytes(), encoding, copy)
    except OSError as error:
        raise RimError(f"cannot read {path}: {error.strerror}") from error
    except duckdb.Error as error:
        cause = str(error).split("Possible")[0].replace(str(copy), path.name)
        raise RimError(f"cannot read {path}: {' '.join(cause.split())[:400]}") from error
    except RimError as error:
        raise RimError(f"cannot read {path}: {error}") from error


def _open(
    database: duckdb.DuckDBPyConnection, data: bytes, encoding: str, copy: Path
) -> TableSource:
    if data.startswith(_NOT_TABLES):
        raise RimError("it is a workbook or an archive: save or unpack it as CSV")
    if data.startswith(b"PAR1"):
        copy.write_bytes(data)
        return _parquet(database.read_parquet(str(copy)))
    layout = extract_rows(data, encoding, copy)
    _check_size(data.count(b"\n"), layout.width)
    quoted = b'"' in data
    with copy.open("a") as file:
        file.write(f"\n{layout.separator * layout.width}{_END}\n")
    rows = database.read_csv(
        str(copy),
        columns={f"c{i}": "VARCHAR" for i in range(layout.width + 1)},  # a spare shows overflow
        sep=layout.separator,
        quotechar='"',
        escapechar='"',
        header=False,
        auto_detect=False,
        na_values=["\x01"],  # so that a blank cell is "", and only an absent one is NULL
        null_padding=True,  # spreadsheets may leave out the blank cells that end a row
        parallel=not quoted,  # padding cannot run in parallel past a quoted line break
    )
    # On one thread, DuckDB lets a quote that is never closed swallow the rest without a word.
    if quoted and not rows.filter(f"c{layout.width} = '{_END}'").shape[0]:
        raise RimError(f"a quote opens in data row {rows.shape[0]} and is never closed")
    rows = rows.filter(f"c{layout.width} IS DISTINCT FROM '{_END}'")
    return TableSource(
        rows, layout.names, decimal_mark(layout.numbers, layout.separator), layout.notes
    )


def _parquet(rows: duckdb.DuckDBPyRelation) -> TableSource:
    _check_size(*rows.shape)
    kept = [i for i, name in enumerate(rows.columns) if not name.startswith("__index_level_")]
    numeric = ("int", "integer", "float", "double", "decimal", "boolean")
    kinds = ["DOUBLE" if kind.id.endswith(numeric) else "VARCHAR" for kind in rows.types]
    columns = ", ".join(f"#{i + 1}::{kinds[i]} AS c{new}" for new, i in enumerate(kept))
    nested = tuple(f"c{new}" for new, i in enumerate(kept) if rows.types[i].id in _NESTED)
    return TableSource(rows.select(columns), [rows.columns[i] for i in kept], ".", [], nested)


def _check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise RimError(
            f"{rows} rows × {columns} columns is over the limit of {MAX_COLUMNS} columns"
            f" or {MAX_CELLS} cells"
        )
