"""Progress bars that appear on a terminal or in a notebook once work has taken a second."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DELAY_SECONDS = 1.0


@contextmanager
def progress_bar(title: str, total: int, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount of work just finished."""
    show = show and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    started, done = time.monotonic(), 0
    update: Callable[[int], None] | None = None

    def advance(amount: int) -> None:
        nonlocal done, update
        done += amount
        if update is None and show and time.monotonic() - started >= DELAY_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            task = bar.add_task(title, total=total)
            update = lambda completed: bar.update(task, completed=completed)  # noqa: E731
        if update is not None:
            update(done)

    with ExitStack() as stack:
        yield advance
