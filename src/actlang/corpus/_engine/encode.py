"""Step 2: turn the cells of some rows into labels and numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine.attempt import Retry
from actlang.corpus._engine.block import Column, Key, numbers
from actlang.corpus._engine.labels import Labels, combine, encode
from actlang.corpus._engine.rows import Rows, find_headers
from actlang.corpus.arrays import Arrow, blanked, joined, texts, to_arrow, to_numpy
from actlang.corpus.schema import cells, times
from actlang.corpus.schema.roles import FLAGS
from actlang.errors import InputError, listing

FIELDS = {
    "action": "actions",
    "state": "states",
    "next_state": "next_states",
    "reward": "rewards",
    "terminated": "terminated",
}
"""The field of a Corpus that each role fills."""
ITEM_SEPARATOR = "\x1f"
"""It stands between the parts of a vector action while that is handled as one label."""
FRACTION = r"^[-+]?(\d+\.\d*|\.\d+|\d+[eE])([eE]?[-+]?\d+)?$"
MARKERS = (
    *("-1", "-1.0", "-", "--", "?", "\\N", "n/a", "N/A", "null", "NULL", "None", "none"),
    *("nan", "NaN", "undefined", "unknown", "(not set)"),
)
"""What programs write for a session or a user that they do not know."""
NOBODY = r"(?i)^(0|na|unknown|anon.*|guest.*)$"
"""What else stands for a user who has not signed in."""


class Events(NamedTuple):
    """Rows that are events. The rows starts[i]:starts[i + 1] are of the episode ids[i]."""

    rows: Rows
    starts: np.ndarray
    ids: Labels
    owners: Labels | None
    """The user or run that each stretch of rows belongs to, if the table has such a column."""
    values: dict[str, Column]


def encode_events(rows: Rows) -> Events | None:
    """Encode a table that has a row for each event. Return None if no row is left of it."""
    if not len(rows):
        return None
    episode = rows.roles.columns.get("episode", [len(rows.roles.names) - 1])
    owner = [] if rows.roles.owner is None else [rows.roles.owner]
    starts, firsts = _runs({at: rows.columns[at] for at in episode + owner})
    parts = [rows.labels(firsts[at], "episode") for at in episode]
    if (headers := find_headers(rows, (parts[-1], starts))) is not None:
        return encode_events(rows.without(headers, "headers"))

    ids, owners = _owned(rows, combine(parts), firsts[owner[0]] if owner else None)
    no_id = ids.where(ids.values.is_null())
    values, blanks, stand_ins = event_values(rows.with_lists())
    blanks = {"episode": no_id if no_id is None else no_id.repeat(np.diff(starts))} | blanks
    for role, blank in blanks.items():
        if blank is not None:
            return encode_events(rows.without_blank(blank, role))
    rows.findings.notes.update(stand_ins)
    return Events(rows, starts, ids, owners, values)


def _runs(columns: Mapping[int, Arrow]) -> tuple[np.ndarray, dict[int, Arrow]]:
    """Find the runs of rows in which the columns stay the same, and each run's first row."""
    starts, firsts, done = [], [], 0
    for batch in pa.table(list(columns.values()), list(map(str, columns))).to_batches():
        if not len(batch):
            continue
        changes = np.flatnonzero(reduce(np.logical_or, map(_changes, batch.columns)))
        interleaved = 2 * len(changes) > len(batch)
        at = np.arange(len(batch)) if interleaved else np.r_[0, changes + 1]
        starts.append(at + done)
        firsts.append(batch if interleaved else batch.take(to_arrow(at)))
        done += len(batch)
    found = dict(zip(columns, pa.Table.from_batches(firsts).columns, strict=True))
    return np.concatenate([*starts, [done]]), found


def _changes(column: pa.Array) -> np.ndarray:
    """Tell which cells, from the second on, differ from the one above. A null always does."""
    column = column.indices if pa.types.is_dictionary(column.type) else column
    if pa.types.is_integer(column.type) and not column.null_count:
        values = to_numpy(column)
        return np.asarray(values[1:] != values[:-1])
    return ~to_numpy(pc.equal(column[1:], column[:-1]))


