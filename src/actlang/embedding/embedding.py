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

from actlang.archive import Arrays, open_archive, write_archive
from actlang.display import Rows, frame, html_table
from actlang.embedding import geometry
from actlang.embedding.export import VectorTable, export
from actlang.embedding.factors import Factors
from actlang.embedding.search import Neighbours, unit
from actlang.errors import InputError, check_choice, check_float, check_int, check_seed
from actlang.files import PathLike
from actlang.labels import Label, LabelIndex, Named, as_labels, label_text, several
from actlang.limits import MAX_DIM, MAX_NEGATIVES, MAX_NUMBERS, MAX_SEQUENCE, MIN_EVENTS
from actlang.names import Names, pack_labels, unpack_labels, with_names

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
        labels: Iterable[object],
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
    def one_hot(cls, labels: Iterable[object]) -> Embedding:
        """Make a control in which no two actions are alike."""
        listed = list(several(labels))
        check_int("The number of one-hot labels", len(listed), 1, int(MAX_NUMBERS**0.5))
        return cls(listed, np.eye(len(listed), dtype=np.float32), settings={"method": "one_hot"})

    @classmethod
    def random(cls, labels: Iterable[object], dim: int = 32, *, seed: int = 0) -> Embedding:
        """Make the paper's random control, whose vectors are uniform in [0, 1]^dim."""
        listed = list(several(labels))
        check_int("dim", dim, 1, min(MAX_DIM, MAX_NUMBERS // max(len(listed), 1)))
        vectors = np.random.default_rng(check_seed(seed)).random((len(listed), dim), np.float32)
        return cls(listed, vectors, settings={"method": "random", "seed": seed})

    @property
    def labels(self) -> tuple[Label, ...]:
        """The actions: text, whole numbers, or tuples of those for sequences of actions."""
        return self._labels

    @property
    def vectors(self) -> np.ndarray:
        """A read-only float32 array of shape (labels, dim)."""
        return self._vectors

    @property
    def dim(self) -> int:
        """How many numbers a vector has."""
        return self._vectors.shape[1]

    @property
    def frequencies(self) -> np.ndarray | None:
        """How often each action was seen in training, if that is known."""
        return self._frequencies

    @property
    def factors(self) -> Factors | None:
        """The model that scores actions against contexts, if `fit` made this embedding."""
        return self._factors

    @property
    def settings(self) -> Mapping[str, Any]:
        """How the vectors were made."""
        return MappingProxyType(self._settings)

    @cached_property
    def index(self) -> LabelIndex:
        """The index that finds an action's row by its label."""
        return LabelIndex(self._labels)

    def similar(
        self, label: object, n: int = 10, *, allowed: Iterable[object] | None = None
    ) -> Rows[tuple[Label, float]]:
        """Find the `n` other actions of highest cosine, as (label, cosine).

        An action that never had a context has a zero vector. It has no neighbours, and is none.
        """
        rows = self.index.rows([label])
        return self._closest(self._vectors[rows[0]], n, rows, allowed)

    def analogy(
        self,
        a: object,
        b: object,
        c: object,
        n: int = 5,
        *,
        allowed: Iterable[object] | None = None,
    ) -> Rows[tuple[Label, float]]:
        """Answer "`a` is to `b` as `c` is to what?" by the unit vectors closest to b - a + c."""
        rows = self.index.rows([a, b, c])
        return self._closest(np.array([-1, 1, 1]) @ unit(self._vectors[rows]), n, rows, allowed)

    def nearest(
        self,
        queries: ArrayLike,
        k: int = 1,
        *,
        allowed: Iterable[object] | None = None,
        metric: str = "cosine",
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the `k` nearest actions to each of a batch of vectors, of shape (queries, dim).

        Returns their rows and their scores, each of shape (queries, k).
        `allowed` is a set of labels, or a boolean mask of shape (labels,) or (queries, labels).
        Where it leaves fewer than `k`, the remaining rows are -1 and their scores NaN.
        Scores are cosines, or distances with `metric="euclidean"`.
        """
        if metric not in self._searches:
            self._searches[metric] = Neighbours(self._vectors, metric)
        batch = np.atleast_2d(_frozen(queries, np.float32))
        return self._searches[metric].search(batch, k, self._mask(allowed))

    def clusters(self, k: int, *, seed: int = 0) -> np.ndarray:
        """Return each action's k-means cluster. For clusters by cosine, normalise first."""
        return geometry.kmeans(self._vectors, k, seed)

    def project(self, method: str = "pca", *, dim: int = 2, seed: int = 0) -> np.ndarray:
        """Return `dim` coordinates for each action, by "pca" or "tsne"."""
        return geometry.project(self._vectors, method, dim, seed)

    def normalized(self) -> Embedding:
        """Return an embedding with the same directions, at length one."""
        return Embedding(
            self._labels,
            unit(self._vectors),
            frequencies=self._frequencies,
            factors=self._factors,
            settings={**self._settings, "normalized": True},
        )

    def select(self, labels: Iterable[object], *, missing: str = "raise") -> Embedding:
        """Keep the given labels, in that order and spelling: `range(3)` binds "0", "1" and "2".

        `missing` says what a label that is not here gets: an error, "zero" or the "mean" vector.
        """
        check_choice("missing", missing, ("raise", "zero", "mean"))
        wanted = list(as_labels(labels))
        rows = self.index.rows(wanted) if missing == "raise" else self.index.find_all(wanted)
        for at, row in enumerate(rows.tolist()):
            if row >= 0 and isinstance(own := self._labels[row], Named):
                wanted[at] = own.spelled_as(wanted[at])
        return self._take(wanted, rows, self._vectors.mean(axis=0) if missing == "mean" else 0)

    def without(self, labels: Iterable[object]) -> Embedding:
        """Return the embedding without these labels. No other vector changes."""
        kept = np.delete(np.arange(len(self)), self.index.rows(labels))
        return self._take([self._labels[row] for row in kept.tolist()], kept, 0)

    def _take(self, labels: list[Label], rows: np.ndarray, absent: np.ndarray | int) -> Embedding:
        """Return these rows under these labels. A row of -1 gets the vector `absent`."""

        def pick(values: np.ndarray, fill: np.ndarray | int = 0) -> np.ndarray:
            picked = values[rows]
            picked[rows < 0] = fill
            return picked

        factors = self._factors
        return Embedding(
            labels,
            pick(self._vectors, absent),
            frequencies=None if self._frequencies is None else pick(self._frequencies),
            factors=None if factors is None else replace(factors, actions=pick(factors.actions)),
            settings=self._settings,
        )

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
        return frame(self._table().columns())

    def export(self, path: PathLike, format: str | None = None) -> None:
        """Write the vectors for other tools.

        Args:
            path: The file or folder to write.
            format: "csv", "parquet", "word2vec" or "tensorboard". By default the ending decides.
        """
        export(self._table(), path, format)

    def save(self, path: PathLike) -> None:
        """Write a file that `actlang.load` opens."""
        write_archive(path, "embedding", *self.pack())

    @classmethod
    def load(cls, path: PathLike) -> Embedding:
        """Open a file that `save` or `actlang fit` wrote."""
        with open_archive(path, "embedding") as (header, arrays):
            return cls.unpack(header, arrays)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """Return JSON values and arrays that hold the whole embedding, as part of a saved file."""
        header = {**pack_labels(self._labels), "settings": self._settings}
        arrays = {"vectors": self._vectors}
        if self._frequencies is not None:
            arrays["frequencies"] = self._frequencies
        if self._factors is None:
            return header, arrays
        more_header, more_arrays = self._factors.pack(self._labels)
        return header | more_header, arrays | more_arrays

    @classmethod
    def unpack(cls, header: dict[str, Any], arrays: Arrays) -> Embedding:
        """Read back what `pack` gave. Call it inside `open_archive`, which reports any damage."""
        factors = Factors.unpack(header, arrays) if "offset" in header else None
        if header["settings"].get("method") == "act2vec":
            _check_fit_settings(header["settings"], factors)
        return cls(
            unpack_labels(header),
            arrays["vectors"],
            frequencies=arrays.get("frequencies"),
            factors=factors,
            settings=header["settings"],
        )

    def _table(self) -> VectorTable:
        return VectorTable(self._labels, self._vectors, self._frequencies)

    def _mask(self, allowed: Iterable[object] | None) -> np.ndarray | None:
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
        self, query: np.ndarray, n: int, excluded: np.ndarray, allowed: Iterable[object] | None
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

    def __getitem__(self, label: object) -> np.ndarray:
        return self._vectors[self.index.row(label)]

    def __contains__(self, label: object) -> bool:
        return self.index.find(label) >= 0

    def __iter__(self) -> Iterator[Label]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        return f"Embedding({len(self):,} labels, dim={self.dim})"

    def _repr_html_(self) -> str:
        """Show the most frequent actions, each with its nearest."""
        seen = self._frequencies
        rows = range(len(self)) if seen is None else np.argsort(-seen, kind="stable")

        def cells(row: int) -> list[str]:
            label = self._labels[row]
            near = ", ".join(f"{label_text(b)} ({c:.2f})" for b, c in self.similar(label, 3))
            return [label_text(label), "" if seen is None else f"{seen[row]:,}", near]

        return html_table(repr(self), map(cells, rows[:10]), ("action", "seen", "nearest"))


def rare_in_training(embedding: Embedding) -> np.ndarray:
    """Mark the actions that were seen too seldom to trust their vectors, if that is known."""
    seen = embedding.frequencies
    return np.zeros(len(embedding), bool) if seen is None else seen < MIN_EVENTS


def _check_fit_settings(settings: Mapping[str, Any], factors: Factors | None) -> None:
    """Check the saved settings with which `loss`, `extend` and `evaluate` count and fit again."""
    if lacking := {"window", "context", "given_state", "overlap", "subsample"} - settings.keys():
        raise ValueError(f"it lacks the setting {min(lacking)!r}")
    check_int("negatives", settings["negatives"], 1, MAX_NEGATIVES)
    check_int("ngram", settings["ngram"], 1, MAX_SEQUENCE)
    check_int("min_count", settings["min_count"], 1)
    ordered = settings["context"] == "ordered"
    if ordered != (factors is not None and factors.projection is not None):
        raise ValueError("its factors do not match its settings")
    if not ordered:
        check_float("l2", settings["l2"], 0, np.inf)
    elif settings["given_state"] or settings["l2"] is not None:
        raise ValueError("its settings do not go together")
    check_seed(settings["seed"])


def _frozen(values: ArrayLike, dtype: type) -> np.ndarray:
    """Copy the values into an array that cannot be written to."""
    try:
        array: np.ndarray = np.array(values, dtype, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected an array of numbers: {error}.") from error
    array.setflags(write=False)
    return array
