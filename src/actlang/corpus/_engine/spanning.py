"""Episodes that span pieces: find them by their keys, and bring their fragments together.

Most episodes of most logs lie in one piece, in order, and stay where they are. The rest go to
buckets by their keys, and each bucket is joined in memory.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from actlang.corpus._engine import fragments, scanning
from actlang.corpus._engine.coding import Coded, translate
from actlang.corpus._engine.digests import NotWhole
from actlang.corpus._engine.events import SIZE_BITS
from actlang.corpus._engine.fragments import flat, lists, offsets_of, take_rows
from actlang.corpus._engine.joining import join
from actlang.corpus._engine.parts import Surveyed, surveyed
from actlang.corpus._engine.pieces import Piece
from actlang.corpus._engine.scratch import Kept, keep
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.times import stands_for
from actlang.workers import Workers

Batch = tuple[Kept, int]
"""Tables, and the number of one."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the tasks need to know of the whole log."""

    folder: Path | None
    vocabulary: pa.Array
    vocabularies: Mapping[str, pa.Array]
    """For each field that holds labels."""
    columns: frozenset[str]
    """Those that last."""
    readings: Mapping[str, list[str]]
    repeated: Kept
    """The keys that several fragments have, in order, without their sizes; then a larger one."""
    buckets: int
    time_name: str
    options: Options


@dataclass
class Sorted:
    """What a task made of some pieces or buckets."""

    parts: list[Surveyed] = field(default_factory=list)
    leaving: list[tuple[Kept, np.ndarray]] = field(default_factory=list)
    """Tables of fragments, and the bucket of each."""
    spent: list[Kept] = field(default_factory=list)
    """What can go once this result is safe."""
    notes: Counter[str] = field(default_factory=Counter)
    varying: set[str] = field(default_factory=set)


