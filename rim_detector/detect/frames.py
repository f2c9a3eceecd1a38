"""The text columns of a pandas DataFrame, which is not imported for that."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from rim_detector.region import category_code


def coded(frame: Any, text: Container[str] = ()) -> tuple[Any, dict[str, tuple[str, ...]]]:
    """With text as its `category_code`, and each such column's values. Others pass unchanged.

    Text that is all numbers stays numbers, unless its column is known to be `text`.
    """
    found: dict[str, tuple[str, ...]] = {}
    for label, dtype in frame.dtypes.items() if hasattr(frame, "columns") else ():
        if getattr(dtype, "kind", "") not in ("O", "U", "T"):
            continue
        column = frame[label].astype(object)
        if str(label) in text or dtype == "category" or not _is_numbers(column.dropna()):
            codes = {one: category_code(str(one)) for one in column.dropna().unique() if one != ""}
            frame = frame if found else frame.copy()
            frame[label], found[str(label)] = column.map(codes), tuple(sorted(map(str, codes)))
    return frame, found


def _is_numbers(column: Any) -> bool:
    try:
        column.astype(float)
    except (TypeError, ValueError):
        return False
    return True
