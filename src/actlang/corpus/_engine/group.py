"""Step 3: make a block of each episode's rows, and see which fragments are not yet in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.attempt import Findings
from actlang.corpus._engine.block import MIXED, Block, Column, Key, by_column
from actlang.corpus._engine.encode import Events, event_values, missing, order_keys, role_values
from actlang.corpus._engine.labels import Labels, combine, encode, normalized
from actlang.corpus._engine.rows import Rows, find_headers
from actlang.corpus._engine.scan import Share
from actlang.corpus.arrays import Arrow, take, texts, to_numpy
from actlang.corpus.corpus import state_rows
from actlang.corpus.kernels import group
from actlang.corpus.schema import cells, times
from actlang.errors import InputError, listing


def group_events(encoded: Events) -> tuple[Block, bool]:
    """Make a fragment of each episode's rows. Also tell whether they were together and in order."""
    rows, starts, ids = encoded.rows, encoded.starts, encoded.ids
    firsts = np.r_[0, np.flatnonzero(ids.codes[1:] != ids.codes[:-1]) + 1]
    together = len(firsts) <= len(ids.values) and np.bincount(ids.codes[firsts]).max() == 1
    order: np.ndarray | slice
    if together:
        used, offsets, order = ids.codes[firsts], np.r_[starts[firsts], starts[-1]], slice(None)
        first_rows = offsets[:-1]
    else:
        used, offsets, order = group(ids.codes, starts, len(ids.values))
        first_rows = order[offsets[:-1]]
    owners = encoded.owners
    if owners is not None:
        owners = Labels(owners.codes.repeat(np.diff(starts)), owners.values)
    attributes = {}
    for at in rows.roles.attributes:
        column = encode(rows.connect, rows.columns[at])
        attributes[rows.roles.names[at]] = one_value_each(column[order], offsets)
    block = Block(
        ranks=rows.share.ranks(rows.first_row + first_rows),
        offsets=offsets,
        events={name: values[order] for name, values in encoded.values.items()},
        ids=take(ids.values, used),
        owners=None if owners is None else one_value_each(owners[order], offsets),
        attributes=attributes,
        keys={key: values[order] for key, values in order_keys(rows).items()},
        key_offsets=offsets,
    )
    block = inspected(block, rows)
    assert block.unsettled is not None
    settled = not block.unsettled.any()
    if not block.keys or (settled and rows.attempt.outer_times and rows.share.row_groups):
        # Only each fragment's first and last keys are kept.
        ends, lengths = np.column_stack([offsets[:-1], offsets[1:] - 1]), block.lengths
        marks = ends[np.column_stack([lengths > 0, lengths > 1])]
        block = block.with_keys_at(marks, np.minimum(lengths, 2))
    return block, bool(together and settled)


def group_lists(rows: Rows) -> Block | None:
    """Make an episode of each row, whose cells are lists with an item for each event."""
    if not len(rows):
        return None
    if (headers := find_headers(rows)) is not None:
        return group_lists(rows.without(headers, "headers"))
    listed, roles = rows.with_lists(), rows.roles
    if (actions := listed.of("action")[0]).null_count:
        return group_lists(rows.without_blank(to_numpy(actions.is_null()), "action"))
    items, bounds = {}, {}
    for at in (at for role, found in roles.columns.items() if role != "episode" for at in found):
        bounds[at], items[at] = cells.list_items(listed.columns[at])
    offsets = bounds[roles.columns["action"][0]]
    states: dict[str, Column] = {}
    if "state" in roles.columns:  # Its lists may end with one more, the final state.
        found = role_values(rows, "state", [items.pop(at) for at in roles.columns["state"]])
        state_bounds = bounds[roles.columns["state"][0]]
        _refuse_blank(rows, "state", missing(found), state_bounds)
        states = {name: found[places] for name, places in state_rows(offsets, state_bounds).items()}
    for at in items:
        if not np.array_equal(bounds[at], offsets):
            raise InputError(f"Each episode needs one item in {roles.names[at]!r} for each action.")
    per_event = {role: found for role, found in roles.columns.items() if found[0] in items}
    events = replace(rows, columns=items, roles=replace(roles, columns=per_event))
    values, blanks, stand_ins = event_values(events)
    rows.findings.notes.update(stand_ins)
    for role, blank in blanks.items():
        _refuse_blank(rows, role, blank, offsets)
    ids = [rows.labels(column, "episode") for column in rows.of("episode")]
    block = Block(
        ranks=rows.share.ranks(rows.first_row + np.arange(len(rows))),
        offsets=offsets,
        events=states | values,
        ids=combine(ids).decoded() if ids else None,
        attributes={
            roles.names[at]: encode(rows.connect, rows.columns[at]).decoded()
            for at in roles.attributes
        },
        keys=order_keys(events) if offsets[-1] else {},
        key_offsets=offsets,
    )
    if not offsets[-1] or (not block.keys and "ended" not in values):
        return block
    rows.findings.notes["empty"] += int(np.count_nonzero(block.lengths == 0))
    return inspected(block.take(np.flatnonzero(block.lengths)), rows)


