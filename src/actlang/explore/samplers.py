"""Random actions that obey a mask."""

from __future__ import annotations

import numpy as np

from actlang.gym.actions import Actions
from actlang.gym.masks import Mask, sample_allowed

RETRIES = 20
"""Draws that a mask may forbid before its allowed actions are listed, which takes longer."""
MAX_DECK = 2**20
BATCH = 4096
"""Independent actions are drawn this many at a time."""


class ActionSampler:
    """Draws actions uniformly.

    Args:
        evenly: Deal a Discrete space like a deck of cards, so that all actions are tried equally
            often. Otherwise the draws are independent.
        distinct: Use only this many actions of a Discrete space, unless a mask forbids them.
    """

    def __init__(
        self, actions: Actions, random: np.random.Generator, *, evenly: bool, distinct: int | None
    ) -> None:
        self._actions, self._random, self._evenly = actions, random, evenly
        self._cards: np.ndarray | None = None
        if actions.single and (evenly or distinct is not None):
            size = min(actions.mask_size, distinct or MAX_DECK)
            self._cards = random.choice(actions.mask_size, (size, 1), replace=False)
        self._drawn, self._left = np.empty(0), 0

    def draw(self, mask: Mask | None) -> np.ndarray:
        """Return a plain action that the mask allows."""
        if mask is not None and mask.dtype != bool:
            return sample_allowed(self._actions, mask, self._random)
        for _ in range(RETRIES):
            if not self._left:
                self._drawn = self._draw_many()
                self._left = len(self._drawn)
            self._left -= 1
            if self._actions.allows(mask, action := self._drawn[self._left]):
                return action
        assert mask is not None
        return sample_allowed(self._actions, mask, self._random)

    def _draw_many(self) -> np.ndarray:
        if self._cards is None:
            return self._actions.sample(self._random, BATCH)
        if self._evenly:
            return self._random.permutation(self._cards)
        return self._random.choice(self._cards, BATCH)
