"""Versioned YAML files, written so that a crash or a full disk keeps the old one."""

from __future__ import annotations

import io
import json
import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rim_detector.errors import RimError

MAX_FILE_BYTES = 16 * 2**20
_AS_JSON = b'{"format": "rim_detector/'
Migration = Callable[[dict[str, Any]], dict[str, Any]]


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content`, whole or not at all."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise RimError(f"cannot write {path}: {error.strerror}") from error


def check_output(path: Path, kind: str | None = None) -> None:
    """Refuse, before any long work, a path that cannot be written.

    With `kind`, also refuse to replace anything but an earlier file of that kind.
    """
    if kind and (path.is_dir() or (path.exists() and path.stat().st_size)):
        try:
            content = read_yaml(path)
        except RimError:
            content = None
        if not _is_a(kind, content):
            raise RimError(f"will not write over {path}, which is not a rim_detector {kind} file")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RimError(f"cannot write {path}: {folder} is not a writable folder")


def read_yaml(path: Path) -> Any:
    """The plain data in a YAML file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise RimError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
        text = path.read_bytes()
        return json.loads(text) if text.startswith(_AS_JSON) else YAML(typ="safe").load(text)
    except OSError as error:
        raise RimError(f"cannot read {path}: {error.strerror}") from error
    except RecursionError as error:
        raise RimError(f"{path} is nested too deeply") from error
    except (YAMLError, ValueError) as error:
        raise RimError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error


def save(
    path: Path, kind: str, version: int, content: Mapping[str, Any], large: bool = False
) -> None:
    """Store plain data under a header that says what it is.

    A `large` file is written as JSON, which is YAML too and some fifty times as quick.
    """
    content = {"format": f"rim_detector/{kind}", "version": version, **content}
    if large:
        write_atomically(path, json.dumps(content, ensure_ascii=False) + "\n")
        return
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 100
    yaml.dump(content, text)
    write_atomically(path, text.getvalue())


def load(
    path: Path, kind: str, version: int, migrations: Mapping[int, Migration] | None = None
) -> dict[str, Any]:
    """What `save` stored, without its header. Each migration raises its version by one."""
    content, migrations = read_yaml(path), migrations or {}
    if not _is_a(kind, content):
        raise RimError(f"{path} is not a rim_detector {kind} file")
    del content["format"]
    found = content.pop("version", None)
    # An editor may have put the number in quotes.
    readable = {str(number): number for number in (*migrations, version)}
    if (start := readable.get(str(found))) is None:
        known = f"version{'s' * (len(readable) > 1)} {' and '.join(readable)}"
        has = "no format version" if found is None else f"format version {found!r}"
        raise RimError(f"{path} has {has}; this release reads {known}")
    try:
        for number in range(start, version):
            content = migrations[number](content)
    except (KeyError, TypeError, AttributeError) as error:
        raise RimError(f"{path} is damaged: {error!r}") from error
    return content


def _is_a(kind: str, content: Any) -> bool:
    return isinstance(content, dict) and content.get("format") == f"rim_detector/{kind}"
