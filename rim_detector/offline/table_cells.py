"""The ways to read a cell's text as a number, as DuckDB expressions that are NULL if they fail."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from rim_detector.errors import RimError

Reading = Callable[[str], str]  # from a column's SQL name

_BLANK = "|-+|[\u2013\u2014?.]|na|n/a|null|nan|<na>"
_MISSING = _BLANK + "|none|#[a-z/0]+[!?]?"  # the last are spreadsheet errors
NO_TEXT = re.compile(_BLANK + "|#n/a|#[a-z/0]+[!?]")  # among words, "none" is one
_VERSION = r"\d\.\d+\.\d\d?|\d+\.\d\.\d\d?|\d+\.\d+\.\d"  # 1.2.3 is no date
_GROUPS = " '\u2019\u00a0\u202f"  # between thousands, besides the point or comma
_FRACTION = r"(:\d\d:\d\d)[.,](\d+)"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _grammar(mark: str) -> str:
    """Numbers with this decimal mark, with or without separators between thousands."""
    group = f"[{_GROUPS}{other_mark(mark)}]"
    return rf"[-+−]?(\d*|[1-9]\d?\d?({group}\d\d\d)+)([{mark}]\d*)?([eE][-+]?\d+)?"


def decimal_mark(numbers: Sequence[str], separator: str) -> str:
    """The mark that more of a file's numbers need."""
    point, comma = ({*filter(re.compile(_grammar(mark)).fullmatch, numbers)} for mark in ".,")
    if len(point) != len(comma):
        return "." if len(point) > len(comma) else ","
    if separator != "," and (either := [cell for cell in point & comma if {".", ","} & {*cell}]):
        raise RimError(
            f"{min(either)} may have a decimal mark or a thousands separator, and no other number"
            " tells which: save the table with commas between columns and decimal points"
        )
    return "," if separator == ";" else "."


def plain_number(mark: str) -> Reading:
    """Digits and this decimal mark, which is all that most cells hold."""
    if mark == ".":
        return lambda cell: f"try_cast({cell} AS DOUBLE)"
    return lambda cell: f"try_cast(replace(replace({cell}, '.', '?'), ',', '.') AS DOUBLE)"


def number(mark: str) -> Reading:
    """Any number with this decimal mark, and true or false as 1 or 0."""

    def read(cell: str) -> str:
        signs = _quoted(f"−{mark}{other_mark(mark)}{_GROUPS}")  # all but two are removed
        bare = f"translate({_trimmed(cell)}, {signs}, '-.')"
        return f"""coalesce({plain_number(mark)(cell)}, CASE
            WHEN regexp_full_match({_trimmed(cell)}, {_quoted(_grammar(mark))})
                THEN try_cast({bare} AS DOUBLE)
            WHEN lower({_trimmed(cell)}) IN ('true', 'false')
                THEN (lower({_trimmed(cell)}) = 'true')::DOUBLE END)"""

    return read


def or_missing(reading: Reading, cell: str) -> str:
    """The reading, with NaN for the cells that say that they have no value."""
    blank = f"{cell} IS NULL OR regexp_full_match(lower({_trimmed(cell)}), '{_MISSING}')"
    return f"coalesce({reading(cell)}, CASE WHEN {blank} THEN 'nan'::DOUBLE END)"


def _dates(*days: str) -> Reading:
    formats = [day + clock for day in days for clock in _CLOCKS]

    def read(cell: str) -> str:
        # The fraction is added apart, since older DuckDB's %f reads ".5" as 5 microseconds.
        whole = rf"regexp_replace({_trimmed(cell)}, '{_FRACTION}', '\1')"
        fraction = f"('.' || regexp_extract({cell}, '{_FRACTION}', 2) || '0')::DOUBLE"
        seconds = f"epoch(try_strptime({whole}, {formats})) + {fraction}"
        return f"if(regexp_full_match({_trimmed(cell)}, '{_VERSION}'), NULL, {seconds})"

    return read


def _iso(cell: str) -> str:
    moment = f"try_cast(replace({cell}, ',', '.') AS TIMESTAMPTZ)"
    return rf"CASE WHEN regexp_matches({cell}, '^\s*\d{{4}}[-/]') THEN epoch({moment}) END"


def _clock(cell: str) -> str:
    span = f"try_cast(replace({_trimmed(cell)}, ',', '.') AS INTERVAL)"
    return rf"CASE WHEN regexp_matches({cell}, '^\s*\d+:\d\d:[\d.,\s]+$') THEN epoch({span}) END"


def _trimmed(cell: str) -> str:
    return f"trim({cell}, ' \t\u00a0')"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


# Each gives seconds.
STAMPS: tuple[Reading, ...] = (
    _iso,
    _clock,
    _dates("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%Y"),
    _dates("%m/%d/%Y", "%m-%d-%Y", "%b %d, %Y"),
)
