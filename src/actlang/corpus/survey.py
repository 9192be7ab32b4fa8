"""The figures of a log that add up over its parts."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np


def repeats(actions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(events,): whether each event has the action of the one before it in its episode."""
    same = np.empty(len(actions) + 1, bool)
    np.equal(actions[1:], actions[:-1], out=same[1:-1])
    same[offsets] = False
    return same[:-1]


@dataclass(frozen=True)
class Survey:
    """Enough to describe a log without its events."""

    frequencies: np.ndarray
    """How often each action was taken."""
    repeats: int
    """How many events have the action of the one before."""
    lengths: Counter[int]
    """How many episodes have each length."""

    @classmethod
    def of(cls, actions: np.ndarray, offsets: np.ndarray, frequencies: np.ndarray) -> Survey:
        """Survey episodes that are in memory."""
        lengths, episodes = np.unique(np.diff(offsets), return_counts=True)
        by_length = Counter(dict(zip(lengths.tolist(), episodes.tolist(), strict=True)))
        return cls(frequencies, int(np.count_nonzero(repeats(actions, offsets))), by_length)

    @property
    def events(self) -> int:
        """The number of actions taken in all episodes."""
        return sum(length * episodes for length, episodes in self.lengths.items())

    def median_length(self) -> float:
        """Return the median number of events in an episode."""
        lengths, episodes = np.array(sorted(self.lengths.items())).T
        middle = [(episodes.sum() - 1) // 2, episodes.sum() // 2]
        return float(lengths[np.searchsorted(episodes.cumsum(), middle, side="right")].mean())
