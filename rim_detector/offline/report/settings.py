"""The settings that a page was made with."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from rim_detector.offline.report.page import counted, folded, section, table, tag
from rim_detector.settings import Settings


def settings_section(settings: Settings, groups: Sequence[str]) -> Element:
    """The settings of these groups: changed ones in the open, and the rest folded."""
    changed: list[tuple[str, str, str]] = []
    usual: list[tuple[str, str, str]] = []
    for name, value, declared in settings.items():
        if name.split(".")[0] in groups:
            text = ", ".join(value) if isinstance(value, tuple) else str(value)
            row = name, f"{text} {declared.unit}", declared.help
            (usual if value == declared.default else changed).append(row)
    columns = ("Setting", "Value", "Meaning")
    return section(
        "Settings",
        table(columns, changed) if changed else tag("p", "All settings had their defaults."),
        folded(f"{counted(len(usual), 'setting')} at the default", table(columns, usual)),
    )
