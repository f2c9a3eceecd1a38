"""What a fleet concludes, on simulated fleets and on five real robots.

Sections: troubled, healthy, faint, mrclam, history. All run when none is named.
"""

import resource
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from benchmarks.fleet_runs import evidence, first_model, name, reduced
from rim_detector.detect.rim import Kind
from rim_detector.detect.warm_up import warm_up
from rim_detector.fleet.analysis import analyse
from rim_detector.fleet.evidence import Reducer, write
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import calibrated_observer, observe_bag, verdict
from rim_detector.settings import Settings
from rim_detector.sim import fleet as fleets
from rim_detector.sim.fleet import DAY, FIRST_DAY, FleetScenario, Trouble
from rim_detector.sim.floor import STRAIGHTS, Box
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault
from scenarios import recordings
from scenarios.scoring import detect

NEAR = 0.75  # m from a patch to the centre of its RIM
FAINT = 0.02


def seeds(options, count):
    return range(options.seed, options.seed + (options.seeds or (1 if options.quick else count)))


def is_about(trouble, found):
    rim, box = found.rim, trouble.fault.place
    if box and rim.is_place:
        x, y = rim.region.center[:2]
        return box.x0 - NEAR < x < box.x1 + NEAR and box.y0 - NEAR < y < box.y1 + NEAR
    if box or rim.features:
        return False
    if trouble.robots:
        return rim.kind is Kind.SHIFT and name(trouble.robots[0]) in found.robots
    return rim.kind is Kind.DELAY


def score(fleet, result):
    """Counts, and a line for each error. A second RIM for one trouble is false."""
    counts, errors, rest = Counter(), [], [*result.rims]
    for trouble in fleet.troubles:
        what = trouble.fault.name + " that grows" * trouble.grows
        if not (found := next((one for one in rest if is_about(trouble, one)), None)):
            errors.append(f"{what} is missed")
            continue
        rest.remove(found)
        robots = tuple(map(name, trouble.robots or range(fleet.robots)))
        blamed = found.blame == "floor"
        if not trouble.fault.place:
            blamed = (found.blame, found.robots) == ("robot", robots)
        day = 0 if found.since is None else (found.since - FIRST_DAY) // DAY
        timed = abs(day - trouble.since) <= 1 and found.until is None
        counts.update(found=1, blamed=blamed, timed=timed)
        errors += [f"{what} is blamed on {found.blame.value}"] * (not blamed)
        errors += [f"{what} is dated to day {day:.0f}, not {trouble.since}"] * (not timed)
    counts["false"] = len(rest)
    return counts, errors + [f"false: {one.rim.description}" for one in rest]


def troubled(options):
    heading("seed", "found of 12", "right blame", "onset within a run", "false RIMs", "errors")
    for seed in seeds(options, 6):
        fleet = fleets.troubled(FleetScenario(seed=seed))
        counts, errors = score(fleet, analyse(evidence(fleet, options.own_models)))
        row(
            seed, *(counts[key] for key in ("found", "blamed", "timed", "false")), "; ".join(errors)
        )


def healthy(options):
    """Ten seeds in a row have the same robots on other days, since calibrating takes long."""
    heading("seed", "RIMs", "changes", "robots with a standing fault")
    for seed in seeds(options, 20):
        fleet = FleetScenario(seed=seed - seed % 10)
        result = analyse(evidence(fleet, options.own_models, first_day=seed % 10 * fleet.days))
        rims = "; ".join(one.rim.description for one in result.rims) or 0
        row(seed, rims, len(result.changes), sum(bool(one.faults) for one in result.robots))


