"""Outcomes and spreads in tables, beside peers, and false alarms with all kinds on.

Sections: found, peers, alarms, real. All run when none is named.
`peers` needs requirements/peers.txt.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import search_peers
from benchmarks.common import heading, row, sections_parser
from rim_detector.detect.rim import Kind
from rim_detector.region import category_code
from rim_detector.search import find_rims
from rim_detector.sim.golf import golf
from scenarios import search_cases
from scenarios.scoring import f1

SMALLEST = 20  # rows of a peer's region; without a floor, single outliers set its threshold
NULLS = 19  # healthy tables, whose largest value is a peer's 5% threshold


class Task(NamedTuple):
    case: search_cases.Case
    given: dict  # to `find_rims`
    targets: dict[str, np.ndarray]  # for the peers: with mean 0, and lower inside the region


def binary_golf(seed, healthy=False, behind=100, stopped=0.75):
    """The model's reward is the chance of a hit, and the bump stops a share of those."""
    field = golf(seed=seed, behind=behind)
    chance = field.predicted
    real = chance * (1 - stopped * field.truth * (not healthy))
    hit = np.random.default_rng([seed, 1]).random(len(chance)) < real
    error, variance = hit - chance, chance * (1 - chance)
    case = search_cases.Case(field.context, error, [field.truth], {"x", "y"}, list(field.names))
    targets = {"hit − p": error / np.sqrt(variance.mean()), "Pearson": error / np.sqrt(variance)}
    return Task(case, {"outcomes": hit, "predicted": chance}, targets)


def spread(seed, healthy=False):
    """A disc with 8% of 1,000 rows in 100 features."""
    case = search_cases.ball(seed, m=2, shift=0.0)
    z = case.residuals * np.where(case.truth & (not healthy), 3, 1)
    sizes = {"square": z**2, "size": np.abs(z)}
    targets = {name: (one.mean() - one) / one.std() for name, one in sizes.items()}
    return Task(case, {"residuals": z}, targets)


TASKS: dict[str, tuple[Callable[..., Task], Kind]] = {
    "binary golf, 3/4 of 100 shots stopped": (binary_golf, Kind.EVENTS),
    # Chance regions in 100 features are about as strong as these two.
    "binary golf, half of 100": (partial(binary_golf, stopped=0.5), Kind.EVENTS),
    "binary golf, 3/4 of 50": (partial(binary_golf, behind=50), Kind.EVENTS),
    "3 times the spread": (spread, Kind.SPREAD),
}


def _seeds(options, count, quick):
    return range(options.seed, options.seed + (quick if options.quick else count))


def _of(count, seeds):
    return f"{count:.0f} of {len(seeds)}"


def found(options):
    heading("100 features", "F1", "exact features", "one RIM, of the right kind")
    seeds = _seeds(options, 20, 4)
    for name, (make, kind) in TASKS.items():
        totals = np.zeros(3)
        for seed in seeds:
            case, given, _ = make(seed)
            rims = find_rims(case.context, feature_names=case.names, kinds=list(Kind), **given)
            if rims:
                score = f1(case.truth, rims[0].contains(case.context))
                right = [rim.kind for rim in rims] == [kind]
                totals += score, set(rims[0].features) == case.features, right
        row(name, f"{totals[0] / len(seeds):.3f}", *(_of(one, seeds) for one in totals[1:]))


def peers(options):
    """Each peer gets each target, and a threshold of its own. `--quick` sets that too low."""
    heading("100 features", "peer", "target", "F1", "exact features", "F1 with no threshold")
    seeds, nulls = _seeds(options, 20, 2), _seeds(options, NULLS, 1)
    searches = {"tree": search_peers.tree_node, "pysubgroup": search_peers.subgroup}
    for name, (make, _) in TASKS.items():
        for peer, search in searches.items():

            def best(task, target, search=search):
                return search(replace(task.case, residuals=task.targets[target]), SMALLEST)

            for target in make(options.seed).targets:
                null = [best(make(seed + 10**6, True), target)[0] for seed in nulls]
                threshold, totals = max(null), np.zeros(3)
                for task in map(make, seeds):
                    value, inside, features = best(task, target)
                    score, passes = f1(task.case.truth, inside), value > threshold
                    totals += passes * score, passes and features == task.case.features, score
                tested, _, untested = (f"{one:.3f}" for one in totals / len(seeds))
                row(name, peer, target, tested, _of(totals[1], seeds), untested)


