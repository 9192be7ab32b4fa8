"""actlang's file format: an uncompressed zip of one JSON header and NumPy arrays. No pickle."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from actlang.errors import InputError
from actlang.files import PathLike, atomic
from actlang.limits import MAX_FILE_HEADER_BYTES

VERSION = 1
HEADER = "actlang.json"
Arrays = dict[str, np.ndarray]
DAMAGE = (
    zipfile.BadZipFile, ArithmeticError, AssertionError, AttributeError, EOFError, LookupError,
    MemoryError, RuntimeError, SyntaxError, TypeError, ValueError,
)  # fmt: skip


def write_archive(path: PathLike, kind: str, header: Mapping[str, Any], arrays: Arrays) -> None:
    """Write atomically. Equal contents give equal bytes."""
    text = json.dumps({"kind": kind, "version": VERSION, **header}, default=np.generic.item)
    if len(text) > MAX_FILE_HEADER_BYTES:
        raise InputError(f"The labels take over {MAX_FILE_HEADER_BYTES:,} bytes, the limit.")
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@contextmanager
def open_archive(path: PathLike) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. A fault met while using them is reported as damage."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            members = archive.infolist()
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("it is a compressed archive")
            if sum(member.file_size for member in members) > Path(path).expanduser().stat().st_size:
                raise ValueError("it claims more data than it holds")
            if archive.getinfo(HEADER).file_size > MAX_FILE_HEADER_BYTES:
                raise ValueError("its header is too large")
            header = json.loads(archive.read(HEADER))
            if header["version"] > VERSION:
                raise InputError(
                    f"it has format version {header['version']}, and this actlang reads up to "
                    f"version {VERSION}. Upgrade actlang to open it."
                )
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
                if name != HEADER
            }
        yield header, arrays
    except InputError as error:
        raise InputError(f"Cannot open {path}: {error}") from error
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror or error}.") from error
    except DAMAGE as error:
        raise InputError(
            f"{path} is truncated, damaged or not an actlang file ({error})."
        ) from error


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Name arrays as parts of `prefix`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def within(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `under`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}
