"""Step 4: find the episodes that have fragments in several blocks, and bring those together.

Most episodes of most logs lie in one block, in order, and stay where they are. The rest go to
buckets by the hashes of their ids, and each bucket is joined in memory.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from actlang.corpus._engine import scan
from actlang.corpus._engine.attempt import Findings, Retry
from actlang.corpus._engine.block import Block, Column, Key, by_column, numbers, stack
from actlang.corpus._engine.labels import Labels
from actlang.corpus._engine.order import Rules, join
from actlang.corpus._engine.spill import Spilled
from actlang.corpus._engine.store import Part, Tally, keep
from actlang.corpus.kernels import fingerprints, offsets_of
from actlang.corpus.schema.times import stands_for
from actlang.workers import Workers

SIZE_BITS = np.uint64(6)
"""The lowest bits of a hash give the fragment's length, as a power of two that it does not pass."""
SPARE_BYTES = 4
"""A block on disk that has more bytes than this for each event is rewritten without its keys."""


@dataclass(frozen=True, kw_only=True)
class Scanned:
    """A block as the first pass left it."""

    spilled: Spilled[Block]
    source: int
    events: int
    bytes: int
    fragments: int
    """How many fragments it had, with any that were used early. 0 if its episodes are whole."""
    hashes: Spilled[np.ndarray] | None
    """Its fragments' hashes, in rising order. A small log's are computed only if needed."""
    unsettled: int
    """The events of its unsettled fragments."""

    def sorted_hashes(self) -> np.ndarray:
        """Return the hashes of all its fragments, in rising order."""
        if self.hashes is None:
            return np.sort(hashes_of(self.spilled.load()))
        return self.hashes.load()


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the tasks of this step need to know of the whole log."""

    folder: Path | None
    rules: Rules
    fields: Mapping[str, pa.Array | None]
    """The arrays for each event that all blocks have, each with its vocabulary if it has labels."""
    keys: Sequence[Key]
    """The keys that all blocks have."""
    repeated: Spilled[np.ndarray]
    """The hashes, without their sizes, that several fragments have; they rise."""
    buckets: int


class Bucketed(NamedTuple):
    """A block sorted by bucket, in which bucket b has the fragments bounds[b]:bounds[b + 1]."""

    spilled: Spilled[Block]
    bounds: np.ndarray


@dataclass
class Shuffled:
    """What a task made of some blocks or buckets."""

    parts: list[tuple[Part, Tally]] = field(default_factory=list)
    leaving: list[Bucketed] = field(default_factory=list)
    spent: list[Spilled] = field(default_factory=list)
    """What can be discarded once this result has safely arrived."""
    findings: Findings = field(default_factory=Findings)


def hashes_of(block: Block) -> np.ndarray:
    """Hash each fragment's id, and put its size in the lowest bits."""
    assert block.ids is not None
    _, offsets, text = block.ids.buffers()
    bounds = np.frombuffer(offsets, np.int32)[block.ids.offset :][: len(block) + 1]
    hashes = fingerprints(np.frombuffer(text, np.uint8), bounds) >> SIZE_BITS << SIZE_BITS
    return np.asarray(hashes | np.frexp(block.lengths - 1)[1].astype(np.uint64))


