"""Tables with a row for each episode, whose action column holds lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import scanning
from actlang.corpus._engine.coding import Coded, encode, encode_joined
from actlang.corpus._engine.events import Found, vectors
from actlang.corpus._engine.fragments import ATTRIBUTE, lists, ranks, take_events
from actlang.corpus._engine.scanning import Share, scan
from actlang.corpus.corpus import check_rewards, state_rows
from actlang.corpus.kernels import running
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.roles import Layout
from actlang.errors import InputError
from actlang.sql import Connect


def check_lists(layout: Layout, options: Options) -> None:
    """Refuse what a table of lists cannot be read with."""
    action = layout.roles["action"][0]
    name = layout.table.columns[action]
    if options.time:
        raise InputError(f"The column {name!r} holds a list for each episode: leave out time=.")
    if layout.table.types[action].startswith("STRUCT"):
        raise InputError(f"The lists in {name!r} hold records. Give each event a row of its own.")


def read_lists(connect: Connect, share: Share) -> Iterator[Found]:
    """The lists are already in order. Lists of states and rewards may stand beside them."""
    for first_row, rows in scan(connect, share):
        yield Found(_episodes(connect, rows, share, first_row), Counter())


def _episodes(connect: Connect, rows: pa.Table, share: Share, first_row: int) -> pa.Table:
    assert share.layout is not None
    layout = share.layout

    def items(role: str) -> tuple[np.ndarray, Coded | np.ndarray]:
        column, name = rows[layout.picks_of(role)[0]], repr(layout.names()[role][0])
        values = pc.list_flatten(column)
        if column.null_count or values.null_count:
            row = next(n for n, one in enumerate(column.to_pylist()) if one is None or None in one)
            raise InputError(f"Row {first_row + row + 1} has a missing value in the column {name}.")
        offsets = running(pc.list_value_length(column).to_numpy())
        if pa.types.is_nested(values.type):
            return offsets, vectors(values, name)
        if role == "reward":
            return offsets, values.to_numpy()
        labels = encode(connect, values, keep_empty=True)
        return offsets, labels if role == "action" else labels.in_use()

    offsets, actions = items("action")
    columns = {
        "rank": ranks(share.number, first_row, np.arange(len(rows))),
        "actions": lists(offsets, actions),
    }
    if "reward" in layout.roles:
        bounds, rewards = items("reward")
        check_rewards(offsets, bounds)
        columns["rewards"] = lists(offsets, rewards)
    if "state" in layout.roles:
        bounds, states = items("state")
        for name, places in state_rows(offsets, bounds).items():
            columns[name] = lists(offsets, take_events(states, places))
    if "episode" in layout.roles:
        ids = encode_joined(connect, [rows[pick] for pick in layout.picks_of("episode")])
        columns["id"] = ids.arrow().dictionary_decode()
    for name, at in layout.attributes.items():
        codes, values = encode(connect, rows[layout.label_pick(at)])
        columns[ATTRIBUTE + name] = values.take(codes)
    return pa.table(columns)


def read_lines(share: Share) -> Iterator[Found]:
    """Lines that hold nothing are passed over."""
    assert share.lines is not None
    done = 0
    with share.lines.open() as file:
        while block := file.readlines(4 * scanning.PIECE_ROWS):
            if lines := list(filter(None, map(str.strip, block))):
                words = pc.utf8_split_whitespace(pa.array(lines, pa.large_string()))
                codes, labels = Coded.of(words.flatten().dictionary_encode())
                actions = lists(words.offsets.to_numpy(), Coded(codes, labels.cast(pa.string())))
                places = ranks(share.number, done, np.arange(len(lines)))
                yield Found(pa.table({"rank": places, "actions": actions}), Counter())
                done += len(lines)
