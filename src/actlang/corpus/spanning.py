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

from actlang.corpus import fragments, scanning
from actlang.corpus.coding import Coded, translate
from actlang.corpus.columns import Options
from actlang.corpus.events import SIZE_BITS
from actlang.corpus.fragments import flat, lists, offsets_of, take_rows
from actlang.corpus.joining import join
from actlang.corpus.parts import Surveyed, surveyed
from actlang.corpus.pieces import Piece
from actlang.corpus.times import stands_for
from actlang.workers import Workers

Batch = tuple[Path, int]
"""A file, and the number of a table in it."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the tasks need to know of the whole log."""

    folder: Path
    vocabularies: Mapping[str, pa.Array]
    """For each field that holds labels."""
    columns: frozenset[str]
    """Those that last."""
    readings: Mapping[str, list[str]]
    repeated: Path | None
    """The keys that several fragments have, in order, without their sizes."""
    buckets: int
    time_name: str
    options: Options


@dataclass
class Sorted:
    """What a task made of some pieces or buckets."""

    parts: list[Surveyed] = field(default_factory=list)
    leaving: list[tuple[Path, np.ndarray]] = field(default_factory=list)
    """Files of fragments, each with the bucket of each of its tables."""
    spent: list[Path] = field(default_factory=list)
    """Files that can go once this result is safe."""
    notes: Counter[str] = field(default_factory=Counter)
    varying: set[str] = field(default_factory=set)


def find_repeated(pieces: list[Piece], folder: Path, workers: Workers) -> tuple[Path | None, int]:
    """`Context.repeated` and `Context.buckets`. Keys are compared a range at a time."""
    keyed = [piece for piece in pieces if piece.keys is not None]
    total, events = sum(piece.fragments for piece in keyed), sum(piece.events for piece in keyed)
    ranges = -(-total // scanning.PIECE_ROWS) * (len(keyed) > 1)
    task = partial(_repeated, files=[p.keys for p in keyed if p.keys], ranges=ranges)
    path, leaving = folder / "repeated", sum(piece.loose for piece in keyed)
    with fragments.writing(folder), path.open("wb") as file:
        for keys, sizes in workers.map(
            task, range(ranges), [total // (ranges or 1)] * ranges, None
        ):
            file.write(keys.tobytes())
            leaving += sizes
    share = min(leaving / max(events, 1), 1)
    load = max(2 * events / scanning.PIECE_ROWS, sum(p.bytes for p in keyed) / scanning.PIECE_BYTES)
    return path if path.stat().st_size else None, int(share * load) + 1


def _repeated(numbers: list[int], files: list[Path], ranges: int) -> tuple[np.ndarray, int]:
    """The repeated keys in some of the ranges, and at most how many events they have."""
    found, events = [], 0
    for number in numbers:
        low, high = (2**58 * n // ranges << 6 for n in (number, number + 1))
        some = []
        for file in files:
            keys = fragments.read(file)["key"].to_numpy()
            some.append(keys[(keys.searchsorted(np.uint64(low))) : _end(keys, high)].copy())
        keys = np.sort(np.concatenate(some))
        names = keys >> SIZE_BITS
        again = np.flatnonzero(names[1:] == names[:-1])
        firsts = again[np.diff(again, prepend=-2) > 1]
        sizes = keys[np.r_[firsts, again + 1]] & np.uint64(2 ** int(SIZE_BITS) - 1)
        found.append(names[firsts])
        events += int(np.sum(2.0**sizes))
    return np.concatenate(found), events


def _end(keys: np.ndarray, high: int) -> int:
    return int(keys.searchsorted(np.uint64(high - 1), side="right"))


def divide(pieces: list[Piece], context: Context) -> Sorted:
    """A task: survey each piece's whole episodes as a part, and send the others to buckets."""
    result, vocabulary = Sorted(), context.vocabularies["actions"]
    for piece in pieces:
        table, path, start = fragments.read(piece.path), piece.path, 0
        if piece.keys is not None:
            names, leaves = table["key"].to_numpy() >> SIZE_BITS, table["loose"].to_numpy()
            if context.repeated is not None:
                leaves = leaves | _among(names, np.memmap(context.repeated, np.uint64, "r"))
            if (rows := np.flatnonzero(leaves)).size:
                result.leaving.append(_send(table, rows, names[rows], context))
            result.spent.append(piece.keys)
            rows = np.flatnonzero(~leaves)
            table = table.select(list(filter(context.columns.__contains__, table.column_names)))
            if rows.size and rows[-1] - rows[0] == len(rows) - 1 and piece.bytes < 4 * piece.events:
                table, start = table[rows[0] : rows[-1] + 1], int(rows[0])
            else:
                result.spent.append(piece.path)
                if not rows.size:
                    continue
                table = take_rows(table, rows)
                path = fragments.write(context.folder, [table])
        result.parts.append(surveyed(path, table, vocabulary, start))
    return result


def _among(names: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    found = np.empty(len(names), bool)
    order = np.argsort(names) if len(repeated) > 2**16 else slice(None)  # To stay in cache.
    places = np.searchsorted(repeated, names[order]).clip(max=len(repeated) - 1)
    found[order] = repeated[places] == names[order]
    return found


def _send(
    table: pa.Table, rows: np.ndarray, names: np.ndarray, context: Context
) -> tuple[Path, np.ndarray]:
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
    return fragments.write(context.folder, tables, compress=bulky), filled


def join_buckets(buckets: Sequence[list[Batch]], context: Context) -> Sorted:
    """A task: each bucket becomes a part."""
    result = Sorted()
    for batches in buckets:
        tables = [fragments.read(*batch) for batch in batches]
        table = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
        del tables
        joined, notes, varying = join(table, context.time_name, context.options)
        assert joined is not None
        for name, vocabulary in context.vocabularies.items():
            codes = flat(joined[name])
            assert isinstance(codes, np.ndarray)
            labels = lists(offsets_of(joined[name]), Coded(codes, vocabulary).in_use())
            joined = joined.drop_columns(name).append_column(name, labels)
        path = fragments.write(context.folder, [joined])
        result.parts.append(surveyed(path, joined, context.vocabularies["actions"]))
        result.notes.update(notes)
        result.varying |= varying
    return result
