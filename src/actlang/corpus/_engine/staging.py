"""A piece of a table with a row for each event: its labels as codes, and its blanks settled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine.coding import Coded, encode, encode_joined
from actlang.corpus._engine.scanning import Share
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Layout
from actlang.errors import InputError, listing
from actlang.sql import Connect

OPTIONAL = ("state", "next_state", "reward")


@dataclass(frozen=True)
class Staged:
    """Rows starts[i]:starts[i + 1] are of the episode `episodes.codes[i]`."""

    rows: pa.Table
    starts: np.ndarray
    episodes: Coded
    cells: dict[str, Coded | pa.ChunkedArray]
    """The action and, where they are in use, the state, next state and reward."""
    skipped: int = 0


def stage(
    connect: Connect, rows: pa.Table, share: Share, options: Options, first_row: int
) -> Staged:
    """Leave out empty rows and repeated headers, and stop at other blanks."""
    assert share.layout is not None
    layout, names = share.layout, share.layout.names()
    staged = _encoded(connect, rows, share, list(names))
    blanks = _blanks(staged, layout)
    header = [
        _where(staged, role, pc.equal(_cell(staged, role).values, "+".join(names[role])))
        for role in ("episode", "action")
        if role in names
    ]
    if all(mask is None for _, _, mask in blanks) and header[-1] is None:
        return staged
    keep = np.ones(len(rows), bool)
    for masks in ([mask for _, _, mask in blanks], header):
        if all(mask is not None for mask in masks):
            keep &= ~np.all(np.array(masks), axis=0)

    roles, skipped = list(names), 0
    for role, shown, mask in blanks:
        if mask is None or not (blank := np.flatnonzero(mask & keep)).size:
            continue
        if role in OPTIONAL and not options.named(role):
            roles.remove(role)  # It only had a usual name; the log does not need it.
        elif options.skip_blank:
            keep[blank], skipped = False, skipped + len(blank)
        else:
            more = f" and at least {len(blank) - 1:,} more" * (len(blank) > 1)
            raise InputError(
                f"The {role} column {listing(shown)} is blank or unreadable in data row "
                f"{first_row + blank[0] + 1:,}{more}. Fill the cells, or leave those rows out "
                "with skip_blank=True (--skip-blank)."
            )
    if not keep.any():
        return replace(staged, rows=rows[:0], skipped=skipped)
    if not keep.all() or len(roles) < len(names):
        staged = _encoded(connect, rows.filter(keep), share, roles)
    return replace(staged, skipped=skipped)


def _encoded(connect: Connect, rows: pa.Table, share: Share, roles: list[str]) -> Staged:
    assert share.layout is not None
    layout = share.layout

    def columns(role: str, source: pa.Table = rows) -> list[pa.ChunkedArray]:
        return [source[pick] for pick in layout.picks_of(role)]

    if "episode" in roles:
        starts, firsts = _runs(rows.select(list(dict.fromkeys(layout.picks_of("episode")))))
        episodes = encode_joined(connect, columns("episode", firsts))
    else:
        starts, episodes = np.array([0, len(rows)]), Coded(np.zeros(1, int), pa.array([share.name]))
    cells: dict[str, Coded | pa.ChunkedArray] = {}
    if layout.table.has_null and len(columns("action")) == 1:
        # A format that has a null of its own can hold a label that is empty text.
        cells["action"] = encode(connect, columns("action")[0], keep_empty=True)
    else:
        cells["action"] = encode_joined(connect, columns("action"))
    for role in OPTIONAL:
        if role in roles:
            (column,) = columns(role)
            numbers = role == "reward" or pa.types.is_nested(column.type)
            cells[role] = column if numbers else encode(connect, column)
    return Staged(rows, starts, episodes, cells)


def _runs(ids: pa.Table) -> tuple[np.ndarray, pa.Table]:
    """Rows between which the ids stay the same, and the first row of each such run."""
    starts, firsts, done = [], [], 0
    for batch in ids.to_batches():
        if not len(batch):
            continue
        changes = np.flatnonzero(reduce(np.logical_or, map(_changes, batch.columns)))
        interleaved = 2 * len(changes) > len(batch)
        at = np.arange(len(batch)) if interleaved else np.r_[0, changes + 1]
        starts.append(at + done)
        firsts.append(batch if interleaved else batch.take(at))
        done += len(batch)
    return np.concatenate([*starts, [done]]), pa.Table.from_batches(firsts)


def _changes(column: pa.Array) -> np.ndarray:
    column = column.indices if pa.types.is_dictionary(column.type) else column
    if pa.types.is_integer(column.type) and not column.null_count:
        values = column.to_numpy()
        return np.asarray(values[1:] != values[:-1])
    differs = pc.not_equal(column[1:], column[:-1]).fill_null(True)
    return np.asarray(differs.to_numpy(zero_copy_only=False))


def _blanks(staged: Staged, layout: Layout) -> list[tuple[str, list[str], np.ndarray | None]]:
    """For each role: its columns' names, and its blank rows, or None if there are none."""
    blanks = []
    for role, names in layout.names().items():
        if role == "time":
            for name, pick in zip(names, layout.picks_of(role), strict=True):
                blanks.append((role, [name], _nulls(staged.rows[pick])))
        elif isinstance(cell := _cell(staged, role), Coded):
            blanks.append((role, names, _where(staged, role, cell.values.is_null())))
        else:
            blanks.append((role, names, _nulls(cell)))
    return sorted(blanks, key=lambda blank: blank[0] == "time")


def _cell(staged: Staged, role: str) -> Coded | pa.ChunkedArray:
    return staged.episodes if role == "episode" else staged.cells[role]


def _where(staged: Staged, role: str, values: pa.Array) -> np.ndarray | None:
    found = _cell(staged, role).where(values)
    return found if found is None or role != "episode" else found.repeat(np.diff(staged.starts))


def _nulls(column: pa.ChunkedArray) -> np.ndarray | None:
    if pa.types.is_floating(column.type):
        blank = ~pc.is_finite(column).fill_null(False).to_numpy()
        return np.asarray(blank) if blank.any() else None
    return np.asarray(column.is_null().to_numpy()) if column.null_count else None
