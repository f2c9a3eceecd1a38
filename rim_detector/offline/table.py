"""CSV, TSV and Parquet files as columns of numbers and of text."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.errors import RimError
from rim_detector.offline import table_cells as cells
from rim_detector.offline.table_labels import Labels, normalised

if TYPE_CHECKING:
    from rim_detector.offline.table_source import TableSource

_TIME_NAMES = ("time", "t", "timestamp", "stamp", "%time", "time_s", "seconds")
# A column with a smaller share of numbers is text. With a larger one, its words are mistakes.
_NUMERIC_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of numbers in a file, with NaN where a cell has no value."""

    columns: dict[str, Floats] = field(default_factory=dict)
    stamps: list[str] = field(default_factory=list)  # date-times, as seconds after their first
    left_out: dict[str, str] = field(default_factory=dict)  # the other columns, and why
    notes: list[str] = field(default_factory=list)  # what a person should know of the reading
    texts: dict[str, Labels] = field(default_factory=dict)  # those of `left_out` that were read

    def __len__(self) -> int:
        return len([*self.columns.values(), *(one.index for one in self.texts.values())][0])

    def find(self, typed: str) -> str:
        """The name of the column of numbers or of text that a person means by `typed`."""
        name = _find(typed, [*self.columns, *self.left_out])
        return name if name in self.texts else self.name(name)

    def name(self, typed: str) -> str:
        """The name of the column of numbers that a person means by `typed`."""
        name = typed if typed in self.columns else _find(typed, [*self.columns, *self.left_out])
        if name in self.left_out:
            raise RimError(f"column {name!r} {self.left_out[name]}")
        return name

    def values(self, names: Sequence[str]) -> Floats:
        """(n, len(names)), each column contiguous."""
        columns = [self.columns[self.name(name)] for name in names]
        return np.array(columns).reshape(len(names), len(self)).T

    def time_name(self) -> str | None:
        """The first column that is called time or holds date-times, if any."""
        named = [name for name in self.columns if name.casefold() in _TIME_NAMES]
        return next(iter(named + self.stamps), None)


def read_table(
    path: Path,
    ignore: Sequence[str] = (),
    encoding: str = "",
    text: bool = False,
    labels: Sequence[str] = (),
) -> Table:
    """Read a table, less the columns in `ignore`. What cannot be read for sure is an error.

    With `text`, columns of text are read too. Those in `labels` may mix words with numbers.
    """
    from rim_detector.offline.table_source import open_source

    with open_source(path, encoding) as source:
        names = [normalised(name) for name in source.names]
        table = Table(left_out={_find(name, names): "is ignored" for name in ignore})
        table.notes.extend(source.notes)
        while names and not names[-1]:
            names.pop()
        if "" in names:
            table.notes.append(f"Left out column {names.index('') + 1}, which has no name.")
        wanted = {f"c{i}": one for i, one in enumerate(names) if one and one not in table.left_out}
        if twice := [name for name, count in Counter(wanted.values()).items() if count > 1]:
            raise RimError(f"two columns are called {twice[0]!r}: rename one")

        lenient = {_find(name, names) for name in labels}
        numbers = _read_numbers(source, list(wanted), len(names), table.notes)
        for (key, name), values in zip(wanted.items(), numbers, strict=True):
            if np.ma.is_masked(values):
                word = _add_odd_column(table, name, values, source, key, name in lenient)
                if word is not None:
                    _add_text(table, name, word, source, key, text)
            elif np.isnan(values).all():
                _leave_out(table, name, "is empty")
            else:
                table.columns[name] = np.asarray(values)
        if not table.columns and not table.texts:
            raise RimError("it has no column of numbers")
    _drop_rows_without_data(table)
    return table


def _read_numbers(
    source: TableSource, keys: list[str], width: int, notes: list[str]
) -> list[Floats]:
    """The columns, masked where a cell is neither a number nor blank."""
    plain, number = cells.plain_number(source.mark), cells.number(source.mark)
    readings = [
        f"coalesce({plain(key)}, if(concat({key}) = '', 'nan'::DOUBLE, NULL))" for key in keys
    ]
    too_many = too_few = "false"
    if spare := source.rows.columns[width:]:
        too_many = f"trim(concat({', '.join(spare)})) != ''"
        too_few = f"c{width - 1} IS NULL AND trim(c0) != ''"
    *numbers, overlong, short = _fetch(source, [*readings, too_many, too_few])
    if short.any():
        notes.append(
            f"{short.sum()} of the rows, from data row {short.argmax() + 1} on, have fewer cells"
            " than the header. Their last columns were read as blank."
        )
    if overlong.any():
        raise RimError(
            f"data row {overlong.argmax() + 1} has more cells than the header has names:"
            " name every column, and quote cells that hold the separator"
        )
    # Only the columns that need it get the slower, more lenient reading.
    odd = [i for i, values in enumerate(numbers) if np.ma.is_masked(values)]
    again = _fetch(source, [cells.or_missing(number, keys[i]) for i in odd])
    for i, values in zip(odd, again, strict=True):
        numbers[i] = values
    return numbers


