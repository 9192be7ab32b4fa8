"""actlang's file format: an uncompressed zip of one JSON header and NumPy arrays. No pickle."""

from __future__ import annotations

import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tokenize import TokenError
from typing import Any

import numpy as np

from actlang.errors import InputError
from actlang.files import PathLike, as_path, atomic
from actlang.limits import MAX_FILE_HEADER_BYTES, MAX_NESTING

VERSION = 3
"""The format version that is written. Every earlier version can be opened."""
HEADER = "actlang.json"
KINDS = {
    "embedding": "an embedding, which actlang.load opens",
    "agent": "an agent, which actlang.rl.load opens",
    "predictor": "a predictor, which actlang.load opens",
    "counts": "counts, which actlang.Counts.load opens and `actlang fit` makes a model of",
}
Arrays = dict[str, np.ndarray]
DAMAGE = (
    zipfile.BadZipFile,
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)
"""The errors that reading or using a damaged file can raise."""


def write_archive(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write atomically. Equal contents give equal bytes."""
    header = {"kind": kind, "version": VERSION, **header}
    try:
        text = json.dumps(header, default=_plain_number)
        _check_nesting(header)
    except (RecursionError, TypeError, ValueError) as error:
        raise InputError(f"Cannot write {path}: {error}.") from error
    if len(text) > MAX_FILE_HEADER_BYTES:
        raise InputError(f"The labels take over {MAX_FILE_HEADER_BYTES:,} bytes, the limit.")
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def open_archive(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. A fault met while using them is reported as damage.

    `header["version"]` is the file's format version, for a loader that migrates older files.
    """
    file = as_path(path)
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("it is a compressed archive")
            if sum(member.file_size for member in members) > file.stat().st_size:
                raise ValueError("it claims more data than it holds")
            if archive.getinfo(HEADER).file_size > MAX_FILE_HEADER_BYTES:
                raise ValueError("its header is too large")
            header = json.loads(archive.read(HEADER))
            _check_nesting(header)
            if header["version"] > VERSION:
                raise InputError(
                    f"it has format version {header['version']}, and this actlang reads up to "
                    f"version {VERSION}. Upgrade actlang to open it."
                )
            arrays = {
                member.filename.removesuffix(".npy"): _read_array(archive, member)
                for member in members
                if member.filename != HEADER
            }
        if header["kind"] != kind:
            raise InputError(f"it holds {KINDS[header['kind']]}.")
        yield header, arrays
    except InputError as error:
        raise InputError(f"Cannot open {path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise InputError(f"Cannot open {path}: it needs more memory than is free.") from error
    except DAMAGE as error:
        cause = " ".join(str(error)[:300].split())
        raise InputError(
            f"{path} is truncated, damaged or not an actlang file ({cause})."
        ) from error


def saved_kind(path: PathLike) -> str | None:
    """What one of actlang's own files holds, such as "counts". None for any other file."""
    try:
        with zipfile.ZipFile(as_path(path)) as archive, archive.open(HEADER) as header:
            found = re.match(rb'{"kind": "(\w+)"', header.read(100))  # It is written first.
    except (OSError, zlib.error, *DAMAGE):
        return None
    return found[1].decode() if found else None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """The shape must fill the member, which bounds the memory and has the checksum verified."""
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.kind not in "biuf":
            raise ValueError(f"{member.filename} does not hold numbers")
        held = member.file_size - file.tell()
        if math.prod(shape) * dtype.itemsize != held or max(shape, default=0) > member.file_size:
            raise ValueError(f"{member.filename} claims the shape {shape} in {held:,} bytes")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _check_nesting(header: Any) -> None:
    level, containers = [header], (dict, list, tuple)
    for _ in range(MAX_NESTING):
        insides = (outer.values() if isinstance(outer, dict) else outer for outer in level)
        level = [item for items in insides for item in items if isinstance(item, containers)]
    if level:
        raise ValueError(f"its header nests more than {MAX_NESTING} levels deep, the limit")


def _plain_number(value: object) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"{value!r:.80} is not text, a number, or a list or dictionary of those")
    return value.item()


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Name arrays as parts of `prefix`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `under`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
