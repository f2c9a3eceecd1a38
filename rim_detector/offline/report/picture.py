"""A replay's map as an SVG file of its own."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import tostring

from rim_detector.errors import RimError
from rim_detector.offline.report.chart import INK, MUTED
from rim_detector.offline.report.floor import floor_chart, telling_axes
from rim_detector.offline.report.page import tag
from rim_detector.offline.report.plots import RAMP
from rim_detector.offline.report.replay import last_map, survey
from rim_detector.region import PLACE
from rim_detector.storage import write_atomically

if TYPE_CHECKING:
    from rim_detector.offline.replay import Replay

_LEFT, _LINE = 60, 22  # px


def write_picture(path: Path, replay: Replay) -> None:
    """The path coloured by residual, with each RIM's outline and sentence."""
    sample, cards = survey(replay)
    axis = telling_axes(sample, cards)[0] if sample else 0
    drawn = sample and floor_chart(sample, cards, PLACE, axis, last_map(replay, sample))
    if not sample or not drawn:
        raise RimError("the run has no positions to draw")
    chart, limit = drawn
    sentences = [f"RIM {card.rim.id}: {card.rim.description}" for card in cards]
    sentences = sentences or [f"No RIM; the detector is {replay.status.state.value}"]
    lines = [line for sentence in sentences for line in textwrap.wrap(sentence, 95)]
    top, right = 50 + _LINE * len(lines), _LEFT + chart.width

    plot = chart.svg("; ".join(sentences))
    area = {"x": _LEFT, "y": top, "width": chart.width, "height": chart.height}
    plot.attrib.update({name: str(value) for name, value in area.items()})
    start = right - 80 - 12 * len(RAMP)
    low = f"residual of {sample.residuals[axis]}: {sample.amount(axis, -limit)}"
    width, height = right + 24, top + chart.height + 52 + _LINE * len(chart.key)
    picture = tag(
        "svg",
        tag("rect", width="100%", height="100%", rx=8, fill="#fff"),
        *(
            tag("text", line, x=20, y=32 + _LINE * i, font_size=15, font_weight=600, fill=INK)
            for i, line in enumerate(lines)
        ),
        tag("text", low, x=start - 6, y=top - 11, text_anchor="end"),
        *(
            tag("rect", x=start + 12 * i, y=top - 20, width=12, height=10, fill=colour)
            for i, colour in enumerate(RAMP)
        ),
        tag("text", sample.amount(axis, limit), x=right - 74, y=top - 11),
        plot,
        *(
            tag("text", tag("tspan", "■ ", fill=colour), text, x=_LEFT, y=height - _LINE * i - 14)
            for i, (colour, text) in enumerate(chart.key)
        ),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        height=height,
        font_family="system-ui, sans-serif",
        font_size=12,
        fill=MUTED,
    )
    write_atomically(path, tostring(picture, "unicode"))
