"""A replay's map as an SVG file of its own."""

from __future__ import annotations

import io
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from rim_detector.detect import draw
from rim_detector.errors import RimError
from rim_detector.offline.report import plots
from rim_detector.offline.report.chart import house_style
from rim_detector.offline.report.floor import floor_chart, telling_axes
from rim_detector.offline.report.replay import last_map, survey
from rim_detector.region import PLACE
from rim_detector.storage import write_atomically

if TYPE_CHECKING:
    from rim_detector.offline.replay import Replay


@house_style()
def write_picture(path: Path, replay: Replay) -> None:
    """The path coloured by residual, with each RIM's outline and sentence."""
    sample, cards = survey(replay)
    axis = telling_axes(sample, cards)[0] if sample else 0
    chart = sample and floor_chart(sample, cards, PLACE, axis, last_map(replay, sample))
    if not sample or not chart:
        raise RimError("the run has no positions to draw")
    sentences = [f"RIM {card.rim.id}: {card.rim.description}" for card in cards]
    sentences = sentences or [f"No RIM; the detector is {replay.status.state.value}"]
    title = "\n".join(textwrap.fill(sentence, 90) for sentence in sentences)

    ax, file = chart.ax, io.StringIO()
    ax.set_title(title, loc="left", weight="bold", pad=12, parse_math=False)
    ax.set(xlabel=chart.x.label, ylabel=chart.y.label)
    if chart.ramp:
        draw.colour_bar(ax, chart.ramp.top, plots.residual_label(sample, axis))
    chart.annotate()
    draw.legend(ax)
    ax.figure.set_frameon(True)
    ax.figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
    write_atomically(path, file.getvalue())
