"""Where the evidence of bags is kept, under names that say what it was made from."""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rim_detector.fleet.evidence import VERSION
from rim_detector.fleet.folder import EVIDENCE
from rim_detector.offline.bag_files import files_of
from rim_detector.offline.bag_salvage import write_ahead_log
from rim_detector.settings import Settings

_PIECES, _PIECE = 8, 2**15  # of a file, and bytes in each, that stand for its content
_NAME = re.compile(rf".*\.([0-9a-f]{{16}})-([0-9a-f]{{8}})(?:-([0-9a-f]{{8}}))?\{EVIDENCE}")


class Key(NamedTuple):
    content: str  # of the bag, whatever its name
    settings: str
    # When the files last changed. It is only for a damaged bag, whose repair `content` may miss.
    changed: str | None = None

    @staticmethod
    def of_bag(bag: Path, settings: Settings) -> Key:
        files = files_of(bag)
        files += filter(None, [*map(write_ahead_log, files)])
        changed = _digest(sorted(one.stat().st_mtime_ns for one in files), 8)
        return Key(_digest(sorted(map(_sampled, files)), 16), settings_digest(settings), changed)

    @staticmethod
    def of_file(evidence: Path) -> Key | None:
        """None unless it was reduced from a bag, and still has the name that it got."""
        return Key(*match.groups()) if (match := _NAME.fullmatch(evidence.name)) else None

    def file_name(self, bag: Path) -> str:
        label = re.sub(r"[^\w-]", "_", bag.stem, flags=re.ASCII)[:80]
        return f"{label}.{'-'.join(filter(None, self))}{EVIDENCE}"


def settings_digest(settings: Settings) -> str:
    """Of what the evidence depends on. Defaults stay out, so a new setting changes nothing."""
    changed = [
        (one.name, getattr(group, one.name))
        for group in (settings.topics, settings.observe)
        for one in fields(group)
        if getattr(group, one.name) != one.default
    ]
    return _digest((VERSION, changed), 8)


def cache_for(folder: Path) -> Path:
    """The store of a fleet's folder that cannot be written to."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    return root / "rim_detector" / "fleet" / _digest(str(folder.resolve()), 16)


def _sampled(path: Path) -> str:
    """Reading months of bags only to know them again would take hours."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in np.linspace(0, max(size - _PIECE, 0), _PIECES).round():
            file.seek(int(start))
            digest.update(file.read(_PIECE))
    return digest.hexdigest()


def _digest(value: object, digits: int) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:digits]
