"""What every format is given: a file to open, and the state of the call that reads it."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field, replace
from pathlib import Path

from actlang.corpus.schema.columns import ROLES, Options
from actlang.errors import InputError
from actlang.sql import Connection, scratch_folder
from actlang.workers import Workers


@dataclass(frozen=True)
class LogFile:
    """One file of a log."""

    name: str
    """What messages call it: its path as given, or its place in an archive."""
    path: Path
    """Where its bytes are. It is absolute, since a Dask worker has its own working folder."""
    size: int
    """The number of bytes that it takes on the disk."""
    format: str
    """One of the values of `paths.FORMATS`, or "minari"."""
    is_gzip: bool = False
    """DuckDB reads gzip itself. Any other compression has been undone."""
    is_named: bool = True
    """Whether the caller named this very file, rather than a folder, pattern or archive."""
    is_guess: bool = False
    """Whether its format was guessed from text under an unknown ending."""
    first_line: bytes = b""
    """The first line with its line end, or nothing if the first few thousand bytes have none."""


@dataclass
class Opening:
    """One call of `read` while it opens its sources, and what it must report afterwards."""

    connection: Connection
    options: Options
    workers: Workers
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each file or sheet that is not read was left out."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the person who checks how the log was read."""

    def scratch_path(self) -> Path:
        """Return a new name in a folder that is deleted once the log has been read."""
        return scratch_file(self.connection)

    def rewritten(self) -> Opening:
        """Return this call as it applies to a CSV file that was written from another format."""
        return replace(self, options=replace(self.options, encoding="utf-8", quotes=True))


def scratch_file(connection: Connection) -> Path:
    """Return a new name in a folder that is deleted when the connection closes."""
    return scratch_folder(connection) / secrets.token_hex(8)


def refuse_columns(options: Options, what: str, allowed: tuple[str, ...] = ()) -> None:
    """Refuse the options that only a table can obey, but for those that are `allowed`."""
    given = [role for role in ROLES if options.named(role)]
    given += [name for name in ("time_format", "split") if getattr(options, name) is not None]
    if refused := [name for name in given if name not in allowed]:
        raise InputError(f"{what} has no columns to choose from: leave out {refused[0]}=.")
