"""Where long work runs: on this machine's threads, or on the workers of a Dask cluster."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from actlang.errors import InputError, listing, require
from actlang.progress import progress_bar
from actlang.threads import TASKS_AHEAD, ordered_map, thread_count

Scheduler: TypeAlias = Any
"""The address of a Dask scheduler, a `distributed.Client`, or None for this machine's threads."""
Item = TypeVar("Item")
Result = TypeVar("Result")

TASKS_PER_THREAD = 12
SMALLEST_TASK = 2**20
WAIT_SECONDS = 20


@dataclass(frozen=True)
class Workers:
    """Runs tasks that give the same result if run twice, as Dask does when a worker is lost."""

    submit: Callable[..., Any]
    threads: int
    remote: bool = False

    def map(
        self,
        function: Callable[[list[Item]], Result],
        items: Sequence[Item],
        sizes: Sequence[int],
        title: str | None,
    ) -> Iterator[Result]:
        """Call `function` on batches of `items`, which hold `sizes` events. Results keep order."""
        most = max(sum(sizes) // (TASKS_PER_THREAD * self.threads), SMALLEST_TASK)
        tasks = list(batches(items, sizes, most))
        results = ordered_map(self.submit, function, tasks, ahead=TASKS_AHEAD * self.threads)
        with closing(results), progress_bar(title or "", len(items), title is not None) as advance:
            for task, result in zip(tasks, results, strict=True):
                advance(len(task))
                yield result

    def require_access(self, *paths: Path | None) -> None:
        """Refuse at once if a cluster's workers cannot see files or folders of this machine."""
        if not self.remote:
            return
        for path in filter(None, paths):
            if not self.submit(Path.exists, path).result():
                raise InputError(
                    f"The Dask workers cannot see {path}. The log, and the folder named by the "
                    "TMPDIR variable, must be on a file system that they share with this machine."
                )


def batches(items: Iterable[Item], sizes: Iterable[int], most: int) -> Iterator[list[Item]]:
    """Yield consecutive items in batches, each until their sizes reach `most`.

    >>> list(batches("abcde", [1, 2, 5, 1, 1], 3))
    [['a', 'b'], ['c'], ['d', 'e']]
    """
    batch: list[Item] = []
    total = 0
    for item, size in zip(items, sizes, strict=True):
        batch.append(item)
        total += size
        if total >= most:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


@contextmanager
def workers_of(scheduler: Scheduler, threads: int | None = None) -> Iterator[Workers]:
    """Yield the workers of `scheduler` or, without one, `threads` threads (None: every core)."""
    if scheduler is None:
        threads = thread_count(threads)
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(pool.submit, threads)
        return
    with dask_client(scheduler) as client:
        yield Workers(partial(client.submit, pure=False), sum(client.nthreads().values()), True)


@contextmanager
def dask_client(scheduler: Scheduler) -> Iterator[Any]:
    """Yield a client whose cluster has a worker. Its failures are reported as InputError."""
    distributed = require("distributed", "dask")
    if not isinstance(scheduler, str | distributed.Client):
        raise InputError(
            "scheduler must be an address such as 'tcp://127.0.0.1:8786' or a distributed.Client, "
            f"not {scheduler!r}."
        )
    with ExitStack() as stack:
        try:
            client: Any = scheduler
            if isinstance(scheduler, str):
                client = distributed.Client(scheduler, timeout=WAIT_SECONDS, set_as_default=False)
                stack.enter_context(client)
            if client.status != "running":
                raise InputError("its client is closed")
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot use the Dask scheduler {scheduler!r}: {error}") from error
        found = client.run(pkgutil.resolve_name, "actlang:__name__", on_error="return")
        if lacking := [worker for worker, name in found.items() if name != "actlang"]:
            raise InputError(f"actlang is not installed on the Dask workers {listing(lacking, 3)}.")
        try:
            yield client
        except distributed.KilledWorker as error:
            raise InputError(
                "One task killed several Dask workers. Give each about 1 GiB of memory a thread."
            ) from error
        except (CancelledError, distributed.comm.CommClosedError) as error:
            raise InputError(f"The Dask scheduler was lost: {error}") from error
