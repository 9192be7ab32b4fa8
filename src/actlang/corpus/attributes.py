"""Columns of a table that describe a whole episode, such as its outcome."""

from __future__ import annotations

import numpy as np

from actlang.corpus.layout import Layout
from actlang.limits import MAX_ATTRIBUTES
from actlang.sql import Connection


def spare_columns(layout: Layout) -> dict[str, str]:
    """SQL for the text of each column that has no role, by name. Blank cells are NULL."""
    table = layout.table
    used = {table.columns[at] for found in layout.roles.values() for at in found}
    if layout.has_lists:
        used -= set(layout.names().get("reward", ()))  # One reward for a whole episode.
    elif len(layout.roles.get("episode", ())) > 1:
        used -= set(layout.names()["episode"])
    spare = [
        (name, f"nullif(trim(c{at}::VARCHAR), '')")
        for at, name in enumerate(table.columns)
        if name and name not in used and not table.is_list(at) and table.columns.count(name) == 1
    ]
    return dict(spare[:MAX_ATTRIBUTES])


def staged_name(name: str) -> str:
    """An SQL name that is the same in every file, whatever the column's name holds."""
    return f"attribute_{name.encode().hex()}"


def fetch(connection: Connection, names: list[str]) -> dict[str, np.ndarray]:
    """The staged columns that have one value an episode, in order of first appearance."""
    names = [name for name, found in varying(connection, names, "events").items() if found is False]
    if not names:
        return {}
    picks = ", ".join(f"min({staged_name(name)})" for name in names)
    query = f"SELECT {picks} FROM events GROUP BY episode ORDER BY min(rowid)"
    values = connection.execute(query).fetchnumpy().values()
    return {
        name: np.where(np.ma.getmaskarray(column), np.array(None), np.ma.getdata(column))
        for name, column in zip(names, values, strict=True)
    }


def varying(connection: Connection, names: list[str], rows: str) -> dict[str, bool | None]:
    """For each column, whether any episode has two values in it; None if it is always blank."""
    if not names:
        return {}
    each = ", ".join(f"min({name}) != max({name}) AS {name}_" for name in map(staged_name, names))
    query = f"SELECT bool_or(COLUMNS(*)) FROM (SELECT {each} FROM {rows} GROUP BY episode)"
    return dict(zip(names, connection.execute(query).fetchall()[0], strict=True))
