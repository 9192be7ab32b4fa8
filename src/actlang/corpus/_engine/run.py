"""The steps in their order. Every size of log goes this way, so that all give the same episodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from actlang.corpus._engine import scan, verdicts
from actlang.corpus._engine.attempt import Attempt, Early, Findings, Retry
from actlang.corpus._engine.block import Key
from actlang.corpus._engine.encode import FIELDS
from actlang.corpus._engine.first_pass import FirstPass, first_pass
from actlang.corpus._engine.order import Rules
from actlang.corpus._engine.scan import Share
from actlang.corpus._engine.shuffle import (
    Bucketed,
    Context,
    Shuffled,
    divide,
    find_repeated,
    join_buckets,
)
from actlang.corpus._engine.spill import Scratch, Spilled
from actlang.corpus._engine.store import Contents, Part, Store, Totals, labels_of
from actlang.corpus.arrays import take, texts
from actlang.corpus.edit import ties_follow_names
from actlang.corpus.schema import times
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Roles
from actlang.corpus.schema.sources import Source, reading
from actlang.errors import InputError
from actlang.limits import IN_MEMORY_EVENTS
from actlang.sql import Connection
from actlang.workers import Workers

NO_ROLES = Roles([], {}, row_is_episode=True)
"""The roles of plain text, which has no columns."""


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
            first = first_pass(connection, shares, attempt, scratch.path, workers)
            with reading(sources[0].name if len(sources) == 1 else f"{len(sources)} tables"):
                return _second_pass(shares, first, attempt, scratch, workers)
        except BaseException as error:
            scratch.remove()
            if not isinstance(error, Retry):
                raise
            attempt = error.attempt


def _second_pass(
    shares: list[Share], first: FirstPass, attempt: Attempt, scratch: Scratch, workers: Workers
) -> Store:
    """Make whole episodes of the blocks, and judge what all of them have shown."""
    if not first.tallies and not any(block.events for block in first.blocks):
        raise InputError("The log is empty: it has no events.")
    every = [share.roles for share in shares if share.roles]
    roles = min(every, key=lambda roles: roles.row_is_episode, default=NO_ROLES)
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
    varying = {name for roles in every for name in roles.varying}
    contents = Contents(
        vocabulary=vocabulary,
        labels=labels_of(vocabulary, vectors=vectors),
        state_vocabulary=states,
        state_labels=labels_of(states, vectors=False),
        fields=tuple(n for n in fields if n != "ended" and (n != "tied" or totals.ties)),
        attributes=tuple(verdicts.attributes(totals, survey, varying)),
        has_ids=first.has_ids,
        start_readings=_start_readings(first, keys),
    )
    source = _source(rules, contents, findings, totals)
    largest = max(parts, key=lambda part: part.events)
    if totals.ties and ties_follow_names(contents.corpus(largest.load(), ("actions", "tied"))):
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
        has_labels = kinds == {"labels"}
        fields[name] = first.vocabularies[name.removeprefix("next_")] if has_labels else None
    return fields | {"tied": None} if any(first.keys) else fields


def _shared_keys(first: FirstPass, roles: Roles) -> list[Key]:
    """Return the readings that fit each column in all blocks. A time must have one."""
    each = [keys for keys, block in zip(first.keys, first.blocks, strict=True) if block.fragments]
    each = each or list(filter(None, first.keys))
    columns = dict.fromkeys((key.use, key.column) for keys in each[:1] for key in keys)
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


def _start_readings(first: FirstPass, keys: Sequence[Key]) -> tuple[str, ...]:
    """Return the readings of the first time column, and of its clock time if it has one."""
    columns = [[k.reading for k in keys if k.use == "time" and k.column == n] for n in range(2)]
    one_shape = len({bool(block.fragments) for block in first.blocks}) == 1
    if len(columns[0]) != 1 or not (first.has_dates and all(first.keys) and one_shape):
        return ()  # Some episodes have no time or no date, or it can be read in two ways.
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
        source["order"] = ", then ".join([f"by {roles.time_name}", *rules.tie_breakers])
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
            notes.append(f"Episodes that have no {name!r}, since their rows disagree: {mixed:,}.")
    if roles.owner is not None:
        owner = roles.names[roles.owner]
        if attempt.all_ids_shared:
            names["episode"].insert(0, owner)
        elif attempt.shared_ids is not None:
            notes.append(f"Episode ids that were split by {owner!r}: {len(attempt.shared_ids):,}.")
        if totals.shared_ids:
            notes.append(
                f"Episodes with more than one {owner!r}: {len(totals.shared_ids):,}. To split "
                f"them, pass episode={[owner, *names['episode']]!r}."
            )
    return source | {"notes": notes} if notes else source
