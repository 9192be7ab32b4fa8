"""What stands just before or just after each action, and how alike two actions are in that."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from actlang.act2vec.tally import count_keys
from actlang.analysis.order import steps_back

LEAST_SHARE = 0.01
"""A shared neighbour is listed if it stands beside this share of each action's events."""
CLEAR_ERRORS = 2
"""An excess counts if it is over so many standard errors."""
LEAST_SIGNAL = 1 / 3
"""However noisy a profile is, this share of its squared length is taken to be real."""
CELLS_AT_ONCE = 2**22


class Side(NamedTuple):
    """What pairs of actions share on one side."""

    codes: np.ndarray
    """(pairs, n): the shared neighbours, padded with -1. The last code is the episode's edge."""
    shares: np.ndarray
    """(pairs, n, 2): the share of each action's events that have the neighbour."""
    likeness: np.ndarray
    """(pairs,): from 0 to 1."""


def pair_counts(actions: np.ndarray, others: np.ndarray, asked: np.ndarray) -> sparse.csr_array:
    """Count (action, other) over the events whose action is marked in the boolean array `asked`."""
    kept, size = asked[actions], len(asked)
    return count_keys(actions[kept] * np.int64(size) + others[kept], (size, size))


class Profiles:
    """For each action that is `asked` for, how much more than usual each action comes before it.

    Reversing the actions and the lengths gives the profiles of what comes after.
    """

    def __init__(
        self, actions: np.ndarray, lengths: np.ndarray, asked: np.ndarray, seen: np.ndarray
    ) -> None:
        before = steps_back(actions, lengths, 1, len(seen))
        self._counts, self._seen = pair_counts(actions, before, asked), seen
        cells = self._counts.tocoo(copy=False)
        events, usual = seen[cells.row], (np.bincount(before) / len(before))[cells.col]
        shares = cells.data / events
        # An action that stands beside everything says nothing, so only a clear excess counts.
        clear = shares - usual > CLEAR_ERRORS * np.sqrt(usual * (1 - usual) / events)
        clear &= cells.row != cells.col  # Repeats would make two that alternate look alike.
        rows, columns, excess = cells.row[clear], cells.col[clear], (shares - usual)[clear]
        self._excess = sparse.csr_array((excess, (rows, columns)), cells.shape)
        # Sampling noise lengthens the row of a rare action, and would make it like no other.
        squares = np.bincount(rows, excess**2, len(asked))
        noise = np.bincount(rows, (shares * (1 - shares) / events)[clear], len(asked))
        self._squares = np.maximum(squares - noise, LEAST_SIGNAL * squares)

    def shared(self, a: np.ndarray, b: np.ndarray, n: int) -> Side:
        """Compare the profiles of the pairs (a[i], b[i]), and list `n` neighbours that they share.

        Likeness is twice the profiles' product over the sum of their squares. Unlike a cosine, it
        is low where one action has the shared neighbours far more often than the other.
        """
        codes, shares = np.full((len(a), n), -1), np.zeros((len(a), n, 2))
        products = np.zeros(len(a))
        for part in self._batches(a, b):
            cells = self._excess[a[part]].multiply(self._excess[b[part]]).tocoo()
            if not cells.nnz:
                continue
            products[part] = cells.sum(axis=1)
            order = np.lexsort([-cells.data, cells.row])
            pair, code = cells.row[order] + part.start, cells.col[order]
            both = np.column_stack(
                [self._counts[rows, code] / self._seen[rows] for rows in (a[pair], b[pair])]
            )
            telling = both.min(axis=1) >= LEAST_SHARE
            pair, code, both = pair[telling], code[telling], both[telling]
            place = np.arange(len(pair)) - np.searchsorted(pair, pair)
            cell = pair[place < n], place[place < n]
            codes[cell], shares[cell] = code[place < n], both[place < n]
        squares = np.maximum(self._squares[a] + self._squares[b], np.finfo(float).tiny)
        return Side(codes, shares, np.minimum(2 * products / squares, 1))

    def _batches(self, a: np.ndarray, b: np.ndarray) -> list[slice]:
        """Cut the pairs into runs whose rows hold a bounded number of cells."""
        sizes = np.diff(self._excess.indptr)
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes[a] + sizes[b]) // CELLS_AT_ONCE)) + 1
        return [slice(*ends) for ends in itertools.pairwise([0, *cuts.tolist(), len(a)])]
