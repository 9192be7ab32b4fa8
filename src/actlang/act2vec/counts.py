"""Counts of (action, context) pairs: all that the objective needs to know of a corpus."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from actlang.errors import InputError
from actlang.files import PathLike
from actlang.labels import Label, merge_labels
from actlang.limits import MAX_ACTIONS, MAX_NUMBERS, MAX_PAIRS

SETTINGS = ("context", "window", "given_state", "ngram", "overlap")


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
    ngram: int = 1
    overlap: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The options of `count` that made these."""
        return {name: getattr(self, name) for name in SETTINGS}

    @property
    def symmetric(self) -> bool:
        """Whether `pairs` equals its transpose."""
        return self.context == "actions" and not self.given_state

    def __add__(self, other: Counts) -> Counts:
        if not isinstance(other, Counts):
            return NotImplemented
        self.require_settings(other.settings)
        if sum(part.pairs.data.sum(dtype=float) for part in (self, other)) > MAX_PAIRS:
            raise InputError(f"Counts may hold at most {MAX_PAIRS:,} pairs.")
        if self.pairs.nnz + other.pairs.nnz > MAX_NUMBERS:
            raise InputError(
                f"Counts may hold at most {MAX_NUMBERS:,} distinct pairs. Raise min_count, or "
                "lower window."
            )
        if (self.labels, self.context_labels) == (other.labels, other.context_labels):
            frequencies = self.frequencies + other.frequencies
            return replace(self, pairs=self.pairs + other.pairs, frequencies=frequencies)
        labels, rows = merge_labels([self.labels, other.labels])
        if len(labels) > MAX_ACTIONS:
            raise InputError(f"Counts may have at most {MAX_ACTIONS:,} distinct actions.")
        contexts, columns = merge_labels([self.context_labels, other.context_labels])
        pairs = sparse.csr_array((len(labels), len(contexts)), dtype=np.int64)
        frequencies = np.zeros(len(labels), np.int64)
        for part, row, column in zip((self, other), rows, columns, strict=True):
            cells = part.pairs.tocoo()
            pairs += sparse.csr_array(
                (cells.data, (row[cells.row], column[cells.col])), shape=pairs.shape
            )
            frequencies[row] += part.frequencies
        return replace(
            self, labels=labels, context_labels=contexts, pairs=pairs, frequencies=frequencies
        )

    def require_settings(self, settings: Mapping[str, Any]) -> None:
        """Refuse settings other than those with which these counts were made."""
        for name, value in settings.items():
            if getattr(self, name) != value:
                raise InputError(
                    f"Counts with {name}={getattr(self, name)!r} and {name}={value!r} do not go "
                    "together. Counts that are already made keep their settings."
                )

    def save(self, path: PathLike) -> None:
        """Write a file that `Counts.load` opens."""
        from actlang.act2vec.storage import save

        save(self, path)

    @staticmethod
    def load(path: PathLike) -> Counts:
        """Open a file that `save` or `actlang count` wrote."""
        from actlang.act2vec.storage import load

        return load(path)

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


def add_up(parts: Iterable[Counts | None]) -> Counts | None:
    """The sum, in order. Like is added to like, so that a large sum is not copied for each part."""
    sums: list[Counts] = []
    for part in filter(None, parts):
        while sums and sums[-1].pairs.nnz <= 2 * part.pairs.nnz:
            part = sums.pop() + part
        sums.append(part)
    while len(sums) > 1:
        sums[-2:] = [sums[-2] + sums[-1]]
    return sums[0] if sums else None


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
