"""One pass over a corpus in memory that counts each action's contexts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import Counts
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import compress
from actlang.errors import InputError
from actlang.jit import kernel
from actlang.labels import Label
from actlang.threads import spans

CONTEXTS = ("actions", "states", "mixed", "next_state")
TABLE_CELLS = 2**24
KEYS_AT_ONCE = 2**24

Source = tuple[np.ndarray, range]
"""A code for each event, and how far from an action the events lie that are its contexts."""


def tally(corpus: Corpus, window: int, context: str, given_state: bool) -> Counts:
    """As `count`, but where the counts will be symmetric, only the contexts that come later."""
    if (given_state or context != "actions") and (corpus.states is None or corpus.states.ndim > 1):
        raise InputError(
            "State contexts need a discrete state for each event. Name its column with state= "
            "(--state)."
        )
    labels, sources = _sources(corpus, context, window)
    if given_state:
        pairs, labels = _tally_given_state(corpus, sources, labels)
    else:
        sources = sources[context == "actions" :]
        pairs = _tally(corpus, corpus.actions, len(corpus.labels), sources, len(labels))
    return Counts(
        labels=corpus.labels, context_labels=labels, pairs=pairs, frequencies=corpus.frequencies(),
        context=context, window=window, given_state=given_state,
    )  # fmt: skip


def _sources(corpus: Corpus, context: str, window: int) -> tuple[tuple[Label, ...], list[Source]]:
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
    cells = _tally(corpus, rows.astype(np.int32), len(both), sources, len(labels)).tocoo()
    states, actions = np.divmod(both[cells.row], len(corpus.labels))
    keys, columns = compress(states * len(labels) + cells.col)
    pairs = sparse.csr_array((cells.data, (actions, columns)), (len(corpus.labels), len(keys)))
    named = (divmod(key, len(labels)) for key in keys.tolist())
    return pairs, tuple((corpus.state_labels[state], labels[code]) for state, code in named)


def _tally(
    corpus: Corpus, rows: np.ndarray, height: int, sources: Sequence[Source], width: int
) -> sparse.csr_array:
    """Add up pairs in a table if that is small for the log, else by sorting their keys."""
    pairs = corpus.events * sum(len(shifts) for _, shifts in sources)
    in_table = height * width <= min(TABLE_CELLS, 4 * pairs)
    table = np.zeros(height * width if in_table else 0, np.int64)
    units = np.zeros(len(table), np.uint8)
    total = sparse.csr_array((height, width), dtype=np.int64)
    for codes, shifts in sources:
        for span in spans(corpus.events, KEYS_AT_ONCE // len(shifts)):
            keys = np.empty(0 if in_table else (span.stop - span.start) * len(shifts), np.int64)
            episode = np.searchsorted(corpus.offsets, span.start, side="right") - 1
            found = _visit(
                rows, codes, corpus.offsets[episode:], span.start, span.stop,
                shifts.start, shifts.stop, width, table, units, keys,
            )  # fmt: skip
            if found:
                total += _count_keys(keys[:found], height, width)
    if not in_table:
        return total
    table += units
    cells = np.flatnonzero(table)
    return _from_cells(cells, table[cells], height, width)


@kernel
def _visit(
    rows: np.ndarray, codes: np.ndarray, offsets: np.ndarray, start: int, stop: int,
    low: int, high: int, width: int, table: np.ndarray, units: np.ndarray, keys: np.ndarray,
) -> int:  # fmt: skip
    """Count each pair or, if `table` is empty, list it in `keys`.

    Pairs are counted in the bytes `units`, which stay in the cache, and carried over to `table`.
    """
    found, episode = 0, 0
    while episode + 1 < len(offsets) and offsets[episode] < stop:
        for shift in range(low, high):
            first = max(start, offsets[episode] + max(-shift, 0))
            last = max(min(stop, offsets[episode + 1] - max(shift, 0)), first)
            own, others = rows[first:last], codes[first + shift : last + shift]
            if len(table):
                for at in range(len(own)):
                    cell = np.uint64(np.int64(own[at]) * width + others[at])
                    units[cell] += 1
                    if units[cell] == 0:
                        table[cell] += 256
            else:
                for at in range(len(own)):
                    keys[found + at] = np.int64(own[at]) * width + others[at]
                found += len(own)
        episode += 1
    return found


def _count_keys(keys: np.ndarray, height: int, width: int) -> sparse.csr_array:
    keys.sort()
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return _from_cells(keys[firsts], np.diff(firsts, append=len(keys)), height, width)


def _from_cells(cells: np.ndarray, counts: np.ndarray, height: int, width: int) -> sparse.csr_array:
    pointers = np.searchsorted(cells, np.arange(height + 1) * width).astype(np.int32)
    return sparse.csr_array((counts, (cells % width).astype(np.int32), pointers), (height, width))
