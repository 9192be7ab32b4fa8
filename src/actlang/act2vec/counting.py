"""One pass over a corpus that counts each action's contexts."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import Counts
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import compress
from actlang.errors import InputError, check_choice, check_int
from actlang.jit import kernel
from actlang.labels import Label
from actlang.limits import MAX_WINDOW
from actlang.progress import progress_bar
from actlang.threads import spans

CONTEXTS = ("actions", "states", "mixed", "next_state")
TABLE_CELLS = 2**24
KEYS_AT_ONCE = 2**24

Source = tuple[np.ndarray, range]
"""A code for each event, and how far from an action the events lie that are its contexts."""


def count(
    corpus: Corpus,
    *,
    window: int = 2,
    context: str = "actions",
    given_state: bool = False,
    progress: bool = True,
) -> Counts:
    """Count (action, context) pairs. Contexts never reach across episodes.

    Args:
        window: How many steps before and after an action its contexts lie.
        context: The neighbouring "actions", the neighbouring "states", both ("mixed"), or only
            the "next_state".
        given_state: Count within each state, for conditional PMI such as PMI(a, s' | s).

    >>> count(Corpus.from_episodes([["a", "b", "a"]]), window=1).pairs.toarray().tolist()
    [[0, 2], [2, 0]]
    """
    check_int("window", window, 1, MAX_WINDOW)
    check_choice("context", context, CONTEXTS)
    frequencies = corpus.frequencies()
    if (given_state or context != "actions") and (corpus.states is None or corpus.states.ndim > 1):
        raise InputError(
            "State contexts need a discrete state for each event. Name its column with state= "
            "(--state)."
        )
    labels, sources = _sources(corpus, context, window)
    if context == "actions" and not given_state:
        forward = _tally(
            corpus, corpus.actions, len(corpus.labels), sources[1:], len(labels), progress
        )
        pairs = sparse.csr_array(forward + forward.T)
    elif given_state:
        pairs, labels = _tally_given_state(corpus, sources, labels, progress)
    else:
        pairs = _tally(corpus, corpus.actions, len(corpus.labels), sources, len(labels), progress)
    return Counts(
        labels=corpus.labels, context_labels=labels, pairs=pairs, frequencies=frequencies,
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
    corpus: Corpus, sources: Sequence[Source], labels: tuple[Label, ...], progress: bool
) -> tuple[sparse.csr_array, tuple[Label, ...]]:
    """Tally (state, action) against context, then move the state from the row to the column."""
    assert corpus.states is not None
    both, rows = compress(corpus.states.astype(np.int64) * len(corpus.labels) + corpus.actions)
    cells = _tally(corpus, rows.astype(np.int32), len(both), sources, len(labels), progress).tocoo()
    states, actions = np.divmod(both[cells.row], len(corpus.labels))
    keys, columns = compress(states * len(labels) + cells.col)
    pairs = sparse.csr_array((cells.data, (actions, columns)), (len(corpus.labels), len(keys)))
    named = (divmod(key, len(labels)) for key in keys.tolist())
    return pairs, tuple((corpus.state_labels[state], labels[code]) for state, code in named)


def _tally(
    corpus: Corpus, rows: np.ndarray, height: int, sources: Sequence[Source], width: int, show: bool
) -> sparse.csr_array:
    """Add up pairs in a table if that is small for the log, else by sorting their keys."""
    pairs = corpus.events * sum(len(shifts) for _, shifts in sources)
    in_table = height * width <= min(TABLE_CELLS, 4 * pairs)
    table = np.zeros(height * width if in_table else 0, np.int64)
    total = sparse.csr_array((height, width), dtype=np.int64)
    with progress_bar("Counting", pairs, show) as advance:
        for codes, shifts in sources:
            for span in spans(corpus.events, KEYS_AT_ONCE // len(shifts)):
                most = (span.stop - span.start) * len(shifts)
                keys = np.empty(0 if in_table else most, np.int64)
                episode = np.searchsorted(corpus.offsets, span.start, side="right") - 1
                found = _visit(
                    rows, codes, corpus.offsets[episode:], span.start, span.stop,
                    shifts.start, shifts.stop, width, table, keys,
                )  # fmt: skip
                if found:
                    total += _count_keys(keys[:found], height, width)
                advance(most)
    return sparse.csr_array(table.reshape(height, width)) if in_table else total


@kernel
def _visit(
    rows: np.ndarray, codes: np.ndarray, offsets: np.ndarray, start: int, stop: int,
    low: int, high: int, width: int, table: np.ndarray, keys: np.ndarray,
) -> int:  # fmt: skip
    """Count each pair in `table` or, if that is empty, list it in `keys`."""
    found, episode = 0, 0
    for event in range(start, stop):
        while event >= offsets[episode + 1]:
            episode += 1
        base = np.int64(rows[event]) * width
        first, last = max(event + low, offsets[episode]), min(event + high, offsets[episode + 1])
        for other in range(first, last):
            if len(table):
                table[base + codes[other]] += 1
            else:
                keys[found] = base + codes[other]
                found += 1
    return found


def _count_keys(keys: np.ndarray, height: int, width: int) -> sparse.csr_array:
    keys.sort()
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    cells = keys[firsts]
    pointers = np.searchsorted(cells, np.arange(height + 1) * width).astype(np.int32)
    counts = np.diff(firsts, append=len(keys))
    return sparse.csr_array((counts, (cells % width).astype(np.int32), pointers), (height, width))