def _plain(rng):
    return {"context": rng.random((400, 10)), "residuals": rng.standard_normal(400)}


def _episodes(rng, numbered=False):
    """Each has an error and four conditions of its own."""
    episode = np.repeat(np.arange(40), rng.integers(5, 30, 40))
    context = rng.random((len(episode), 10))
    context[:, :4] = rng.random((40, 4))[episode]
    residuals = rng.standard_normal(40)[episode] + rng.standard_normal(len(episode))
    if numbered:
        return {"context": np.column_stack([context, episode]), "residuals": residuals}
    return {"context": context, "residuals": residuals, "groups": episode}


def _repeated(rng):
    rows = rng.permutation(np.repeat(np.arange(400), rng.integers(1, 6, 400)))
    return {name: values[rows] for name, values in _plain(rng).items()}


def _outcomes(rng, as_residual=False):
    context = rng.random((400, 10))
    chance = 1 / (1 + np.exp(4 - 4 * context[:, 0] - 2 * context[:, 1]))
    outcomes = rng.random(400) < chance
    if as_residual:
        return {"context": context, "residuals": outcomes - chance}
    return {"context": context, "outcomes": outcomes, "predicted": chance}


def _text(rng):
    table, categories = _plain(rng), {}
    for column, count in enumerate((2, 5, 40)):
        categories[f"f{column}"] = values = [f"value {number}" for number in range(count)]
        codes, shares = [*map(category_code, values)], rng.dirichlet(np.ones(count))
        table["context"][:, column] = rng.choice(codes, 400, p=shares)
    return table | {"categories": categories}


HEALTHY = {
    "plain": _plain,
    "40 episodes, with `groups`": _episodes,
    "40 episodes, with a column that numbers them": partial(_episodes, numbered=True),
    "each row 1 to 5 times": _repeated,
    "outcomes against their probability": _outcomes,
    "outcomes less their probability, as a residual": partial(_outcomes, as_residual=True),
    "text with 2, 5 and 40 values": _text,
}


def alarms(options):
    heading("healthy table, 10 features", "alarms at alpha = 0.05")
    seeds = _seeds(options, 200, 20)
    for name, make in HEALTHY.items():
        tables = ((seed, make(np.random.default_rng(seed))) for seed in seeds)
        count = sum(bool(find_rims(seed=seed, kinds=list(Kind), **one)) for seed, one in tables)
        row(name, _of(count, seeds))


def _ur3(data, outcome):
    table = pd.read_csv(data / "ur3-grip/dataset_02052023.csv", sep=";", decimal=",")
    context, values = table.filter(regex="_[JT]\\d|Tool_current"), table[outcome].astype(float)
    return context, values, find_rims(context, outcomes=values, groups=table["cycle "])


def _husky(data):
    """The motors' current in motion, less a straight line in speed and turn fitted on asphalt."""
    table = pd.read_csv(data / "husky-terrain/mixed.csv").query("abs(velL) + abs(velR) > 0.1")
    table = table.assign(speed=(table.velL + table.velR) / 2, turn=table.velR - table.velL)
    terms = np.column_stack([np.ones(len(table)), table.speed.abs(), table.turn.abs()])
    current, asphalt = table.curL + table.curR, table.terrain == "ASPHALT"
    residual = current - terms @ np.linalg.lstsq(terms[asphalt], current[asphalt], rcond=None)[0]
    context, kinds = table[["time", "speed", "turn", "terrain"]], list(Kind)
    rims = find_rims(context, residual.rename("current"), times=table.time, kinds=kinds)
    return context, residual, rims


def real(options):
    """Each RIM beside the plain means of the data, which owe nothing to the search."""
    if options.data is None:
        return
    heading("table", "RIM", "rows inside", "plain mean inside", "outside")
    tables = {name: partial(_ur3, outcome=name) for name in ("grip_lost", "Robot_ProtectiveStop")}
    for name, read in (tables | {"Husky": _husky}).items():
        context, values, rims = read(options.data)
        for rim in rims:
            inside = rim.contains(context)
            means = (f"{values[rows].mean():.3g}" for rows in (inside, ~inside))
            row(name, rim.description, inside.sum(), *means)


def main():
    options = sections_parser(__doc__, 95_000, found, peers, alarms, real).parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