def faint(options):
    heading("seed", "patch", "single runs that find it", "the fleet", "other RIMs")
    for seed in seeds(options, 2):
        rng = np.random.default_rng(seed)
        box, _ = STRAIGHTS[seed % len(STRAIGHTS)]
        x, y = np.reshape(box, (2, 2)).mean(axis=1) + rng.uniform(-0.3, 0.3, 2)
        kind, size = [("sill", FAINT), ("slippery", 1.5 * FAINT)][seed % 2]
        trouble = Trouble(Fault(kind, size, place=Box(x - 0.8, x + 0.8, y - 0.8, y + 0.8)))
        fleet = FleetScenario(days=8, seed=seed, troubles=(trouble,))
        alone = 0
        for robot in range(fleet.robots):
            model = first_model(FleetScenario(seed=seed), robot)
            alone += bool(detect(observations(reduced(fleet, robot, 0)[0], model, 7)).history())
        rims = analyse(evidence(fleet, options.own_models)).rims
        found = [f"{one.rim.effect}; {one.blame.value}" for one in rims if is_about(trouble, one)]
        others = len(rims) - bool(found)
        row(
            seed,
            f"{kind}, {size:.0%}",
            f"{alone} of {fleet.robots}",
            *found[:1] or ["missed"],
            others,
        )


def mrclam(options):
    if options.mrclam is None:
        print("\nNo MRCLAM logs: give --mrclam.")
        return
    runs, settings = {f"robot{robot}": [] for robot in range(1, 6)}, Settings()
    with tempfile.TemporaryDirectory() as folder:
        for number, robot in ((number, robot) for number in (6, 7) for robot in range(1, 6)):
            path = Path(folder, f"{number}-{robot}")
            recordings.mrclam_to_bag(options.mrclam / f"MRCLAM_Dataset{number}", robot, path)
            with Bag(path, settings) as bag:
                observer = calibrated_observer(bag, settings)
                reducer = Reducer(path.name, FIRST_DAY + number * DAY)
                for rows in observe_bag(bag, observer):
                    # The poses are Vicon's, which never drift, though the bag calls them odometry.
                    schema = replace(rows.schema, map_id="vicon")
                    reducer.add(replace(rows, schema=schema), observer.model)
            runs[f"robot{robot}"].append(reducer.take(verdict(bag, observer)))
    heading("RIM", "blame", "robots")
    for one in analyse(runs).rims:
        row(one.rim.description, one.blame.value, ", ".join(one.robots))


def history(options):
    """Each of 20 robots has two hours of runs, or 12 runs if fewer, and repeats them daily."""
    places, each = fleets.bad_places(10, np.random.default_rng(options.seed)), 60 // options.minutes
    troubles = tuple(map(Trouble, places))
    fleet = FleetScenario(20, min(2 * each, 12), 3600 / each, options.seed, troubles)
    hours = [100] if options.quick else [100, 1000]
    with tempfile.TemporaryDirectory() as folder:
        files = {name(robot): [] for robot in range(fleet.robots)}
        for robot in range(fleet.robots):
            own = [reduced(fleet, robot, day)[1] for day in range(fleet.days)]
            for day in range(each * hours[-1] // fleet.robots):
                files[name(robot)].append(path := Path(folder, f"{robot}-{day}.parquet"))
                write(path, _later(own[day % fleet.days], (day - day % fleet.days) * DAY))
        warm_up()
        heading("robot-hours", "MB stored", "CPU s", "peak MB", "places found", "false RIMs")
        for count in hours:
            runs = {robot: own[: each * count // fleet.robots] for robot, own in files.items()}
            began = time.process_time()
            counts, _ = score(fleet, analyse(runs))
            seconds = time.process_time() - began
            stored = sum(path.stat().st_size for own in runs.values() for path in own) / 1e6
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
            row(
                count,
                *(f"{one:.0f}" for one in (stored, seconds, peak)),
                counts["found"],
                counts["false"],
            )


def _later(run, seconds):
    segments = [
        replace(s, blocks=replace(s.blocks, time=s.blocks.time + seconds)) for s in run.segments
    ]
    return replace(run, start=run.start + seconds, end=run.end + seconds, segments=tuple(segments))


def main():
    parser = sections_parser(__doc__, 91_000, troubled, healthy, faint, mrclam, history)
    parser.add_argument("--seeds", type=int, help="how many")
    parser.add_argument("--own-models", action="store_true", help="each run calibrates itself")
    parser.add_argument(
        "--minutes", type=int, choices=(3, 15, 60), default=60, help="of each run in the history"
    )
    parser.add_argument("--mrclam", type=Path, help="the folder that holds MRCLAM_Dataset6 and 7")
    options = parser.parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
