"""A private DuckDB connection, and quoting for it."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect() -> Iterator[Connection]:
    """An in-memory database that downloads nothing and spills to a temporary folder."""
    with (
        tempfile.TemporaryDirectory(prefix="actlang-") as spill,
        duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": spill}
        ) as connection,
    ):
        connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        yield connection


def literal(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def scratch_folder(connection: Connection) -> Path:
    """A folder that is deleted when the connection closes."""
    return Path(scalar(connection, "SELECT current_setting('temp_directory')"))


def scalar(connection: Connection, query: str) -> Any:
    """The first value that a query returns, or None."""
    row = connection.execute(query).fetchone()
    return None if row is None else row[0]