def _owned(rows: Rows, ids: Labels, column: Arrow | None) -> tuple[Labels, Labels | None]:
    """Put the owner's name before the ids that need it. An id that marks "none" needs an owner."""
    marked = pc.is_in(ids.values, texts(MARKERS if rows.roles.has_markers else []))
    own = Labels(ids.codes, blanked(ids.values, marked)) if pc.any(marked).as_py() else ids
    if column is None:
        return own, None
    owners = encode(rows.connect, column)
    nobody = pc.or_(
        pc.is_in(owners.values, texts(MARKERS)), pc.match_substring_regex(owners.values, NOBODY)
    )
    if rows.roles.has_markers:
        owners = owners.with_values(blanked(owners.values, nobody))
    shared = marked
    if rows.attempt.all_ids_shared:
        shared = ids.values.is_valid()
    elif rows.attempt.shared_ids is not None:
        shared = pc.or_(marked, pc.is_in(ids.values, rows.attempt.shared_ids))
    if (chosen := ids.where(shared)) is None:
        return own, owners
    both = blanked(joined(owners.decoded(), ids.decoded(), "+"), to_arrow(~chosen))
    return Labels.of(pc.coalesce(both, own.decoded())), owners


class Values(NamedTuple):
    """What some rows say of their events."""

    columns: dict[str, Column]
    blanks: dict[str, np.ndarray | None]
    """For each role, the rows that lack a value and need one."""
    stand_ins: Counter[str]
    """How many blank rewards were read as 0, and blank states as a state of their own."""


def event_values(rows: Rows) -> Values:
    """Encode the actions, states, rewards and ends of episodes."""
    options = rows.attempt.options
    values, blanks, stand_ins = Values({}, {}, Counter())
    for role in ("action", "state", "next_state", "reward"):
        if role not in rows.roles.columns:
            continue
        column = role_values(rows, role, rows.of(role))
        blank = blanks[role] = missing(column)
        # A blank cell does not stop the reading if its column merely has a usual name.
        if blank is not None and role != "action" and not options.named(role):
            blanks[role] = None
            if role == "next_state" or (numbers(column).ndim > 1 and blank.all()):
                continue
            if isinstance(column, Labels):
                column = column.with_values(pc.coalesce(column.values, texts([""])[0]))
            elif role == "reward":
                blank, blanks[role] = np.isnan(column), _any([np.isinf(column)])
                column = np.where(blank, np.float32(0), column)
            else:
                blanks[role] = blank
            stand_ins[f"blank_{FIELDS[role]}"] = int(np.count_nonzero(blank))
        values[FIELDS[role]] = column
    if rows.of("time"):
        blanks["time"] = _any(map(_nulls, rows.of("time")))
    flags = {role: _flags(rows, role) for role in FLAGS if role in rows.roles.columns}
    if flags:
        blanks |= {role: unreadable for role, (_, unreadable) in flags.items()}
        values["ended"] = reduce(np.logical_or, (flag for flag, _ in flags.values()))
    if "terminated" in flags:
        terminated = flags["terminated"][0]
        if "truncated" in flags and "done" in rows.roles.named("terminated")[0].lower():
            terminated = terminated & ~flags["truncated"][0]  # "Done" stands for either.
        values["terminated"] = terminated
    elif flags:
        values["terminated"] = np.zeros(len(rows), bool)
    return Values(values, blanks, stand_ins)


def role_values(rows: Rows, role: str, columns: list[Arrow]) -> Column:
    """Encode a role's columns as one label, one number or one vector for each row."""
    if pa.types.is_nested(columns[0].type):
        return _vectors(rows, role, columns[0])
    if role == "reward":
        return rows.floats(columns[0], role)
    if role != "action" and len(columns) > 1:
        return np.column_stack([rows.floats(column, role) for column in columns])
    # A format that has a null of its own can hold an action that is empty text.
    has_null = rows.table.has_null or rows.roles.row_is_episode
    keep_empty = role == "action" and has_null and len(columns) == 1
    labels = combine([rows.labels(column, role, keep_empty=keep_empty) for column in columns])
    return labels if role == "action" else labels.in_use()


