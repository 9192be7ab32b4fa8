"""Where blocks wait between the steps of reading: in a folder, or in memory if the log is small."""

from __future__ import annotations

import os
import pickle
import secrets
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import pyarrow as pa

from actlang.errors import InputError

Value = TypeVar("Value")

ALIGNMENT = 64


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


class Spilled(Generic[Value]):
    """A value made of NumPy and Arrow arrays, moved to a new file of `folder` if there is one.

    The file holds only the raw bytes of the arrays. Their types and shapes stay in this object, so
    nothing that is read from disk is ever unpickled.
    """

    def __init__(self, value: Value, folder: Path | None) -> None:
        self._path = None if folder is None else folder / f"{secrets.token_hex(8)}.arrays"
        self._in_memory = [value] if folder is None else []
        self._places: list[tuple[int, int]] = []
        if self._path is not None:
            buffers: list[pickle.PickleBuffer] = []
            self._outline = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
            self._write(self._path, [buffer.raw() for buffer in buffers])

    def load(self) -> Value:
        """Return the value. Its file is mapped into memory, so only what is used gets read."""
        if self._path is None:
            return self._in_memory[0]
        with pa.memory_map(str(self._path)) as file:
            whole = file.read_buffer()
        buffers = [whole.slice(start, size) for start, size in self._places]
        value: Value = pickle.loads(self._outline, buffers=buffers)
        return value

    def discard(self) -> None:
        """Free the room that the value takes."""
        self._in_memory.clear()
        if self._path is not None:
            self._path.unlink(missing_ok=True)

    def _write(self, path: Path, buffers: list[memoryview]) -> None:
        try:
            with path.open("wb") as file:
                for buffer in buffers:
                    self._places.append((file.tell(), buffer.nbytes))
                    file.write(buffer)
                    file.write(bytes(-buffer.nbytes % ALIGNMENT))
        except OSError as error:
            raise InputError(
                f"Cannot write a working file in {path.parents[1]}: {error.strerror}. "
                "Make room there, or name another folder in the TMPDIR variable."
            ) from error
