"""Counts of (action, context) pairs: all that the objective needs to know of a corpus."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from actlang.errors import InputError
from actlang.labels import Label, merge_labels
from actlang.limits import MAX_NUMBERS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counts:
    """Pair counts. The counts of two sets of episodes add up to those of both: `a + b`."""

    labels: tuple[Label, ...]
    context_labels: tuple[Label, ...]
    """With `given_state`, each is (state, context)."""
    pairs: sparse.csr_array
    """(labels, context_labels), int64."""
    frequencies: np.ndarray
    """(labels,): how often each action was taken."""
    context: str
    window: int
    given_state: bool

    @property
    def symmetric(self) -> bool:
        """Whether `pairs` equals its transpose."""
        return self.context == "actions" and not self.given_state

    def __add__(self, other: Counts) -> Counts:
        for name in ("context", "window", "given_state"):
            if getattr(self, name) != getattr(other, name):
                raise InputError(
                    f"Counts with {name}={getattr(self, name)!r} and "
                    f"{name}={getattr(other, name)!r} cannot be added."
                )
        labels, rows = merge_labels([self.labels, other.labels])
        contexts, columns = merge_labels([self.context_labels, other.context_labels])
        pairs = sparse.csr_array((len(labels), len(contexts)), dtype=np.int64)
        frequencies = np.zeros(len(labels), np.int64)
        for part, row, column in zip((self, other), rows, columns, strict=True):
            cells = part.pairs.tocoo()
            pairs += sparse.csr_array(
                (cells.data, (row[cells.row], column[cells.col])), shape=pairs.shape
            )
            frequencies[row] += part.frequencies
        return Counts(
            labels=labels, context_labels=contexts, pairs=pairs, frequencies=frequencies,
            context=self.context, window=self.window, given_state=self.given_state,
        )  # fmt: skip

    def state_of_context(self) -> np.ndarray | None:
        """(context_labels,): a code for the state on which each context is conditioned."""
        if not self.given_state:
            return None
        codes: dict[Label, int] = {}
        return np.array(
            [codes.setdefault(label[0], len(codes)) for label in self.context_labels],  # type: ignore[index]
            np.int32,
        )

    def pmi(self) -> np.ndarray:
        """(labels, context_labels): PMI(a, c), or PMI(a, c | s) with `given_state`, in nats.

        A pair that never occurred has -inf; one that could not have (the action was never taken
        in that state) has NaN.
        """
        if self.pairs.shape[0] * self.pairs.shape[1] > MAX_NUMBERS // 4:
            raise InputError(f"A PMI table may have at most {MAX_NUMBERS // 4:,} cells.")
        states = self.state_of_context()
        if states is None:
            chance = np.outer(self.pairs.sum(axis=1), self.pairs.sum(axis=0) / self.pairs.sum())
        else:
            chance = expected_given_state(self.pairs, states).toarray()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.pairs.toarray() / chance)

    def __repr__(self) -> str:
        actions, contexts = self.pairs.shape
        return f"Counts({actions:,} actions, {contexts:,} contexts, {self.pairs.sum():,} pairs)"


def expected_given_state(pairs: sparse.csr_array, states: np.ndarray) -> sparse.csr_array:
    """n(s, a) n(s, c) / n(s): the pairs expected if actions and contexts were independent in s."""
    columns = np.arange(len(states))
    taken = pairs @ sparse.csr_array((np.ones(len(states)), (columns, states)))
    cells = np.bincount(taken.indices, minlength=taken.shape[1]) @ np.bincount(states)
    if cells > MAX_NUMBERS // 8:
        raise InputError(
            f"Conditioning on the state needs {cells:,} cells; the limit is {MAX_NUMBERS // 8:,}."
        )
    shares = pairs.sum(axis=0) / np.maximum(taken.sum(axis=0), 1)[states]
    return taken @ sparse.csr_array((shares, (states, columns)))
