"""The steps in their order. Every size of log goes this way, so that all give the same episodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import scan, verdicts
from actlang.corpus._engine.attempt import Attempt, Early, Findings, Retry
from actlang.corpus._engine.block import Block, Key, Use, by_column, numbers
from actlang.corpus._engine.encode import FIELDS, Rows, encode_events
from actlang.corpus._engine.group import group_events, group_lines, group_lists
from actlang.corpus._engine.labels import FEW_LABELS, Labels
from actlang.corpus._engine.order import LONGEST_CLOCK_DAYS, Rules, join
from actlang.corpus._engine.scan import Share
from actlang.corpus._engine.shuffle import (
    Bucketed,
    Context,
    Scanned,
    Shuffled,
    divide,
    find_repeated,
    hashes_of,
    join_buckets,
)
from actlang.corpus._engine.spill import Scratch, Spilled
from actlang.corpus._engine.store import Contents, Part, Store, Tally, Totals, labels_of
from actlang.corpus.arrays import take, texts
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import ties_follow_names
from actlang.corpus.schema import times
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Roles
from actlang.corpus.schema.sources import Lines, Source, Table, reading
from actlang.errors import InputError
from actlang.limits import IN_MEMORY_EVENTS, MAX_ACTIONS
from actlang.sql import Connect, Connection, connect_later
from actlang.workers import Workers

NO_ROLES = Roles([], {}, row_is_episode=True)
"""Those of plain text."""


def read(
    connection: Connection,
    sources: Sequence[Source],
    options: Options,
    workers: Workers,
    early: Early | None = None,
) -> Store:
    """Read the sources as one log. `early` is applied only if the log is large."""
    shares = scan.plan(connection, sources, options)
    size = sum(share.size for share in shares)
    attempt = Attempt(options=options, early=early if size > IN_MEMORY_EVENTS else None)
    while True:
        scratch = Scratch(on_disk=workers.remote or size > scan.BLOCK_ROWS)
        try:
            workers.require_access(scratch.path, sources[0].path)
            first = _first_pass(shares, attempt, scratch, workers)
            with reading(sources[0].name if len(sources) == 1 else f"{len(sources)} tables"):
                return _second_pass(shares, first, attempt, scratch, workers)
        except BaseException as error:
            scratch.remove()
            if not isinstance(error, Retry):
                raise
            attempt = error.attempt


@dataclass
class FirstPass:
    """The blocks of some shares, in order, and what they hold."""

    blocks: list[Scanned] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    vocabularies: dict[str, pa.Array] = field(default_factory=dict)
    """The texts that may occur as "actions" and as "states"."""
    kinds: list[dict[str, object]] = field(default_factory=list)
    """For each block, whether each of its fields holds labels, or else the shape of its values."""
    keys: list[list[Key]] = field(default_factory=list)
    """Those of each block that has events."""
    has_ids: bool = True
    has_dates: bool = True
    """False if times are mere times of day, or durations."""
    tallies: list[Tally] = field(default_factory=list)
    """Those of the episodes that were used early."""
    early: list[Any] = field(default_factory=list)

    def extend(self, more: FirstPass, attempt: Attempt) -> None:
        """Take the blocks that follow."""
        self.blocks += more.blocks
        self.findings.add(more.findings)
        self.kinds += more.kinds
        self.keys += more.keys
        self.has_ids &= more.has_ids
        self.has_dates &= more.has_dates
        self.tallies += more.tallies
        if attempt.early and more.early:
            self.early = [attempt.early.add(self.early + more.early)]
        for kind, labels in more.vocabularies.items():
            self.add_labels(kind, labels)

    def add_labels(self, kind: str, labels: pa.Array) -> None:
        """Add to a vocabulary."""
        known = self.vocabularies.get(kind, labels[:0])
        known = self.vocabularies[kind] = pc.unique(pa.chunked_array([known, labels])).drop_null()
        if len(known) > MAX_ACTIONS * (1 if kind == "actions" else 4):
            raise InputError(
                f"The log has over {len(known) - 1:,} distinct {kind}, which is past the limit. "
                f"If that column holds ids, name another with {kind[:-1]}=."
            )


def _first_pass(
    shares: list[Share], attempt: Attempt, scratch: Scratch, workers: Workers
) -> FirstPass:
    """Scan, encode and group every share."""
    threads = 1 if workers.remote else max(workers.threads // max(len(shares), 1), 1)
    task = partial(read_shares, attempt=attempt, folder=scratch.path, threads=threads)
    first = FirstPass()
    for more in workers.map(task, shares, [share.size for share in shares], "Reading"):
        first.extend(more, attempt)
    return first


def read_shares(
    shares: list[Share], attempt: Attempt, folder: Path | None, threads: int
) -> FirstPass:
    """Put away the blocks of some shares. This is one task for a worker."""
    first = FirstPass()
    with connect_later(threads) as connect:
        for share in shares:
            read = partial(_read_share, connect, share, attempt, folder)
            source = share.source
            with reading(source.name):
                found = source.attempt(connect, read) if isinstance(source, Table) else read(source)
                first.extend(found, attempt)
    return first


def _read_share(
    connect: Connect, share: Share, attempt: Attempt, folder: Path | None, source: Source
) -> FirstPass:
    first = FirstPass()
    # A summary shows one of the first episodes, so those are never used early.
    opening = share.number == share.first_row == 0
    for block, tidy in _blocks(connect, replace(share, source=source), attempt, first.findings):
        _put_away(block, share, attempt.early if tidy and not opening else None, folder, first)
    return first


def _blocks(
    connect: Connect, share: Share, attempt: Attempt, findings: Findings
) -> Iterator[tuple[Block, bool]]:
    """Yield a share's blocks, and whether each had its episodes together and in order."""
    source, roles = share.source, share.roles
    if isinstance(source, Lines):
        for first_line, lines in scan.scan_lines(source):
            yield group_lines(share, first_line, lines, attempt.options.split or " "), True
        return
    assert roles is not None
    for first_row, columns in scan.scan_table(connect, share):
        rows = Rows(columns, share, source, roles, attempt, connect, first_row, findings)
        findings.notes["rows"] += len(rows)
        if roles.row_is_episode:
            if len(block := group_lists(rows)):
                yield _ordered(block, rows), True
        elif (events := encode_events(rows)) is not None:
            block, tidy = group_events(events)
            yield block, tidy and roles.lists.isdisjoint(roles.columns["action"])


