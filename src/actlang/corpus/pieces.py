"""The first pass over a log: each share is put away in pieces, and what they hold is noted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus import fragments
from actlang.corpus.columns import Options
from actlang.corpus.events import Found, read_events
from actlang.corpus.fragments import FIELDS, single
from actlang.corpus.lists import read_lists
from actlang.corpus.scanning import Share
from actlang.corpus.scratch import Kept, keep
from actlang.corpus.table import reading
from actlang.corpus.text import read_lines
from actlang.errors import InputError
from actlang.limits import MAX_ACTIONS
from actlang.sql import Connect, connect_later


@dataclass(frozen=True)
class Piece:
    """A table of `fragments`."""

    kept: Kept
    schema: pa.Schema
    fragments: int
    events: int
    bytes: int
    keys: Kept | None = None
    """Its fragments' keys in order. Without keys, every row is a whole episode."""
    loose: int = 0
    """Events in loose fragments."""


@dataclass
class Pieces:
    """Some shares' pieces, in order, and the labels that may occur in them."""

    pieces: list[Piece] = field(default_factory=list)
    actions: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    states: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    notes: Counter[str] = field(default_factory=Counter)
    varying: set[str] = field(default_factory=set)

    def extend(self, more: Pieces) -> None:
        """Take the pieces that follow."""
        self.pieces += more.pieces
        self.notes.update(more.notes)
        self.varying |= more.varying
        self.actions = pc.unique(pa.chunked_array([self.actions, more.actions]))
        self.states = pc.unique(pa.chunked_array([self.states, more.states]))
        for kind, labels in (("actions", self.actions), ("states", self.states)):
            if len(labels) > MAX_ACTIONS * (1 if kind == "actions" else 4):
                raise InputError(
                    f"The log has over {len(labels) - 1:,} distinct {kind}, which is past the "
                    f"limit. If that column holds ids, name another with {kind[:-1]}=."
                )


def store_shares(
    shares: list[Share], folder: Path | None, options: Options, all_times: bool, threads: int
) -> Pieces:
    """A task. See `read_events` for `all_times`."""
    total = Pieces()
    with connect_later(threads) as connect:
        for share in shares:
            with reading(share.name):
                total.extend(_store_share(connect, share, folder, options, all_times))
    return total


def _store_share(
    connect: Connect, share: Share, folder: Path | None, options: Options, all_times: bool
) -> Pieces:
    layout, total = share.layout, Pieces()
    pieces: Iterator[Found]
    if layout is None:
        pieces = read_lines(share, options)
    elif layout.has_lists:
        pieces = read_lists(connect, share)
    else:
        pieces = read_events(connect, share, options, all_times)
    try:
        for found in pieces:
            total.extend(_store(found, folder))
    except duckdb.InvalidInputException:
        if layout is None or layout.table.squared is None:
            raise
        squared = replace(layout, table=layout.table.squared(connect()))
        return _store_share(connect, replace(share, layout=squared), folder, options, all_times)
    return total


def _store(found: Found, folder: Path | None) -> Pieces:
    table, result = found.table, Pieces(notes=found.notes, varying=set(found.varying))
    if table is None:
        return result
    lengths = np.diff(fragments.offsets_of(table["actions"]))
    events = int(lengths.sum())
    bulky = table.nbytes > max(16 * events, 2**24)
    kept = keep(folder, [table], compress=bulky)
    piece = Piece(kept, table.schema, len(table), events, table.nbytes)
    if "key" in table.column_names:
        keys = keep(folder, [pa.table({"key": np.sort(table["key"].to_numpy())})])
        piece = replace(piece, keys=keys, loose=int(lengths[table["loose"].to_numpy()].sum()))
    result.pieces.append(piece)
    for name in filter(table.column_names.__contains__, FIELDS.values()):
        if pa.types.is_dictionary((values := single(table[name]).values).type):
            kind = "actions" if name == "actions" else "states"
            setattr(result, kind, pa.concat_arrays([getattr(result, kind), values.dictionary]))
    return result
