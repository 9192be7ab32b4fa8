"""What a format hands to the reading engine: a table to scan, or lines of plain text."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TypeAlias, TypeVar

import duckdb
import pyarrow as pa

from actlang.errors import InputError, check_int
from actlang.limits import MAX_TABLE_COLUMNS
from actlang.sql import Connect, Connection

Result = TypeVar("Result")

FRAME = "frame"
BYTES_PER_EVENT = 16
"""A guess at the size of an event, for files that do not state their number of rows."""
WRONG_ENCODING = (
    "The file is not text in the expected encoding. "
    "Save it as UTF-8, or name its encoding with encoding= (--encoding)."
)


@dataclass(frozen=True)
class Table:
    """A table that DuckDB can scan. It is sent to Dask workers, so it must be picklable."""

    name: str
    scan: str
    """What follows FROM in a query. It calls the columns c0, c1, ..., whatever their names."""
    columns: Sequence[str]
    types: Sequence[str]
    """DuckDB's name for the type of each column."""
    has_null: bool = True
    """Whether the format tells a missing value from empty text."""
    fallback: Callable[[Connection], Table] | None = None
    """Makes a slower table with the same columns, for rows that `scan` turns out to refuse."""
    frame: object = None
    """The data frame that `scan` reads, under the name FRAME."""
    path: Path | None = None
    """The file that a worker must be able to see."""
    size: int = 0
    """A guess at the number of events, which decides whether the log is kept on disk."""
    parquet: bool = False
    """Whether `path` is a Parquet file, whose plain columns can be read without DuckDB."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """The value of each column that a Parquet file does not store, but its folders name."""
    filename: str | None = None
    """If the table joins several files, the SQL for the name of each row's file."""

    def __post_init__(self) -> None:
        check_int("The number of columns", len(self.columns), 0, MAX_TABLE_COLUMNS)

    def is_list(self, column: int) -> bool:
        """Whether each cell of the column is a list."""
        return self.types[column].endswith("]")

    def is_text(self, column: int) -> bool:
        """Whether each cell of the column is text."""
        return self.types[column].startswith(("VARCHAR", "ENUM"))

    def with_fallback(self, connect: Connect, use: Callable[[Table], Result]) -> Result:
        """Call `use` on this table and, if DuckDB refuses its rows, again on the fallback."""
        try:
            return use(self)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            if self.fallback is None:
                raise
        slower = self.fallback(connect())
        return replace(slower, path=self.path, size=self.size).with_fallback(connect, use)


@dataclass(frozen=True)
class Lines:
    """Plain text with an episode on each line. It must be picklable too."""

    name: str
    path: Path
    size: int
    """A guess at the number of events."""
    open: Callable[[], AbstractContextManager[IO[str]]]


Source: TypeAlias = Table | Lines


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever goes wrong with a source as an InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from error
    except UnicodeError as error:
        raise InputError(f"{name}: {WRONG_ENCODING}") from error
    except (OSError, EOFError, RuntimeError, duckdb.Error, pa.ArrowException, zlib.error) as error:
        # DuckDB's advice is about its own options, which a user of actlang cannot set.
        cause = re.split(r"Possible (?:fix|Solution)|\n\s*\n|LINE \d|Try ", str(error))[0]
        cause = WRONG_ENCODING if "Invalid unicode" in str(error) else " ".join(cause.split())
        raise InputError(f"{name}: {cause[:600]}") from error