def _ordered(block: Block, rows: Rows) -> Block:
    """Put whole episodes in order at once, since no other block has a part of them."""
    if block.unsettled is None:
        return block
    backwards = verdicts.newest_first(rows.findings, [rows.share.number])
    if not block.unsettled.any() and not backwards:
        return replace(block.with_start_times(), unsettled=None)
    rules, found = Rules(rows.attempt, rows.roles, backwards), Findings()
    block = join(block, np.arange(len(block)), rules, found)
    rows.findings.notes.update(found.notes)
    return block


def _put_away(
    block: Block, share: Share, early: Early | None, folder: Path | None, first: FirstPass
) -> None:
    """Spill a block, and add what it holds to `first`."""
    for name, column in block.events.items():
        if isinstance(column, Labels):
            first.add_labels(name.removeprefix("next_"), column.values)
    first.kinds.append(
        {name: isinstance(v, Labels) or v.shape[1:] for name, v in block.events.items()}
    )
    first.keys.append(list(block.keys))
    first.has_ids &= block.ids is not None
    for clock in list(by_column(block.keys, "time").values())[:1]:
        first.has_dates &= not times.is_clock(clock, LONGEST_CLOCK_DAYS)
    fragments, hashes = 0 if block.unsettled is None else len(block), None
    actions = block.events["actions"]
    # With many kinds of action, counting a block takes longer than keeping it.
    if not isinstance(actions, Labels) or len(actions.values) > FEW_LABELS or len(block) < 3:
        early = None
    if fragments and (folder or early):
        hashes = Spilled(np.sort(hashes_of(block)), folder)
    if early and (inner := block.between(1, len(block) - 1)).offsets[-1]:
        first.tallies.append(tally := Tally.of(inner))
        first.early = [early.add([*first.early, early.function(_corpus_of_actions(inner, tally))])]
        block = block.take(np.array([0, len(block) - 1]))
    arrays = [
        block.ranks,
        block.offsets,
        *map(numbers, block.events.values()),
        *block.keys.values(),
    ]
    described = [block.ids, block.owners, *block.attributes.values()]
    first.blocks.append(
        Scanned(
            spilled=Spilled(block, folder),
            source=share.number,
            events=int(block.offsets[-1]),
            bytes=sum(array.nbytes for array in (*arrays, *described) if array is not None),
            fragments=fragments,
            hashes=hashes,
            unsettled=0 if block.unsettled is None else int(block.lengths[block.unsettled].sum()),
        )
    )


