"""A table that DuckDB can scan, wherever it came from."""

from __future__ import annotations

import glob
from collections.abc import Sized
from dataclasses import replace
from pathlib import Path

from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import FRAME, Table
from actlang.limits import IN_MEMORY_EVENTS
from actlang.sql import Connection, literal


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
    table = table_of(connection, str(path), f"read_parquet({path_literal(path)})")
    return replace(table, parquet=True)


def frame_table(connection: Connection, frame: object, name: str) -> Table:
    """A pandas, Polars or Arrow table."""
    if type(frame).__module__.startswith("pandas") and any(frame.index.names):  # type: ignore[attr-defined]
        frame = frame.reset_index(allow_duplicates=True)  # type: ignore[attr-defined]
    if type(frame).__module__.startswith("pandas"):
        from actlang.corpus.schema.frames import faithful

        frame = faithful(frame)
    connection.register(FRAME, frame)
    size = len(frame) if isinstance(frame, Sized) else IN_MEMORY_EVENTS  # A lazy one may be huge.
    return replace(table_of(connection, name, FRAME), frame=frame, size=size)


def path_literal(path: Path) -> str:
    """A path that DuckDB takes as one local file, never as a pattern or an address."""
    return literal(glob.escape(str(path.absolute())))
