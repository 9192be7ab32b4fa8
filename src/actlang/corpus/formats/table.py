"""Tables with typed or nested columns: those of Parquet, JSON and data frames."""

from __future__ import annotations

import glob
from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from actlang.corpus.formats.header import has_role
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.schema import columns
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import BYTES_PER_EVENT, FRAME, Table
from actlang.errors import InputError, listing
from actlang.limits import IN_MEMORY_EVENTS
from actlang.sql import literal


class Column(NamedTuple):
    """A column that can be selected from some SQL source."""

    name: str
    value: str
    """The SQL that selects it."""
    type: Any
    """DuckDB's object for its type."""


def columns_of(opening: Opening, source: str, names: Sequence[str] = ()) -> list[Column]:
    """Return the columns of an SQL source, under their own names or these."""
    relation = opening.connection.sql(f"FROM {source}")
    described = zip(names or relation.columns, relation.types, strict=True)
    return [Column(name, f"#{at + 1}", kind) for at, (name, kind) in enumerate(described)]


def nested_table(name: str, source: str, stored: Sequence[Column], options: Options) -> Table:
    """Return a table in which the fields of records are columns, such as `event.type`."""
    found = _flattened(stored)
    found = _with_events(found, options)
    values = ", ".join(f"{column.value} AS c{at}" for at, column in enumerate(found))
    names, types = [column.name for column in found], [str(column.type) for column in found]
    if not found:
        raise InputError("The log is empty: it has no columns.")
    return Table(name, f"(SELECT {values} FROM {source})", names, types)


def _flattened(stored: Sequence[Column]) -> list[Column]:
    pending, found = list(stored), []
    for column in pending:
        if column.type.id == "struct":
            pending += [
                Column(f"{column.name}.{field}", f"{column.value}[{literal(field)}]", kind)
                for field, kind in column.type.children
            ]
        else:
            found.append(column)
    return found


def _with_events(found: list[Column], options: Options) -> list[Column]:
    """If the actions are in a list of records, make each field of those a list of its own."""
    records = [one for one in found if _is_list(one) and one.type.child.id == "struct"]
    plain = [column for column in found if column not in records]
    if has_role("action", [column.name for column in plain], options):
        return found
    fields = {column.name: _fields(column) for column in records}
    holders = [
        name
        for name in fields
        if has_role("action", spellings([field.name for field in fields[name]]), options)
    ]
    if len(holders) > 1:
        raise InputError(
            f"The actions could be in any of the lists {listing(holders)}. "
            f"Choose a field with action= (--action), such as {fields[holders[0]][0].name!r}."
        )
    # Without a holder, all are shown in the message that asks for the action's column.
    found = plain + [field for name in holders or fields for field in fields[name]]
    if holders and _episodes_are_listed(plain, fields[holders[0]], options):
        return plain + _unnested(fields[holders[0]], plain, options)
    return [_as_named(column, options) if column not in plain else column for column in found]


def _is_list(column: Column) -> bool:
    return bool(column.type.id == "list")


def _fields(records: Column) -> list[Column]:
    return [
        Column(name, f"list_transform({records.value}, lambda r: {value})", duckdb.list_type(kind))
        for name, value, kind in _flattened([Column(records.name, "r", records.type.child)])
    ]


def _short(column: Column) -> str:
    return column.name.rpartition(".")[2]


def spellings(names: Sequence[str]) -> list[str]:
    """Return the names of columns, and for a field such as `events.type` its last part too."""
    return [*names, *(name.rpartition(".")[2] for name in names if "." in name)]


def _as_named(field: Column, options: Options) -> Column:
    """Let the caller name a field without its list, as `type` for `events.type`."""
    return field._replace(name=_short(field)) if _short(field) in options.any_named() else field


def _episodes_are_listed(plain: list[Column], fields: list[Column], options: Options) -> bool:
    """Whether each listed event names its own episode, so that a list is not one."""
    outer = [column.name for column in plain]
    if options.episode is not None:
        return bool(options.episode) and not has_role("episode", outer, options)
    names = [*outer, *map(_short, fields)]
    best = columns.usual("episode", names)
    if not best or best[0] < len(outer):
        return False
    # The moves of a game may each name a player, but a record with an id is still one game.
    is_person = (
        columns.RANKS["episode"][columns.fold(names[best[0]])] >= columns.RANKS["episode"]["user"]
    )
    return not (is_person and any(columns.fold(name).endswith("id") for name in outer))


def _unnested(fields: list[Column], plain: list[Column], options: Options) -> list[Column]:
    """Give each event a row. A field drops the name of its list where that is clear."""
    taken = [column.name for column in plain] + list(map(_short, fields))
    found = []
    for field in fields:
        is_clear = taken.count(_short(field)) == 1 and field.name not in options.any_named()
        is_usual = has_role("action", [field.name], options) and _short(field) != "id"
        keeps_name = not is_clear or (is_usual and not has_role("action", taken, options))
        name = field.name if keeps_name else _short(field)
        found.append(Column(name, f"unnest({field.value})", field.type.child))
    return found


def frame_table(frame: Any, name: str, opening: Opening) -> Table:
    """Open a pandas, Polars or Arrow table."""
    if type(frame).__module__.startswith("pandas"):
        from actlang.corpus.schema.frames import faithful

        frame = faithful(
            frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
        )
    opening.connection.register(FRAME, frame)
    size = len(frame) if isinstance(frame, Sized) else IN_MEMORY_EVENTS  # A lazy one may be huge.
    table = nested_table(name, FRAME, columns_of(opening, FRAME), opening.options)
    return replace(table, frame=frame, size=size)


def file_table(table: Table, file: LogFile) -> Table:
    """Tell the engine where a table's file is, and about how many events it has."""
    return replace(table, path=file.path, size=file.size // BYTES_PER_EVENT)


def path_literal(path: Path) -> str:
    """Quote a path so that DuckDB takes it as one local file, never a pattern or an address."""
    return literal(glob.escape(str(path.absolute())))
