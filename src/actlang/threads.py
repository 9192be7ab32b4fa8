"""Run fixed pieces of work on threads, so that results do not depend on the thread count."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias, TypeVar

from actlang.errors import check_int

Map: TypeAlias = Callable[..., Iterator[Any]]
Result = TypeVar("Result")

TASKS_AHEAD = 3
"""For each thread. More would only leave results waiting in memory for their turn."""


def ordered_map(
    submit: Callable[..., Future[Result]],
    function: Callable[..., Result],
    *arguments: Iterable[Any],
    ahead: int,
) -> Generator[Result, None, None]:
    """Act as `map`, with the calls made by an executor's `submit`, up to `ahead` of them early.

    The executor may be of threads, of processes or of a Dask cluster.
    """
    running: deque[Future[Result]] = deque()
    try:
        for values in zip(*arguments, strict=False):
            running.append(submit(function, *values))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()


@contextmanager
def thread_map(threads: int | None) -> Iterator[Map]:
    """Yield an ordered `map` over `threads` threads (None: every core).

    BLAS is held to one thread meanwhile: its own splitting changes the order of sums.
    """
    from threadpoolctl import threadpool_limits

    threads = thread_count(threads)
    with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(threads) as pool:
        on_threads = partial(ordered_map, pool.submit, ahead=TASKS_AHEAD * threads)
        yield on_threads if threads > 1 else map


def thread_count(threads: int | None) -> int:
    """Return the number asked for, or that of the cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        threads = len(affinity(0)) if affinity else os.cpu_count() or 1
    return check_int("threads", threads, 1, 1024)


def spans(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into slices of `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
