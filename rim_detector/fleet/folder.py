"""The robots in a fleet's folder, and the bags and evidence that each of them holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rim_detector import storage
from rim_detector.errors import RimError
from rim_detector.fleet.result import Skipped
from rim_detector.offline.bag_files import METADATA, files_of

EVIDENCE = ".parquet"


@dataclass
class Holdings:
    """All paths are absolute, so that workers elsewhere find them."""

    bags: dict[str, list[Path]] = field(default_factory=dict)  # by robot
    evidence: dict[str, list[Path]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)


def holdings(folder: Path) -> Holdings:
    """Each folder directly under `folder` is a robot. Hidden names are passed over."""
    found = Holdings()
    try:
        if (folder / METADATA).exists():
            raise RimError(f"{folder} is one bag; a fleet's folder has a folder for each robot")
        entries, loose = _visible(folder.absolute()), files_of(folder.absolute())
    except OSError as error:
        raise RimError(f"cannot read {folder}: {error.strerror}") from error
    for path in entries:
        if path in loose or path.suffix == EVIDENCE:
            found.skipped.append(Skipped("", str(path), f"{path} is in no robot's folder"))
        elif path.is_dir() and path.name != "lost+found":
            found.bags[path.name], found.evidence[path.name] = [], []
            for one in _walk(path, {folder.resolve()}, is_robot=True):
                if isinstance(one, Path):
                    kind = found.evidence if one.suffix == EVIDENCE else found.bags
                    kind[path.name].append(one)
                else:
                    reason = f"cannot read {one.filename}: {one.strerror}"
                    found.skipped.append(Skipped(path.name, str(one.filename), reason))
    return found


def check_apart(output: Path, folder: Path) -> None:
    """Refuse a folder to write into that would be taken for a robot's, or for a part of one."""
    if folder.resolve() in output.resolve().parents:
        names = output.resolve().relative_to(folder.resolve()).parts
        if not any(name.startswith(".") for name in names):
            raise RimError(f"will not write into {output}: each folder in {folder} is a robot")
    storage.check_output(output / "file")


def _walk(folder: Path, visited: set[Path], is_robot: bool = False) -> Iterator[Path | OSError]:
    """Bags and files of evidence, at any depth."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = _visible(folder)
        files = [one for one in files_of(folder) if not one.name.startswith(".")]
        # A recorder that was killed leaves its numbered files without their metadata.
        split = re.compile(rf"{re.escape(folder.name)}_\d+\.")
        killed = files and not is_robot and all(split.match(one.name) for one in files)
        yield from [folder] if killed or folder / METADATA in entries else files
        for path in entries:
            if path.is_dir():
                yield from _walk(path, visited)
            elif path.suffix == EVIDENCE:
                yield path
            elif path.is_symlink():
                try:
                    path.stat()
                except OSError as error:  # as to a disk that is not mounted
                    yield error
    except OSError as error:
        yield error


def _visible(folder: Path) -> list[Path]:
    return sorted(one for one in folder.iterdir() if not one.name.startswith("."))
