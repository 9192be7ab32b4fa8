"""Tables with typed or nested columns: those of Parquet, JSON and data frames."""

from __future__ import annotations

import glob
import math
from collections.abc import Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from actlang.corpus.formats.header import has_role
from actlang.corpus.formats.messages import DEFINITIONS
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
    found = _with_events(_flattened(stored), options)
    if not found:
        raise InputError("The log is empty: it has no columns.")
    values = ", ".join(f"{column.value} AS c{at}" for at, column in enumerate(found))
    names, types = _names(found), [str(column.type) for column in found]
    return Table(name, f"(SELECT {values} FROM {source})", names, types)


def _flattened(stored: Sequence[Column]) -> list[Column]:
    """Replace each column of records with a column for each of its fields, at any depth."""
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
    records = [one for one in found if one.type.id == "list" and one.type.child.id == "struct"]
    plain = [column for column in found if column not in records]
    fields = {column.name: _fields(column) for column in records}
    ranks = {name: _rank("action", spellings(_names(own)), options) for name, own in fields.items()}
    # A purchase may list its items, so the row's own column counts. Only a weak name gives way,
    # as `page` does in the answer of a web service.
    own_rank = _rank("action", _names(plain), options)
    holders = [name for name in fields if ranks[name] == min(ranks.values()) < own_rank]
    if own_rank < columns.RANKS["action"]["item"] or (own_rank < math.inf and not holders):
        return found
    if not holders:  # All fields are shown in the message that asks for the action's column.
        return plain + [field for own in fields.values() for field in own]
    events = fields[holders[0]]
    if len(holders) > 1:
        raise InputError(
            f"The actions could be in any of the lists {listing(holders)}. "
            f"Choose a field with action= (--action), such as {events[0].name!r}."
        )
    if holders[0].rpartition(".")[2] in DEFINITIONS and not options.action:
        raise InputError(
            f"The list {holders[0]!r} may define tools rather than call them. If it holds the "
            f"calls, choose one of {listing(_names(events))} with action= (--action)."
        )
    if _episodes_are_listed(plain, events, options):
        return _unnested(plain, events, options)
    # The caller may name a field without its list, as `type` for `events.type`.
    named = set(options.any_named()) - set(_names(plain))
    return plain + [f._replace(name=_short(f)) if _short(f) in named else f for f in events]


def _rank(role: str, names: Sequence[str], options: Options) -> float:
    """Return how well the best of these columns fits a role: lower is better."""
    if options.named(role):
        return 0 if has_role(role, names, options) else math.inf
    ranks = [columns.RANKS[role].get(columns.bare(name), math.inf) for name in names]
    return min(ranks, default=math.inf)


def _names(found: Sequence[Column]) -> list[str]:
    return [column.name for column in found]


def _fields(records: Column) -> list[Column]:
    """Turn a column with lists of records into a column of lists for each field."""
    return [
        Column(name, f"list_transform({records.value}, lambda r: {value})", duckdb.list_type(kind))
        for name, value, kind in _flattened([Column(records.name, "r", records.type.child)])
    ]


def _short(column: Column) -> str:
    return column.name.rpartition(".")[2]


def spellings(names: Sequence[str]) -> list[str]:
    """Return the names of columns, and for a field such as `events.type` its last part too."""
    return [*names, *(name.rpartition(".")[2] for name in names if "." in name)]


def _episodes_are_listed(plain: list[Column], events: list[Column], options: Options) -> bool:
    """Whether each listed event names its own episode, so that a list is not one."""
    inner = _rank("episode", spellings(_names(events)), options)
    if options.episode is False or inner >= _rank("episode", _names(plain), options):
        return False
    # The moves of a game may each name a player, but a record with an id is still one game.
    is_person = inner >= columns.RANKS["episode"]["user"]
    return not (is_person and any(columns.bare(name).endswith("id") for name in _names(plain)))


def _unnested(plain: list[Column], events: list[Column], options: Options) -> list[Column]:
    """Give each event a row, with its fields under their short names."""
    found = []
    by_short_name = _rank("action", list(map(_short, events)), options)
    for field in events:
        # `events.type` is a usual name for actions, and `type` is none.
        by_full_name = _rank("action", [field.name], options)
        needs_list = _short(field) != "id" and by_full_name < by_short_name
        name = field.name if needs_list or field.name in options.any_named() else _short(field)
        found.append(Column(name, f"unnest({field.value})", field.type.child))
    # What the record says of all its events, such as when they were sent, gives way to theirs.
    roles = [role for role in columns.ROLES if columns.usual(role, _names(found))]
    for column in plain:
        is_rival = any(columns.usual(role, [column.name]) for role in roles)
        is_named = column.name in options.any_named()
        gives_way = column.name in _names(found) or (is_rival and not is_named)
        found.append(column._replace(name=f"record.{column.name}") if gives_way else column)
    return found


def frame_table(frame: Any, name: str, opening: Opening) -> Table:
    """Open a pandas, Polars or Arrow table."""
    if type(frame).__module__.startswith("pandas"):
        from actlang.corpus.schema.frames import faithful

        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        frame = faithful(frame)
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
