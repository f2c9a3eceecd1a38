"""The page of `rim-detector behavior score` and `compare`."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from rim_detector.behavior.comparison import Comparison
from rim_detector.behavior.model import BehaviorModel
from rim_detector.behavior.monitor import Scores
from rim_detector.behavior.words import differences, main_shares, state_names
from rim_detector.offline.behavior_runs import Run
from rim_detector.offline.report import page
from rim_detector.offline.report.chart import BLUE, GREY, ORANGE, WIDE, Axis, Chart
from rim_detector.offline.report.settings import settings_section
from rim_detector.settings import Settings

_CHARTS = 4  # features drawn
_ALARMS = 200  # listed


def write_behavior_report(
    path: Path,
    command: str,
    model: BehaviorModel,
    run: Run,
    scores: Scores,
    comparison: Comparison,
    settings: Settings,
) -> None:
    """Both methods' results. The headline is that of `command`."""
    alarms = page.counted(len(scores.alarms()), "alarm")
    if command == "score":
        found, headline = bool(scores.alarm.any()), f"{alarms} in this run"
    else:
        found = comparison.anomalous
        headline = f"This run {'does not behave' if found else 'behaves'} like the nominal ones"
    facts = {
        "Distance": f"{comparison.distance:.3f}",
        "Threshold": f"{comparison.threshold:.3f}",
        "The paper's distance": f"{comparison.paper.distance:.3f}",
        "Online": f"{alarms}, {comparison.in_alarm:.0%} of the run",
        "Samples": f"{len(run.samples.time):,}",
    }
    page.write_page(
        path,
        f"behavior {command}",
        run.path.name,
        page.verdict(
            "found" if found else "clear", headline, page.facts(facts), *map(page.note, run.notes)
        ),
        _over_time(model, run, scores),
        _unrolled(model, comparison),
        settings_section(settings, ["behavior"]),
    )


def _over_time(model: BehaviorModel, run: Run, scores: Scores) -> Element:
    time, alarms = run.samples.time, scores.alarms()
    across = Axis.around("time, s" if run.timed else "row", time, pad=0)
    spans = [alarm[:2] for alarm in alarms]

    chart = Chart(across, Axis.around("score", scores.score, [0, scores.threshold]), WIDE)
    chart.bands(spans)
    chart.level(scores.threshold)
    chart.line(scores.time, scores.score, BLUE)
    chart.legend(ORANGE, "alarm")
    about = f"Each point judges the {model.window} samples before it. Dashes mark the threshold."
    figures = [chart.figure("Score", about)]

    for term in np.argsort(-(scores.score**2 @ scores.shares)[:-1])[:_CHARTS]:
        name, values = model.names[term], run.samples.values[:, term]
        chart = Chart(across, Axis.around(name, values, model.center[term]), WIDE)
        chart.bands(spans)
        chart.level(model.center[term], GREY)
        chart.line(time, values, BLUE, 1)
        figures.append(chart.figure(name, "Dashes mark the nominal mean."))

    rows = [
        (f"{one.start:.1f}", f"{one.end:.1f}", f"{one.peak:.3g}", main_shares(model, one.shares))
        for one in alarms[:_ALARMS]
    ]
    listed = page.table(("From", "To", "Peak", "Mostly"), rows) if rows else None
    more = page.note(f"The first {_ALARMS} are listed.") if len(alarms) > _ALARMS else None
    return page.section("Over time", *figures, listed, more)


def _unrolled(model: BehaviorModel, comparison: Comparison) -> Element:
    found = [
        (f"{one.share:.0%}", page.bar(one.share), one.text)
        for one in differences(model, comparison)
    ]
    paper = comparison.paper
    states = [
        (
            f"{state}: {name}",
            f"{paper.weights[state]:.0%}",
            f"{comparison.occupancy[state]:.0%}",
            f"{comparison.shares[state].sum():.0%}",
            f"{paper.emissions[state]:.3f}",
            f"{paper.transitions[state]:.3f}",
        )
        for state, name in enumerate(state_names(model))
    ]
    columns = ("State", "Usual time", "This run", "Of the distance", "Emission H²", "Transition H")
    return page.section(
        "What differs",
        None if comparison.anomalous else page.note("All this is within nominal variation."),
        page.table(("Share", "", "Difference"), found),
        page.table(columns, states),
    )
