"""The fitted skip-gram model behind an embedding."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from actlang.errors import InputError
from actlang.labels import Label
from actlang.limits import MAX_NUMBERS


@dataclass(frozen=True, eq=False, repr=False)
class Factors:
    """The score of a pair is `actions[i] @ contexts[j] + offset`, which estimates PMI - log k."""

    actions: np.ndarray
    """(labels, dim): the action vectors with their common direction still in them."""
    contexts: np.ndarray
    """(context_labels, dim)"""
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
        """Action factors as an Embedding's vectors: unrelated ones get a cosine near zero.

        Subtracting a plain mean would point every short vector, and so every rare action, one way.
        """
        return actions - np.linalg.norm(actions, axis=1, keepdims=True) * self.common

    def scores(self) -> np.ndarray:
        """(labels, context_labels): the score of every pair."""
        if len(self.actions) * len(self.contexts) > MAX_NUMBERS:
            raise InputError(f"A table of scores may have at most {MAX_NUMBERS:,} cells.")
        return self.actions @ self.contexts.T + self.offset
