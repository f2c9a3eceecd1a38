"""Where `rim/reset` fell among a source's batches, so that a restart fetches none from before."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path

from rim_detector import storage
from rim_detector.errors import RimError

_KIND, _VERSION = "reset", 1


@dataclass(frozen=True)
class Cutoff:
    stream: int  # 0 if no source had been heard yet: the first one is cut off where it then stands
    sequence: int

    def save(self, path: Path) -> None:
        storage.save(path, _KIND, _VERSION, asdict(self))

    @staticmethod
    def load(path: Path) -> Cutoff:
        content = storage.load(path, _KIND, _VERSION)
        numbers = [content.get(name, -1) for name in ("stream", "sequence")]
        if not all(isinstance(number, int) and 0 <= number < 2**64 for number in numbers):
            raise RimError(f"{path} is damaged: stream and sequence must be whole numbers")
        return Cutoff(*numbers)
