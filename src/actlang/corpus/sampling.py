"""Which episodes, or stretches of them, a sample of a log takes."""

from __future__ import annotations

import numpy as np

from actlang.errors import check_int, check_seed
from actlang.limits import MAX_LOADED_EVENTS

FEWEST_EPISODES = 100


class Sampler:
    """Gives every event the same chance, part after part of a log.

    Episodes are taken whole, but for those that would be over a hundredth of the sample: each of
    them gives one stretch, in proportion to its length.
    """

    def __init__(self, events: int, total: int, seed: int) -> None:
        self._share = min(check_int("events", events, 1, MAX_LOADED_EVENTS) / max(total, 1), 1)
        self._longest = max(events // FEWEST_EPISODES, 1000)
        self._random = np.random.default_rng(check_seed(seed))

    def pick(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the episodes taken, and the first event and length of what is taken of each."""
        lengths = np.diff(offsets)
        draws, long = self._random.random(len(lengths)), lengths > self._longest
        rows = np.flatnonzero(long | (draws < self._share))
        lengths, draws, long = lengths[rows], draws[rows], long[rows]
        kept = np.where(long, np.ceil(lengths * self._share), lengths).astype(np.int64)
        return rows, offsets[rows] + (draws * (lengths - kept + 1)).astype(np.int64), kept