def find_repeated(
    blocks: Sequence[Scanned], rules: Rules, workers: Workers
) -> tuple[np.ndarray, int]:
    """Return the hashes that several fragments have, and how many buckets are needed."""
    blocks = [block for block in blocks if block.fragments]
    events = sum(block.events for block in blocks)
    leaving = sum(b.events if b.source in rules.newest_first else b.unsettled for b in blocks)
    found = [np.zeros(0, np.uint64)]
    if len(blocks) > 1:
        ranges = -(-sum(block.fragments for block in blocks) // scan.BLOCK_ROWS)
        task = partial(_repeated, blocks=blocks, ranges=ranges)
        for hashes, size in workers.map(task, range(ranges), [scan.BLOCK_ROWS] * ranges, None):
            found.append(hashes)
            leaving += size
    load = max(2 * events / scan.BLOCK_ROWS, sum(b.bytes for b in blocks) / scan.BLOCK_BYTES)
    return np.concatenate(found), int(min(leaving / max(events, 1), 1) * load) + 1


def _repeated(numbers: list[int], blocks: list[Scanned], ranges: int) -> tuple[np.ndarray, int]:
    """Find the repeated hashes in some ranges of all hashes, and a bound on their events."""
    found, events = [], 0
    for number in numbers:
        # Hashes that differ only in their sizes fall in one range.
        low, high = (2**32 * n // ranges << 32 for n in (number, number + 1))
        some = []
        for block in blocks:
            hashes = block.sorted_hashes()
            start = hashes.searchsorted(np.uint64(low))
            some.append(hashes[start : hashes.searchsorted(np.uint64(high - 1), "right")].copy())
        hashes = np.sort(np.concatenate(some))
        names = hashes >> SIZE_BITS
        again = np.flatnonzero(names[1:] == names[:-1])
        firsts = again[np.diff(again, prepend=-2) > 1]
        found.append(names[firsts])
        sizes = hashes[np.r_[firsts, again + 1]] % np.uint64(2 ** int(SIZE_BITS))
        events += int(np.sum(2.0**sizes))
    return np.concatenate(found), events


def divide(blocks: list[Scanned], context: Context) -> Shuffled:
    """Make a part of each block's whole episodes, and send the others to buckets."""
    result, repeated = Shuffled(), context.repeated.load()
    for scanned in blocks:
        block = scanned.spilled.load()
        leaves = np.zeros(len(block), bool)
        if block.unsettled is not None:
            leaves = block.unsettled | (scanned.source in context.rules.newest_first)
            names = np.zeros(len(block), np.uint64)
            if repeated.size or context.buckets > 1:
                names = hashes_of(block) >> SIZE_BITS
                spans = _among(names, repeated)
                leaves |= spans
                if scanned.fragments > len(block):  # Those that were used early must be whole.
                    all_spans = _among(scanned.sorted_hashes() >> SIZE_BITS, repeated)
                    if all_spans.sum() > spans.sum():
                        raise Retry(replace(context.rules.attempt, early=None))
            if leaves.any():
                bucketed = _bucketed(block, np.flatnonzero(leaves), names[leaves], context)
                result.leaving.append(bucketed)
            result.spent += filter(None, [scanned.hashes])
        rows = np.flatnonzero(~leaves)
        lean = (
            block.unsettled is None
            or context.folder is None
            or scanned.bytes < SPARE_BYTES * scanned.events
        )
        if rows.size and rows[-1] - rows[0] == len(rows) - 1 and lean:
            first, stop = int(rows[0]), int(rows[-1]) + 1
            block = block.between(first, stop)
            part = Part(scanned.spilled, first, stop, int(block.offsets[-1]))
            result.parts.append((part, Tally.of(block)))
        else:
            result.spent.append(scanned.spilled)
            if rows.size:
                result.parts.append(keep(block.with_start_times().take(rows), context.folder))
    return result


def _among(names: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    """Tell which names are among the sorted `repeated` ones."""
    found = np.zeros(len(names), bool)
    if repeated.size:
        order = np.argsort(names) if len(repeated) > 2**16 else slice(None)  # To stay in cache.
        wanted = names[order]
        found[order] = repeated.take(repeated.searchsorted(wanted), mode="clip") == wanted
    return found


def _bucketed(block: Block, rows: np.ndarray, names: np.ndarray, context: Context) -> Bucketed:
    """Sort some fragments by bucket, and give them the columns and codes of the whole log."""
    keys = {}
    for key in context.keys:
        readings = by_column(block.keys, key.use)[key.column]
        keys[key] = readings[str(stands_for(key.reading, readings))]
    untied = np.zeros(block.offsets[-1], bool)  # Only "tied" can be absent from a block.
    events = {name: block.events.get(name, untied) for name in context.fields}
    buckets = (names % np.uint64(context.buckets)).astype(np.min_scalar_type(context.buckets))
    block = replace(block, keys=keys, events=events, unsettled=None)
    block = block.take(rows[np.argsort(buckets, kind="stable")])
    coded: dict[str, Column] = dict(block.events)
    for name, vocabulary in context.fields.items():
        if isinstance(column := coded[name], Labels) and vocabulary is not None:
            coded[name] = column.codes_in(vocabulary, len(vocabulary))
    bounds = offsets_of(np.bincount(buckets, minlength=context.buckets))
    return Bucketed(Spilled(replace(block, events=coded), context.folder), bounds)


def join_buckets(buckets: list[int], leaving: Sequence[Bucketed], context: Context) -> Shuffled:
    """Make a part of each bucket."""
    result = Shuffled()
    for bucket in buckets:
        blocks = [
            spilled.load().between(bounds[bucket], bounds[bucket + 1])
            for spilled, bounds in leaving
            if bounds[bucket] < bounds[bucket + 1]
        ]
        if not blocks:
            continue
        block = stack(blocks)
        del blocks
        block = join(block, Labels.of(block.ids).codes, context.rules, result.findings)
        events = dict(block.events)
        for name, vocabulary in context.fields.items():
            if vocabulary is not None:
                events[name] = Labels(numbers(events[name]), vocabulary).in_use()
        result.parts.append(keep(replace(block, events=events), context.folder))
    return result
