"""Runs a fleet's tasks on Dask."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rim_detector.errors import RimError
from rim_detector.fleet.evidence import VERSION

_LOOPBACK = "127.0.0.1"
_WORKER_BYTES = 2**29  # that each local worker should have
_TASKS = 200  # at most, in one map
_PATIENCE = 10  # s for a scheduler to answer
_LOCAL = {
    # Dask always opens an HTTP port. With no routes it serves nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


def require_extra() -> None:
    if missing := [name for name in ("dask", "distributed", "pyarrow") if not find_spec(name)]:
        raise RimError(
            f"fleet needs {' and '.join(missing)}: pip install 'dask[distributed]' pyarrow,"
            " or install this package with its extra, as pip install '.[fleet]'"
        )


class Workers:
    """With no `client`, the tasks run in this process."""

    def __init__(self, client: Any = None, are_remote: bool = False) -> None:
        self.client, self.are_remote = client, are_remote

    def map(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        label: str = "",
        if_fatal: Callable[[Any], Any] | None = None,
    ) -> Iterator[Any]:
        """The results, in order. `if_fatal` gives the result for an item that kills its workers.

        A terminal shows a bar. A log gets a line for each item, if they have a `label`.
        """
        early, due, finished = {}, 0, self._finished(function, items, label or "task", if_fatal)
        with tqdm(desc=label or "Working", total=len(items), leave=False, disable=None) as bar:
            for count, (index, result) in enumerate(finished, 1):
                bar.update()
                if label and bar.disable:
                    print(f"{label} {count} of {len(items)}.", file=sys.stderr, flush=True)
                early[index] = result
                while due in early:
                    yield early.pop(due)
                    due += 1

    def _finished(
        self, function: Callable[[Any], Any], items: Sequence[Any], label: str, if_fatal: Any
    ) -> Iterator[tuple[int, Any]]:
        if self.client is None:
            yield from enumerate(map(function, items))
            return
        from dask.distributed import KilledWorker, as_completed

        # Dask takes milliseconds for each task, so many small ones go in bundles.
        size = 1 if if_fatal else len(items) // _TASKS + 1
        firsts = range(0, len(items), size)
        # It would search bare arguments for tasks and keys.
        tasks = [partial(_each, function, items[first : first + size]) for first in firsts]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self.client.map(_call, tasks, key=label, pure=False)
        indices = {future.key: first for first, future in zip(firsts, futures, strict=True)}
        for future in as_completed(futures, loop=self.client.loop):
            first = indices[future.key]
            try:
                results = future.result()
            except KilledWorker as error:
                if not if_fatal:
                    raise RimError("the workers keep dying; they may lack memory") from error
                results = [if_fatal(items[first])]
            future.release()
            yield from enumerate(results, first)


@contextmanager
def local_workers(count: int | None, tasks: int) -> Iterator[Workers]:
    """By default one for each core, as far as the memory and the `tasks` go."""
    if count == 0:
        yield Workers()
        return
    from dask import config
    from dask.distributed import Client, LocalCluster
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    with ExitStack() as stack:
        stack.enter_context(config.set(_LOCAL))
        cluster = LocalCluster(
            n_workers=count or max(min(CPU_COUNT, MEMORY_LIMIT // _WORKER_BYTES, tasks), 1),
            threads_per_worker=1,
            memory_limit=0,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # or it would take 8787
            silence_logs=logging.CRITICAL,
        )
        stack.enter_context(cluster)
        yield Workers(stack.enter_context(Client(cluster, set_as_default=False)))


@contextmanager
def remote_workers(address: str, folder: Path, tell: Callable[[str], None]) -> Iterator[Workers]:
    """Those of a scheduler that is running. They must see `folder` under the same path."""
    from dask.distributed import Client

    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise RimError(f"cannot reach a scheduler at {address}: {error}") from error
    with client:
        try:
            _check(client, folder.absolute(), tell)
            yield Workers(client, are_remote=True)
        except (CancelledError, OSError) as error:
            if client.status == "running":
                raise
            raise RimError(f"lost the scheduler at {address}; run again to resume") from error


def _check(client: Any, folder: Path, tell: Callable[[str], None]) -> None:
    try:
        client.run_on_scheduler(_lacks, None, VERSION)
        lacking = client.run(_lacks, folder, VERSION)
    except (ImportError, AttributeError) as error:
        needed = "the scheduler and its workers need this release of rim_detector[fleet]"
        raise RimError(f"{needed}: {error}") from error
    for worker, problem in lacking.items():
        if problem:
            raise RimError(f"the worker {worker} {problem}")
    if not lacking:
        tell("The scheduler has no worker yet; waiting for one.")


def _lacks(folder: Path | None, version: int) -> str:
    if version != VERSION or not find_spec("pyarrow"):
        return "needs this release of rim_detector[fleet]"
    return "" if folder and os.path.isdir(folder) else f"does not see {folder}"


def _each(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [*map(function, items)]


def _call(task: Callable[[], Any]) -> Any:
    return task()
