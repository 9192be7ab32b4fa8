"""A smaller action space, in which actions with similar vectors are one (the paper's Lemma 1)."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_float, check_int
from actlang.gym.choices import Choices
from actlang.gym.kexp import Groups

MAX_LINKED = 10_000
"""Distinct vectors that can be merged by `tolerance`, which compares all pairs."""


class MergedActions(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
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
            self, embedding=embedding, tolerance=tolerance, clusters=clusters, seed=seed,
            _disable_deepcopy=True,
        )  # fmt: skip
        super().__init__(env)
        if (tolerance is None) == (clusters is None):
            raise InputError("Give either tolerance or clusters.")
        self._inner = inner = Choices(env)
        bound = inner.bind(embedding)
        if clusters is None:
            group_of = _link(bound.vectors, check_float("tolerance", tolerance, 0, 1e30))
        else:
            group_of = bound.clusters(clusters, seed=seed)
        self._groups = groups = Groups(group_of)
        self.groups = tuple(tuple(bound.labels[a] for a in members) for members in groups.members)
        """The labels of the actions that each new action stands for."""
        self.embedding = Embedding(
            range(len(self.groups)), [bound.vectors[rows].mean(axis=0) for rows in groups.members]
        )
        """The mean vector of each new action."""
        self.action_namings = ()
        self.action_space = gymnasium.spaces.Discrete(len(self.groups))
        self._random = np.random.default_rng(seed)
        if inner.masked:
            self.action_masks = lambda: groups.count(inner.allowed_now()) > 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:  # A stream apart from the one that the environment gets.
            self._random = np.random.default_rng(seed).spawn(1)[0]
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        number = check_int("The action", np.asarray(action)[()], 0, len(self.groups) - 1)
        members = self._groups.members[number]
        if self._inner.masked and not len(members := members[self._inner.allowed_now()[members]]):
            raise InputError(f"The action mask forbids all of action {number}'s members.")
        return self.env.step(self._inner.values[members[self._random.integers(len(members))]])


def _link(vectors: np.ndarray, tolerance: float) -> np.ndarray:
    """(rows,): groups by complete linkage, numbered in order of first appearance."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distinct, found = np.unique(vectors, axis=0, return_inverse=True)
    if tolerance and len(distinct) > MAX_LINKED:
        raise InputError(
            f"tolerance takes up to {MAX_LINKED:,} distinct vectors, not {len(distinct):,}. "
            "Use clusters."
        )
    if tolerance and len(distinct) > 1:
        found = fcluster(linkage(distinct, "complete"), tolerance, "distance")[found]
    _, firsts, codes = np.unique(found, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]
