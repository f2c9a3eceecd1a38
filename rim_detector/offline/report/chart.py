"""A matplotlib figure as inline SVG, drawn at a desktop's width and again at a phone's."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rim_detector.detect.draw import INK, MUTED, RAMP, Axis

WIDE, NARROW = 900, 340  # px, which are also the figure's points
_LEFT, _RIGHT, _BOTTOM, _TOP = 52, 12, 26, 16  # px around the plot, for its ticks
_LEAST_HEIGHT, _ROW = 115, 26  # px of a plot, and of each text along y
_LETTER = np.array([8.5, 15])  # px of a label
# In a page: the prolog, the ids that all figures give their groups, and the digits in a path.
_NEEDLESS = re.compile(r'(?s)\A.*?(?=<svg)|(?<=<g) id="[^"]*"|(?<=\.\d)\d+(?= [^<>"]{0,12}\n)')
_TURN = threading.Lock()
_STYLE = {
    "svg.fonttype": "none",  # text stays text, in the reader's font
    "font.size": 12,
    "figure.frameon": False,
    "axes.titley": 1.0,
    "axes.edgecolor": "#c9ced7",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 7,
    "ytick.major.pad": 5,
    "axes.formatter.limits": (-3, 5),
    "path.simplify_threshold": 0.5,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures ignore the user's matplotlibrc. That is global, so threads take turns."""
    with _TURN, style.context(_STYLE, after_reset=True):
        yield


class Bar(NamedTuple):
    """In a table's cell, which it fills at 1."""

    share: float
    start: float = 0.0
    muted: bool = False


class BarChart(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Bar]]
    about: str = ""


class Ramp(NamedTuple):
    """Colours for the values from −top to top, and both ends in words."""

    top: float
    low: str
    high: str
    colours: Sequence[str] = RAMP


class Picture(NamedTuple):
    """A finished chart. The page sets its words around it, where they can wrap."""

    title: str
    about: str
    x: str
    y: str
    ramp: Ramp | None
    key: Sequence[tuple[str, str]]  # colours and their meanings
    svgs: Sequence[Markup]  # from wide to narrow


class Chart:
    """Draw on `ax`, and then `finish`."""

    _spare: ClassVar[list[Axes]] = []  # new Axes and their ticks cost as much as all the drawing

    def __init__(self, x: Axis, y: Axis, wide: bool = False, aspect: float = 0.0) -> None:
        """`aspect` is the plot's height over its width. By default a wide one is a strip."""
        self.x, self.y = x, y
        self.widths = (WIDE, NARROW) if wide else (NARROW,)
        self.aspect = aspect or (0.16 if wide else 0.7)
        self.ramp: Ramp | None = None
        self.labels: list[tuple[float, float, str]] = []  # each names what lies below its point
        self.ax: Any = self._spare.pop() if self._spare else Figure(dpi=72).add_axes((0, 0, 1, 1))
        self.ax.set(xlim=x.limits, ylim=y.limits)
        # Or matplotlib would measure all ticks to place them.
        self.ax.xaxis.set_label_coords(0.5, -0.06)
        self.ax.yaxis.set_label_coords(-0.05, 0.5)
        self._resize(self.widths[0])

    def finish(self, title: str, about: str = "") -> Picture:
        ax, svgs = self.ax, [*map(self._svg, self.widths)]
        key = [(line.get_color(), line.get_label()) for line in ax.get_legend_handles_labels()[0]]
        for mark in [*ax.lines, *ax.collections, *ax.patches, *ax.images]:
            mark.remove()
        self._spare.append(ax)
        return Picture(title, about, self.x.title, self.y.title, self.ramp, key, svgs)

    def annotate(self) -> list[Any]:
        """Each label goes above its point, or as near as the frame and other labels allow."""
        frame, placed, texts = self.ax.bbox, np.zeros((0, 4)), []
        steps = np.mgrid[-8:9, -12:13].reshape(2, -1).T * (12, 8)
        cost = np.hypot(*steps.T) * (1 + (steps[:, 1] < 0))
        halo = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8}
        for x, y, text in self.labels:
            point, half = self.ax.transData.transform((x, y)), _LETTER * (len(text), 1) / 2
            places = np.clip(point + steps + (0, 10), frame.min + half, frame.max - half)
            overlaps = (np.abs(places[:, None] - placed[:, :2]) < half + placed[:, 2:]).all(axis=2)
            best = (cost + 1e4 * overlaps.sum(axis=1)).argmin()
            placed = np.vstack([placed, [*places[best], *half]])
            leader = {"arrowstyle": "-", "color": MUTED} if cost[best] else None
            place = {"xytext": places[best] - point, "textcoords": "offset points"}
            font = {"ha": "center", "va": "center", "weight": "bold", "color": INK, "bbox": halo}
            texts.append(self.ax.annotate(text, (x, y), arrowprops=leader, **place, **font))
        return texts

    def _svg(self, width: int) -> Markup:
        self._resize(width)
        labels, file = self.annotate(), io.StringIO()
        anonymous = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.ax.figure.savefig(file, format="svg", dpi=144, metadata=anonymous)
        for label in labels:
            label.remove()
        return Markup(_NEEDLESS.sub("", file.getvalue()))

    def _resize(self, width: int) -> None:
        across = width - _LEFT - _RIGHT
        rows = len(self.y.texts)
        up = _ROW * rows if rows else max(self.aspect * across, _LEAST_HEIGHT)
        size = np.array([width, up + _BOTTOM + _TOP])
        self.ax.figure.set_size_inches(size / 72)
        self.ax.set_position([*(_LEFT, _BOTTOM) / size, *(across, up) / size])
        self.x.tick(self.ax.xaxis, min(across // 55, 9))
        self.y.tick(self.ax.yaxis, min(int(up // 25), 7))
