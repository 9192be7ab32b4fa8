"""Tables with a row for each event: from a piece of one to a fragment for each episode in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import fragments
from actlang.corpus._engine.coding import Coded, encode
from actlang.corpus._engine.fragments import ATTRIBUTE, FIELDS, lists, take_events
from actlang.corpus._engine.ordering import count_ties
from actlang.corpus._engine.scanning import Share, scan
from actlang.corpus._engine.staging import Staged, stage
from actlang.corpus.kernels import fingerprints, group, running
from actlang.corpus.schema import attributes
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Layout
from actlang.corpus.schema.times import Readings, is_clock, readings
from actlang.errors import InputError, listing
from actlang.sql import Connect

SIZE_BITS = np.uint64(6)
"""The lowest bits of a key give the fragment's length, as a power of two that it does not pass."""


class Found(NamedTuple):
    """What a piece of a source holds. See `fragments` for the table."""

    table: pa.Table | None
    notes: Counter[str]
    varying: frozenset[str] = frozenset()
    """Columns that turned out not to be attributes."""
    tidy: bool = True
    """Whether each episode's rows were together and in order."""


def read_events(
    connect: Connect, share: Share, options: Options, all_times: bool
) -> Iterator[Found]:
    """Unless `all_times` is set, Parquet rows that are in order keep only their outer times."""
    for first_row, rows in scan(connect, share):
        staged = stage(connect, rows, share, options, first_row)
        notes = Counter(skipped=staged.skipped)
        if len(staged.rows):
            yield _fragments(connect, staged, share, options, first_row, notes, all_times)
        else:
            yield Found(None, notes)


def _fragments(
    connect: Connect, staged: Staged, share: Share, options: Options, first_row: int,
    notes: Counter[str], all_times: bool,
) -> Found:  # fmt: skip
    assert share.layout is not None
    layout = share.layout
    ids, offsets, order = _by_episode(staged)
    firsts = offsets[:-1] if order is None else order[offsets[:-1]]
    columns = {"rank": fragments.ranks(share.number, first_row, firsts), "id": ids}
    for role, values in _per_event(staged, layout).items():
        columns[FIELDS[role]] = lists(offsets, take_events(values, order))

    varying = set()
    for name, at in layout.attributes.items():
        column = take_events(encode(connect, staged.rows[layout.label_pick(at)]), order)
        assert isinstance(column, Coded)
        if (settled := attributes.settle(column, offsets)) is None:
            varying.add(name)
        else:
            columns[ATTRIBUTE + name] = settled

    keys = _times(connect, staged, layout, options)
    if order is not None:
        keys = {name: {k: v[order] for k, v in found.items()} for name, found in keys.items()}
    times = [found for name, found in keys.items() if name.startswith("time")]
    notes["ties"] = count_ties(times, offsets)
    loose = np.full(len(ids), options.gap is not None or any(map(is_clock, times[:1])))
    flat = {f"{name} as {k}": v for name, found in keys.items() for k, v in found.items()}
    for values in flat.values():
        falls = values[1:] < values[:-1]
        falls[offsets[1:-1] - 1] = False
        if falls.any():
            loose |= np.logical_or.reduceat(np.append(falls, False), offsets[:-1])
    lengths, marks = np.diff(offsets), offsets
    if flat and not (all_times or loose.any() or share.groups is None):
        outer = np.column_stack([offsets[:-1], offsets[1:] - 1])
        outer = outer[np.column_stack([lengths > 0, lengths > 1])]
        flat = {name: values[outer] for name, values in flat.items()}
        marks = running(np.minimum(lengths, 2))
    columns |= {name: lists(marks, values) for name, values in flat.items()}
    columns |= {"key": _keys(ids, lengths), "loose": loose}
    return Found(pa.table(columns), notes, frozenset(varying), order is None and not loose.any())


def _by_episode(staged: Staged) -> tuple[pa.Array, np.ndarray, np.ndarray | None]:
    """The ids, their offsets, and the rows in that order; None if they are so already."""
    codes, ids = staged.episodes
    firsts = np.r_[0, np.flatnonzero(codes[1:] != codes[:-1]) + 1]
    if len(firsts) <= len(ids) and np.bincount(codes[firsts]).max() == 1:
        return ids.take(codes[firsts]), np.r_[staged.starts[firsts], staged.starts[-1]], None
    used, offsets, order = group(codes.astype(np.int32), staged.starts, len(ids))
    return ids.take(used), offsets, order


def _per_event(staged: Staged, layout: Layout) -> dict[str, Coded | np.ndarray]:
    found: dict[str, Coded | np.ndarray] = {}
    for role, cell in staged.cells.items():
        if isinstance(cell, Coded):
            found[role] = cell if role == "action" else cell.in_use()
        elif role == "reward":
            found[role] = cell.cast(pa.float32(), safe=False).to_numpy()
        else:
            found[role] = vectors(cell, listing(layout.names()[role]))
    return found


def vectors(column: pa.ChunkedArray | pa.Array, name: str) -> np.ndarray:
    """(rows, width): a column of lists of floats."""
    widths = pc.unique(pc.list_value_length(column)).to_pylist()
    if len(widths) > 1 or not all(widths):
        raise InputError(f"The vectors in {name} differ in length, or are empty.")
    values = np.asarray(pc.list_flatten(column))
    return values.reshape(len(column), widths[0] if widths else 1)


def _times(
    connect: Connect, staged: Staged, layout: Layout, options: Options
) -> dict[str, Readings]:
    def read(at: int, time_format: str | None = None) -> Readings:
        column = staged.rows[layout.time_pick(at)]
        return readings(connect, column, layout.table.columns[at], time_format)

    found = {
        f"time {n}": read(at, None if n else options.time_format)
        for n, at in enumerate(layout.roles.get("time", ()))
    }
    for at in layout.suspects:
        if staged.rows[layout.time_pick(at)].null_count:
            continue
        with suppress(InputError):  # Then it is no time, and cannot contradict the order.
            found[f"suspect {layout.table.columns[at]}"] = read(at)
    return found


def _keys(ids: pa.Array, lengths: np.ndarray) -> np.ndarray:
    _, offsets, text = ids.buffers()
    bounds = np.frombuffer(offsets, np.int32)[ids.offset :][: len(ids) + 1]
    found = fingerprints(np.frombuffer(text, np.uint8), bounds)
    return np.asarray(found >> SIZE_BITS << SIZE_BITS | np.frexp(lengths - 1)[1].astype(np.uint64))
