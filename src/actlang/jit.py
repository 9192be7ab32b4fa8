"""The one way that hot loops are compiled: cached on disk, and free to run on threads."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], fastmath: bool = True) -> Any:
    """Compile a function at its first call, and keep the result on disk if there is a place."""
    options: dict[str, Any] = {"nogil": True, "fastmath": fastmath, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba can write to none of its folders.
        return numba.njit(**options)(function)
