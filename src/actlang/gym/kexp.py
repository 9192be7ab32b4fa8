"""k-Exp: explore by picking a cluster of similar actions, and then an action in it."""

from __future__ import annotations

import math
from typing import Any

import gymnasium
import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.errors import check_seed
from actlang.gym.choices import Choices


class KExp:
    """Stands in for `env.action_space.sample()`, so that many alike actions count as one.

    Args:
        env: An environment or its action space. The embedding binds to it by label.
        clusters: The k of k-means. By default, the square root of the number of actions.

    >>> moves = Embedding(range(4), [[0.0], [0.1], [0.2], [9.0]])
    >>> KExp(gymnasium.spaces.Discrete(4), moves, clusters=2).probabilities().round(2).tolist()
    [0.17, 0.17, 0.17, 0.5]
    """

    def __init__(
        self,
        env: gymnasium.Env | gymnasium.Space,
        embedding: Embedding,
        *,
        clusters: int | None = None,
        seed: int = 0,
    ) -> None:
        self._choices = Choices(env)
        k = math.ceil(len(self._choices) ** 0.5) if clusters is None else clusters
        self.clusters = self._choices.bind(embedding).clusters(k, seed=seed)
        """(actions,): each action's cluster."""
        self._groups = Groups(self.clusters)
        self._random = np.random.default_rng(check_seed(seed))

    def probabilities(self, mask: Any = None) -> np.ndarray:
        """(actions,): the chance of each. A cluster with no allowed action is left out."""
        return self._groups.probabilities(self._allowed(mask))

    def sample(self, mask: Any = None) -> Any:
        """One of the environment's own actions, among those that `mask` allows."""
        return self._choices.values[self._groups.sample(self._random, self._allowed(mask))].copy()

    def _allowed(self, mask: Any) -> np.ndarray | None:
        return None if mask is None else self._choices.allowed(mask)[0]


class Groups:
    """Numbers from zero, in groups. With a single group, `sample` is uniform."""

    def __init__(self, group_of: np.ndarray) -> None:
        self.group_of = group_of = np.unique(group_of, return_inverse=True)[1]  # None is empty.
        bounds = np.bincount(group_of).cumsum()[:-1]
        self.members = np.split(np.argsort(group_of, kind="stable"), bounds)

    def count(self, allowed: np.ndarray) -> np.ndarray:
        """(groups,): how many members of each are allowed."""
        return np.bincount(self.group_of[allowed], minlength=len(self.members))

    def probabilities(self, allowed: np.ndarray | None) -> np.ndarray:
        """(numbers,): equal shares for the groups, split equally among their allowed members."""
        allowed = np.ones(len(self.group_of), bool) if allowed is None else allowed
        sizes = self.count(allowed)
        return allowed / (np.maximum(sizes, 1)[self.group_of] * np.count_nonzero(sizes))

    def sample(self, random: np.random.Generator, allowed: np.ndarray | None) -> int:
        """A draw from `probabilities`. Without a mask it takes constant time."""
        if allowed is not None:
            return int(random.choice(len(allowed), p=self.probabilities(allowed)))
        members = self.members[random.integers(len(self.members))]
        return int(members[random.integers(len(members))])
