"""The page of `rim-detector behavior score` and `compare`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rim_detector.arrays import Floats
from rim_detector.behavior.comparison import Comparison
from rim_detector.behavior.model import BehaviorModel
from rim_detector.behavior.monitor import Scores
from rim_detector.behavior.words import differences, main_shares, state_names
from rim_detector.detect import draw
from rim_detector.detect.draw import BLUE, SHADE, Axis
from rim_detector.offline.behavior_runs import BehaviorRun
from rim_detector.offline.report.chart import Bar, Chart, Picture, house_style
from rim_detector.offline.report.page import setting_rows, write_page
from rim_detector.settings import Settings

_CHARTS = 4  # features drawn


@house_style()
def write_behavior_report(
    path: Path,
    command: str,
    model: BehaviorModel,
    run: BehaviorRun,
    scores: Scores,
    comparison: Comparison,
    settings: Settings,
) -> None:
    """Both methods' results. The headline is that of `command`."""
    write_page(
        path,
        f"behavior {command}",
        run.path.name,
        run=run,
        comparison=comparison,
        charts=_charts(model, run, scores),
        alarms=[*_alarms(model, scores)],
        differences=[
            (f"{one.share:.0%}", Bar(one.share), one.text) for one in differences(model, comparison)
        ],
        states=_states(model, comparison),
        settings=setting_rows(settings, "behavior"),
    )


def _charts(model: BehaviorModel, run: BehaviorRun, scores: Scores) -> Iterator[Picture]:
    across = Axis.around("time, s" if run.timed else "row", run.samples.time, pad=0)
    spans = [alarm[:2] for alarm in scores.alarms()]

    def strip(y: Axis, time: Floats, values: Floats, dashes: float) -> Chart:
        chart = Chart(across, y, wide=True)
        draw.bands(chart.ax, spans)
        draw.level(chart.ax, dashes)
        chart.ax.plot(time, values, color=BLUE, linewidth=1.2, rasterized=len(time) > 2000)
        return chart

    y = Axis.around("score", scores.score, [0, scores.threshold])
    chart = strip(y, scores.time, scores.score, scores.threshold)
    draw.key(chart.ax, SHADE, "alarm")
    about = f"Each point judges the {model.window} samples before it. Dashes mark the threshold."
    yield chart.finish("Score", about)

    for term in np.argsort(-(scores.score**2 @ scores.shares)[:-1])[:_CHARTS]:
        name, values, center = model.names[term], run.samples.values[:, term], model.center[term]
        chart = strip(Axis.around(name, values, center), run.samples.time, values, center)
        yield chart.finish(name, "Dashes mark the nominal mean.")


def _alarms(model: BehaviorModel, scores: Scores) -> Iterator[tuple[str, ...]]:
    for start, end, peak, shares in scores.alarms():
        yield f"{start:.1f}", f"{end:.1f}", f"{peak:.3g}", main_shares(model, shares)


def _states(model: BehaviorModel, comparison: Comparison) -> Iterator[tuple[str, ...]]:
    paper = comparison.paper
    for state, name in enumerate(state_names(model)):
        yield (
            f"{state}: {name}",
            f"{paper.weights[state]:.0%}",
            f"{comparison.occupancy[state]:.0%}",
            f"{comparison.shares[state].sum():.0%}",
            f"{paper.emissions[state]:.3f}",
            f"{paper.transitions[state]:.3f}",
        )
