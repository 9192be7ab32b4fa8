"""k-Exp: explore by picking a cluster of similar actions, and then an action in it."""

from __future__ import annotations

import copy
import math
from typing import Any

import gymnasium
import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.errors import check_seed
from actlang.gym.choices import Choices
from actlang.gym.masks import masks_for_predict
from actlang.gym.pool import Pool


class KExp:
    """Stands in for `env.action_space.sample()`, so that many alike actions count as one.

    Args:
        env: An environment, a pool or an action space. The embedding binds to it by label.
        clusters: The k of k-means. By default, the square root of the number of actions.

    >>> moves = Embedding(range(4), [[0.0], [0.1], [0.2], [9.0]])
    >>> KExp(gymnasium.spaces.Discrete(4), moves, clusters=2).probabilities().round(2).tolist()
    [0.17, 0.17, 0.17, 0.5]
    """

    def __init__(
        self,
        env: gymnasium.Env | gymnasium.Space | Pool,
        embedding: Embedding,
        *,
        clusters: int | None = None,
        seed: int = 0,
    ) -> None:
        self._choices = Choices(env)
        k = math.ceil(len(self._choices) ** 0.5) if clusters is None else clusters
        self.clusters = self._choices.bind(embedding).clusters(k, seed=seed)
        """(actions,): each action's cluster."""
        self._members = Clusters(self.clusters)
        self._random = np.random.default_rng(check_seed(seed))

    def probabilities(self, mask: Any = None) -> np.ndarray:
        """Return the chance of each action. A cluster with no allowed action is left out."""
        return self._members.probabilities(self._allowed(mask))

    def sample(self, mask: Any = None) -> Any:
        """Draw one of the environment's own actions, among those that `mask` allows."""
        number = self._members.sample(self._random, self._allowed(mask))
        return copy.deepcopy(self._choices.values[number])

    def _allowed(self, mask: Any) -> np.ndarray | None:
        masks = masks_for_predict(self._choices.actions, 1, flags=mask)
        return None if masks is None else self._choices.among(masks[0])


class Clusters:
    """Actions, numbered from zero, in clusters. With a single cluster, `sample` is uniform."""

    def __init__(self, cluster_of: np.ndarray) -> None:
        self.cluster_of = np.unique(cluster_of, return_inverse=True)[1]
        """(actions,): each action's cluster, renumbered so that no cluster is empty."""
        bounds = np.bincount(self.cluster_of).cumsum()[:-1]
        self.members = np.split(np.argsort(self.cluster_of, kind="stable"), bounds)

    def count(self, allowed: np.ndarray) -> np.ndarray:
        """Return how many members of each cluster are allowed."""
        return np.bincount(self.cluster_of[allowed], minlength=len(self.members))

    def probabilities(self, allowed: np.ndarray | None) -> np.ndarray:
        """Return each action's chance: an equal share for its cluster, split among the members."""
        allowed = np.ones(len(self.cluster_of), bool) if allowed is None else allowed
        sizes = self.count(allowed)
        return allowed / (np.maximum(sizes, 1)[self.cluster_of] * np.count_nonzero(sizes))

    def sample(self, random: np.random.Generator, allowed: np.ndarray | None) -> int:
        """Draw an action by `probabilities`. Without a mask this takes constant time."""
        if allowed is not None:
            return int(random.choice(len(allowed), p=self.probabilities(allowed)))
        members = self.members[random.integers(len(self.members))]
        return int(members[random.integers(len(members))])
