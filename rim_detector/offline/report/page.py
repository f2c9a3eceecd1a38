"""Filling and writing a page. Every string that goes in stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rim_detector import storage
from rim_detector.errors import RimError
from rim_detector.fault import in_brief

if TYPE_CHECKING:
    from jinja2 import Environment

    from rim_detector.settings import Settings

MAX_CARDS = 16  # RIMs that a page details
# How every page of `write_page` begins, in each release.
_OUR_START = re.compile(
    rb'<!doctype html>\n<html lang="en"><head>(<meta [^>]*>\s*)+<title>[^<]*: rim-detector '
)
_START_BYTES = 2**14


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any long work, a page that cannot be written or would replace other data."""
    if path.exists():
        if any(one and one.exists() and path.samefile(one) for one in inputs):
            raise RimError(f"will not write the report over its input {path}")
        if not _is_replaceable(path):
            raise RimError(f"will not write over {path}, which is not a rim-detector report")
    storage.check_output(path)


def _is_replaceable(path: Path) -> bool:
    """Whether it is an empty file or a page of ours."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
    except OSError as error:
        raise RimError(f"cannot read {path}: {error.strerror}") from error
    return not start or bool(_OUR_START.match(start))


def write_page(path: Path, command: str, subject: str, **values: Any) -> None:
    """Write what `rim-detector COMMAND` found in `subject`, with the command's template."""
    check_output(path)
    template = _templates().get_template(f"{command.split()[0]}.html")
    page = template.render(command=command, subject=subject, **values)
    # A file's name may hold what UTF-8 cannot.
    storage.write_atomically(path, page.encode(errors="xmlcharrefreplace"))


@cache
def _templates() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only pages pay for it

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(zip=zip, MAX_CARDS=MAX_CARDS)
    templates.filters.update(
        counted=counted,
        in_brief=in_brief,
        percent="{:.0%}".format,
        fixed="{:.{}f}".format,
        sentence=lambda text: f"{text[:1].upper()}{text[1:]}.",
    )
    return templates


def setting_rows(settings: Settings, *groups: str) -> Sequence[Sequence[tuple[str, str, str]]]:
    """The settings of these groups that were changed, and those at their default."""
    changed: list[tuple[str, str, str]] = []
    usual: list[tuple[str, str, str]] = []
    for name, value, declared in settings.items():
        if name.split(".")[0] in groups:
            text = ", ".join(value) if isinstance(value, tuple) else str(value)
            row = name, f"{text} {declared.unit}", declared.help
            (usual if value == declared.default else changed).append(row)
    return changed, usual


def rounded(value: float) -> str:
    """To two digits, but 400 and not 4e+02."""
    return f"{float(f'{value:.2g}'):g}".replace("-", "−")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
