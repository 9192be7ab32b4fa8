"""Transitions as they are taken, and the Corpus that they make."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import renumber
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.observations import Observations
from actlang.limits import MAX_NUMBERS


class Recording:
    """Room for `capacity` transitions, in plain form."""

    def __init__(self, observations: Observations, actions: Actions, capacity: int) -> None:
        self._observations, self._actions = observations, actions
        shape = (capacity,) if observations.discrete else (capacity, observations.size)
        for what, numbers in ("states", math.prod(shape)), ("actions", capacity * actions.width):
            if numbers > MAX_NUMBERS:
                raise InputError(
                    f"{capacity:,} {what} would exceed the limit of {MAX_NUMBERS:,} numbers."
                )
        self.states = np.zeros(shape, np.int32 if observations.discrete else np.float32)
        self.next_states = np.zeros_like(self.states)
        self.actions = np.zeros(
            (capacity, actions.width), np.float32 if actions.continuous else int
        )
        self.rewards = np.zeros(capacity, np.float32)
        self.terminated = np.zeros(capacity, bool)
        self.steps = 0
        self.starts: list[int] = []
        """The first step of each episode."""
        self.finished: list[int] = []
        """The episodes that the environment ended, as opposed to those cut short."""

    def add(
        self, state: Any, action: np.ndarray, reward: float, following: Any, terminated: bool
    ) -> None:
        """Record one step."""
        at, self.steps = self.steps, self.steps + 1
        self.states[at], self.actions[at], self.next_states[at] = state, action, following
        self.rewards[at], self.terminated[at] = reward, terminated

    def best_episodes(self, count: int) -> Corpus:
        """Up to `count` distinct finished episodes, of those that returned more than is usual."""
        corpus, finished = self.corpus(), np.array(self.finished, int)
        returns = np.add.reduceat(self.rewards[: self.steps + 1], self.starts)[finished]
        above = returns > (np.median(returns) if len(returns) else 0)
        distinct: dict[bytes, int] = {}
        for at in finished[above][np.argsort(-returns[above], kind="stable")]:
            if len(distinct) < count:
                distinct.setdefault(
                    corpus.actions[slice(*corpus.offsets[at : at + 2])].tobytes(), at
                )
        return renumber(corpus.select(list(distinct.values())))

    def corpus(self) -> Corpus:
        """A Discrete space gives all its values as labels, whether they occurred or not."""
        actions, values = self._actions, self.actions[: self.steps]
        if actions.continuous:
            labels: Any = ()
        elif actions.single:
            labels, values = actions.labels(actions.every()), values[:, 0].astype(np.int32)
        else:
            distinct, codes = np.unique(values, axis=0, return_inverse=True)
            labels, values = actions.labels(distinct), codes.astype(np.int32)
        return Corpus(
            labels=labels,
            actions=values,
            offsets=np.array([*self.starts, self.steps]),
            state_labels=self._observations.labels(),
            states=self.states[: self.steps],
            next_states=self.next_states[: self.steps],
            rewards=self.rewards[: self.steps],
            terminated=self.terminated[: self.steps],
            source={"order": "as collected", "finished": tuple(self.finished)},
        )
