"""Saving work as it goes on, so that a crash or a stop loses none of it."""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from actlang.errors import InputError
from actlang.files import PathLike, check_writable

SECONDS = 60
MAX_SHARE_OF_TIME = 0.05
"""A checkpoint that is slow to write, as with a large replay buffer, is written less often."""


@contextmanager
def checkpoints(
    path: PathLike | None, save: Callable[[PathLike], None]
) -> Iterator[Callable[[], None]]:
    """Call `save(path)` however the block ends, and yield a function that saves once a minute.

    With no path, nothing is saved.
    """
    if path is None:
        yield lambda: None
        return
    check_writable(path)
    due = time.monotonic() + SECONDS

    def save_if_due() -> None:
        nonlocal due
        if (began := time.monotonic()) > due:
            save(path)
            now = time.monotonic()
            due = now + max(SECONDS, (now - began) / MAX_SHARE_OF_TIME)

    with _sigterm_as_exception():
        try:
            yield save_if_due
        except BaseException as error:
            try:
                save(path)
            except InputError as failure:  # The first error is the one that the caller needs.
                error.add_note(f"No new checkpoint was saved: {failure}")
            raise
        save(path)


@contextmanager
def _sigterm_as_exception() -> Iterator[None]:
    """Make SIGTERM raise SystemExit, unless the program handles that signal itself."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
