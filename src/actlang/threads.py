"""Run fixed pieces of work on threads, so that results do not depend on the thread count."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

from threadpoolctl import threadpool_limits

from actlang.errors import check_int

Map: TypeAlias = Callable[..., Iterator[Any]]


@contextmanager
def thread_map(threads: int | None) -> Iterator[Map]:
    """Yield an ordered `map` over `threads` threads (None: every core).

    BLAS is held to one thread meanwhile: its own splitting changes the order of sums.
    """
    threads = thread_count(threads)
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        yield pool.map if threads > 1 else map


def thread_count(threads: int | None) -> int:
    """The number asked for, or of the cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        threads = len(affinity(0)) if affinity else os.cpu_count() or 1
    return check_int("threads", threads, 1, 1024)


def spans(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into slices of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
