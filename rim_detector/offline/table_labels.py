"""A column of text, as a few values and the rows that hold each."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.observations import MAX_CATEGORIES
from rim_detector.offline.table_cells import NO_TEXT

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\W*([a-z]+\W+)?("  # may follow a weekday
    r"\d+[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|\d\d?\.\d\d?\.\d{4}|\d{4}[-/.]\d\d\b|\d\d?:\d\d|\d{8}t\d"
    rf"|\d\d?\w?\w?\W+{_MONTH}\W+\d\d|{_MONTH}\W+(\d\d?\w?\w?\W+)?\d{{4}})",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Labels:
    values: tuple[str, ...]  # sorted, each in its commonest spelling
    index: Floats  # (n,) into them; NaN where the cell is blank

    @staticmethod
    def of(cells: Sequence[str]) -> Labels:
        """Cells that differ only in spaces, letter case or width hold one value."""
        counts = Counter(cells)
        keys, spelling = {}, dict[str, str]()
        for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
            text = normalised(cell.replace("\0", " "))  # fixed-width exports pad with NUL
            keys[cell] = key = unicodedata.normalize("NFKC", text).casefold()
            if not NO_TEXT.fullmatch(key):
                spelling.setdefault(key, text)
        numbers = {key: float(number) for number, key in enumerate(sorted(spelling))}
        index = np.array([numbers.get(keys[cell], np.nan) for cell in cells])
        return Labels(tuple(spelling[key] for key in numbers), index)

    @property
    def filled(self) -> Bools:
        return ~np.isnan(self.index)

    def rows(self, keep: Bools) -> Labels:
        """Some rows, with only the values that they hold."""
        used = np.unique(self.index[keep & self.filled])
        index = np.where(self.filled, np.searchsorted(used, self.index), np.nan)
        return Labels(tuple(self.values[int(one)] for one in used), index[keep])

    def mapped(self, numbers: Sequence[float]) -> Floats:
        """Each row's number, from one for each value."""
        return np.append(numbers, np.nan)[np.where(self.filled, self.index, -1).astype(int)]

    def no_category(self) -> str | None:
        """Why it cannot be a feature, if it cannot."""
        count, some = len(self.values), self.values[:MAX_CATEGORIES]
        if sum(bool(_DATE.match(value)) for value in some) > len(some) / 2:
            return f"holds dates or times in a form that is not read, such as {some[0][:40]!r}"
        if count > MAX_CATEGORIES:
            return f"holds {count:,} different texts, and the limit is {MAX_CATEGORIES}"
        if not count or (count == 1 and self.filled.all()):
            return "is the same in every row"
        if count > self.filled.sum() / 2:
            return "holds a different text in most rows"
        return None


def normalised(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))