def find_repeated(pieces: list[Piece], folder: Path | None, workers: Workers) -> tuple[Kept, int]:
    """`Context.repeated` and `Context.buckets`. Keys are compared a range at a time."""
    keyed = [piece for piece in pieces if piece.keys is not None]
    total, events = sum(piece.fragments for piece in keyed), sum(piece.events for piece in keyed)
    ranges = -(-total // scanning.PIECE_ROWS) * (len(keyed) > 1)
    task = partial(_repeated, kept=[p.keys for p in keyed if p.keys], ranges=ranges)
    found, leaving = [np.array([2**63], np.uint64)], sum(piece.loose for piece in keyed)
    for names, sizes in workers.map(task, range(ranges), [scanning.PIECE_ROWS] * ranges, None):
        found.insert(-1, names)
        leaving += sizes
    share = min(leaving / max(events, 1), 1)
    load = max(2 * events / scanning.PIECE_ROWS, sum(p.bytes for p in keyed) / scanning.PIECE_BYTES)
    return keep(folder, [pa.table({"name": np.concatenate(found)})]), int(share * load) + 1


def _repeated(numbers: list[int], kept: list[Kept], ranges: int) -> tuple[np.ndarray, int]:
    """The repeated keys in some of the ranges, and at most how many events they have."""
    found, events = [], 0
    for number in numbers:
        # Keys that differ only in their sizes fall in one range.
        low, high = (2**32 * n // ranges << 32 for n in (number, number + 1))
        some = []
        for one in kept:
            keys = one.read()["key"].to_numpy()
            start = keys.searchsorted(np.uint64(low))
            some.append(keys[start : keys.searchsorted(np.uint64(high - 1), "right")].copy())
        keys = np.sort(np.concatenate(some))
        names = keys >> SIZE_BITS
        again = np.flatnonzero(names[1:] == names[:-1])
        firsts = again[np.diff(again, prepend=-2) > 1]
        found.append(names[firsts])
        sizes = keys[np.r_[firsts, again + 1]] % np.uint64(2 ** int(SIZE_BITS))
        events += int(np.sum(2.0**sizes))
    return np.concatenate(found), events


def divide(pieces: list[Piece], context: Context) -> Sorted:
    """A task: survey each piece's whole episodes as a part, and send the others to buckets."""
    result, vocabulary = Sorted(), context.vocabulary
    repeated = context.repeated.read()["name"].to_numpy()
    for piece in pieces:
        table, kept, start = piece.kept.read(), piece.kept, 0
        if piece.keys is not None:
            names, leaves = table["key"].to_numpy() >> SIZE_BITS, table["loose"].to_numpy()
            spans = _among(names, repeated)
            if piece.fragments > len(table):
                every = piece.keys.read()["key"].to_numpy() >> SIZE_BITS
                if _among(every, repeated).sum() > spans.sum():
                    raise NotWhole
            leaves = leaves | spans
            if (rows := np.flatnonzero(leaves)).size:
                result.leaving.append(_send(table, rows, names[rows], context))
            result.spent.append(piece.keys)
            rows = np.flatnonzero(~leaves)
            table = table.select(list(filter(context.columns.__contains__, table.column_names)))
            if rows.size and rows[-1] - rows[0] == len(rows) - 1 and piece.bytes < 4 * piece.events:
                table, start = table[rows[0] : rows[-1] + 1], int(rows[0])
            else:
                result.spent.append(piece.kept)
                if not rows.size:
                    continue
                table = take_rows(table, rows)
                kept = keep(context.folder, [table])
        result.parts.append(surveyed(kept, table, vocabulary, start))
    return result


def _among(names: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    found = np.empty(len(names), bool)
    order = np.argsort(names) if len(repeated) > 2**16 else slice(None)  # To stay in cache.
    places = np.searchsorted(repeated, names[order])
    found[order] = repeated[places] == names[order]
    return found


def _send(
    table: pa.Table, rows: np.ndarray, names: np.ndarray, context: Context
) -> tuple[Kept, np.ndarray]:
    """Labels travel as codes of the whole log, or each bucket would get every dictionary."""
    own = fragments.times_in(table.column_names)
    columns = {name: table[name] for name in table.column_names if name in context.columns}
    for column, labels in context.readings.items():
        for label in labels:
            columns[f"{column} as {label}"] = table[f"{column} as {stands_for(label, own[column])}"]
    buckets = (names % np.uint64(context.buckets)).astype(np.min_scalar_type(context.buckets))
    order = np.argsort(buckets, kind="stable")
    table = take_rows(pa.table(columns), rows[order])
    for name, vocabulary in context.vocabularies.items():
        coded = flat(table[name])
        assert isinstance(coded, Coded)
        codes = translate([coded.codes], [coded.codes_in(vocabulary)], len(vocabulary))
        table = table.drop_columns(name).append_column(name, lists(offsets_of(table[name]), codes))
    sizes = np.bincount(buckets)
    filled, ends = np.flatnonzero(sizes), np.cumsum(sizes)
    tables = [table[ends[bucket] - sizes[bucket] : ends[bucket]] for bucket in filled]
    bulky = table.nbytes > scanning.PIECE_BYTES // 4
    return keep(context.folder, tables, compress=bulky), filled


def join_buckets(buckets: Sequence[list[Batch]], context: Context) -> Sorted:
    """A task: each bucket becomes a part."""
    result = Sorted()
    for batches in buckets:
        tables = [kept.read(number) for kept, number in batches]
        table = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
        del tables
        joined, notes, varying, _ = join(table, context.time_name, context.options)
        assert joined is not None
        for name, vocabulary in context.vocabularies.items():
            codes = flat(joined[name])
            assert isinstance(codes, np.ndarray)
            labels = lists(offsets_of(joined[name]), Coded(codes, vocabulary).in_use())
            joined = joined.drop_columns(name).append_column(name, labels)
        kept = keep(context.folder, [joined])
        result.parts.append(surveyed(kept, joined, context.vocabulary))
        result.notes.update(notes)
        result.varying |= varying
    return result
