"""A table that DuckDB can scan, wherever it came from."""

from __future__ import annotations

import glob
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from actlang.corpus.schema.columns import Options
from actlang.errors import InputError, check_int
from actlang.limits import MAX_TABLE_COLUMNS
from actlang.sql import Connection, literal

FRAME = "frame"


@dataclass(frozen=True)
class Table:
    """`scan` follows FROM in a query, and calls the columns c0, c1, ... whatever their names."""

    name: str
    scan: str
    columns: Sequence[str]
    types: Sequence[str]
    has_null: bool = True
    """Whether the format tells a missing value from empty text."""
    squared: Callable[[Connection], Table] | None = None
    """The same table made regular, for ragged or very long rows that the fast scan refuses."""
    frame: object = None
    """The data frame that `scan` reads, under the name FRAME."""

    def __post_init__(self) -> None:
        check_int("The number of columns", len(self.columns), 0, MAX_TABLE_COLUMNS)

    def is_list(self, column: int) -> bool:
        """Whether each cell of the column is a list."""
        return self.types[column].endswith("]")

    def is_text(self, column: int) -> bool:
        """Whether each cell of the column is text."""
        return self.types[column].startswith(("VARCHAR", "ENUM"))

    def with_column(self, name: str, value: str, kind: str) -> Table:
        """The table with one more column, computed by the SQL `value`."""
        scan = f"(SELECT *, {value} AS c{len(self.columns)} FROM {self.scan})"
        squared = self.squared and partial(_with_column, self.squared, name, value, kind)
        columns, types = [*self.columns, name], [*self.types, kind]
        return replace(self, scan=scan, columns=columns, types=types, squared=squared)


def _with_column(
    table: Callable[[Connection], Table], name: str, value: str, kind: str, connection: Connection
) -> Table:
    return table(connection).with_column(name, value, kind)


def table_of(connection: Connection, name: str, source: str) -> Table:
    """The Table over an SQL source. Fields of records become columns, such as `event.type`."""
    relation = connection.sql(f"FROM {source}")
    pending = [
        (column, f"#{at + 1}", kind)
        for at, (column, kind) in enumerate(zip(relation.columns, relation.types, strict=True))
    ]
    columns: list[str] = []
    picks, types = [], []
    for column, pick, kind in pending:
        if kind.id == "struct":
            pending += [
                (f"{column}.{child}", f"{pick}[{literal(child)}]", inner)  # type: ignore[misc]
                for child, inner in kind.children
            ]
        else:
            picks.append(f"{pick} AS c{len(columns)}")
            columns.append(column)
            types.append(str(kind))
    return Table(name, f"(SELECT {', '.join(picks)} FROM {source})", columns, types)


def parquet_table(connection: Connection, path: Path, options: Options) -> Table:
    """A Parquet file."""
    return table_of(connection, str(path), f"read_parquet({path_literal(path)})")


def frame_table(connection: Connection, frame: object, name: str) -> Table:
    """A pandas, Polars or Arrow table."""
    if type(frame).__module__.startswith("pandas") and any(frame.index.names):  # type: ignore[attr-defined]
        frame = frame.reset_index(allow_duplicates=True)  # type: ignore[attr-defined]
    connection.register(FRAME, frame)
    return replace(table_of(connection, name, FRAME), frame=frame)


def path_literal(path: Path) -> str:
    """A path that DuckDB takes as one local file, never as a pattern or an address."""
    return literal(glob.escape(str(path.absolute())))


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


WRONG_ENCODING = (
    "The file is not text in the expected encoding. "
    "Save it as UTF-8, or name its encoding with encoding= (--encoding)."
)
