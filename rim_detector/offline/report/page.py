"""The frame of a page, and its text pieces. Every string that goes in stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, tostring

from rim_detector import storage
from rim_detector.errors import RimError
from rim_detector.offline.report.style import STYLE

Child = Element | str | None

# How every page of `write_page` begins, in each release.
_OUR_START = re.compile(
    rb'<!doctype html>\n<html lang="en"><head>(<meta [^>]*>)+<title>[^<]*: rim-detector '
)
_START_BYTES = 2**14


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """An element. In attribute names, `class_` stands for class and `font_size` for font-size."""
    element = Element(name, {k.strip("_").replace("_", "-"): str(v) for k, v in attributes.items()})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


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


def write_page(path: Path, command: str, subject: str, *parts: Child) -> None:
    """Write what `rim-detector COMMAND` found in `subject`. The first part is the verdict."""
    check_output(path)
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", f"{subject}: rim-detector {command}"),
        tag("link", rel="icon", href="data:,"),
        tag("style", STYLE),
    )
    header = tag("header", f"rim-detector {command} · ", tag("b", subject))
    page = tag("html", head, tag("body", header, tag("main", *parts)), lang="en")
    # Bytes, because a file's name may hold what UTF-8 cannot.
    storage.write_atomically(path, "<!doctype html>\n" + tostring(page, "utf-8", "html").decode())


def verdict(tone: Literal["found", "clear", "unseen"], headline: str, *details: Child) -> Element:
    """`clear` is only for a run that was watched and showed nothing."""
    sign = tag("span", {"found": "!", "clear": "✓", "unseen": "?"}[tone], aria_hidden="true")
    return tag("section", tag("h1", sign, headline), *details, id="verdict", class_=tone)


def section(title: str, *parts: Child, **attributes: object) -> Element:
    return tag("section", tag("h2", title), *parts, **attributes)


def note(text: str) -> Element:
    return tag("p", text, class_="note")


def bullets(items: Iterable[Child]) -> Element:
    return tag("ul", *(tag("li", item) for item in items))


def folded(summary: str, *parts: Child) -> Element:
    return tag("details", tag("summary", summary), *parts)


def side_by_side(*parts: Child) -> Element:
    """Two columns, or one on a phone."""
    return tag("div", *parts, class_="pair")


def facts(values: Mapping[str, str]) -> Element:
    pairs = (tag("div", tag("dt", name), tag("dd", value)) for name, value in values.items())
    return tag("dl", *pairs)


def table(columns: Sequence[str], rows: Iterable[Sequence[Child]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", name) for name in columns)))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("table", head, tag("tbody", *body))


def bar(share: float, start: float = 0.0, muted: bool = False) -> Element:
    """A bar for a table's cell, full at 1."""
    style = f"width:{min(max(share, 0.01), 1):.0%}" + f";margin-left:{start:.0%}" * bool(start)
    return tag("span", class_="bar" + " muted" * muted, style=style)


def rounded(value: float) -> str:
    """To two digits, but 400 and not 4e+02."""
    return f"{float(f'{value:.2g}'):g}".replace("-", "−")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
