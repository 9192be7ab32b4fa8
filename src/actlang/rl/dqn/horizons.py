"""Choosing among the horizons by the returns that each one earns."""

from __future__ import annotations

import numpy as np

MEMORY = 0.1
"""An episode's weight falls to 1/e over this share of the steps taken so far."""
LONGEST_SHARE = 0.3
"""The longest horizon always plays this share of the episodes. It is the slowest to pay off."""


class HorizonBandit:
    """Thompson sampling over the recent returns of each horizon.

    Returns grow as the agent learns, so old episodes are forgotten. A horizon that has not been
    tried for long thereby becomes uncertain, and is tried again. Only differences between returns
    count, so their scale and their sign do not matter.

    Args:
        leader: The horizon to prefer until each one has finished an episode.
    """

    def __init__(self, horizons: int, leader: int, random: np.random.Generator) -> None:
        self._first_leader, self._random = leader, random
        self._weights, self._means = np.zeros(horizons), np.zeros(horizons)
        self._squares = 0.0
        """The weighted sum of the squared distances of returns from their horizon's mean."""
        self._step = 0

    @property
    def leader(self) -> int:
        """The horizon with the highest recent return."""
        return int(self._means.argmax()) if self._weights.all() else self._first_leader

    def draw(self) -> int:
        """Return the horizon for a new episode."""
        if self._random.random() < LONGEST_SHARE:
            return len(self._weights) - 1
        if not self._weights.all():
            return int(self._random.choice(np.flatnonzero(self._weights == 0)))
        spread = np.sqrt(self._squares / self._weights.sum())
        doubts = spread / np.sqrt(self._weights)
        return int(self._random.normal(self._means, doubts).argmax())

    def record(self, horizon: int, total_reward: float, step: int) -> None:
        """Take note of an episode that ended at this step."""
        kept = (self._step / step) ** (1 / MEMORY)
        self._step = step
        self._weights *= kept
        surprise = total_reward - self._means[horizon] if self._weights[horizon] else 0.0
        self._weights[horizon] += 1
        self._means[horizon] += (total_reward - self._means[horizon]) / self._weights[horizon]
        self._squares = self._squares * kept + surprise**2