def _corpus_of_actions(block: Block, tally: Tally) -> Corpus:
    actions = block.events["actions"]
    assert isinstance(actions, Labels)
    all_used = len(tally.actions) == len(actions.values)
    codes = actions.codes if all_used else actions.codes_in(tally.actions, len(tally.actions))
    corpus = Corpus(labels=tuple(tally.actions.to_pylist()), actions=codes, offsets=block.offsets)
    return corpus.with_frequencies(tally.survey.frequencies)


def _second_pass(
    shares: list[Share], first: FirstPass, attempt: Attempt, scratch: Scratch, workers: Workers
) -> Store:
    """Make whole episodes of the blocks, and judge what all of them have shown."""
    if not first.tallies and not any(block.events for block in first.blocks):
        raise InputError("The log is empty: it has no events.")
    every = [share.roles for share in shares if share.roles]
    roles = next(
        (roles for roles in every if not roles.row_is_episode), every[0] if every else NO_ROLES
    )
    findings = first.findings
    several = shares[-1].number > 0 or getattr(shares[0].source, "filename", None) is not None
    verdicts.check_spellings(findings, attempt, roles, several)
    keys = _shared_keys(first, roles)
    backwards = verdicts.newest_first(findings, {share.number for share in shares})
    if backwards and first.early:
        raise Retry(replace(attempt, early=None))
    counters = [str(key.column) for key in keys if key.use == "counter"]
    rules = Rules(attempt, roles, backwards, verdicts.tie_breakers(findings, counters))
    fields = _shared_fields(first)
    repeated, buckets = find_repeated(first.blocks, rules, workers)
    context = Context(
        folder=scratch.path,
        rules=rules,
        fields=fields,
        keys=keys,
        repeated=Spilled(repeated, scratch.path),
        buckets=buckets,
    )
    parts, totals = _whole_episodes(first, context, workers)

    used, survey = totals.result()
    vocabulary = take(first.vocabularies.get("actions", texts([])), used)
    verdicts.check_owners(totals, survey, attempt)
    verdicts.check_restarts(findings, roles, attempt)
    verdicts.check_actions(vocabulary, survey, roles)
    for name in ("rewards", "states"):  # A column that is blank throughout says nothing.
        if findings.notes[f"blank_{name}"] == survey.events:
            del findings.notes[f"blank_{name}"]
            fields = {kept: v for kept, v in fields.items() if not kept.endswith(name)}
    states = fields.get("states") or texts([])
    vectors = not roles.row_is_episode and roles.columns["action"][0] in roles.lists
    contents = Contents(
        vocabulary=vocabulary,
        labels=labels_of(vocabulary, vectors=vectors),
        state_vocabulary=states,
        state_labels=labels_of(states, vectors=False),
        fields=tuple(n for n in fields if n != "ended" and (n != "tied" or totals.ties)),
        attributes=tuple(
            verdicts.attributes(totals, survey, [n for r in every for n in r.varying])
        ),
        has_ids=first.has_ids,
        start_readings=_start_readings(keys) if first.has_dates and all(first.keys) else (),
    )
    source = _source(rules, contents, findings, totals)
    if totals.ties and ties_follow_names(contents.corpus(parts[0].load(), ("actions", "tied"))):
        source["ties_by_action"] = True
    return Store(scratch, parts, contents, survey, source, first.early)


