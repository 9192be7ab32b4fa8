"""A simulated user, fitted to a log of sessions. It is a simulation: no person saw these items."""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import numpy as np
from gymnasium import spaces

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics

HALF_LIKED = 0.05
"""An item that follows the current one in this share of sessions is accepted half of the time."""
TWO_STEPS_AHEAD = 0.3


class User:
    """Which items followed which in a corpus, directly or, with less weight, two steps later."""

    def __init__(self, corpus: Corpus) -> None:
        from scipy import sparse

        self.labels, size = corpus.labels, len(corpus.frequencies())
        self.starts = corpus.actions[corpus.offsets[:-1][corpus.lengths > 0]]
        episodes, counts = corpus.episode_of_event(), sparse.csr_array((size, size))
        for gap, weight in ((1, 1.0), (2, TWO_STEPS_AHEAD)):
            first, second = corpus.actions[:-gap], corpus.actions[gap:]
            kept = (episodes[:-gap] == episodes[gap:]) & (first != second)
            cells = np.full(kept.sum(), weight), (first[kept], second[kept])
            counts += sparse.csr_array(cells, shape=counts.shape)
        if counts.nnz == 0:
            raise InputError("The sessions never move from one item to another.")
        counts = sparse.csr_array(counts).tocoo()
        self._size, self._keys = size, counts.row.astype(np.int64) * size + counts.col
        totals = np.bincount(counts.row, counts.data, size)
        self._liking = counts.data / (counts.data + 1 + HALF_LIKED * totals[counts.row])
        self._following, self._cumulative = counts.col, counts.data.cumsum()
        self._totals, self._before = totals, totals.cumsum() - totals

    def acceptance(self, items: np.ndarray, offers: np.ndarray) -> np.ndarray:
        """Return the chance that a user at each item takes each offer."""
        keys = items * self._size + offers
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[at] == keys, self._liking[at], 0)

    def start(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Return the first items of random sessions."""
        return self.starts[random.integers(len(self.starts), size=size)]

    def wander(self, items: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Return where users go by themselves. From an item that nothing follows, they restart."""
        marks = self._before[items] + random.random(len(items)) * self._totals[items]
        following = self._following[np.searchsorted(self._cumulative[:-1], marks, side="right")]
        return np.where(self._totals[items] > 0, following, self.start(len(items), random))


class Recommender(Dynamics):
    """The state is the item in view, and an action offers one. An accepted offer earns 1.

    Args:
        sessions: A Corpus, or anything that `read` takes. By default, a generated one of 200 items.
    """

    def __init__(self, size: int, sessions: Any = None) -> None:
        from actlang.corpus.read import read

        self.user = User(generated_sessions() if sessions is None else read(sessions))
        self.observation_space = spaces.Discrete(len(self.user.labels))
        self.action_space = spaces.Discrete(len(self.user.labels))
        self.action_names = self.user.labels
        self.items = np.zeros(size, np.int64)

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        self.items[copies] = self.user.start(len(copies), random)

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        accepted = random.random(len(actions)) < self.user.acceptance(self.items, actions)
        self.items = np.where(accepted, actions, self.user.wander(self.items, random))
        return accepted.astype(float), np.zeros(len(actions), bool)

    def observe(self) -> np.ndarray:
        return self.items.copy()

    def draw(self, copy: int) -> np.ndarray:
        """Draw the catalogue as a square. The likelier an item is accepted, the bluer it is."""
        size = len(self.user.labels)
        side = int(np.ceil(size**0.5))
        liking = np.zeros(side * side)
        liking[:size] = self.user.acceptance(self.items[[copy]], np.arange(size))
        image = (248 - liking[:, None] * (208, 138, 28)).astype(np.uint8)
        image[self.items[copy]] = (220, 60, 40)
        zoom = max(1, 256 // side)
        return image.reshape(side, side, 3).repeat(zoom, axis=0).repeat(zoom, axis=1)


class RecommenderEnv(BatchEnv):
    """The environment actlang/Recommender-v0. Its `action_names` are the items."""

    dynamics_type = Recommender


make_vector = partial(BatchVectorEnv, RecommenderEnv)


@cache
def generated_sessions() -> Corpus:
    """Return sessions on a ring of 200 items, round which users drift by one to five places."""
    random = np.random.default_rng(0)
    places = random.integers(200, size=(2000, 1)) + random.integers(1, 6, (2000, 10)).cumsum(axis=1)
    return Corpus.from_episodes([f"item {place}" for place in row] for row in places % 200)
