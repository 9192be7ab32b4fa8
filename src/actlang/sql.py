"""A private DuckDB connection, and quoting for it."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from actlang.threads import thread_count

Connection = duckdb.DuckDBPyConnection
Connect = Callable[[], Connection]
SETTINGS = (
    "SET enable_progress_bar = false; SET TimeZone = 'UTC'; SET streaming_buffer_size = '64MB'"
)


@contextmanager
def connect(threads: int | None = None) -> Iterator[Connection]:
    """Open an in-memory database that downloads nothing and spills to a temporary folder."""
    with (
        tempfile.TemporaryDirectory(prefix="actlang-") as spill,
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        ) as connection,
    ):
        connection.execute(f"SET threads = {thread_count(threads)}; {SETTINGS}")
        yield connection


@contextmanager
def connect_later(threads: int | None) -> Iterator[Connect]:
    """Yield a function that connects at its first call. That takes as long as a million rows."""
    with ExitStack() as stack:
        yield cache(lambda: stack.enter_context(connect(threads)))


def cursor_with(connection: Connection, **tables: object) -> Connection:
    """Return a cursor that knows these Arrow tables by name. It leaves other queries running."""
    cursor = connection.cursor().execute(SETTINGS)
    for name, table in tables.items():
        cursor.register(name, table)
    return cursor


def literal(text: object) -> str:
    """Quote text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def scratch_folder(connection: Connection) -> Path:
    """Return a folder that is deleted when the connection closes."""
    return Path(scalar(connection, "SELECT current_setting('temp_directory')"))


def scalar(connection: Connection, query: str) -> Any:
    """Return the first value of a query's result, or None."""
    rows = connection.execute(query).fetchall()
    return rows[0][0] if rows else None
