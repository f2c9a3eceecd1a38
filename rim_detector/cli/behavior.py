"""`rim-detector behavior`: the HMM monitor on bags and tables."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rim_detector.cli.common import add_json, add_params, add_report, print_result, tell
from rim_detector.cli.gate import Gate, add_gate

if TYPE_CHECKING:
    from rim_detector.behavior.comparison import Comparison
    from rim_detector.behavior.model import BehaviorModel
    from rim_detector.behavior.monitor import Scores
    from rim_detector.offline.behavior_runs import BehaviorRun
    from rim_detector.settings import Settings

Result = tuple[str, dict[str, Any]]  # as text, and as JSON
_SHOWN_DIFFERENCES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    learn = actions.add_parser("learn", help="Learn nominal behavior from runs")
    learn.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a bag or a table")
    learn.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    learn.add_argument("--features", help="default: ones that do not depend on the route", **names)
    learn.add_argument("--ignore", help="columns of a table to leave out", **names)
    score = actions.add_parser("score", help="Score each window of a run, and list the alarms")
    compare = actions.add_parser("compare", help="Judge a whole run, and say what differs")
    for action in (score, compare):
        action.add_argument("model", type=Path, metavar="MODEL", help="from `behavior learn`")
        action.add_argument("run", type=Path, metavar="RUN", help="a bag or a table")
        add_report(action)
    for action in (learn, score, compare):
        add_params(action)
        add_json(action)
    add_gate(compare)


def run(arguments: argparse.Namespace) -> int:
    from rim_detector.settings import Settings

    settings = Settings.load(arguments.params)
    if arguments.action != "learn":
        return _judge(arguments, settings)
    print_result(arguments, *_learn(arguments, settings))
    return 0


def _learn(arguments: argparse.Namespace, settings: Settings) -> Result:
    from rim_detector import storage
    from rim_detector.behavior.model import KIND
    from rim_detector.behavior.words import state_names
    from rim_detector.offline.behavior_runs import learn_runs

    storage.check_output(arguments.output, KIND)
    if arguments.features:
        settings = settings.updated({"behavior.features": arguments.features})
    model, notes = learn_runs(arguments.runs, settings, arguments.ignore)
    model.save(arguments.output)
    for note in notes:
        tell(note)

    size, threshold = int(model.lengths[-1]), settings.behavior.margin * model.peak(model.window)
    states = list(zip(state_names(model), model.hmm.stationary().tolist(), strict=True))
    lines = [
        f"Learned from {size} samples of {', '.join(model.names)}.",
        *(
            f"  state {k}, {share:.0%} of the time: {name}"
            for k, (name, share) in enumerate(states)
        ),
        f"A window of {model.window} samples alarms above {threshold:.3g}.",
        f"Wrote {arguments.output}.",
    ]
    return "\n".join(lines), {
        "features": model.names,
        "samples": size,
        "states": [{"name": name, "weight": share} for name, share in states],
        "window": model.window,
        "threshold": threshold,
        "notes": notes,
    }


def _judge(arguments: argparse.Namespace, settings: Settings) -> int:
    from rim_detector.behavior.comparison import compare
    from rim_detector.behavior.model import BehaviorModel
    from rim_detector.behavior.monitor import Monitor
    from rim_detector.offline.behavior_runs import CannotJudge, read_run
    from rim_detector.offline.gate.behavior import judge_behavior

    action, report, margin = arguments.action, arguments.report, settings.behavior.margin
    if report:
        from rim_detector.offline.report.behavior import write_behavior_report
        from rim_detector.offline.report.page import check_output

        check_output(report, arguments.model, arguments.run, arguments.params)
    model = BehaviorModel.load(arguments.model)
    gate = Gate(arguments) if action == "compare" else None
    try:
        run = read_run(arguments.run, settings, model)
    except CannotJudge as error:
        if not (gate and arguments.strict):
            raise
        return gate.conclude("Not compared.", {"notes": [str(error)]}, {}, str(error))
    for note in run.notes:
        tell(note)
    if report or action == "score":
        scores = Monitor(model, margin).add(run.samples)
    if report or action == "compare":
        comparison = compare(model, run.samples, margin)
    if report:
        write_behavior_report(report, action, model, run, scores, comparison, settings)
    text, content = _compared(model, comparison) if gate else _scored(model, run, scores)
    content["notes"] = run.notes
    if not gate:
        print_result(arguments, text, content)
        return 0
    findings = judge_behavior(model, comparison, gate.accepted.behavior)
    return gate.conclude(text, content, {"behavior": findings}, run.blind)


def _scored(model: BehaviorModel, run: BehaviorRun, scores: Scores) -> Result:
    from rim_detector.behavior.words import main_shares
    from rim_detector.offline.report.page import counted

    alarms, terms = scores.alarms(), model.term_names
    span = "{:.1f} to {:.1f} s" if run.timed else "rows {:.0f} to {:.0f}"
    count = counted(len(alarms), "alarm") if alarms else "No alarm"
    lines = [
        f"{count} in {len(scores.time)} windows. The highest score is {scores.score.max():.3g},"
        f" and the threshold {scores.threshold:.3g}."
    ]
    for start, end, peak, shares in alarms:
        lines.append(f"  {span.format(start, end)}: up to {peak:.3g}; {main_shares(model, shares)}")
    return "\n".join(lines), {
        "threshold": scores.threshold,
        "window": model.window,
        "time_unit": "s" if run.timed else "row",
        "alarms": [
            {**alarm._asdict(), "shares": dict(zip(terms, alarm.shares.tolist(), strict=True))}
            for alarm in alarms
        ],
        "times": scores.time.round(6).tolist(),
        "scores": scores.score.round(6).tolist(),
        "hellinger": scores.hellinger.round(6).tolist(),
        "shares": dict(zip(terms, scores.shares.T.round(3).tolist(), strict=True)),
    }


def _compared(model: BehaviorModel, comparison: Comparison) -> Result:
    from rim_detector.behavior.words import differences, state_names

    found, paper = differences(model, comparison), comparison.paper
    lines = [
        f"{'Anomalous' if comparison.anomalous else 'Nominal'}: distance"
        f" {comparison.distance:.3f}, threshold {comparison.threshold:.3f}"
        f" (the paper's: {paper.distance:.3f}); {comparison.in_alarm:.0%} of windows in alarm."
    ]
    if comparison.anomalous:
        lines += [f"  {one.share:4.0%} {one.text}" for one in found[:_SHOWN_DIFFERENCES]]
    states = [
        {
            "name": name,
            "weight": float(paper.weights[state]),
            "occupancy": float(comparison.occupancy[state]),
            "emission": float(paper.emissions[state]),
            "transition": float(paper.transitions[state]),
            "shares": dict(zip(model.term_names, comparison.shares[state].tolist(), strict=True)),
        }
        for state, name in enumerate(state_names(model))
    ]
    return "\n".join(lines), {
        "distance": comparison.distance,
        "anomalous": comparison.anomalous,
        "threshold": comparison.threshold,
        "in_alarm": comparison.in_alarm,
        "score": comparison.score,
        "paper_distance": paper.distance,
        "differences": [one._asdict() for one in found],
        "states": states,
    }
