"""Where exploratory actions come from: an even deal, or the order seen in demonstrations."""

from __future__ import annotations

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.masks import Mask, sample_allowed

RETRIES = 20
"""Draws that a mask may forbid before its allowed actions are listed, which takes longer."""
MAX_DECK = 2**20
BATCH = 4096
"""Actions are drawn this many at a time."""


class ActionSampler:
    """Draws random actions. A Discrete space is dealt like a deck, so all are tried equally often.

    With `distinct`, the deck holds only that many of them.
    """

    def __init__(
        self, actions: Actions, random: np.random.Generator, distinct: int | None = None
    ) -> None:
        self._actions, self._random = actions, random
        count = int(actions.sizes[0])
        self._cards = random.choice(count, (min(count, distinct or MAX_DECK), 1), replace=False)
        self._deck, self._left = self._cards, 0

    def draw(self, mask: Mask | None) -> np.ndarray:
        """Return a plain action that the mask allows."""
        for _ in range(RETRIES):
            if not self._left:
                self._deck = self._deal()
                self._left = len(self._deck)
            self._left -= 1
            if self._actions.allows(mask, action := self._deck[self._left]):
                return action
        assert mask is not None
        return sample_allowed(self._actions, mask, self._random)

    def _deal(self) -> np.ndarray:
        if self._actions.single:
            return self._random.permutation(self._cards)
        return self._actions.sample(self._random, BATCH)


class BigramModel:
    """P(action | previous action) in a corpus, smoothed by backing off to plain frequencies."""

    def __init__(self, corpus: Corpus, plain: np.ndarray, random: np.random.Generator) -> None:
        """`plain` has the action that each of the corpus's labels stands for."""
        if corpus.events == 0:
            raise InputError("The demonstrations hold no events.")
        self._plain, self._random = plain, random
        self._codes = {tuple(action): code for code, action in enumerate(self._plain.tolist())}
        previous = np.roll(corpus.actions, 1).astype(np.int64)
        previous[corpus.offsets[:-1][corpus.lengths > 0]] = len(self._plain)  # an episode's start
        self._successors = corpus.actions[np.argsort(previous, kind="stable")]
        self._bounds = np.r_[0, np.bincount(previous, minlength=len(self._plain) + 1).cumsum()]

    def draw(self, previous: np.ndarray | None) -> np.ndarray:
        """(width,): the action that followed a random occurrence of `previous`."""
        code = len(self._plain) if previous is None else self._codes.get(tuple(previous.tolist()))
        start, stop = (0, 0) if code is None else self._bounds[code : code + 2]
        if self._random.random() * (stop - start + 1) < 1:
            start, stop = 0, len(self._successors)
        return self._plain[self._successors[self._random.integers(start, stop)]]
