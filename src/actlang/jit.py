"""The one way that hot loops are compiled: cached on disk, and free to run on threads."""

import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call. With no private folder for the cache, each process compiles anew."""
    try:
        cache = _is_private(Path(FunctionCache(function).cache_path))
    except RuntimeError:  # Numba can write to none of its folders.
        cache = False
    return numba.njit(cache=cache, nogil=True, fastmath=True, error_model="numpy")(function)


def _is_private(folder: Path) -> bool:
    """Whether no other user can write to the folder or replace it. What it holds is run as code."""
    if os.name != "posix":  # Modes say nothing of access there.
        return True
    for path in (folder, *folder.parents, *folder.resolve().parents):
        found = path.stat()
        own_group = found.st_gid == found.st_uid
        shared = found.st_mode & (stat.S_IWOTH if own_group else stat.S_IWOTH | stat.S_IWGRP)
        sticky_parent = path != folder and found.st_mode & stat.S_ISVTX
        if found.st_uid not in (0, os.geteuid()) or (shared and not sticky_parent):
            return False
    return True
