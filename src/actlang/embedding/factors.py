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
        return replace(
            self,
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
        return header, arrays

    @classmethod
    def unpack(cls, header: dict[str, Any], arrays: Arrays) -> Factors:
        """Read back what `pack` gave, and raise ValueError if the parts do not fit together."""

        def numbers(name: str) -> np.ndarray:
            values = np.asarray(arrays[name], np.float32, order="C")
            if not np.isfinite(values).all():
                raise ValueError("its factors hold a value that is not a finite number")
            return values

        factors = cls(
            numbers("action_factors"),
            numbers("context_factors"),
            as_labels(header.get("context_labels", header["labels"])),
            float(header["offset"]),
            numbers("common"),
        )
        _, dim = factors.actions.shape
        if np.shape(factors.common) not in ((), (dim,)) or not np.isfinite(factors.offset):
            raise ValueError("its factors do not fit together")
        return factors
