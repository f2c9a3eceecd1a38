"""Gives parts the extents that an explanation found, so that one fault is one RIM."""

from __future__ import annotations

from collections.abc import Callable

from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import JointShiftModel, Part
from rim_detector.detect.selection import Explanation


def adopt(
    model: JointShiftModel[Part],
    members: list[Part],
    explanation: Explanation[Part],
    new: Callable[[Extent], Part],
) -> list[Part]:
    """The parts that now hold its extents. The other `members` are removed from the model.

    An extent goes to the first member that lay mostly in it, so that an id stays with its fault.
    """
    heirs: dict[int, Part] = {}
    for member in members:
        shared = [(model.rows[member] & rows).sum() for rows in explanation.rows]
        heirs.setdefault(shared.index(max(shared)), member)
        model.remove(member)
    parts = []
    for index, extent in enumerate(explanation.extents):
        part = heirs[index] if index in heirs else new(extent)
        part.rivals = explanation.rivals if index == 0 else ()
        model.put(part, extent)
        parts.append(part)
    return parts
