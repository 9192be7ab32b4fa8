"""The Embedding: labelled vectors that stand apart from whatever trained them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from actlang.display import Rows, frame, html_table
from actlang.embedding import geometry
from actlang.embedding.factors import Factors
from actlang.embedding.search import Neighbours, unit
from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.files import PathLike
from actlang.labels import Label, LabelIndex, as_labels, label_text, several
from actlang.limits import MAX_DIM, MAX_NUMBERS
from actlang.names import Names, with_names

if TYPE_CHECKING:
    import pandas as pd


class Embedding:
    """Row i of `vectors` belongs to `labels[i]`. A label is never taken as a row number.

    >>> moves = Embedding(["up", "north", "down"], [[0, 1], [0, 2], [0, -1]])
    >>> moves.similar("up", n=2)
    [('north', 1.0), ('down', -1.0)]
    """

    def __init__(
        self,
        labels: Iterable[Any],
        vectors: ArrayLike,
        *,
        frequencies: ArrayLike | None = None,
        factors: Factors | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._labels = as_labels(labels)
        self._vectors = _frozen(vectors, np.float32)
        self._frequencies = None if frequencies is None else _frozen(frequencies, np.int64)
        self._factors, self._settings = factors, dict(settings or {})
        self._searches: dict[str, Neighbours] = {}
        shape, size = self._vectors.shape, len(self._labels)
        if len(shape) != 2 or shape[0] != size or 0 in shape:
            raise InputError(f"{size} labels need vectors of shape ({size}, dim), not {shape}.")
        if not np.isfinite(self._vectors).all():
            raise InputError("The vectors hold a value that is not a finite number.")
        if len(set(self._labels)) < size:
            raise InputError(f"The label {Counter(self._labels).most_common(1)[0][0]!r} repeats.")
        if self._frequencies is not None and self._frequencies.shape != (size,):
            raise InputError(f"{size} labels need {size} frequencies.")
        if factors is not None and len(factors.actions) != size:
            raise InputError(f"{size} labels need {size} rows in the factors.")

    @classmethod
    def one_hot(cls, labels: Iterable[Any]) -> Embedding:
        """A control in which no two actions are alike."""
        listed = list(several(labels))
        check_int("The number of one-hot labels", len(listed), 1, int(MAX_NUMBERS**0.5))
        return cls(listed, np.eye(len(listed), dtype=np.float32), settings={"method": "one_hot"})

    @classmethod
    def random(cls, labels: Iterable[Any], dim: int = 32, *, seed: int = 0) -> Embedding:
        """The paper's random control: uniform in [0, 1]^dim."""
        listed = list(several(labels))
        check_int("dim", dim, 1, min(MAX_DIM, MAX_NUMBERS // max(len(listed), 1)))
        vectors = np.random.default_rng(check_seed(seed)).random((len(listed), dim), np.float32)
        return cls(listed, vectors, settings={"method": "random", "seed": seed})

    @property
    def labels(self) -> tuple[Label, ...]:
        """Text, whole numbers, or tuples of those for sequences of actions."""
        return self._labels

    @property
    def vectors(self) -> np.ndarray:
        """(labels, dim), float32, read-only."""
        return self._vectors

    @property
    def dim(self) -> int:
        """Numbers in a vector."""
        return self._vectors.shape[1]

    @property
    def frequencies(self) -> np.ndarray | None:
        """(labels,): how often each was seen in training."""
        return self._frequencies

    @property
    def factors(self) -> Factors | None:
        """The skip-gram model, if `fit` made this embedding."""
        return self._factors

    @property
    def settings(self) -> Mapping[str, Any]:
        """How the vectors were made."""
        return MappingProxyType(self._settings)

    @cached_property
    def index(self) -> LabelIndex:
        """Finds rows by label."""
        return LabelIndex(self._labels)

    def similar(
        self, label: Any, n: int = 10, *, allowed: Iterable[Any] | None = None
    ) -> Rows[tuple[Label, float]]:
        """The `n` other actions of highest cosine, as (label, cosine).

        An action that never had a context has a zero vector. It has no neighbours, and is none.
        """
        row = self.index.row(label)
        return self._closest(self._vectors[row], n, [row], allowed)

    def analogy(
        self, a: Any, b: Any, c: Any, n: int = 5, *, allowed: Iterable[Any] | None = None
    ) -> Rows[tuple[Label, float]]:
        """`a` is to `b` as `c` is to what? The actions closest to b - a + c, of unit vectors."""
        rows = self.index.rows([a, b, c])
        return self._closest(np.array([-1, 1, 1]) @ unit(self._vectors[rows]), n, rows, allowed)

    def nearest(
        self,
        queries: ArrayLike,
        k: int = 1,
        *,
        allowed: Iterable[Any] | None = None,
        metric: str = "cosine",
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and scores, each (queries, k), for query vectors of shape (queries, dim).

        `allowed` is a set of labels, or a boolean mask of shape (labels,) or (queries, labels).
        Where it leaves fewer than `k`, the remaining rows are -1 and their scores NaN.
        Scores are cosines, or distances with `metric="euclidean"`.
        """
        if metric not in self._searches:
            self._searches[metric] = Neighbours(self._vectors, metric)
        batch = np.atleast_2d(_frozen(queries, np.float32))
        return self._searches[metric].search(batch, k, self._mask(allowed))

    def clusters(self, k: int, *, seed: int = 0) -> np.ndarray:
        """(labels,): each action's k-means cluster. For clusters by cosine, normalise first."""
        return geometry.kmeans(self._vectors, k, seed)

    def project(self, method: str = "pca", *, dim: int = 2, seed: int = 0) -> np.ndarray:
        """(labels, dim): coordinates by "pca" or "tsne"."""
        return geometry.project(self._vectors, method, dim, seed)

    def normalized(self) -> Embedding:
        """The same directions, at length one."""
        return Embedding(
            self._labels, unit(self._vectors), frequencies=self._frequencies,
            factors=self._factors, settings={**self._settings, "normalized": True},
        )  # fmt: skip

    def select(self, labels: Iterable[Any], *, missing: str = "raise") -> Embedding:
        """The given labels, in that order and spelling: `range(3)` binds "0", "1" and "2".

        `missing` says what a label that is not here gets: an error, "zero" or the "mean" vector.
        """
        check_choice("missing", missing, ("raise", "zero", "mean"))
        wanted = list(several(labels))
        find = self.index.row if missing == "raise" else self.index.find
        rows = np.fromiter(map(find, wanted), np.int64)
        absent = rows < 0

        def pick(values: np.ndarray, fill: Any = 0) -> np.ndarray:
            picked = values[rows]
            picked[absent] = fill
            return picked

        factors = self._factors
        return Embedding(
            wanted,
            pick(self._vectors, self._vectors.mean(axis=0) if missing == "mean" else 0),
            frequencies=None if self._frequencies is None else pick(self._frequencies),
            factors=None if factors is None else replace(factors, actions=pick(factors.actions)),
            settings=self._settings,
        )

    def without(self, labels: Iterable[Any]) -> Embedding:
        """The embedding with these labels retired. No other vector changes."""
        kept = np.delete(np.arange(len(self)), self.index.rows(labels))
        return self.select(self._labels[row] for row in kept)

    def with_names(self, names: Names) -> Embedding:
        """Give the actions titles, from a mapping of id to title or a CSV file of the two."""
        return Embedding(
            with_names(self._labels, names),
            self._vectors,
            frequencies=self._frequencies,
            factors=self._factors,
            settings=self._settings,
        )

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame with a row for each action, and its vector in v0, v1, ..."""
        seen = {} if self._frequencies is None else {"frequency": self._frequencies}
        numbers = {f"v{at}": values for at, values in enumerate(self._vectors.T)}
        return frame({"action": self._labels, **seen, **numbers})

    def save(self, path: PathLike) -> None:
        """Write a file that `actlang.load` opens."""
        from actlang.embedding.storage import save

        save(self, path)

    def export(self, path: PathLike, format: str | None = None) -> None:
        """Write "word2vec" text, a "tensorboard" folder or "parquet"; by default, by the ending."""
        from actlang.embedding.export import export

        export(self, path, format)

    def _mask(self, allowed: Iterable[Any] | None) -> np.ndarray | None:
        if allowed is None or (isinstance(allowed, np.ndarray) and allowed.dtype == bool):
            return allowed
        listed = list(several(allowed))
        if listed and np.asarray(listed[0]).dtype == bool:
            return np.array(listed, bool)
        mask = np.zeros(len(self), bool)
        mask[self.index.rows(listed)] = True
        return mask

    @cached_property
    def _nonzero(self) -> np.ndarray:
        return np.asarray(self._vectors.any(axis=1))

    def _closest(
        self, query: np.ndarray, n: int, excluded: Any, allowed: Iterable[Any] | None
    ) -> Rows[tuple[Label, float]]:
        mask = self._nonzero & query.any()
        if (chosen := self._mask(allowed)) is not None:
            if chosen.shape != mask.shape:
                raise InputError(f"A mask must have shape {mask.shape}, not {chosen.shape}.")
            mask &= chosen
        mask[excluded] = False
        (rows,), (cosines,) = self.nearest(query, check_int("n", n, 1), allowed=mask)
        found = [(self._labels[r], float(c)) for r, c in zip(rows, cosines, strict=True) if r >= 0]
        return Rows(found, ["action", "cosine"])

    def __getitem__(self, label: Any) -> np.ndarray:
        return self._vectors[self.index.row(label)]

    def __contains__(self, label: Any) -> bool:
        return self.index.find(label) >= 0

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"Embedding({len(self):,} labels, dim={self.dim})"

    def _repr_html_(self) -> str:
        """The most frequent actions, each with its nearest."""
        seen = self._frequencies
        rows = range(len(self)) if seen is None else np.argsort(-seen, kind="stable")

        def cells(row: int) -> list[str]:
            label = self._labels[row]
            near = ", ".join(f"{label_text(b)} ({c:.2f})" for b, c in self.similar(label, 3))
            return [label_text(label), "" if seen is None else f"{seen[row]:,}", near]

        return html_table(repr(self), map(cells, rows[:10]), ("action", "seen", "nearest"))


def _frozen(values: ArrayLike, dtype: type) -> np.ndarray:
    try:
        array: np.ndarray = np.array(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected an array of numbers: {error}.") from error
    array.setflags(write=False)
    return array
