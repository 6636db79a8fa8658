"""Spread a page's calculations over the cores that other pages leave idle."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import loky
import psutil
from filelock import FileLock, Timeout

from paper import shared
from recal.study.parallel import run_tasks

T = TypeVar("T")

# More would spend longer starting than they save, and take a build over 4 GB.
MOST_WORKERS = 8
# Workers take about as long to start, so less work than this is not worth them.
SECONDS_ALONE = 1.0


def in_parallel(function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
    """`function(*task)` for each task, in order.

    The page does its own tasks until it sees a core idle, and then hands the rest to workers. Only
    one page has workers at a time, which bounds the memory.
    """
    results: list[T] = []
    _idle_cores()
    last_look = time.monotonic()
    for done, task in enumerate(tasks):
        if time.monotonic() - last_look >= SECONDS_ALONE and done + 1 < len(tasks):
            last_look = time.monotonic()
            if _idle_cores() > 0.5:
                with suppress(Timeout), FileLock(shared.FOLDER / "workers.lock", timeout=0):
                    return results + run_tasks(function, tasks[done:], jobs=worker_count())
        results += run_tasks(function, [task], progress=False)
    return results


def worker_count() -> int:
    return min(int(loky.cpu_count()), MOST_WORKERS)


def _idle_cores() -> float:
    """On average, since this was last called."""
    return sum(1 - busy / 100 for busy in psutil.cpu_percent(percpu=True))
