"""Charts as inline SVG. Marks stretch with the page, while text and lines keep their size."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from rim_detector.arrays import Floats, stretches
from rim_detector.offline.report.page import Child, tag

INK, MUTED, GRID, BLUE, ORANGE = "#1c2330", "#566072", "#e8ebef", "#3572b0", "#d9622b"
GREY = "#98a1b0"
SMALL, WIDE = (380, 250), (820, 130)  # px
_MAX_LABEL, _MAX_TICK_TEXT = 40, 34  # characters that fit across a phone
_PHONE_WIDTH, _LEAST_HEIGHT = 230, 112  # px of the narrowest plot
_LETTER = (8.5, 15)  # px of a label


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float

    @staticmethod
    def around(label: str, *values: ArrayLike, pad: float = 0.04) -> Axis:
        """An axis that holds all the finite values."""
        joined = np.concatenate([np.ravel(np.asarray(one, float)) for one in values])
        finite = joined[np.abs(joined) < 1e300]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        varies = high - low > 1e-14 * abs(high) + 1e-100
        margin = pad * (high - low) if varies else abs(high) / 10 + 1e-3
        return Axis(label, low - margin, high + margin)

    def share(self, values: ArrayLike) -> Floats:
        return (np.asarray(values, float) - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values, and their labels."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1) * step
        digits = max(5, math.ceil(math.log10(max(-self.low, self.high) / power)) + 1)
        return [(value, f"{value + 0.0:.{digits}g}".replace("-", "−")) for value in values]


class Chart:
    """Add marks in data coordinates, back to front, then take its `figure`."""

    def __init__(self, x: Axis, y: Axis, size: tuple[int, int] = SMALL) -> None:
        self.x, self.y, (self.width, self.height) = x, y, size
        self.marks: list[Element] = []
        self.key: list[tuple[str, str]] = []  # colours and their meanings
        self.ramp: Element | None = None
        self._labels: list[Element] = []
        self._taken: list[tuple[Floats, Floats]] = []  # the labels' places and sizes, as shares

    def pixels(self, x: ArrayLike, y: ArrayLike) -> Floats:
        shares = np.column_stack(np.broadcast_arrays(self.x.share(x), 1 - self.y.share(y)))
        return np.clip(shares, -50, 50) * (self.width, self.height)

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 4) -> None:
        if path := self._scatter(x, y, 0.7 * size, "h.01"):
            self._stroke(path, colour, size, stroke_linecap="round")

    def crosses(self, x: ArrayLike, y: ArrayLike, colour: str) -> None:
        if path := self._scatter(x, y, 3, "m-4 -4l8 8m0 -8l-8 8"):
            self._stroke(path, colour, 2, stroke_linecap="round")

    def _scatter(self, x: ArrayLike, y: ArrayLike, apart: float, shape: str) -> str:
        """Marks that would hide each other are drawn once."""
        pixels = self.pixels(x, y)
        pixels = pixels[((pixels >= 0) & (pixels <= (self.width, self.height))).all(axis=1)]
        _, first = np.unique((pixels / apart).astype(int) @ (4096, 1), return_index=True)
        return "".join(f"M{a:.0f} {b:.0f}{shape}" for a, b in pixels[first].tolist())

    def columns(self, edges: Floats, low: Floats, high: Floats, colour: str) -> None:
        """Fill from low to high between each two edges. NaN leaves a gap."""
        corners = np.hstack([self.pixels(edges[:-1], low), self.pixels(edges[1:], high)])
        corners = corners[~np.isnan(corners).any(axis=1)].tolist()
        path = "".join(f"M{a:.1f} {b:.1f}H{c:.1f}V{d:.1f}H{a:.1f}z" for a, b, c, d in corners)
        self.marks.append(tag("path", d=path, fill=colour))

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.5, **more: str
    ) -> None:
        """NaN leaves a gap. Of the points in one column of pixels, the extremes are kept."""
        pixels = self.pixels(x, y)
        if len(pixels) > 4 * self.width:
            starts = np.flatnonzero(np.diff(np.floor(pixels[:, 0]), prepend=np.nan))
            extremes = [pick.reduceat(pixels[:, 1], starts) for pick in (np.fmin, np.fmax)]
            pixels = np.column_stack([pixels[starts, 0].repeat(2), np.ravel(extremes, "F")])
        drawn = ~np.isnan(pixels).any(axis=1)
        moves = np.diff(drawn, prepend=False)[drawn]
        steps = zip(moves, pixels[drawn].tolist(), strict=True)
        path = "".join(f"{'M' if move else 'L'}{a:.1f} {b:.1f}" for move, (a, b) in steps)
        self._stroke(path, colour, width, stroke_linejoin="round", **more)

    def level(self, y: float, colour: str = MUTED) -> None:
        self.line([self.x.low, self.x.high], y, colour, 1, stroke_dasharray="4 3")

    def bands(self, spans: Iterable[Sequence[float]], colour: str = ORANGE) -> None:
        """Shade these stretches of x, behind all other marks."""
        edges = np.zeros(self.width + 2, int)
        for span in spans:
            start, end = self.x.share(span) * self.width
            if start < self.width and end > 0:
                edges[int(max(start, 0))] += 1
                edges[int(min(end, self.width)) + 1] -= 1
        runs = stretches(edges.cumsum() > 0)
        path = "".join(f"M{start} 0H{end}V{self.height}H{start}z" for start, end in runs)
        self.marks.insert(0, tag("path", d=path, fill=colour, fill_opacity=0.16))

    def label(self, x: float, y: float, text: str) -> None:
        """Above a point, or as near as other labels allow on a phone, with a line to the point."""
        scale = np.array([self.width, self.height])
        phone = np.maximum(_PHONE_WIDTH * scale / self.width, _LEAST_HEIGHT)
        size, point = np.multiply(_LETTER, (len(text), 1)) / phone, self.pixels(x, y)[0] / scale
        steps = np.mgrid[-25:26, -25:26].reshape(2, -1).T / 25 * (0.5, 1)
        places = np.clip(point + steps, (0.06, 0.08), (0.94, 1))
        cost = np.hypot(*((places - point) * scale).T)
        cost *= 1 + (steps[:, 1] > 0)  # what it names lies below the point
        for other, its_size in self._taken:
            cost += 1e4 * (np.abs(places - other) < (size + its_size) / 2).all(axis=1)
        across, down = best = places[cost.argmin()]
        self._taken.append((best, size))
        if cost.min() > 10:
            (a, b), (c, d) = point * scale, best * scale
            self._stroke(f"M{a:.1f} {b:.1f}L{c:.1f} {d - 10:.1f}", MUTED, 1)
        place = {"x": f"{across:.1%}", "y": f"{down:.1%}", "dy": -7, "font_weight": 700}
        halo = {"stroke": "#fff", "stroke_width": 4, "stroke_linejoin": "round"}
        self._labels += [tag("text", text, **place, **halo), tag("text", text, **place, fill=INK)]

    def legend(self, colour: str, text: str) -> None:
        if (colour, text) not in self.key:
            self.key.append((colour, text))

    def svg(self, title: str) -> Element:
        """The plot's area. Its axes lie outside it, 55 px to the left, 30 above and 45 below."""
        grid, texts = [], []
        ticks = self.x.ticks(8)
        room = len(ticks) * max((len(text) + 1 for _, text in ticks), default=0)
        for value, text in ticks[:: 1 + room // _MAX_TICK_TEXT]:
            at = f"{self.x.share(value):.2%}"
            grid.append(tag("line", x1=at, x2=at, y2="100%"))
            texts.append(tag("text", text, x=at, y="100%", dy=17))
        for value, text in self.y.ticks(7 if self.height > 150 else 5):
            at = f"{1 - self.y.share(value):.2%}"
            grid.append(tag("line", y1=at, y2=at, x2="100%"))
            long = len(text) > 7  # it would not fit beside the plot
            side = {"x": 4, "text_anchor": "start"} if long else {"x": -6, "text_anchor": "end"}
            texts.append(tag("text", text, y=at, dy=4, **side))
        texts.append(tag("text", _short(self.x.label), x="50%", y="100%", dy=36, fill=INK))
        texts.append(tag("text", _short(self.y.label), x=-40, y=-11, text_anchor="start", fill=INK))
        box = f"0 0 {self.width} {self.height}"
        return tag(
            "svg",
            tag("g", *grid, stroke=GRID),
            tag("svg", *self.marks, viewBox=box, preserveAspectRatio="none"),
            tag("rect", width="100%", height="100%", fill="none", stroke="#c9ced7"),
            tag("g", *texts, *self._labels, font_size=12, text_anchor="middle", fill=MUTED),
            role="img",
            aria_label=title,
            style=f"overflow:visible;aspect-ratio:{self.width}/{self.height}",
        )

    def figure(self, title: str, explanation: Child = None) -> Element:
        swatches = (tag("span", tag("i", style=f"background:{c}"), text) for c, text in self.key)
        key = tag("div", self.ramp, *swatches, class_="key")
        caption = tag("figcaption", tag("b", title), " ", explanation, key)
        return tag("figure", caption, tag("div", self.svg(title), class_="plot"))

    def _stroke(self, path: str, colour: str, width: float, **more: str) -> None:
        style = {"fill": "none", "vector_effect": "non-scaling-stroke", **more}
        self.marks.append(tag("path", d=path, stroke=colour, stroke_width=width, **style))


def _short(label: str) -> str:
    return label if len(label) <= _MAX_LABEL else label[: _MAX_LABEL - 1] + "…"
