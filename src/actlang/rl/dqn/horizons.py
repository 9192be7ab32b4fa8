"""Choosing among the horizons by the returns that each one earns."""

from __future__ import annotations

import math

import numpy as np

MEMORY = 0.1
"""An episode's weight falls to 1/e over this share of the steps taken so far."""
OTHERS_SHARE = 0.3
"""The share of the episodes that at first goes to the horizons that are not favoured, to test them.
It falls to zero by the end of the run, as there is ever less time to gain by a change."""
OTHERS_WEIGHT = 0.3
"""The first weight of their errors in the loss, which falls faster. They take from the shared
layers what the favourite could use."""
HEAD_START = 0.1
"""The longest horizon is favoured for this share of the steps, whatever it earns."""
TOLERATED_LAG = 0.5
"""After that, it is favoured unless it trails by more than this share of all progress made. The
share falls to zero by the end of the run, as there is ever less time to catch up."""


class HorizonChoice:
    """Shares out the episodes among the horizons, and knows which earns the most at present.

    A short horizon learns sooner, but may settle for less. The longest is the one that the task
    really asks for, and it improves only while it plays, so it is favoured unless it is far behind.
    Returns are only compared with each other, so their scale and their sign do not matter.

    Args:
        leader: The horizon to prefer until each one has finished an episode.
    """

    def __init__(self, horizons: int, leader: int, random: np.random.Generator) -> None:
        self._first_leader, self._random = leader, random
        self._weights, self._means = np.zeros(horizons), np.zeros(horizons)
        self._lowest = math.inf
        """The lowest that any mean has been, from which progress is counted."""
        self._step = 0

    @property
    def leader(self) -> int:
        """The horizon with the highest recent return."""
        return int(self._means.argmax()) if self._weights.all() else self._first_leader

    def favourite(self, spent: float) -> int:
        """Return the horizon that should play most, when this share of the steps has been spent."""
        if not self._weights.all():
            return self._first_leader
        best, longest = self._means[self.leader], len(self._means) - 1
        tolerated = TOLERATED_LAG * (1 - spent) * (best - self._lowest)
        is_close = best - self._means[longest] <= tolerated
        return longest if is_close or spent < HEAD_START else self.leader

    def draw(self, spent: float) -> int:
        """Return the horizon for a new episode."""
        favourite = self.favourite(spent)
        others = np.delete(np.arange(len(self._means)), favourite)
        if len(others) and self._random.random() < OTHERS_SHARE * (1 - spent):
            return int(self._random.choice(others))
        return favourite

    def loss_weights(self, spent: float) -> np.ndarray:
        """Return the share of each horizon in the loss."""
        weights = np.full(len(self._means), OTHERS_WEIGHT * (1 - spent) ** 2, np.float32)
        weights[self.favourite(spent)] = 1
        return weights / weights.sum()

    def record(self, horizon: int, total_reward: float, step: int) -> None:
        """Take note of an episode that ended at this step."""
        self._weights *= (self._step / step) ** (1 / MEMORY)
        self._step = step
        self._weights[horizon] += 1
        self._means[horizon] += (total_reward - self._means[horizon]) / self._weights[horizon]
        self._lowest = min(self._lowest, self._means[horizon])
