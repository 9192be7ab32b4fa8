"""The first pass over a log: each share is put away in pieces, and what they hold is noted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import fragments
from actlang.corpus._engine.digests import Digest, Digested, digested
from actlang.corpus._engine.events import Found, read_events
from actlang.corpus._engine.fragments import FIELDS, single
from actlang.corpus._engine.lists import read_lines, read_lists
from actlang.corpus._engine.scanning import Share
from actlang.corpus._engine.scratch import Kept, keep
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import reading
from actlang.errors import InputError
from actlang.limits import MAX_ACTIONS
from actlang.sql import Connect, connect_later


@dataclass(frozen=True)
class Piece:
    """A table of `fragments`."""

    kept: Kept
    schema: pa.Schema
    fragments: int
    """More than the table has, if some were digested."""
    events: int
    bytes: int
    keys: Kept | None
    """Its fragments' keys in order. Without keys, every row is a whole episode."""
    loose: int
    """Events in loose fragments."""


@dataclass
class Pieces:
    """Some shares' pieces, in order, and the labels that may occur in them."""

    pieces: list[Piece] = field(default_factory=list)
    actions: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    states: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    notes: Counter[str] = field(default_factory=Counter)
    varying: set[str] = field(default_factory=set)
    digested: list[Digested] = field(default_factory=list)
    sum: Any = None
    """Of the digest's results."""

    def extend(self, more: Pieces) -> None:
        """Take the pieces that follow."""
        self.pieces += more.pieces
        self.notes.update(more.notes)
        self.varying |= more.varying
        self.digested += more.digested
        self.sum = self.sum + more.sum if self.sum and more.sum else self.sum or more.sum
        self.actions = pc.unique(pa.chunked_array([self.actions, more.actions]))
        self.states = pc.unique(pa.chunked_array([self.states, more.states]))
        for kind, labels in (("actions", self.actions), ("states", self.states)):
            if len(labels) > MAX_ACTIONS * (1 if kind == "actions" else 4):
                raise InputError(
                    f"The log has over {len(labels) - 1:,} distinct {kind}, which is past the "
                    f"limit. If that column holds ids, name another with {kind[:-1]}=."
                )


@dataclass(frozen=True)
class Attempt:
    """One way to pass over a log."""

    options: Options
    digest: Digest | None
    all_times: bool = False
    """See `read_events`."""


def store_shares(
    shares: list[Share], folder: Path | None, attempt: Attempt, threads: int
) -> Pieces:
    """A task."""
    total = Pieces()
    with connect_later(threads) as connect:
        for share in shares:
            with reading(share.name):
                total.extend(_store_share(connect, share, folder, attempt))
    return total


def _store_share(connect: Connect, share: Share, folder: Path | None, attempt: Attempt) -> Pieces:
    layout, options, total = share.layout, attempt.options, Pieces()
    opening = share.number == share.first_row == 0  # A summary shows one of its episodes.
    pieces: Iterator[Found]
    if layout is None:
        pieces = read_lines(share)
    elif layout.has_lists:
        pieces = read_lists(connect, share)
    else:
        pieces = read_events(connect, share, options, attempt.all_times)
    try:
        for found in pieces:
            total.extend(_store(found, folder, None if opening else attempt.digest))
    except duckdb.InvalidInputException:
        if layout is None or layout.table.fallback is None:
            raise
        squared = replace(layout, table=layout.table.fallback(connect()))
        return _store_share(connect, replace(share, layout=squared), folder, attempt)
    return total


def _store(found: Found, folder: Path | None, digest: Digest | None) -> Pieces:
    table, result = found.table, Pieces(notes=found.notes, varying=set(found.varying))
    if table is None:
        return result
    size, keys = len(table), None
    if "key" in table.column_names:
        keys = keep(folder, [pa.table({"key": np.sort(table["key"].to_numpy())})])
    if digest and found.tidy and (inner := digested(table[1:-1], digest)):
        result.digested, result.sum = [inner[0]], inner[1]
        table = fragments.take_rows(table, np.array([0, size - 1]))
    lengths = np.diff(fragments.offsets_of(table["actions"]))
    events = int(lengths.sum())
    kept = keep(folder, [table], compress=table.nbytes > max(16 * events, 2**24))
    loose = int(lengths[table["loose"].to_numpy()].sum()) if keys else 0
    piece = Piece(kept, table.schema, size, events, table.nbytes, keys, loose)
    result.pieces.append(piece)
    for name in filter(table.column_names.__contains__, FIELDS.values()):
        if pa.types.is_dictionary((values := single(table[name]).values).type):
            kind = "actions" if name == "actions" else "states"
            setattr(result, kind, pa.concat_arrays([getattr(result, kind), values.dictionary]))
    return result
