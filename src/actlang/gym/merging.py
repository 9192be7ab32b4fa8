"""A smaller action space, in which actions with similar vectors are one (the paper's Lemma 1)."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_float
from actlang.gym.kexp import Clusters
from actlang.gym.new_actions import NewActions

MAX_TOLERANCE = 1e30
MAX_LINKED = 10_000
"""Distinct vectors that can be merged by `tolerance`, which compares all pairs."""


class MergedActions(NewActions, gymnasium.utils.RecordConstructorArgs):
    """Action i plays one of `groups[i]`, picked uniformly among those that are allowed.

    Little value is lost if close vectors mean close next states and rewards. Give one of:

    Args:
        tolerance: No two vectors in a group are further apart than this.
        clusters: There are this many groups, found by k-means with `seed`.

    >>> moves = Embedding(range(4), [[0.0], [5.0], [0.1], [9.0]])
    >>> MergedActions(gymnasium.make("FrozenLake-v1"), moves, tolerance=0.5).groups
    ((0, 2), (1,), (3,))
    """

    def __init__(
        self,
        env: gymnasium.Env,
        embedding: Embedding,
        *,
        tolerance: float | None = None,
        clusters: int | None = None,
        seed: int = 0,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            embedding=embedding,
            tolerance=tolerance,
            clusters=clusters,
            seed=seed,
            _disable_deepcopy=True,
        )
        super().__init__(env)
        if (tolerance is None) == (clusters is None):
            raise InputError("Give either tolerance or clusters.")
        bound = self._choices.bind(embedding)
        if clusters is None:
            group_of = _link(bound.vectors, check_float("tolerance", tolerance, 0, MAX_TOLERANCE))
        else:
            group_of = bound.clusters(clusters, seed=seed)
        self._clusters = groups = Clusters(group_of)
        self.groups = tuple(tuple(bound.labels[a] for a in members) for members in groups.members)
        """The labels of the actions that each new action stands for."""
        self.embedding = Embedding(
            range(len(self.groups)), [bound.vectors[rows].mean(axis=0) for rows in groups.members]
        )
        """The mean vector of each new action."""
        self.action_namings = ()
        self._offer_actions(len(self.groups))
        self._random = np.random.default_rng(seed)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:  # A stream apart from the one that the environment gets.
            self._random = np.random.default_rng(seed).spawn(1)[0]
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        number = self._number(action)
        members = self._clusters.members[number]
        if self._inner.source is not None:
            members = members[self._choices.among(self._inner.mask())[members]]
        if not len(members):
            raise InputError(f"The action mask forbids all of action {number}'s members.")
        member = members[self._random.integers(len(members))]
        observation, *outcome, info = self._inner.step(self._choices.values[member])
        observation, info = self._with_new_masks(observation, info)
        return observation, *outcome, info

    def _new_mask(self, allowed: np.ndarray) -> np.ndarray:
        return self._clusters.count(allowed) > 0


def _link(vectors: np.ndarray, tolerance: float) -> np.ndarray:
    """Return each row's group by complete linkage, numbered in order of first appearance."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distinct, found = np.unique(vectors, axis=0, return_inverse=True)
    found = found.ravel()  # NumPy 2.0.0 gives it a second axis.
    if tolerance and len(distinct) > MAX_LINKED:
        raise InputError(
            f"tolerance takes up to {MAX_LINKED:,} distinct vectors, not {len(distinct):,}. "
            "Use clusters."
        )
    if tolerance and len(distinct) > 1:
        found = fcluster(linkage(distinct, "complete"), tolerance, "distance")[found]
    _, firsts, codes = np.unique(found, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]
