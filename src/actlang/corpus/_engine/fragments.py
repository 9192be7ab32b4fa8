"""Episodes, or fragments of them, as an Arrow table with a row for each: the form kept on disk.

| Column | Holds |
|---|---|
| rank | Where in the log the row first appears: its source's number, then its row there |
| id | The episode's id, if the log has any |
| actions, states, next_states, rewards | A list with an item for each event |
| attribute NAME | Text or null |
| time N as READING, suspect NAME as READING | Each event's time, or only the first and the last |
| key | A fingerprint of the id, for finding the episode's other fragments |
| loose | Whether its events have still to be ordered or split |
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.coding import Coded
from actlang.corpus.kernels import running, take_ranges

FIELDS = {"action": "actions", "state": "states", "next_state": "next_states", "reward": "rewards"}
ATTRIBUTE = "attribute "
ROW_BITS = 40


def ranks(source: int, first_row: int, rows: np.ndarray) -> np.ndarray:
    """Numbers that sort as the rows of all sources do."""
    return rows.astype(np.int64) + ((source << ROW_BITS) + first_row)


def lists(offsets: np.ndarray, values: Coded | np.ndarray | pa.Array) -> pa.Array:
    """A column of lists over labels, numbers, or the rows of a matrix. Nothing is copied."""
    if isinstance(values, Coded):
        values = values.arrow()
    elif isinstance(values, np.ndarray) and values.ndim > 1:
        values = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return pa.LargeListArray.from_arrays(offsets, values)


def offsets_of(column: pa.ChunkedArray) -> np.ndarray:
    """(rows + 1,): where each list starts in `flat(column)`."""
    offsets = single(column).offsets.to_numpy()
    return np.asarray(offsets - offsets[0], np.int64)


def flat(column: pa.ChunkedArray) -> Coded | np.ndarray:
    """The inverse of `lists`."""
    values = single(column).flatten()
    if pa.types.is_dictionary(values.type):
        return Coded.of(values)
    if pa.types.is_fixed_size_list(values.type):
        return np.asarray(values.flatten().to_numpy().reshape(-1, values.type.list_size))
    return np.asarray(values.to_numpy())


def single(column: pa.ChunkedArray) -> pa.Array:
    """The column in one chunk, without a copy if it is in one already."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def take_events(
    values: Coded | np.ndarray, events: np.ndarray | slice | None
) -> Coded | np.ndarray:
    """The values of some events; all of them for None."""
    if events is None:
        return values
    return (
        Coded(values.codes[events], values.values) if isinstance(values, Coded) else values[events]
    )


def take_lists(
    column: pa.ChunkedArray, starts: np.ndarray, lengths: np.ndarray, offsets: np.ndarray
) -> pa.Array:
    """Stretches of a column's items, end to end, as new lists between `offsets`."""
    values = flat(column)
    if isinstance(values, Coded):
        labels = pa.concat_arrays([values.values])  # A copy: a view would keep its file in memory.
        return lists(offsets, Coded(take_ranges(values.codes, starts, lengths), labels))
    return lists(offsets, take_ranges(values, starts, lengths))


def take_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    """As `table.take`, which copies lists ten times more slowly."""

    def take(column: pa.ChunkedArray) -> pa.Array:
        if not pa.types.is_large_list(column.type):
            return column.take(rows)
        offsets = offsets_of(column)
        lengths = np.diff(offsets)[rows]
        return take_lists(column, offsets[rows], lengths, running(lengths))

    return pa.table(list(map(take, table.columns)), table.column_names)


def attributes_in(names: Iterable[str]) -> list[str]:
    """The names of the attributes among those of columns."""
    return [name.removeprefix(ATTRIBUTE) for name in names if name.startswith(ATTRIBUTE)]


def lasting(names: Iterable[str]) -> list[str]:
    """The columns that are still needed once the episodes are whole."""
    kept = ("rank", "id", *FIELDS.values())
    return [name for name in names if name in kept or name.startswith(ATTRIBUTE)]


def times_in(names: Iterable[str]) -> Mapping[str, list[str]]:
    """The readings of each time and suspect among the names of columns."""
    found: dict[str, list[str]] = {}
    for name in names:
        if name.startswith(("time ", "suspect ")):
            column, _, reading = name.rpartition(" as ")
            found.setdefault(column, []).append(reading)
    return found
