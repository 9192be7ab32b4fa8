"""From all fragments of some episodes to those episodes, whole and in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import fragments
from actlang.corpus._engine.coding import Coded
from actlang.corpus._engine.events import Found
from actlang.corpus._engine.fragments import ATTRIBUTE, FIELDS, ROW_BITS, flat, offsets_of, single
from actlang.corpus._engine.ordering import agrees, count_ties, order_events
from actlang.corpus._engine.sessions import pauses
from actlang.corpus.kernels import group, running
from actlang.corpus.schema import attributes
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.times import PLAIN_READINGS, Readings
from actlang.errors import InputError


class TimesNeeded(Exception):
    """Fragments overlap in time, and one of them kept only its first and last times."""


def join(table: pa.Table, time_name: str, options: Options) -> Found:
    """`table` is in order of rank. The notes on ties correct those of the fragments.

    What gets ordered is a stretch of events with one time: a single event or, where a fragment
    kept only its outer times, all of its events but the last.
    """
    codes, ids = Coded.of(single(table["id"]).dictionary_encode())
    lengths = np.diff(offsets_of(table["actions"]))
    keys, marks = {}, np.arange(len(table) + 1)
    for name, labels in fragments.times_in(table.column_names).items():
        columns = {label: table[f"{name} as {label}"] for label in labels}
        keys[name] = {label: _widened(flat(column)) for label, column in columns.items()}
        marks = offsets_of(columns[labels[0]])
    times = [found for name, found in keys.items() if name.startswith("time")]
    sizes = np.ones(marks[-1], np.int64)
    sizes[marks[:-1]] += lengths - np.diff(marks)
    episodes = np.repeat(codes, np.diff(marks))
    rank = table["rank"].to_numpy()
    _check_restarts(ids, codes, rank >> ROW_BITS, times, marks)

    order, found = order_events(episodes, times, time_name, sizes)
    notes = Counter(found)
    notes["ties"] -= count_ties(times, marks)
    if times and (sizes[order[:-1]][np.diff(order) != 1] > 1).any():
        raise TimesNeeded
    _check_suspects(keys, episodes, order)

    together = np.diff(episodes[order]) == 0
    stays = together
    if options.gap is not None:
        stays = together & ~pauses(times, order, together, options.gap)
    firsts = np.r_[0, np.flatnonzero(~stays) + 1]
    offsets = running(sizes[order])[np.r_[firsts, len(order)]]
    parents = episodes[order[firsts]]
    _, bounds, by_episode = group(codes, np.arange(len(codes) + 1), len(ids))
    columns = {"rank": rank[by_episode[bounds[parents]]], "id": ids.take(parents)}
    if options.gap is not None:
        numbers = pa.array(np.arange(len(parents)) - np.searchsorted(parents, parents) + 1)
        columns["id"] = pc.binary_join_element_wise(columns["id"], numbers.cast(pa.string()), "#")

    stretches = running(sizes)[order], sizes[order]
    for name in filter(table.column_names.__contains__, FIELDS.values()):
        columns[name] = fragments.take_lists(table[name], *stretches, offsets)
    varying = set()
    for name in fragments.attributes_in(table.column_names):
        column = single(table[ATTRIBUTE + name]).take(by_episode).dictionary_encode("encode")
        if (settled := attributes.settle(Coded.of(column), bounds)) is None:
            varying.add(name)
        else:
            columns[ATTRIBUTE + name] = settled.take(parents)
    return Found(pa.table(columns), notes, frozenset(varying))


def _widened(values: Coded | np.ndarray) -> np.ndarray:
    """So that differences do not wrap around."""
    assert isinstance(values, np.ndarray)
    return values.astype(float if values.dtype.kind == "f" else np.int64, copy=False)


def _check_restarts(
    ids: pa.Array, codes: np.ndarray, files: np.ndarray, times: Sequence[Readings],
    marks: np.ndarray,
) -> None:  # fmt: skip
    """An episode that starts from step 0 or 1 in two files is two episodes with one id."""
    if not times or files[0] == files[-1]:
        return
    label, steps = next(iter(times[0].items()))
    if label not in PLAIN_READINGS or steps.min() > 1:
        return
    pairs, at = np.unique(codes * (files[-1] + 1) + files, return_inverse=True)
    at = np.repeat(at, np.diff(marks))
    first, last = np.full(len(pairs), steps.max()), np.full(len(pairs), steps.min())
    np.minimum.at(first, at, steps)
    np.maximum.at(last, at, steps)
    for start in (0, 1):
        begun = pairs[(first == start) & (last > first)] // (files[-1] + 1)
        if (twice := begun[1:][np.diff(begun) == 0]).size:
            raise InputError(
                f"Episode {ids[twice[0]].as_py()!r} starts over in another file. If each file "
                "numbers its own episodes, name 'filename' before the episode column, as in "
                "episode=['filename', 'episode']. If not, join the files."
            )


def _check_suspects(keys: Mapping[str, Readings], episodes: np.ndarray, order: np.ndarray) -> None:
    """Refuse to guess when a column that looks like a time contradicts the order."""
    for column, found in keys.items():
        name = column.removeprefix("suspect ")
        if name != column and not any(agrees(episodes, order, v) for v in found.values()):
            raise InputError(
                f"The column {name!r} looks like a time, and the rows are not in its order. Order "
                f"by it with time={name!r} (--time), or keep the file's order with time=False "
                "(--file-order)."
            )
