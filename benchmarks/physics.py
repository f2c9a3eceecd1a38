"""Faults that come from MuJoCo's physics, found in self-calibrated bags of 15 minutes.

Sections: single, all, healthy. All run when none is named.
"""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import heading, row, sections_parser
from benchmarks.physics_bag import PAYLOAD, write_bag
from benchmarks.physics_floor import FAULTS, Floor
from benchmarks.physics_robot import DRIVES, drive
from rim_detector.offline.replay import replay
from rim_detector.settings import Settings

SECONDS = 900
_MARGIN = 0.6  # m around a patch in which some wheel of the robot, or its ringing, is still on it
_BELONGS = 0.7  # the share of a RIM's motion that must lie in one fault
_COVERED = 0.5  # the share of a fault's motion that its RIMs must hold
_PLACE = {"x", "y"}
_RIGHT_FEATURES = {
    "ice": [_PLACE, _PLACE | {"cmd_vx"}, _PLACE | {"cmd_wz"}],  # it shows in braking and turning
    "ramp": [_PLACE, _PLACE | {"yaw"}, _PLACE | {"pitch"}, {"pitch"}],
    "ribs": [_PLACE, {"vibration"}],
    "carpet": [_PLACE],
    "load": [{"payload"}],
}
_MOST_RIMS = {"ramp": 4}  # one for each side and direction


def recorded(folder, seed, gains, faults):
    """The bag's path, and the truth while the robot was told to move."""
    bag = folder / f"{seed}-{gains}-{'+'.join(faults) or 'healthy'}"
    if not (truth := bag / "truth.npz").exists():
        shutil.rmtree(bag, ignore_errors=True)
        floor = Floor(seed, faults)
        samples = list(drive(floor, DRIVES[gains], "load" in faults, seed, SECONDS))
        write_bag(bag, samples)
        moving = [one for one in samples if np.abs(one.command).max() > 0.05]
        fields = ("time", "place", "load")
        np.savez(truth, **{name: [getattr(one, name) for one in moving] for name in fields})
    with np.load(truth) as arrays:
        return bag, dict(arrays)


class Trial:
    """Each RIM that was ever confirmed belongs to one fault, or else is a stray."""

    def __init__(self, options, seed, gains, faults):
        bag, truth = recorded(options.bags, seed, gains, faults)
        result = replay(bag, Settings().updated({"observe.extras": [PAYLOAD]}))
        patches, place = Floor(seed, faults).patches, truth["place"]
        loaded = {"load": truth["load"] > 0} if "load" in faults else {}
        self._on = {name: patch.holds(place) for name, patch in patches.items()} | loaded
        near = {name: patch.holds(place, _MARGIN) for name, patch in patches.items()} | loaded
        self._rims, self._inside = defaultdict(list), {}
        self.watching = result.status.state.value == "watching"
        for rim in result.findings:
            inside = self._inside[rim.id] = np.zeros(len(place), bool)
            for start, end in result.spans[rim.id]:
                inside |= (truth["time"] >= start) & (truth["time"] <= end)
            shares = {
                name: rows[inside].sum() / max(inside.sum(), 1) for name, rows in near.items()
            }
            owner = max(shares, key=shares.get, default=None)
            self._rims[owner if shares.get(owner, 0) >= _BELONGS else None].append(rim)
        # The robot itself is sound, so a standing fault is a false alarm too.
        self.strays = len(self._rims[None]) + len(result.status.faults)
        if options.verbose:
            self._tell(bag, result)

    def covered(self, fault):
        """By the RIMs that still stand at the end."""
        standing = [self._inside[rim.id] for rim in self._rims[fault] if rim.retired_at is None]
        return np.any(standing, axis=0)[self._on[fault]].mean() if standing else 0.0

    def found(self, fault):
        return self.covered(fault) >= _COVERED

    def named(self, fault):
        wrong = ({*rim.features} not in _RIGHT_FEATURES[fault] for rim in self._rims[fault])
        return self.found(fault) and not any(wrong)

    def repeats(self):
        """RIMs beyond those that each fault needs."""
        return sum(max(len(self._rims[name]) - _MOST_RIMS.get(name, 1), 0) for name in self._on)

    def _tell(self, bag, result):
        covered = ", ".join(f"{name} {self.covered(name):.0%}" for name in self._on)
        print(f"  {bag.name}: {result.status.verdict}; covered: {covered or 'no fault'}")
        for owner, rims in self._rims.items():
            for rim in rims:
                retired = "" if rim.retired_at is None else ", retired"
                print(f"    {owner or 'STRAY'} ({rim.kind.value}{retired}): {rim.description}")


def _trials(options, runs, gains, faults):
    seeds = range(options.seed, options.seed + (options.runs or (1 if options.quick else runs)))
    return [Trial(options, seed, gains, faults) for seed in seeds]


def _count(outcomes):
    return f"{sum(map(bool, outcomes))} of {len(outcomes)}"


def single(options):
    heading("alone, stiff drive", "found", "right features", "and no other RIM")
    for fault in ("carpet", "ramp", "load"):
        trials = _trials(options, 20, "stiff", (fault,))
        found, named = [one.found(fault) for one in trials], [one.named(fault) for one in trials]
        clean = [one.named(fault) and not one.strays + one.repeats() for one in trials]
        row(fault, *map(_count, (found, named, clean)))


def all(options):
    heading("drive", *FAULTS, "nothing on healthy floor", "all of these", "and no RIM twice")
    for gains in DRIVES:
        trials = _trials(options, 10, gains, FAULTS)
        columns = [[one.named(fault) for one in trials] for fault in FAULTS]
        columns.append([not one.strays for one in trials])
        whole = np.all(columns, axis=0)
        row(gains, *map(_count, (*columns, whole, whole & [not one.repeats() for one in trials])))


def healthy(options):
    heading("healthy floor, drive", "watching", "hours", "RIMs and standing faults")
    for gains in DRIVES:
        trials = _trials(options, 10, gains, ())
        watching, hours = _count([one.watching for one in trials]), len(trials) * SECONDS / 3600
        row(gains, watching, f"{hours:g}", sum(one.strays for one in trials))


def main():
    parser = sections_parser(__doc__, 97_000, single, all, healthy)
    parser.add_argument("--bags", type=Path, help="a folder in which bags are kept, and reused")
    parser.add_argument("--runs", type=int, help="for each row")
    parser.add_argument("--verbose", action="store_true", help="print each RIM")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.bags = options.bags or Path(folder)
        for section in options.sections:
            section(options)


if __name__ == "__main__":
    main()
