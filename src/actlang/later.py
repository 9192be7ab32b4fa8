"""Loops that are compiled only once that pays: a small log is read before Numba could start."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

INTERPRETED_ITEMS = 100_000


def later_kernel(function: Callable[..., Any]) -> Any:
    """Act as `jit.kernel`, but run as Python until it has been given INTERPRETED_ITEMS values."""
    items, compiled = 0, None

    @functools.wraps(function)
    def run(first: np.ndarray, *others: Any) -> Any:
        nonlocal items, compiled
        items += len(first)
        if items <= INTERPRETED_ITEMS:
            with np.errstate(over="ignore"):  # Compiled integers wrap around too.
                return function(first, *others)
        if compiled is None:
            from actlang.jit import kernel

            compiled = kernel(function)
        return compiled(first, *others)

    return run