def _whole_episodes(
    first: FirstPass, context: Context, workers: Workers
) -> tuple[list[Part], Totals]:
    """Shuffle and order the blocks' fragments. This adds to the findings of `first`."""
    parts, totals = [], Totals(first.vocabularies.get("actions", texts([])))
    for tally in first.tallies:
        totals.add(tally)
    leaving: list[Bucketed] = []

    def results() -> Iterator[Shuffled]:
        sizes = [block.events for block in first.blocks]
        yield from workers.map(partial(divide, context=context), first.blocks, sizes, "Sorting")
        task = partial(join_buckets, leaving=list(leaving), context=context)
        sizes = [scan.BLOCK_ROWS // 2] * context.buckets
        yield from workers.map(task, range(context.buckets), sizes, "Joining")

    for result in results():
        for part, tally in result.parts:
            parts.append(part)
            totals.add(tally)
        leaving += result.leaving
        first.findings.add(result.findings)
        for spilled in result.spent:
            spilled.discard()
    context.repeated.discard()
    for bucketed in leaving:
        bucketed.spilled.discard()
    return parts, totals


def _shared_fields(first: FirstPass) -> dict[str, pa.Array | None]:
    """Return the fields that every block has, each with its vocabulary if it holds labels."""
    fields: dict[str, pa.Array | None] = {}
    for name in (*FIELDS.values(), "ended"):
        kinds = {block.get(name) for block in first.kinds}
        if None in kinds or (name == "next_states" and "states" not in fields):
            continue
        if len(kinds) > 1:
            raise InputError(f"The logs hold {name} of different kinds or widths.")
        fields[name] = first.vocabularies[name.removeprefix("next_")] if kinds == {True} else None
    return fields | {"tied": None} if any(first.keys) else fields


def _shared_keys(first: FirstPass, roles: Roles) -> list[Key]:
    """Return the readings that fit each column in all blocks. A time must have one."""
    each = [keys for keys, block in zip(first.keys, first.blocks, strict=True) if block.fragments]
    each = each or list(filter(None, first.keys))
    columns: dict[tuple[Use, str | int], None] = {
        (k.use, k.column): None for keys in each[:1] for k in keys
    }
    shared = []
    for use, column in columns:
        own = [
            [key.reading for key in keys if (key.use, key.column) == (use, column)] for keys in each
        ]
        readings = times.shared_readings(own)
        if use == "time" and not readings:
            raise times.unreadable(roles.named("time")[int(column)], None)
        shared += [Key(use, column, reading) for reading in readings]
    return shared


def _start_readings(keys: Sequence[Key]) -> tuple[str, ...]:
    """Return the readings of the first time column, and of its clock time if it has one."""
    columns = [[k.reading for k in keys if k.use == "time" and k.column == n] for n in range(2)]
    if len(columns[0]) != 1:
        return ()  # There is no time, or it can be read in two ways.
    is_dated = [not set(column) & set(times.PLAIN_READINGS) for column in columns]
    return (columns[0][0], *columns[1][:1]) if all(is_dated) else (columns[0][0],)


def _source(rules: Rules, contents: Contents, findings: Findings, totals: Totals) -> dict[str, Any]:
    """Tell how the log was read."""
    roles, attempt = rules.roles, rules.attempt
    if roles is NO_ROLES:
        return {"order": "one episode a line"}
    unused = [role for role in roles.columns if FIELDS.get(role, "actions") not in contents.fields]
    names = {role: roles.named(role) for role in roles.columns if role not in unused}
    source: dict[str, Any] = {"columns": names, **+findings.notes}
    source["order"] = "one list an episode" if roles.row_is_episode else "file order"
    if "time" in names:
        source["order"] = ", then ".join([f"by {rules.time_name}", *rules.tie_breakers])
        source |= {"ties": totals.ties, "moved": findings.notes["moved"]}
    if rules.newest_first:
        source["newest_first"] = True
    if attempt.options.gap is not None:
        source["gap"] = str(attempt.options.gap)

    notes = [
        f"The column {roles.named(role)[0]!r} is not used, since some rows or files have no {role}."
        for role in unused
    ]
    for name in contents.attributes:
        if mixed := totals.mixed[name]:
            notes.append(f"{name!r} is left blank in {mixed:,} episodes whose rows disagree on it.")
    if roles.owner is not None:
        owner = roles.names[roles.owner]
        if attempt.all_ids_shared:
            names["episode"].insert(0, owner)
        elif attempt.shared_ids is not None:
            notes.append(f"{len(attempt.shared_ids):,} shared episode ids were split by {owner!r}.")
        if totals.shared_ids:
            notes.append(
                f"{len(totals.shared_ids):,} episodes have more than one {owner!r}. To split them, "
                f"pass episode={[owner, *names['episode']]!r}."
            )
    return source | {"notes": notes} if notes else source
