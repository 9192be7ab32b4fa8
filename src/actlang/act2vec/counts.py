"""Counts of (action, context) pairs: all that `fit` needs to know of a log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from actlang.archive import Arrays, open_archive, under, within, write_archive
from actlang.display import frame
from actlang.errors import InputError, check_choice, check_int
from actlang.files import PathLike
from actlang.labels import Label, as_labels, merge_labels
from actlang.limits import MAX_ACTIONS, MAX_NUMBERS, MAX_PAIRS, MAX_SEQUENCE, MAX_WINDOW
from actlang.names import pack_labels, unpack_labels

if TYPE_CHECKING:
    import pandas as pd

SETTINGS = ("context", "window", "given_state", "ngram", "overlap")
CONTEXTS = ("ordered", "actions", "states", "mixed", "next_state")
"""The first two are counted alike, as "actions". They differ in what `fit` makes of the counts."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Counts:
    """How often each action stood beside each context. The counts of two logs add up: `a + b`."""

    labels: tuple[Label, ...]
    context_labels: tuple[Label, ...]
    """With `given_state`, each is (state, context)."""
    tables: tuple[sparse.csr_array, ...]
    """Of shape (labels, context_labels). Counts that know the order of actions have two: of the
    action that came next, and of those that came later in the window. Others have only `pairs`."""
    frequencies: np.ndarray
    """(labels,): how often each action was taken."""
    context: str
    window: int
    given_state: bool
    ngram: int = 1
    overlap: bool = False
    logs: Mapping[str, str] = field(default_factory=dict)
    """The fingerprint of each log in these counts, and its name."""

    @property
    def settings(self) -> dict[str, Any]:
        """The options of `count` that made these counts."""
        return {name: getattr(self, name) for name in SETTINGS}

    @property
    def ordered(self) -> bool:
        """Whether the counts know on which side of an action each context stood."""
        return len(self.tables) == 2

    @property
    def symmetric(self) -> bool:
        """Whether `pairs` equals its transpose."""
        return self.context == "actions" and not self.given_state

    @property
    def cells(self) -> int:
        """How many numbers the tables hold."""
        return sum(table.nnz for table in self.tables)

    @cached_property
    def pairs(self) -> sparse.csr_array:
        """(labels, context_labels): how often each context lay in each action's window."""
        if not self.ordered:
            return self.tables[0]
        after = self.tables[0] + self.tables[1]
        return sparse.csr_array(after + after.T)

    def __add__(self, other: Counts) -> Counts:
        if not isinstance(other, Counts):
            return NotImplemented
        self._check_addable(other)
        both_ordered = self.ordered and other.ordered
        ours, theirs = (part.tables if both_ordered else (part.pairs,) for part in (self, other))
        labels, contexts = self.labels, self.context_labels
        if (labels, contexts) == (other.labels, other.context_labels):
            frequencies = self.frequencies + other.frequencies
        else:
            labels, (_, rows) = merge_labels([labels, other.labels])
            if len(labels) > MAX_ACTIONS:
                raise InputError(f"Counts may have at most {MAX_ACTIONS:,} distinct actions.")
            contexts, (_, columns) = merge_labels([contexts, other.context_labels])
            shape = len(labels), len(contexts)
            ours = tuple(_enlarged(table, shape) for table in ours)
            theirs = tuple(_moved(table, rows, columns, shape) for table in theirs)
            frequencies = np.pad(self.frequencies, (0, len(labels) - len(self.labels)))
            frequencies[rows] += other.frequencies
        return replace(
            self,
            labels=labels,
            context_labels=contexts,
            tables=tuple(a + b for a, b in zip(ours, theirs, strict=True)),
            frequencies=frequencies,
            logs={**self.logs, **other.logs},
        )

    def require_settings(self, settings: Mapping[str, Any]) -> None:
        """Refuse settings other than those with which these counts were made."""
        for name, value in settings.items():
            if (name, value) == ("context", "ordered") and self.symmetric:
                if not self.ordered:
                    raise InputError(
                        "These counts are in part from an earlier actlang, which did not keep the "
                        "order of actions. Count the logs again, or use context='actions'."
                    )
            elif getattr(self, name) != value:
                raise InputError(
                    f"Counts with {name}={getattr(self, name)!r} and {name}={value!r} do not go "
                    "together. Counts that are already made keep their settings."
                )

    def state_of_context(self) -> np.ndarray | None:
        """With `given_state`, return a code for the state on which each context is conditioned."""
        if not self.given_state:
            return None
        states = [label[0] for label in self.context_labels if isinstance(label, tuple)]
        _, (codes,) = merge_labels([states])
        return codes

    def pmi(self) -> np.ndarray:
        """Return PMI(a, c), or PMI(a, c | s) with `given_state`, in nats, in the shape of `pairs`.

        A pair that never occurred has -inf. One that could not have, because the action was never
        taken in that state, has NaN.
        """
        if len(self.labels) * len(self.context_labels) > MAX_NUMBERS // 4:
            raise InputError(f"A PMI table may have at most {MAX_NUMBERS // 4:,} cells.")
        states = self.state_of_context()
        if states is None:
            chance = np.outer(self.pairs.sum(axis=1), self.pairs.sum(axis=0) / self.pairs.sum())
        else:
            chance = expected_given_state(self.pairs, states).toarray()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.pairs.toarray() / chance)

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame with a row for each (action, context) pair that occurred."""
        cells = self.pairs.tocoo()
        actions = [self.labels[row] for row in cells.row.tolist()]
        contexts = [self.context_labels[column] for column in cells.col.tolist()]
        return frame({"action": actions, "context": contexts, "count": cells.data})

    def save(self, path: PathLike) -> None:
        """Write a file that `Counts.load` opens."""
        header = {**pack_labels(self.labels), **self.settings, "logs": dict(self.logs)}
        if self.context_labels != self.labels:
            header["context_labels"] = self.context_labels
        arrays = {**_pack_table(self.tables[0]), "frequencies": self.frequencies}
        if self.ordered:
            arrays |= under("later", _pack_table(self.tables[1]))
        write_archive(path, "counts", header, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Counts:
        """Open a file that `save` or `actlang count` wrote. Nothing in it is taken on trust."""
        with open_archive(path, "counts") as (header, arrays):
            check_settings(header["window"], header["context"], header["ngram"])
            for values in arrays.values():
                if values.dtype.kind != "i" or values.ndim != 1 or values.min(initial=0) < 0:
                    raise ValueError("an array is not of counts")
                if values.sum(dtype=float) > MAX_PAIRS:
                    raise ValueError("its counts are too large")
            labels = unpack_labels(header)
            contexts = as_labels(header.get("context_labels", labels))
            parts = filter(None, [arrays, within("later", arrays)])
            counts = cls(
                labels=labels,
                context_labels=contexts,
                tables=tuple(_unpack_table(part, (len(labels), len(contexts))) for part in parts),
                frequencies=arrays["frequencies"].astype(np.int64).reshape(len(labels)),
                logs={key: str(name) for key, name in header.get("logs", {}).items()},
                **{name: header[name] for name in SETTINGS},
            )
            counts._check_loaded()
            return counts

    def _check_loaded(self) -> None:
        for labels in (self.labels, self.context_labels):
            if len(set(labels)) < len(labels):
                raise ValueError("a label repeats")
        if self.ordered and not self.symmetric:
            raise ValueError("its tables do not match its settings")
        if self.symmetric and self.labels != self.context_labels:
            raise ValueError("its contexts are not its actions")
        if self.symmetric and not self.ordered and (self.pairs != self.pairs.T).nnz:
            raise ValueError("its pairs are not symmetric")
        has_state = (type(label) is tuple and len(label) == 2 for label in self.context_labels)
        if self.given_state and not all(has_state):
            raise ValueError("its contexts have no states")

    def _check_addable(self, other: Counts) -> None:
        self.require_settings(other.settings)
        for fingerprint, name in other.logs.items():
            if fingerprint in self.logs:
                earlier = self.logs[fingerprint]
                alias = "" if earlier == name else f", as {earlier}"
                raise InputError(
                    f"The counts already hold {name}{alias}. Adding it would count it twice."
                )
        if sum(table.data.sum(dtype=float) for table in self.tables + other.tables) > MAX_PAIRS:
            raise InputError(f"Counts may hold at most {MAX_PAIRS:,} pairs.")
        if self.cells + other.cells > MAX_NUMBERS:
            raise InputError(
                f"Counts may hold at most {MAX_NUMBERS:,} distinct pairs. Raise min_count, or "
                "lower window."
            )

    def __repr__(self) -> str:
        actions, contexts = self.pairs.shape
        return f"Counts({actions:,} actions, {contexts:,} contexts, {self.pairs.sum():,} pairs)"


def check_settings(window: object, context: object, ngram: object) -> None:
    """Refuse settings with which nothing can be counted."""
    check_int("window", window, 1, MAX_WINDOW)
    check_choice("context", context, CONTEXTS)
    check_int("ngram", ngram, 1, MAX_SEQUENCE)


def add_up(parts: Iterable[Counts | None]) -> Counts | None:
    """Add counts in order, those of like size first, so that a large sum is seldom copied."""
    sums: list[Counts] = []
    for part in filter(None, parts):
        while sums and sums[-1].cells <= 2 * part.cells:
            part = sums.pop() + part
        sums.append(part)
    while len(sums) > 1:
        last = sums.pop()
        sums[-1] += last
    return sums[0] if sums else None


def expected_given_state(pairs: sparse.csr_array, states: np.ndarray) -> sparse.csr_array:
    """Return n(s, a) n(s, c) / n(s), the pairs expected if a and c were independent in state s."""
    columns = np.arange(len(states))
    taken = pairs @ sparse.csr_array((np.ones(len(states)), (columns, states)))
    cells = np.bincount(taken.indices, minlength=taken.shape[1]) @ np.bincount(states)
    if cells > MAX_NUMBERS // 8:
        raise InputError(
            f"Conditioning on the state needs {cells:,} cells; the limit is {MAX_NUMBERS // 8:,}."
        )
    shares = pairs.sum(axis=0) / np.maximum(taken.sum(axis=0), 1)[states]
    return taken @ sparse.csr_array((shares, (states, columns)))


def _enlarged(table: sparse.csr_array, shape: tuple[int, int]) -> sparse.csr_array:
    """Add empty rows and columns at the end of a table."""
    starts = np.pad(table.indptr, (0, shape[0] - table.shape[0]), mode="edge")
    return sparse.csr_array((table.data, table.indices, starts), shape)


def _moved(
    table: sparse.csr_array, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Put each row and column of a table in its place in a larger one.

    Each change of format leaves the cells in order, in far less time than a sort.
    """
    cells = table.data, columns[table.indices], table.indptr
    by_column = sparse.csr_array(cells, (table.shape[0], shape[1])).tocsc()
    cells = by_column.data, rows[by_column.indices], by_column.indptr
    return sparse.csc_array(cells, shape).tocsr()


def _pack_table(table: sparse.csr_array) -> Arrays:
    return {"counts": table.data, "columns": table.indices, "starts": table.indptr}


def _unpack_table(arrays: Arrays, shape: tuple[int, int]) -> sparse.csr_array:
    cells = arrays["counts"].astype(np.int64), arrays["columns"], arrays["starts"]
    table = sparse.csr_array(cells, shape)
    if (np.diff(table.indptr) < 0).any():  # SciPy does not check this of an empty table.
        raise ValueError("its rows are out of order")
    table.check_format()
    table.sum_duplicates()
    table.eliminate_zeros()
    return table