def _refuse_blank(rows: Rows, role: str, blank: np.ndarray | None, offsets: np.ndarray) -> None:
    if blank is not None:
        row = int(offsets.searchsorted(blank.argmax(), "right")) - 1
        names = listing(rows.roles.named(role))
        raise InputError(f"The list in {names} has a missing value in {rows.describe(row)}.")


def group_lines(share: Share, first_line: int, lines: Arrow, separator: str) -> Block:
    """Make an episode of each line of plain text."""
    offsets, words = cells.list_items(cells.split_cells(lines, separator))
    actions = Labels.of(words)
    return Block(
        ranks=share.ranks(first_line + np.arange(len(lines))),
        offsets=offsets,
        events={"actions": actions.with_values(normalized(actions.values.cast(pa.string())))},
        key_offsets=offsets,
    )


def one_value_each(column: Labels, offsets: np.ndarray) -> pa.Array:
    """Return the value of each stretch between `offsets`: null if it has none, MIXED if several."""
    codes, size = column.codes, len(column.values)
    if (blank := column.where(column.values.is_null())) is not None:
        codes = np.where(blank, -1, codes).astype(codes.dtype)
    # Seen as unsigned, -1 is the greatest code, so both extremes pass over the blank cells.
    highest = np.maximum.reduceat(codes, offsets[:-1])
    lowest = np.minimum.reduceat(codes.view(f"u{codes.itemsize}"), offsets[:-1]).view(codes.dtype)
    places = np.where(lowest != highest, size, highest.astype(np.int64) % (size + 2))
    values = pa.concat_arrays([column.values, texts([MIXED]), pa.nulls(1, pa.string())])
    return take(values, places)


def compare(keys: Sequence[np.ndarray], starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tell which rows sort before the row above them, and which equal it. `starts` do neither."""
    falls, same = np.empty((2, len(keys[0])), bool)
    np.less(keys[0][1:], keys[0][:-1], out=falls[1:])
    np.equal(keys[0][1:], keys[0][:-1], out=same[1:])
    for key in keys[1:]:
        falls[1:] |= same[1:] & (key[1:] < key[:-1])
        same[1:] &= key[1:] == key[:-1]
    falls[starts] = same[starts] = False
    return falls, same


def first_readings(keys: Mapping[Key, np.ndarray]) -> list[np.ndarray]:
    """Return one reading of each time column."""
    return [times.first_reading(column) for column in by_column(keys, "time").values()]


def counters(keys: Mapping[Key, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the values of each counter by its name. A counter has only one reading."""
    return {str(key.column): values for key, values in keys.items() if key.use == "counter"}


def inspected(block: Block, rows: Rows) -> Block:
    """Mark the ties and the unsettled fragments, and count the evidence about the log's order."""
    starts, findings = block.offsets[:-1], rows.findings
    events, columns = dict(block.events), list(by_column(block.keys, "time").values())
    all_unsettled = rows.attempt.options.gap is not None or any(map(times.is_clock, columns[:1]))
    signs = []  # Each marks events whose fragment is unsettled.
    if columns:
        falls, tied = compare(first_readings(block.keys), starts)
        fall_count, tie_count = int(np.count_nonzero(falls)), int(np.count_nonzero(tied))
        findings.falls[rows.share.number] += fall_count
        findings.rises[rows.share.number] += len(falls) - len(starts) - fall_count - tie_count
        signs.append(falls)
        if tie_count:
            events["tied"] = tied
        for name, counter in counters(block.keys).items():
            signs.append(tied & _weigh_counter(name, counter, falls, tied, starts, findings))
    has_rivals = any(len(column) > 1 for column in columns)
    for key, values in block.keys.items():
        if key.use in ("step", "suspect") or (key.use == "time" and has_rivals):
            signs.append(compare([values], starts)[0])
    if isinstance(ended := events.get("ended"), np.ndarray):
        signs.append(ended.copy())
        signs[-1][block.offsets[1:] - 1] = False
    unsettled = np.full(len(block), all_unsettled)
    for sign in filter(np.any, signs):
        unsettled |= np.logical_or.reduceat(sign, starts)
    return replace(block, events=events, unsettled=unsettled)


def _weigh_counter(
    name: str,
    counter: np.ndarray,
    falls: np.ndarray,
    tied: np.ndarray,
    starts: np.ndarray,
    findings: Findings,
) -> np.ndarray:
    """Count how often a counter moves as the time does. Return the rows at which it falls."""
    counter_falls, counter_stays = compare([counter], starts)
    time_moves = ~tied
    time_moves[starts] = False
    agrees = int(np.count_nonzero(time_moves & ~counter_stays & (counter_falls == falls)))
    findings.counter_agrees[name] += agrees
    findings.counter_disagrees[name] += int(np.count_nonzero(time_moves)) - agrees
    findings.counter_falls[name] += int(np.count_nonzero(counter_falls))
    return counter_falls
