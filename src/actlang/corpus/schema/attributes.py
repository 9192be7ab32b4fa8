"""Columns of a table that describe a whole episode, such as its outcome."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.coding import Coded
from actlang.corpus.schema.roles import Layout, as_text
from actlang.limits import MAX_ATTRIBUTES
from actlang.sql import Connection, literal

SAMPLE_ROWS = 2000


def candidates(connection: Connection, layout: Layout) -> dict[str, int]:
    """The columns without a role, by name, but for those that vary in the first episodes."""
    table = layout.table
    used = {table.columns[at] for found in layout.roles.values() for at in found}
    if layout.has_lists:
        used -= set(layout.names().get("reward", ()))  # One reward for a whole episode.
    elif len(layout.roles.get("episode", ())) > 1:
        used -= set(layout.names()["episode"])
    spare = [
        (name, at)
        for at, name in enumerate(table.columns)
        if name and name not in used and not table.is_list(at) and table.columns.count(name) == 1
    ][:MAX_ATTRIBUTES]
    if layout.has_lists or not spare:
        return dict(spare)

    ids = [*map(as_text, layout.roles.get("episode", ())), "''"]
    header = literal("+".join(layout.names().get("episode", "-")) + "+")
    each = ", ".join(f"min({as_text(at)}) != max({as_text(at)})" for _, at in spare)
    varies = connection.execute(f"""
        SELECT bool_or(COLUMNS(*)) FROM (
            SELECT {each} FROM (SELECT *, {" || '+' || ".join(ids)} AS id FROM {table.scan}
            LIMIT {SAMPLE_ROWS}) WHERE id != {header} GROUP BY id
        )""").fetchall()[0]
    return {name: at for (name, at), found in zip(spare, varies, strict=True) if not found}


def settle(column: Coded, offsets: np.ndarray) -> pa.Array | None:
    """The one value of each stretch between `offsets`, or null. None if a stretch has two."""
    codes = column.codes
    if (blank := column.where(column.values.is_null())) is not None:
        codes = np.where(blank, -1, codes).astype(codes.dtype)
    highest = np.maximum.reduceat(codes, offsets[:-1])
    lowest = np.minimum.reduceat(codes.view(f"u{codes.itemsize}"), offsets[:-1]).view(codes.dtype)
    if (lowest != highest).any():
        return None
    return column.values.take(pa.array(highest, mask=highest < 0))
