"""The worker processes that a page's calculations share, since they take seconds to start."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import loky

from recal.study.parallel import ONE_THREAD, run_tasks

T = TypeVar("T")

# More would spend longer starting than they save.
MOST_WORKERS = 6


def in_parallel(function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
    """`function(*task)` for each task, in order."""
    count = min(loky.cpu_count(), MOST_WORKERS)
    workers = loky.get_reusable_executor(count, timeout=30, env=ONE_THREAD)
    return run_tasks(function, tasks, executor=workers)
