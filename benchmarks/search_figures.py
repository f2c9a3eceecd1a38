"""FS-RIM's figures 11, 14 and 15: F1 against running time, by heuristic and dimension."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks import search_peers
from rim_detector.search import Evidence, Search
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Scenario, simulate
from scenarios import search_cases
from scenarios.scoring import f1, model_for

TIMES = np.geomspace(1e-4, 0.3, 50)  # s
NODES = (0, 1, 2, 4, 8, 16, 32, 64, 128)
BLOCK = 0.5  # s
METHODS = ("FS H1", "FS H2", "FS H3", "No FS", "FS H3 + pairs")


def golf(dimensions, seed):
    case = search_cases.golf_case(seed, dimensions=dimensions)
    search = Search(case.context, case.names, search_peers.evidence_of(case))
    return search, lambda fit: f1(case.truth, fit.inside)


def robot(fault, dimensions, seed):
    """Three minutes, averaged into blocks, with shifts that scale with the predicted motion."""
    run = simulate(Scenario(duration=180.0, seed=seed, faults=(fault,)))
    rows = observations(run, model_for(run.scenario), features=dimensions)
    names, size = rows.schema.features, round(BLOCK * run.scenario.rate)
    count = len(rows) // size

    def summed(values):
        return values[: count * size].reshape(count, size, *values.shape[1:]).sum(axis=1)

    weight = (rows.valid / np.diagonal(rows.covariance, axis1=1, axis2=2))[:, :2]
    motion = rows.predicted[:, :2]
    s1 = np.einsum("nk,nr->nkr", weight * rows.residual[:, :2], motion).reshape(-1, 4)
    s2 = np.einsum("nk,kl,nr,ns->nkrls", weight, np.eye(2), motion, motion).reshape(-1, 4, 4)
    context = rows.context[size // 2 :: size][:count]
    search = Search(context, names, Evidence(summed(s1), summed(s2)), rows.schema.angles)
    return search, lambda fit: f1(run.truth[fault], fit.region.contains(rows.context, names))


def best_so_far(search, method):
    """(seconds, best fit) for a growing budget."""
    if method == "No FS":
        start, fits = time.process_time(), []
        for fit in search_peers.faro_restarts(search):
            fits.append(fit)
            yield time.process_time() - start, max(fits, key=lambda fit: fit.anomaly)
        return
    screened = None if method.endswith("pairs") else 0
    for nodes in NODES:
        start = time.process_time()
        fit = search.fs_rim(nodes, seconds=60, heuristic=int(method[4]), screened=screened)[0]
        yield time.process_time() - start, fit


def curve(search, score, method):
    values = np.zeros(len(TIMES))
    for taken, fit in best_so_far(search, method):
        if taken > TIMES[-1]:
            break
        values[taken <= TIMES] = score(fit)
    return values


def draw(title, make, dimensions, seeds, path):
    figure = Figure(figsize=(13, 3.3), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, len(dimensions), sharey=True)
    for panel, count in zip(panels, dimensions, strict=True):
        trials = [make(count, seed) for seed in seeds]
        trials[0][0].fs_rim()  # loads the kernels
        finals = []
        for method in METHODS:
            curves = np.array([curve(search, score, method) for search, score in trials])
            mean, error = curves.mean(axis=0), curves.std(axis=0) / np.sqrt(len(curves))
            panel.semilogx(TIMES * 1e3, mean, label=method)
            panel.fill_between(TIMES * 1e3, mean - error, mean + error, alpha=0.2)
            finals.append(f"{mean[-1]:.2f}")
        panel.set(title=f"{count}-D", xlabel="running time (ms)", ylim=(0, 1.03))
        print(f"| {title} | {count} | {' | '.join(finals)} |", flush=True)
    panels[0].set_ylabel("F1")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--output", type=Path, default=Path("out"), help="a folder")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    seeds = range(50_000, 50_002 if options.quick else 50_010)
    print(f"| F1 after {TIMES[-1]} s | features | {' | '.join(METHODS)} |")
    print("| --- " * (len(METHODS) + 2) + "|")
    for number, title, make, dimensions in [
        (11, "Golf", golf, (2, 10, 30, 100)),
        (14, "Corridor fault", partial(robot, "corridor"), (7, 15, 30, 100)),
        (15, "Left-turn fault", partial(robot, "left_turn"), (7, 15, 30, 100)),
    ]:
        draw(title, make, dimensions, seeds, options.output / f"figure_{number}.png")


if __name__ == "__main__":
    main()
