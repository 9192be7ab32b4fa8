"""Atomic writes: a file is either its old self or the whole new one."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from actlang.errors import InputError

PathLike: TypeAlias = "str | os.PathLike[str]"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    with _beside(path) as (target, temporary):
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)


def check_writable(path: PathLike) -> None:
    """Fail now, before long work, if `path` could not be written afterwards."""
    with _beside(path):
        pass


def make_folder(path: PathLike) -> Path:
    """Create a folder and its parents."""
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {path}: {error.strerror}.") from error
    return folder


@contextmanager
def _beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    target = Path(path).expanduser().resolve()
    temporary = target.parent / f".actlang-{secrets.token_hex(8)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: the file is read-only.")
        temporary.touch(exist_ok=False)
        yield target, temporary
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
