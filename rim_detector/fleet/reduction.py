"""Each bag to evidence, once."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rim_detector import storage
from rim_detector.errors import RimError
from rim_detector.fleet.cluster import Workers
from rim_detector.fleet.evidence import Reducer, read, write
from rim_detector.fleet.folder import check_apart, holdings
from rim_detector.fleet.result import Skipped, counted
from rim_detector.fleet.store import Key, cache_for, settings_digest
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import calibrated_observer, observe_bag, verdict
from rim_detector.settings import Settings

_IN_PART = "counts only as far as it can be read: "


class Job(NamedTuple):
    robot: str
    bag: Path
    key: Key
    folder: Path  # for its evidence


class Reduced(NamedTuple):
    evidence: Path
    damage: str


@dataclass
class Collection:
    """A fleet's files of evidence."""

    files: dict[str, dict[Path, Path | None]]  # by robot, each with its bag if that is still there
    skipped: list[Skipped] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Reduction:
    """Of the bags in a fleet's folder. `store` keeps their evidence, in place of that folder."""

    def __init__(self, folder: Path, settings: Settings, store: Path | None = None) -> None:
        self._folder, self._settings, self._store = folder.absolute(), settings, store
        self._held = held = holdings(folder)
        self._spare = store.absolute() if store else cache_for(folder)
        if store:
            check_apart(store, folder)
        spare = holdings(self._spare).evidence if self._spare.is_dir() else {}
        for robot, files in held.evidence.items():
            held.evidence[robot] = sorted({*files, *spare.get(robot, ())})
        self.size = sum(map(len, [*held.bags.values(), *held.evidence.values()]))
        if not self.size:
            raise RimError(f"{folder} has no bag or evidence in a folder for each robot")

    def run(self, workers: Workers, tell: Callable[[str], None]) -> Collection:
        result = Collection({robot: {} for robot in self._held.bags}, skipped=[*self._held.skipped])
        stored = defaultdict(list)
        for robot, files in self._held.evidence.items():
            for path in files:
                if key := Key.of_file(path):
                    stored[key.content].append((robot, path))
                else:
                    result.files[robot][path] = None
        jobs = self._jobs(workers, result.skipped)
        candidates = [(job, [path for _, path in stored.pop(job.key.content, ())]) for job in jobs]
        outcomes: dict[Job, Reduced | str | None]
        outcomes = dict(zip(jobs, workers.map(_reused, candidates), strict=True))
        new = [job for job in jobs if not outcomes[job]]
        if cached := [job for job in new if not self._store and job.folder.parent == self._spare]:
            if workers.are_remote:
                raise RimError(f"{cached[0].bag.parent} is read-only; give the workers a --store")
            tell(f"The folder is read-only, so its evidence is kept in {self._spare}.")
        for folder in {job.folder for job in new}:
            storage.check_output(folder / "evidence")
        if jobs:
            tell(f"Bags: {len(jobs) - len(new)} reduced before, {len(new)} to do.")
        reduced = workers.map(partial(_reduce, self._settings), new, "Reduced", _crashed)
        outcomes |= zip(new, reduced, strict=True)
        for job, outcome in outcomes.items():
            if isinstance(outcome, Reduced):
                result.files[job.robot][outcome.evidence] = job.bag
                result.problems += [f"{job.bag} {outcome.damage}"] * bool(outcome.damage)
            else:
                result.skipped.append(Skipped(job.robot, str(job.bag), str(outcome)))
        self._add_history([*stored.values()], result)
        return result

    def _jobs(self, workers: Workers, skipped: list[Skipped]) -> list[Job]:
        bags = [(robot, bag) for robot, own in self._held.bags.items() for bag in own]
        keys = workers.map(partial(_key, self._settings), [bag for _, bag in bags])
        jobs: dict[str, Job] = {}
        for (robot, bag), key in zip(bags, keys, strict=True):
            if isinstance(key, str):
                skipped.append(Skipped(robot, str(bag), key))
            elif first := jobs.get(key.content):
                skipped.append(Skipped(robot, str(bag), f"{bag} is a copy of {first.bag}"))
            else:
                jobs[key.content] = Job(robot, bag, key, self._folder_for(robot))
        return [*jobs.values()]

    def _folder_for(self, robot: str) -> Path:
        beside = self._folder / robot / "evidence"
        writable = os.access(beside if beside.is_dir() else beside.parent, os.W_OK)
        return beside if writable and not self._store else self._spare / robot

    def _add_history(self, stored: Sequence[list[tuple[str, Path]]], result: Collection) -> None:
        """Evidence outlives its bag. It may be there under several settings, and counts once."""
        digest, stale = settings_digest(self._settings), 0

        def is_current(path: Path) -> bool:
            return bool((key := Key.of_file(path)) and key.settings == digest)

        for versions in stored:
            robot, path = max(versions, key=lambda v: (is_current(v[1]), v[1].lstat().st_mtime))
            result.files[robot][path] = None
            stale += not is_current(path)
        if stale:
            runs = counted(stale, "run")
            result.problems.append(f"the evidence of {runs} is from other settings")


def _key(settings: Settings, bag: Path) -> Key | str:
    try:
        return Key.of_bag(bag, settings)
    except OSError as error:
        return f"cannot read {bag}: {error.strerror}"


def _reused(candidates: tuple[Job, list[Path]]) -> Reduced | None:
    """A file that is damaged itself is made again."""
    job, files = candidates
    for path in files:
        if Key.of_file(path) in (job.key, job.key._replace(changed=None)):
            try:
                problems = read(path).status.problems
            except RimError:
                continue
            return Reduced(path, "".join(one for one in problems if one.startswith(_IN_PART)))
    return None


def _reduce(settings: Settings, job: Job) -> Reduced | str:
    """Observe and calibrate, with no search. Gives the reason if the bag is of no use."""
    try:
        with Bag(job.bag, settings, progress=False) as bag:
            observer = calibrated_observer(bag, settings)
            reducer = Reducer(job.key.content, origin=bag.start_time)
            for batch in observe_bag(bag, observer):
                reducer.add(batch, observer.model)
        status, key, damage = verdict(bag, observer), job.key._replace(changed=None), ""
        if bag.damage:
            key, damage = job.key, _IN_PART + "; ".join(bag.damage)
            others = (one for one in status.problems if one not in bag.damage)
            status = replace(status, problems=(damage, *others))
        path = job.folder / key.file_name(job.bag)
        write(path, reducer.take(status, (bag.start_time, bag.start_time + bag.duration)))
        return Reduced(path, damage)
    except RimError as error:
        return str(error)
    except Exception as error:  # one bag among thousands must not stop the rest
        return f"{job.bag} could not be reduced: {error!r}"


def _crashed(job: Job) -> str:
    return f"{job.bag} could not be reduced: each worker that tried has died"
