"""The fitted model behind an embedding, which scores actions against their contexts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actlang.archive import Arrays
from actlang.errors import InputError
from actlang.labels import Label, as_labels
from actlang.limits import MAX_NUMBERS


@dataclass(frozen=True, eq=False, repr=False)
class Projection:
    """What turns an action's ordered contexts into its vector, so that new actions can be added."""

    basis: np.ndarray
    """(numbers in a profile, dim)"""
    totals: np.ndarray
    """The count of each ordered context in the log that was fitted."""

    @property
    def dense(self) -> bool:
        """Whether a profile has two numbers for each context, and not one."""
        return len(self.basis) == 2 * len(self.totals)

    def fits(self, contexts: int, dim: int) -> bool:
        """Whether this can belong to a model of so many context labels and dimensions."""
        columns = 2 * (contexts + 2)  # Each side also has "the same again" and the episode's edge.
        counted = self.totals.shape == (columns,) and self.totals.min() >= 0 and self.totals.any()
        return bool(counted) and self.basis.shape in ((columns, dim), (2 * columns, dim))


@dataclass(frozen=True, eq=False, repr=False)
class Factors:
    """The score of a pair is `actions[i] @ contexts[j] + offset`, which estimates PMI - log k."""

    actions: np.ndarray
    """(labels, dim): the action vectors, with their common direction still in them."""
    contexts: np.ndarray
    """(context_labels, dim): a vector for each context."""
    context_labels: tuple[Label, ...]
    offset: float
    common: np.ndarray | float = 0.0
    """(dim,): the mean of the actions' directions, which `vectors_of` takes out."""
    projection: Projection | None = None
    """How the action vectors were made, if they come from ordered contexts."""

    def __post_init__(self) -> None:
        if self.contexts.shape != (len(self.context_labels), self.actions.shape[1]):
            raise InputError("The context vectors do not match their labels.")
        self.actions.setflags(write=False)
        self.contexts.setflags(write=False)

    def vectors_of(self, actions: np.ndarray) -> np.ndarray:
        """Turn action factors into an Embedding's vectors, of which unrelated ones are orthogonal.

        Subtracting a plain mean would point every short vector, and so every rare action, one way.
        """
        return actions - np.linalg.norm(actions, axis=1, keepdims=True) * self.common

    def scores(self) -> np.ndarray:
        """Return the score of every pair, as an array of shape (labels, context_labels)."""
        if len(self.actions) * len(self.contexts) > MAX_NUMBERS:
            raise InputError(f"A table of scores may have at most {MAX_NUMBERS:,} cells.")
        return self.actions @ self.contexts.T + self.offset

    def rotated(self, rotation: np.ndarray) -> Factors:
        """Return the same model in other coordinates. No score changes."""
        projection = self.projection
        if projection is not None:
            projection = replace(projection, basis=projection.basis @ rotation)
        return replace(
            self,
            projection=projection,
            actions=self.actions @ rotation,
            contexts=self.contexts @ rotation,
            common=self.common @ rotation,
        )

    def pack(self, labels: tuple[Label, ...]) -> tuple[dict[str, Any], Arrays]:
        """Return header entries and arrays for the file of an embedding that has these labels."""
        header: dict[str, Any] = {"offset": self.offset}
        if self.context_labels != labels:
            header["context_labels"] = self.context_labels
        arrays = {
            "common": np.asarray(self.common, np.float32),
            "action_factors": self.actions,
            "context_factors": self.contexts,
        }
        if self.projection is not None:
            arrays |= {"basis": self.projection.basis, "context_totals": self.projection.totals}
        return header, arrays

    @classmethod
    def unpack(cls, header: dict[str, Any], arrays: Arrays) -> Factors:
        """Read back what `pack` gave, and raise ValueError if the parts do not fit together."""
        given = {**arrays, "offset": header["offset"]}

        def numbers(name: str) -> np.ndarray:
            values = np.asarray(given[name], np.float32, order="C")
            if not np.isfinite(values).all():
                raise ValueError("its factors hold a value that is not a finite number")
            return values

        factors = cls(
            numbers("action_factors"),
            numbers("context_factors"),
            as_labels(header.get("context_labels", header["labels"])),
            float(numbers("offset")),
            numbers("common"),
            Projection(numbers("basis"), numbers("context_totals")) if "basis" in arrays else None,
        )
        _, dim = factors.actions.shape
        if np.shape(factors.common) not in ((), (dim,)):
            raise ValueError("its factors do not fit together")
        projection = factors.projection
        if projection is not None and not projection.fits(len(factors.contexts), dim):
            raise ValueError("its projection does not fit its factors")
        return factors