def _vectors(rows: Rows, role: str, column: Arrow) -> Column:
    """Encode lists of one length. An action made of whole numbers or of text becomes one label."""
    offsets, items = cells.list_items(column)
    while pa.types.is_nested(items.type):  # An image or a matrix is flattened.
        inner, items = cells.list_items(items)
        offsets = inner[offsets]
    lengths, present = np.diff(offsets), to_numpy(column.is_valid())
    width = int(lengths.max(initial=0))
    if (lengths[present] != max(width, 1)).any():
        raise InputError(
            f"The vectors in {listing(rows.roles.named(role))} differ in length, or are empty."
        )
    as_labels = role == "action" and not (rows.attempt.continuous or rows.roles.row_is_episode)
    if as_labels and width:
        parts = None if pa.types.is_floating(items.type) else encode(rows.connect, items)
        if parts is None or pc.match_substring_regex(parts.values, FRACTION).true_count:
            raise Retry(replace(rows.attempt, continuous=True, early=None))
        labels = combine([parts[at::width] for at in range(width)], ITEM_SEPARATOR)
        codes = np.full(len(column), len(labels.values), np.int32)
        codes[present] = labels.codes
        return Labels(codes, pa.concat_arrays([labels.values, pa.nulls(1, pa.string())]))
    vectors = np.full((len(column), max(width, 1)), np.nan, np.float32)
    vectors[present] = rows.floats(items, role).reshape(-1, max(width, 1))
    return vectors


def _flags(rows: Rows, role: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Read a column of true and false, in which blank is false. Also return its unreadable rows."""
    labels = encode(rows.connect, rows.of(role)[0])
    words = pc.utf8_lower(labels.values)
    known = pc.or_(words.is_null(), pc.is_in(words, texts(cells.TRUE + cells.FALSE)))
    is_true = to_numpy(pc.is_in(words, texts(cells.TRUE)))
    return is_true[labels.codes], labels.where(pc.invert(known))


def missing(column: Column) -> np.ndarray | None:
    """Find the rows that have no label, or a number that is not finite; None if there are none."""
    if isinstance(column, Labels):
        return column.where(column.values.is_null())
    finite = np.isfinite(column)
    return None if finite.all() else np.asarray(~finite.reshape(len(column), -1).all(axis=1))


def _nulls(column: Arrow) -> np.ndarray | None:
    if pa.types.is_floating(column.type):
        return _any([~to_numpy(pc.is_finite(column))])
    return to_numpy(column.is_null()) if column.null_count else None


def _any(masks: Iterable[np.ndarray | None]) -> np.ndarray | None:
    """Return the rows that any of the masks marks, or None if there are none."""
    found = [mask for mask in masks if mask is not None and mask.any()]
    return reduce(np.logical_or, found) if found else None


def order_keys(rows: Rows) -> dict[Key, np.ndarray]:
    """Read the times, and those counters and suspects that turn out to be readable."""
    roles = rows.roles
    keys: dict[Key, np.ndarray] = {}
    for number, at in enumerate(roles.columns.get("time", ())):
        time_format = None if number else rows.attempt.options.time_format
        found = times.readings(rows.connect, rows.columns[at], roles.names[at], time_format)
        keys |= {Key("time", number, reading): values for reading, values in found.items()}
    for at in roles.counters + roles.suspects:
        column, name = rows.columns[at], roles.names[at]
        if column.null_count:
            continue
        with suppress(InputError):  # What cannot be read says nothing about the order.
            found = times.readings(rows.connect, column, name, None)
            if at in roles.suspects:
                keys |= {Key("suspect", name, reading): values for reading, values in found.items()}
            elif times.is_plain(found):
                keys[Key("counter", name)] = times.first_reading(found)
                if at == roles.step:
                    keys[Key("step", name)] = keys[Key("counter", name)]
    return keys
