"""Where the table lies in a text file: its separator, its header, and its first row."""

from __future__ import annotations

import csv
import io
import re
import shutil
import statistics
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rim_detector.errors import RimError

HEAD_LINES = 500
MAX_LINE = 2**20
# Left to choose among all code pages, detectors take a column of digits with one "é" for Big5.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
# In a tie the comma loses, since it may be a decimal mark.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+−]?([\d.,'\u00a0\u202f]| (?=\d{3}))*\d([eE][-+]?\d+)?")


@dataclass(frozen=True)
class TableLayout:
    separator: str
    names: list[str]
    width: int  # cells in the longest of the first rows
    numbers: list[str]  # the cells among those rows that look like numbers
    notes: list[str]


def extract_rows(data: bytes, encoding: str, rows_path: Path) -> TableLayout:
    """Write the rows under the header to `rows_path` as UTF-8, each on the line that it had."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1)
    # Their ranking is made for prose, but multi-byte UTF-8 is never valid by chance.
    match = max(
        matches, key=lambda one: one.encoding == "utf_8" and one.multi_byte_usage > 0, default=None
    )
    if match is None:
        raise RimError(
            f"it is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text: name its encoding"
        )
    text = io.TextIOWrapper(io.BytesIO(data), match.encoding, errors="replace")
    head = list(islice(iter(lambda: text.readline(MAX_LINE), ""), HEAD_LINES))
    if not "".join(head).strip("\ufeff \n"):
        raise RimError("it is empty")
    if max(map(len, head)) == MAX_LINE:
        raise RimError(f"a line is over the limit of {MAX_LINE} characters")
    head[0] = head[0].removeprefix("\ufeff")
    layout, skipped = _find_layout(head)
    if match.encoding == "cp1252" and not encoding and not "".join(layout.names).isascii():
        layout.notes.append("The names are not in Unicode, and were read as Windows-1252.")
    with rows_path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(["\n"] * skipped + head[skipped:])
        shutil.copyfileobj(text, file)
    return layout


def _find_layout(head: list[str]) -> tuple[TableLayout, int]:
    """The layout, and the number of lines above the first row.

    DuckDB's sniffer is not asked: it splits `0,5;1,5` at the commas, and takes all the rows above
    an overlong one for a title, both without a word.
    """
    splits = {separator: _split(head, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda one: sum(len(_numbers(row)) for _, row in splits[one]))
    ends, rows = zip(*splits[separator], strict=True)
    counts = [len(_numbers(row)) for row in rows]
    if not any(counts):
        return _layout_of_words(splits)

    # Titles, export details and units have fewer different words than the header. In a tie, a
    # blank line below gives a title away.
    usual = statistics.median_low(count for count in counts if count)
    above = rows[: next(i for i, count in enumerate(counts) if count >= usual)]
    words = [len({*row} - {"", *_numbers(row)}) for row in above]
    if not any(words):
        raise RimError("it has no header: add a line of column names above the first row")
    header = max(range(len(above)), key=lambda i: (words[i], any(rows[i + 1])))
    first = next(i for i in range(header + 1, len(rows)) if counts[i])

    names = [rows[header][0].removeprefix("#").strip(), *rows[header][1:]]  # as numpy writes it
    notes = _skipped([ends[i] for i in range(first) if i != header and any(rows[i])])
    numbers = [cell for row in rows[first:] for cell in _numbers(row)]
    return TableLayout(separator, names, max(map(len, rows[header:])), numbers, notes), ends[
        first - 1
    ]


def _layout_of_words(splits: dict[str, list[tuple[int, list[str]]]]) -> tuple[TableLayout, int]:
    """With no number to go by, the header is the first row that is as full as most."""

    def filled(separator: str) -> list[int]:
        return [sum(map(bool, row)) for _, row in splits[separator]]

    def usual(separator: str) -> int:
        return statistics.median_high([count for count in filled(separator) if count] or [0])

    separator = max(splits, key=usual)
    full = [i for i, count in enumerate(filled(separator)) if count >= max(usual(separator), 2)]
    if usual(separator) < 2 or len(full) < 3:
        raise RimError("it has no rows of numbers or words separated by commas, semicolons or tabs")
    (end, names), width = splits[separator][full[0]], max(len(row) for _, row in splits[separator])
    skipped = [line for line, row in splits[separator][: full[0]] if any(row)]
    return TableLayout(separator, names, width, [], _skipped(skipped)), end


def _skipped(lines: list[int]) -> list[str]:
    return [f"Skipped line {', '.join(map(str, lines))}: not data."] if lines else []


def _split(head: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Each row's last line number, and its cells."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error:
        return [(0, [])]


def _numbers(row: list[str]) -> list[str]:
    return [cell for cell in row if _NUMBER.fullmatch(cell)]
