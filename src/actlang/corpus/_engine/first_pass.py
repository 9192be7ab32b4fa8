"""The first pass over a log: steps 1 to 3 for every share, after which its blocks are spilled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import scan, verdicts
from actlang.corpus._engine.attempt import Attempt, Early, Findings
from actlang.corpus._engine.block import Block, Key, by_column
from actlang.corpus._engine.encode import encode_events
from actlang.corpus._engine.group import group_events, group_lines, group_lists
from actlang.corpus._engine.labels import FEW_LABELS, Labels
from actlang.corpus._engine.order import Rules, join
from actlang.corpus._engine.rows import Rows
from actlang.corpus._engine.scan import Share
from actlang.corpus._engine.shuffle import Scanned, hashes_of
from actlang.corpus._engine.spill import Spilled
from actlang.corpus._engine.store import Tally
from actlang.corpus.corpus import Corpus
from actlang.corpus.schema import times
from actlang.corpus.schema.sources import Lines, Source, Table, reading
from actlang.errors import InputError
from actlang.limits import MAX_ACTIONS
from actlang.sql import Connect, Connection, connect_later
from actlang.workers import SMALLEST_TASK, Workers


@dataclass
class FirstPass:
    """The blocks of some shares, in order, and what they hold."""

    blocks: list[Scanned] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    vocabularies: dict[str, pa.Array] = field(default_factory=dict)
    """The texts that may occur as "actions" and as "states"."""
    kinds: list[dict[str, object]] = field(default_factory=list)
    """For each block, what each of its fields holds: "labels", or numbers of some shape."""
    keys: list[list[Key]] = field(default_factory=list)
    """The keys of each block."""
    has_ids: bool = True
    has_dates: bool = True
    """False if times are mere times of day, or durations."""
    tallies: list[Tally] = field(default_factory=list)
    """The tallies of the episodes that were used early."""
    early: list[Any] = field(default_factory=list)
    """The sum of the results for those episodes, alone in a list that is empty without any."""

    def extend(self, more: FirstPass, attempt: Attempt) -> None:
        """Add the blocks of the shares that come next, and what they hold."""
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
            self._add_labels(kind, labels)

    def describe(self, block: Block) -> None:
        """Note which labels, fields and keys one more block has."""
        kinds: dict[str, object] = {}
        for name, column in block.events.items():
            kinds[name] = "labels" if isinstance(column, Labels) else column.shape[1:]
            if isinstance(column, Labels):
                self._add_labels(name.removeprefix("next_"), column.values)
        self.kinds.append(kinds)
        self.keys.append(list(block.keys))
        self.has_ids &= block.ids is not None
        if (time := by_column(block.keys, "time").get(0)) and times.lacks_dates(time):
            self.has_dates = False

    def _add_labels(self, kind: str, labels: pa.Array) -> None:
        known = self.vocabularies.get(kind, labels[:0])
        known = self.vocabularies[kind] = pc.unique(pa.chunked_array([known, labels])).drop_null()
        if len(known) > MAX_ACTIONS * (1 if kind == "actions" else 4):
            raise InputError(
                f"The log has over {len(known) - 1:,} distinct {kind}, which is past the limit. "
                f"If that column holds ids, name another with {kind[:-1]}=."
            )


def first_pass(
    connection: Connection,
    shares: list[Share],
    attempt: Attempt,
    folder: Path | None,
    workers: Workers,
) -> FirstPass:
    """Scan, encode and group every share."""
    sizes = [share.size for share in shares]
    if folder is None and (len(shares) == 1 or sum(sizes) < SMALLEST_TASK):
        # This is one task. A database of its own would take much of its time to open.
        return _read_all(lambda: connection, shares, attempt, folder)
    threads = 1 if workers.remote else max(workers.threads // len(shares), 1)
    task = partial(read_shares, attempt=attempt, folder=folder, threads=threads)
    first = FirstPass()
    for more in workers.map(task, shares, sizes, "Reading"):
        first.extend(more, attempt)
    return first


def read_shares(
    shares: list[Share], attempt: Attempt, folder: Path | None, threads: int
) -> FirstPass:
    """Put away the blocks of some shares. This is one task for a worker."""
    with connect_later(threads) as connect:
        return _read_all(connect, shares, attempt, folder)


def _read_all(
    connect: Connect, shares: list[Share], attempt: Attempt, folder: Path | None
) -> FirstPass:
    first = FirstPass()
    for share in shares:
        source, read = share.source, partial(_read_share, connect, share, attempt, folder)
        with reading(source.name):
            if isinstance(source, Table):
                first.extend(source.with_fallback(connect, read), attempt)
            else:
                first.extend(read(source), attempt)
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
            if block := group_lists(rows):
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
    """Spill a block, after giving its inner episodes to `early`, and add it to `first`."""
    first.describe(block)
    fragments = 0 if block.unsettled is None else len(block)
    actions = block.events["actions"]
    # With many kinds of action, counting a block takes longer than keeping it.
    if not isinstance(actions, Labels) or len(actions.values) > FEW_LABELS or len(block) < 3:
        early = None
    hashes = Spilled(np.sort(hashes_of(block)), folder) if fragments and (folder or early) else None
    if early and (inner := block.between(1, len(block) - 1)).offsets[-1]:
        tally = Tally.of(inner)
        first.tallies.append(tally)
        result = early.function(_corpus_of_actions(inner, tally), 0)
        first.early = [early.add([*first.early, result])]
        block = block.take(np.array([0, len(block) - 1]))
    first.blocks.append(
        Scanned(
            spilled=Spilled(block, folder),
            source=share.number,
            events=int(block.offsets[-1]),
            bytes=block.nbytes,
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
