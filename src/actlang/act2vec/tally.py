"""Count each action's contexts in a corpus that is in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import Counts
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import compress
from actlang.errors import InputError
from actlang.labels import Label
from actlang.later import later_kernel
from actlang.threads import spans

TABLE_CELLS = 2**24
TABLE_EVENTS = 2**19
"""Fewer events than this are counted by sorting in far less time than Numba takes to start."""
KEYS_AT_ONCE = 2**24

Source = tuple[np.ndarray, range]
"""A code for each event, and how far from an action the events lie that are its contexts."""


def tally(corpus: Corpus, window: int, context: str, given_state: bool) -> Counts:
    """Do what `count` does, for one corpus and on one thread."""
    if (given_state or context != "actions") and (corpus.states is None or corpus.states.ndim > 1):
        raise InputError(
            "State contexts need a discrete state for each event. Name its column with state= "
            "(--state)."
        )
    labels, sources = _sources(corpus, context, window)
    shape = len(corpus.labels), len(labels)
    if given_state:
        pairs, labels = _tally_given_state(corpus, sources, labels)
        tables = [pairs]
    elif context == "actions":
        next_and_later = range(1, 2), range(2, window + 1)
        tables = [
            _tally(corpus.offsets, corpus.actions, [(corpus.actions, shifts)], shape)
            for shifts in next_and_later
        ]
    else:
        tables = [_tally(corpus.offsets, corpus.actions, sources, shape)]
    return Counts(
        labels=corpus.labels,
        context_labels=labels,
        tables=tuple(tables),
        frequencies=corpus.frequencies(),
        context=context,
        window=window,
        given_state=given_state,
    )


def count_keys(keys: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Count how often each key, row * width + column, occurs. The keys are sorted in place.

    >>> count_keys(np.array([3, 0, 3]), (2, 2)).toarray().tolist()
    [[1, 0], [0, 2]]
    """
    keys.sort()
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    firsts = np.flatnonzero(is_first)
    return _table_of(keys[firsts], np.diff(firsts, append=len(keys)), shape)


def _sources(corpus: Corpus, context: str, window: int) -> tuple[tuple[Label, ...], list[Source]]:
    """Return the labels of the contexts, and where in the corpus they are found."""
    before, after = range(-window, 0), range(1, window + 1)
    actions = [(corpus.actions, before), (corpus.actions, after)]
    if context == "actions":
        return corpus.labels, actions
    assert corpus.states is not None
    reach = 1 if context == "next_state" else window
    if corpus.next_states is None:
        states = [(corpus.states, range(1, reach + 1))]
    else:
        states = [(corpus.next_states, range(reach))]
    if context != "next_state":
        states.append((corpus.states, before))
    if context != "mixed":
        return corpus.state_labels, states
    labels = [("action", a) for a in corpus.labels] + [("state", s) for s in corpus.state_labels]
    return tuple(labels), actions + [(codes + len(corpus.labels), at) for codes, at in states]


def _tally_given_state(
    corpus: Corpus, sources: Sequence[Source], labels: tuple[Label, ...]
) -> tuple[sparse.csr_array, tuple[Label, ...]]:
    """Tally (state, action) against context, then move the state from the row to the column."""
    assert corpus.states is not None
    both, rows = compress(corpus.states.astype(np.int64) * len(corpus.labels) + corpus.actions)
    cells = _tally(corpus.offsets, rows.astype(np.int32), sources, (len(both), len(labels))).tocoo()
    states, actions = np.divmod(both[cells.row], len(corpus.labels))
    keys, columns = compress(states * len(labels) + cells.col)
    pairs = sparse.csr_array((cells.data, (actions, columns)), (len(corpus.labels), len(keys)))
    named = (divmod(key, len(labels)) for key in keys.tolist())
    return pairs, tuple((corpus.state_labels[state], labels[code]) for state, code in named)


def _tally(
    offsets: np.ndarray, rows: np.ndarray, sources: Sequence[Source], shape: tuple[int, int]
) -> sparse.csr_array:
    """Count pairs in a full table if that is small for the log, and else by sorting their keys."""
    height, width = shape
    pairs = len(rows) * sum(len(shifts) for _, shifts in sources)
    if len(rows) >= TABLE_EVENTS and height * width <= min(TABLE_CELLS, 4 * pairs):
        table, low_bytes = np.zeros(height * width, np.int64), np.zeros(height * width, np.uint8)
        for codes, shifts in sources:
            _add_pairs(rows, codes, offsets, shifts.start, shifts.stop, width, table, low_bytes)
        table += low_bytes
        cells = np.flatnonzero(table != 0)
        return _table_of(cells, table[cells], shape)
    total = sparse.csr_array(shape, dtype=np.int64)
    for codes, shifts in sources:
        for shift in shifts:
            for keys in _pair_keys(rows, codes, offsets, shift, width):
                total += count_keys(keys, shape)
    return total


def _pair_keys(
    rows: np.ndarray, codes: np.ndarray, offsets: np.ndarray, shift: int, width: int
) -> Iterator[np.ndarray]:
    """Yield keys for the pairs (rows[t], codes[t + shift]) that lie within one episode."""
    distance = abs(shift)
    rows, codes = (rows, codes[distance:]) if shift >= 0 else (rows[distance:], codes)
    same_episode = np.ones(min(len(rows), len(codes)), bool)
    for step in range(1, distance + 1):
        crossing = offsets - step
        same_episode[crossing[(crossing >= 0) & (crossing < len(same_episode))]] = False
    for span in spans(len(same_episode), KEYS_AT_ONCE):
        keys = rows[span].astype(np.int64) * width + codes[span]
        yield keys[same_episode[span]]


@later_kernel
def _add_pairs(
    rows: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    low: int,
    high: int,
    width: int,
    table: np.ndarray,
    low_bytes: np.ndarray,
) -> None:
    """Count pairs in `low_bytes`, which fits in the cache, and carry each overflow to `table`."""
    for episode in range(len(offsets) - 1):
        for shift in range(low, high):
            first = offsets[episode] + max(-shift, 0)
            last = offsets[episode + 1] - max(shift, 0)
            own, others = rows[first:], codes[first + shift :]
            for at in range(last - first):
                cell = np.uint64(np.int64(own[at]) * width + others[at])
                low_bytes[cell] += 1
                if low_bytes[cell] == 0:
                    table[cell] += 256


def _table_of(cells: np.ndarray, counts: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Build a table from the sorted keys of its cells."""
    height, width = shape
    starts = np.searchsorted(cells, np.arange(height + 1) * width).astype(np.int32)
    return sparse.csr_array((counts, (cells % width).astype(np.int32), starts), shape)
