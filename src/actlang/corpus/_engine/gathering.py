"""From the shares of tables and texts to one corpus, in steps that each fit in memory.

    shares -> pieces -> whole episodes stay, the others meet in buckets -> parts

Every size of log goes this way, on threads or on Dask, so that all give the same episodes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from actlang.corpus._engine import fragments, scanning
from actlang.corpus._engine.digests import Digest, NotWhole
from actlang.corpus._engine.fragments import ATTRIBUTE, FIELDS
from actlang.corpus._engine.joining import TimesNeeded
from actlang.corpus._engine.parts import Contents, Totals
from actlang.corpus._engine.pieces import Attempt, Piece, Pieces, store_shares
from actlang.corpus._engine.scanning import Share
from actlang.corpus._engine.scratch import Scratch
from actlang.corpus._engine.spanning import (
    Batch,
    Context,
    Sorted,
    divide,
    find_repeated,
    join_buckets,
)
from actlang.corpus.corpus import Corpus
from actlang.corpus.large import Store
from actlang.corpus.schema import times
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Layout
from actlang.corpus.schema.sources import reading
from actlang.errors import InputError, listing
from actlang.limits import IN_MEMORY_EVENTS
from actlang.workers import Workers

MIN_ROWS_TO_CALL_AN_ID = 20


def gather(
    shares: list[Share], options: Options, workers: Workers, digest: Digest | None = None
) -> Corpus:
    """An episode of a table may continue in a later table. For `digest`, see `Store.digested`."""
    large = sum(share.size for share in shares) > IN_MEMORY_EVENTS
    attempt = Attempt(options, digest if large else None)
    while True:
        try:
            return _attempt(shares, attempt, workers)
        except NotWhole:
            attempt = replace(attempt, digest=None)
        except TimesNeeded:
            attempt = replace(attempt, all_times=True)


def _attempt(shares: list[Share], attempt: Attempt, workers: Workers) -> Corpus:
    sizes, names = [share.size for share in shares], list(dict.fromkeys(s.name for s in shares))
    scratch = Scratch(on_disk=workers.remote or sum(sizes) > scanning.PIECE_ROWS)
    try:
        workers.require_access(scratch.path, shares[0].path)
        threads = 1 if workers.remote else max(workers.threads // len(shares), 1)
        task = partial(store_shares, folder=scratch.path, attempt=attempt, threads=threads)
        stored = Pieces()
        for more in workers.map(task, shares, sizes, "Reading"):
            stored.extend(more)
        with reading(names[0] if len(names) == 1 else f"{len(names)} tables"):
            return _assemble(shares, stored, scratch, attempt.options, workers)
    except BaseException:
        scratch.remove()
        raise


def _assemble(
    shares: list[Share], stored: Pieces, scratch: Scratch, options: Options, workers: Workers
) -> Corpus:
    pieces = stored.pieces
    if not stored.digested and not any(piece.events for piece in pieces):
        raise InputError("The log is empty: it has no events.")
    events = next((s.layout for s in shares if s.layout and not s.layout.has_lists), None)
    time_names = [] if events is None else events.names().get("time", [])
    fields = _shared_fields(pieces)
    spare = dict.fromkeys(n for p in pieces for n in fragments.attributes_in(p.schema.names))
    attributes = [ATTRIBUTE + name for name in spare if name not in stored.varying]
    repeated, buckets = find_repeated(pieces, scratch.path, workers)
    context = Context(
        folder=scratch.path, columns=frozenset(["rank", "id", *fields, *attributes]),
        vocabulary=stored.actions, vocabularies={
            name: stored.actions if name == "actions" else stored.states
            for name, kind in fields.items() if kind == "labels"
        },
        readings=_shared_readings(pieces, time_names), repeated=repeated, buckets=buckets,
        time_name=" and ".join(time_names), options=options,
    )  # fmt: skip
    totals = _make_parts(stored, context, workers)

    vocabulary, survey = totals.result()
    total = survey.frequencies.sum()
    if events and total >= MIN_ROWS_TO_CALL_AN_ID and len(vocabulary) >= 0.99 * total:
        raise InputError(
            f"The action column {listing(events.names()['action'])} has a new value in almost "
            "every row, so it holds ids, not kinds of action. Choose another with action= "
            f"(--action): {listing(events.table.columns)}."
        )
    states = stored.states[: len(stored.states) * (fields.get("states") == "labels")]
    contents = Contents(
        vocabulary, states, tuple(vocabulary.to_pylist()), tuple(states.to_pylist()), tuple(fields),
        attributes=tuple(name for name in spare if name in totals.filled - stored.varying),
        has_ids=all("id" in piece.schema.names for piece in pieces),
    )  # fmt: skip
    source = _source(shares[0].layout, list(fields), stored.notes, options)
    return Store(scratch, totals.parts, contents, survey, stored.sum).corpus(source)


def _make_parts(stored: Pieces, context: Context, workers: Workers) -> Totals:
    """Adds to the notes of `stored`."""
    totals = Totals(stored.actions)
    for digested in stored.digested:
        totals.add(digested.among(stored.actions))
    buckets: defaultdict[int, list[Batch]] = defaultdict(list)

    def take(result: Sorted) -> None:
        for part in result.parts:
            totals.add(part)
        for kept, filled in result.leaving:
            for number, bucket in enumerate(filled.tolist()):
                buckets[bucket].append((kept, number))
        for kept in result.spent:
            kept.discard()
        stored.notes.update(result.notes)
        stored.varying |= result.varying

    sizes = [piece.events for piece in stored.pieces]
    for result in workers.map(partial(divide, context=context), stored.pieces, sizes, "Sorting"):
        take(result)
    listed = [buckets[bucket] for bucket in sorted(buckets)]
    sizes = [scanning.PIECE_ROWS // 2] * len(listed)
    for result in workers.map(partial(join_buckets, context=context), listed, sizes, "Joining"):
        take(result)
    for kept in {context.repeated, *(kept for batches in listed for kept, _ in batches)}:
        kept.discard()
    return totals


def _shared_fields(pieces: Sequence[Piece]) -> dict[str, str]:
    """The fields that every piece has, each with "labels" or the type of its numbers."""
    fields = {}
    for name in FIELDS.values():
        if all(name in piece.schema.names for piece in pieces):
            types = {piece.schema.field(name).type.value_type for piece in pieces}
            kinds = {"labels" if pa.types.is_dictionary(kind) else str(kind) for kind in types}
            if len(kinds) > 1:
                raise InputError(f"The logs hold {name} of different kinds or widths.")
            fields[name] = kinds.pop()
    if "states" not in fields:
        fields.pop("next_states", None)
    return fields


def _shared_readings(pieces: Sequence[Piece], time_names: list[str]) -> dict[str, list[str]]:
    each = [fragments.times_in(piece.schema.names) for piece in pieces if piece.keys]
    found = {}
    for column in each[0] if each else ():
        if labels := times.shared_readings([own.get(column, ()) for own in each]):
            found[column] = labels
        elif column.startswith("time"):
            raise times.unreadable(time_names[int(column.split()[1])], None)
    return found


def _source(
    layout: Layout | None, fields: list[str], notes: Counter[str], options: Options
) -> dict[str, Any]:
    if layout is None:
        return {"order": "one episode a line"}
    names = {r: n for r, n in layout.names().items() if r not in FIELDS or FIELDS[r] in fields}
    source: dict[str, Any] = {"columns": names, "order": "file order"}
    if layout.has_lists:
        source["order"] = "one list an episode"
    elif "time" in names:
        order = f"by {' and '.join(names['time'])}"
        source |= {"order": order, "ties": notes["ties"], "moved": notes["moved"]}
    if notes["skipped"]:
        source["skipped"] = notes["skipped"]
    return source if options.gap is None else source | {"gap": str(options.gap)}
