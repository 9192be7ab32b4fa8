"""Skip-gram with negative sampling, as a function of pair counts.

With scores x = w . c + offset and k negatives, the loss is the sum over actions a and contexts c of

    n(a, c) log(1 + exp(-x))  +  k E(a, c) log(1 + exp(x)),

where E is the count expected by chance: n(a) n(c) / n, or n(s, a) n(s, c) / n(s) given the state.
Its minimum is at x = PMI - log k, so the offset is -log k and the factors model the PMI itself.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import expected_given_state
from actlang.act2vec.kernels import cell_terms, negative_terms
from actlang.threads import Map, spans

TILE_ROWS = 256


class Objective:
    """The weights of the loss, seen from the rows. `flipped` sees them from the columns."""

    def __init__(
        self,
        positive: sparse.csr_array,
        negatives: int,
        *,
        symmetric: bool = False,
        chance: sparse.csr_array | None = None,
    ) -> None:
        self.positive, self.negatives, self.symmetric = _compact(positive), negatives, symmetric
        self.chance = None if chance is None else _compact(chance)
        """E, where it is not an outer product."""
        self.offset = np.float32(-np.log(negatives))
        self.shape: tuple[int, int] = positive.shape
        self.row_totals = np.asarray(positive.sum(axis=1), float)
        columns = self.row_totals if symmetric else np.asarray(positive.sum(axis=0), float)
        self.total = float(self.row_totals.sum())
        self.column_shares = columns / max(self.total, 1)

    @classmethod
    def of(
        cls, pairs: sparse.csr_array, negatives: int, symmetric: bool, states: np.ndarray | None
    ) -> Objective:
        """Build the objective of counts. `states` gives each column's state, if conditioned."""
        chance = None if states is None else expected_given_state(pairs, states)
        return cls(pairs, negatives, symmetric=symmetric, chance=chance)

    @cached_property
    def _transposed(self) -> Objective:
        chance = None if self.chance is None else self.chance.T.tocsr()
        return Objective(self.positive.T.tocsr(), self.negatives, chance=chance)

    @property
    def flipped(self) -> Objective:
        """The same loss with actions and contexts swapped."""
        return self if self.symmetric else self._transposed

    @cached_property
    def tiles(self) -> list[np.ndarray]:
        """The rows that have pairs, in groups of similar frequency."""
        rows = np.argsort(-self.row_totals, kind="stable")[: np.count_nonzero(self.row_totals)]
        return [rows[span] for span in spans(len(rows), TILE_ROWS)]

    def chance_table(self) -> np.ndarray:
        """Return the count expected by chance, E, for the whole table."""
        if self.chance is not None:
            return self.chance.toarray()
        return np.outer(self.row_totals.astype(np.float32), self.column_shares.astype(np.float32))

    def chance_of_cells(self) -> np.ndarray:
        """Return E at each stored cell of `positive`."""
        sizes, columns = np.diff(self.positive.indptr), self.positive.indices
        if self.chance is not None:
            return self.chance[np.repeat(np.arange(self.shape[0]), sizes), columns]
        chance = np.repeat(self.row_totals.astype(np.float32), sizes)
        chance *= self.column_shares.astype(np.float32)[columns]
        return chance

    def draw_negatives(self, size: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw a stratified sample of columns by frequency, or take all if they are few enough.

        Also returns the share of all contexts that each of those columns stands for.
        """
        columns, cumulative = self._by_frequency
        if size >= len(columns):
            return columns, self.column_shares[columns].astype(np.float32)
        points = (np.arange(size) + np.random.default_rng(seed).random(size)) / size
        drawn = np.searchsorted(cumulative[:-1], points)
        ends = np.flatnonzero(np.concatenate([drawn[1:] != drawn[:-1], [True]]))
        times = ends + 1
        times[1:] -= ends[:-1] + 1
        return columns[drawn[ends]], (times / size).astype(np.float32)

    @cached_property
    def _by_frequency(self) -> tuple[np.ndarray, np.ndarray]:
        shares = self.column_shares
        columns = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return columns, np.cumsum(shares[columns])

    def tile_terms(
        self,
        rows: np.ndarray,
        own: np.ndarray,
        other: np.ndarray,
        size: int,
        seed: int,
        offset: np.float32 | None = None,
    ) -> tuple[float, np.ndarray]:
        """Return the loss and gradient of `rows`, whose vectors are `own`, by `size` negatives."""
        offset = self.offset if offset is None else offset

        def cells(table: sparse.csr_array, target: int) -> float:
            arrays = (table.indptr, table.indices, table.data)
            return cell_terms(*arrays, np.float32(target), rows, own, other, offset, gradient)

        if self.chance is None:
            columns, shares = self.draw_negatives(size, seed)
            partners = other[columns]
            slopes = own @ partners.T
            weights = (self.negatives * self.row_totals[rows]).astype(np.float32)
            loss = negative_terms(slopes, offset, weights, shares)
            gradient = slopes @ partners
        else:
            gradient = np.zeros_like(own)
            loss = self.negatives * cells(self.chance, 0)
            gradient *= self.negatives
        return loss + cells(self.positive, 1), gradient

    def loss(
        self, actions: np.ndarray, contexts: np.ndarray, offset: float, run: Map, size: int
    ) -> float:
        """Return the mean loss of a pair, which is exact if `size` covers all the columns."""

        def tile(rows: np.ndarray, seed: int) -> float:
            return self.tile_terms(rows, actions[rows], contexts, size, seed, np.float32(offset))[0]

        return sum(run(tile, self.tiles, range(len(self.tiles)))) / self.total


def _compact(table: sparse.csr_array) -> sparse.csr_array:
    """Convert a table to one set of types, so that each kernel is compiled once."""
    arrays = (
        table.data.astype(np.float32),
        table.indices.astype(np.int32, copy=False),
        table.indptr.astype(np.int32 if table.nnz < 2**31 else np.int64, copy=False),
    )
    return sparse.csr_array(arrays, shape=table.shape)
