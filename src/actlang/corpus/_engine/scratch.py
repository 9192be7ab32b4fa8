"""Where a log's tables wait between the steps of reading: in a folder, or in memory if small."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from actlang.corpus._engine.fragments import single
from actlang.errors import InputError


class Scratch:
    """A private temporary folder, deleted by `remove` or when nothing refers to it any more."""

    def __init__(self, *, on_disk: bool = True) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="actlang-")) if on_disk else None
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path | None, owner: int) -> None:
    if folder and os.getpid() == owner:  # A forked process shares the folder with its parent.
        with suppress(OSError):  # Tasks that still run can then add nothing to it, and stop.
            folder = folder.rename(folder.with_suffix(".old"))
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True, eq=False)
class Kept:
    """Tables of one schema, in an Arrow file or at hand."""

    place: Path | list[pa.Table]

    def read(self, number: int = 0) -> pa.Table:
        """One of the tables. Of a file that is not compressed, only what is used gets read."""
        if isinstance(self.place, list):
            return self.place[number]
        options = pa.ipc.IpcReadOptions(use_threads=False)
        with pa.memory_map(str(self.place)) as file:
            batch = pa.ipc.open_file(file, options=options).get_batch(number)
        return pa.Table.from_batches([batch])

    def discard(self) -> None:
        """Free their room."""
        self.place.clear() if isinstance(self.place, list) else self.place.unlink()


def keep(folder: Path | None, tables: list[pa.Table], *, compress: bool = False) -> Kept:
    """Keep tables that have rows: in a new file of `folder`, if there is one."""
    if folder is None:
        return Kept(tables)
    path = folder / f"{secrets.token_hex(8)}.arrow"
    options = pa.ipc.IpcWriteOptions(compression="lz4" if compress else None, use_threads=False)
    try:
        with pa.ipc.new_file(str(path), tables[0].schema, options=options) as file:
            for table in tables:
                file.write_batch(pa.record_batch(list(map(single, table.columns)), table.schema))
    except OSError as error:
        raise InputError(
            f"Cannot write a working file in {folder.parent}: {os.strerror(error.errno or 5)}. "
            "Make room there, or name another folder in the TMPDIR variable."
        ) from error
    return Kept(path)