def _add_odd_column(
    table: Table, name: str, numbers: Floats, source: TableSource, key: str, lenient: bool
) -> str | None:
    """Try the other readings on a column whose masked cells are not numbers like the file's.

    If it is text, it is not added, and one of its words is returned.
    """

    def cell(masked: Floats, *readings: cells.Reading) -> tuple:
        row = int(np.ma.getmaskarray(masked).argmax())
        select = ", ".join([key, *(reading(key) for reading in readings)])
        return row + 1, *source.rows.limit(1, row).select(select).fetchall()[0]

    other_mark = cells.number(cells.other_mark(source.mark))
    readings = (other_mark, *cells.STAMPS)
    _, word, *hits = cell(numbers, *readings)
    likely = [reading for reading, hit in zip(readings, hits, strict=True) if hit is not None]
    tried = _fetch(source, [cells.or_missing(reading, key) for reading in likely])
    whole = [np.asarray(values) for values in tried if not np.ma.is_masked(values)]

    if not whole:
        best = max([numbers, *tried], key=np.ma.count)
        unread, read = np.ma.count_masked(best), np.isfinite(np.ma.compressed(best)).sum()
        if lenient or read < _NUMERIC_SHARE * (read + unread):
            return word
        row, word = cell(best)
        raise RimError(
            f"column {name!r} has {word[:40]!r} in data row {row}, unlike its other values:"
            " correct or clear that cell, or ignore the column"
        )
    if other_mark not in likely:
        whole = [(values - values[np.isfinite(values).argmax()]).round(6) for values in whole]
        if not np.array_equal(whole[0], whole[-1], equal_nan=True):
            if lenient:
                return word
            raise RimError(
                f"dates in column {name!r}, such as {word!r}, may have the day or the month first:"
                " save them as year-month-day, or ignore the column"
            )
        table.stamps.append(name)
        table.notes.append(f"Read column {name!r} as seconds after {word.strip()}.")
    table.columns[name] = whole[0]
    return None


def _add_text(
    table: Table, name: str, word: str, source: TableSource, key: str, read: bool
) -> None:
    why = f"holds text, such as {word[:40]!r}"
    if key in source.nested or not read:
        _leave_out(table, name, "holds lists or records" if key in source.nested else why)
    else:
        table.left_out[name] = why
        table.texts[name] = Labels.of(_fetch(source, [f"coalesce({key}, '')"])[0].tolist())


def _leave_out(table: Table, name: str, why: str) -> None:
    table.left_out[name] = why
    table.notes.append(f"Left out column {name!r}, which {why}.")


def _fetch(source: TableSource, expressions: list[str]) -> list[np.ndarray]:
    if not expressions:
        return []
    select = ", ".join(f"{expression} AS v{i}" for i, expression in enumerate(expressions))
    return [np.asanyarray(one) for one in source.rows.select(select).fetchnumpy().values()]


def _drop_rows_without_data(table: Table) -> None:
    """Blank rows, remarks in a single cell, and a last row that holds the columns' sums."""
    keep = np.zeros(len(table), bool) | (sum(one.filled for one in table.texts.values()) > 1)
    for values in table.columns.values():
        keep |= ~np.isnan(values)
    last = len(keep) - 1 - keep[::-1].argmax()
    filled = [values for values in table.columns.values() if abs(values[last]) > 0]
    with np.errstate(invalid="ignore"):
        sums = sum(np.isclose(one[last], np.nansum(one[:last]), 1e-3, 0) for one in filled)
    if last > 2 and sums > max(1, len(filled) / 2):
        keep[last] = False
        table.notes.append("Skipped the last row, which holds totals.")
    if not keep.all():
        for name, values in table.columns.items():
            table.columns[name] = values[keep]
        for name, labels in table.texts.items():
            table.texts[name] = labels.rows(keep)


def _find(typed: str, names: Sequence[str]) -> str:
    """The name as typed, or else the only one that differs from it just in letter case."""
    typed = normalised(typed)
    same = [name for name in names if name == typed]
    alike = [name for name in names if name.casefold() == typed.casefold()]
    if same or len(alike) == 1:
        return (same or alike)[0]
    near = alike or difflib.get_close_matches(typed, names) or names
    shown = ", ".join(repr(name[:60]) for name in near[:30]) + ", ..." * (len(near) > 30)
    raise RimError(f"no column is called {typed!r}; the table has {shown}")
