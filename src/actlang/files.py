"""Atomic writes: a file is either its old self or the whole new one."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from actlang.errors import InputError

PathLike: TypeAlias = "str | os.PathLike[str]"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    with atomic_in_turn(path) as (temporary,):
        yield temporary


@contextmanager
def atomic_in_turn(*paths: PathLike) -> Iterator[list[Path]]:
    """As `atomic`, for several files. Once all are on the disk, they are renamed in this order."""
    with ExitStack() as stack:
        temporaries = [stack.enter_context(beside(path)) for path in paths]
        yield temporaries
        for temporary in temporaries:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        for temporary, path in zip(temporaries, paths, strict=True):
            temporary.replace(_target(path))


def check_writable(path: PathLike) -> None:
    """Fail now, before long work, if `path` could not be written afterwards."""
    with beside(path):
        pass


def make_folder(path: PathLike) -> Path:
    """Create a folder and its parents."""
    folder = as_path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {path}: {error.strerror}.") from error
    return folder


def as_path(path: PathLike) -> Path:
    """The path with `~` expanded. As in a shell, the `~` of an unknown user stays as it is."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"Expected the name of a file, not {path!r:.80}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def beside(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file in the folder of `path` and with its permissions, then delete it."""
    target = _target(path)
    temporary = target.parent / f".actlang-{secrets.token_hex(8)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: the file is read-only.")
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def _target(path: PathLike) -> Path:
    return Path(os.path.realpath(as_path(path)))
