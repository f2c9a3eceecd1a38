"""The pictures on a fleet's page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from rim_detector.detect import draw
from rim_detector.detect.draw import BLUE, CALM, GREY, INK, ORANGE, RAMP, Axis
from rim_detector.fleet.result import CELL, Blame, Fleet, FleetRim, Site
from rim_detector.offline.report.chart import Chart, Picture
from rim_detector.offline.report.floor import mark_place, to_scale
from rim_detector.offline.report.plots import bulk
from rim_detector.region import PLACE

_BLAMES = {
    Blame.FLOOR: (RAMP[-1], "the floor"),
    Blame.UNCLEAR: ("#a8740a", "floor or robot"),
    Blame.ROBOT: (BLUE, "a robot"),
}
_SIGNS = {"onset": "▲", "repair": "▼", "trend": "▶", "release": "◆"}
_MARKERS = {"onset": "^", "repair": "v", "trend": ">", "release": "D"}
_STRENGTHS = {-np.inf: (CALM, "not shown"), 0.3: (RAMP[-3], "in part"), 0.7: (ORANGE, "shown")}
_RESPONSES = {
    "delay": ("Delay", "from a command to the motion (s)"),
    "vx": ("Speed", "measured over commanded"),
    "wz": ("Yaw rate", "measured over commanded"),
}
_ROBOT_COLOURS = (ORANGE, BLUE, "#6a22a0", "#0b7a5b")
_MAX_PLACES, _MAX_ROWS = 40, 16  # drawn on a map, and on the timeline
_MAX_CELLS, _TIME_BINS = 300, 80  # across a picture


def site_map(site: Site, places: Sequence[FleetRim]) -> Picture | None:
    """Where the robots drove, and the bad places."""
    if not len(site.cells):
        return None
    places, (x, y, seconds) = places[:_MAX_PLACES], site.cells.T
    ends = np.column_stack([bulk(x), bulk(y)]) + np.array([[-CELL], [CELL]])
    corners = (x.min(), y.min()), (x.max(), y.max())
    centres = [one.rim.region.center[:2].clip(*corners) for one in places]
    chart = to_scale(("x (m)", "y (m)"), np.vstack([ends, *centres]), 0.06)

    step = CELL * np.ceil((chart.x.high - chart.x.low) / CELL / _MAX_CELLS)
    across, up = (
        step * np.arange(np.floor(axis.low / step), axis.high / step + 1)
        for axis in (chart.x, chart.y)
    )
    driven = np.histogram2d(y, x, (up, across), weights=seconds)[0]
    chart.ax.imshow(
        np.ma.log(driven),
        LinearSegmentedColormap.from_list("driven", ["#edeff2", "#b9c0cb"]),
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(*across[[0, -1]], *up[[0, -1]]),
    )
    for one in places:
        colour, blame = _BLAMES[one.blame]
        ended = one.until is not None
        mark_place(chart, one.rim, PLACE, str(one.rim.id), colour=colour, ended=ended, fill=True)
        draw.key(chart.ax, colour, blame)
    draw.key(chart.ax, "#b9c0cb", "driven, darker for longer")
    about = "Numbers are RIMs. Dashes mark one that has ended. " * bool(places)
    return chart.finish("", f"{about}Nothing is known where no robot drove.")


def timeline(fleet: Fleet) -> Picture | None:
    """A row for each RIM that changed, with what each run showed of it; the latest first."""
    rims = {one.rim.id: one for one in fleet.rims}
    rows = [*dict.fromkeys(change.rim for change in fleet.changes[::-1])][:_MAX_ROWS]
    if not rows:
        return None
    names = tuple(f"RIM {id}" if id else "faults" for id in rows)
    x = _time_axis(fleet)
    chart = Chart(x, Axis("", len(rows) - 0.5, -0.5, names), wide=True)
    for row, id in enumerate(rows):
        if id in rims:
            one = rims[id]
            # Other robots never showed a robot's own RIM, and would drown it.
            own = [s[1:] for s in one.showings if one.blame is Blame.FLOOR or s.robot in one.robots]
            time, strength, error = np.reshape(own, (-1, 3)).T
            weights = np.maximum(error, 0.05) ** -2
            time, strength = x.means(time / x.scale, strength, _TIME_BINS, weights)
            points = np.column_stack([time, np.full(len(time), row)])
            for least, (colour, meaning) in _STRENGTHS.items():
                draw.dots(chart.ax, points[strength > least], colour, 9)
                draw.key(chart.ax, colour, meaning)
    marked = [change for change in fleet.changes if change.rim in rows]
    for kind in (kinds := dict.fromkeys(change.kind for change in marked)):
        time, row = np.transpose([(c.time, rows.index(c.rim)) for c in marked if c.kind == kind])
        chart.ax.plot(time / x.scale, row, _MARKERS[kind], color=INK, mec="white", markersize=12)
    signs = ", ".join(f"{_SIGNS[kind]} {kind}" for kind in kinds)
    return chart.finish("Changes,", f"over what the runs showed: {signs}")


def responses(fleet: Fleet, worst: Sequence[str]) -> Iterator[Picture]:
    """How each robot answered its commands from run to run. Wear is a slope, a release a step."""
    colours = dict(zip(worst, _ROBOT_COLOURS, strict=False))
    for name, (title, label) in _RESPONSES.items():
        histories = {
            robot.name: np.array([(run.start, run.response[name]) for run in runs])
            for robot in fleet.robots
            if (runs := [run for run in robot.runs if name in run.response])
        }
        if max(map(len, histories.values()), default=0) < 2:
            continue
        x = _time_axis(fleet)
        curves = {}
        for robot, history in histories.items():
            means = x.means(history[:, 0] / x.scale, history[:, 1], _TIME_BINS)
            curves[robot] = means[:, np.isfinite(means[1])]
        values = np.concatenate([curve[1] for curve in curves.values()])
        # Without a least range, the noise of a sound fleet would fill the picture.
        y = Axis.around(label, values, draw.mean(values) + np.array([-0.03, 0.03]), pad=0.08)
        chart = Chart(x, y, wide=True)
        many = len(values) > 2000
        for robot, curve in curves.items():
            style = {"color": GREY, "linewidth": 1, "alpha": 0.6, "rasterized": many}
            if robot in colours:
                style = {"color": colours[robot], "linewidth": 2, "zorder": 3}
                draw.key(chart.ax, colours[robot], f"robot {robot}")
            chart.ax.plot(*curve, marker="." if len(curve[0]) == 1 else "", **style)
        yield chart.finish(f"{title},", "with a line for each robot")


def _time_axis(fleet: Fleet) -> Axis:
    runs = [(run.start, run.end) for robot in fleet.robots for run in robot.runs]
    axis = Axis.around("date", runs, [change.time for change in fleet.changes]).dated()
    return replace(axis, label="time (s)") if axis.scale == 1 else axis
