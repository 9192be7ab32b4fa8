"""Transitions as they are taken, and the Corpus that they make."""

from __future__ import annotations

import math

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import offsets_of
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.observations import Observations
from actlang.gym.pool import Step
from actlang.limits import MAX_NUMBERS


class Recording:
    """Holds up to `capacity` transitions in plain form, in the order in which they were taken.

    The episodes of several environments are interleaved, so each row notes its episode.
    """

    def __init__(self, observations: Observations, actions: Actions, capacity: int) -> None:
        self._observations, self._actions, self.capacity = observations, actions, capacity
        shape = (capacity,) if observations.discrete else (capacity, observations.size)
        for what, numbers in ("states", math.prod(shape)), ("actions", capacity * actions.width):
            if numbers > MAX_NUMBERS:
                raise InputError(
                    f"{capacity:,} {what} would exceed the limit of {MAX_NUMBERS:,} numbers."
                )
        self.states = np.zeros(shape, np.int32 if observations.discrete else np.float32)
        self.next_states = np.zeros_like(self.states)
        action_type = np.float32 if actions.continuous else np.int64
        self.actions = np.zeros((capacity, actions.width), action_type)
        self.rewards = np.zeros(capacity, np.float32)
        self.terminated = np.zeros(capacity, bool)
        self.episodes = np.zeros(capacity, np.int64)
        """Each row's episode. Episodes are numbered in the order in which they began."""
        self.steps = 0
        self.returns: dict[int, float] = {}
        """The return of each episode that the environment ended. The others were cut short."""
        self._begun = 0
        self._episode_of_copy: dict[int, int] = {}

    def add(self, states: np.ndarray, actions: np.ndarray, step: Step) -> None:
        """Record a step of the pool, with the states in which the actions were taken."""
        for copy, real in enumerate(step.real.tolist()):
            if not real:
                continue
            if copy not in self._episode_of_copy:
                self._episode_of_copy[copy] = self._begun
                self._begun += 1
            at = self.steps
            self.states[at], self.next_states[at] = states[copy], step.observations[copy]
            self.actions[at], self.episodes[at] = actions[copy], self._episode_of_copy[copy]
            self.rewards[at], self.terminated[at] = step.rewards[copy], step.terminated[copy]
            self.steps += 1  # This comes last, so that an interrupt leaves no half-written row.
        for episode in step.episodes:
            self.returns[self._episode_of_copy.pop(episode.copy)] = episode.total_reward

    def abandon(self, copy: int) -> None:
        """Note that an environment's episode was cut short, so that its next step begins one."""
        self._episode_of_copy.pop(copy, None)

    def load(self, corpus: Corpus) -> None:
        """Begin with the transitions of an earlier collection."""
        if not isinstance(corpus, Corpus) or not {"finished", "returns"} <= set(corpus.source):
            raise InputError("resume takes a Corpus that collect has made.")
        assert corpus.rewards is not None and corpus.terminated is not None
        if corpus.events > self.capacity:
            raise InputError(f"steps counts the {corpus.events:,} steps of resume too.")
        if not corpus.events:
            return
        rows = slice(corpus.events)
        self.states[rows], self.next_states[rows] = self._observations.in_corpus(corpus)
        self.actions[rows] = self._actions.in_corpus(corpus)
        self.rewards[rows], self.terminated[rows] = corpus.rewards, corpus.terminated
        self.episodes[rows] = corpus.episode_of_event()
        self.returns = dict(zip(corpus.source["finished"], corpus.source["returns"], strict=True))
        self.steps, self._begun = corpus.events, len(corpus)

    def rows_of(self, episodes: list[int]) -> list[np.ndarray]:
        """Return the rows of each of these episodes."""
        order, offsets = self._by_episode()
        return [order[offsets[episode] : offsets[episode + 1]] for episode in episodes]

    def corpus(self) -> Corpus:
        """Return the steps so far. A Discrete space gives all its actions as labels."""
        order, offsets = self._by_episode()
        # One environment's steps are in order already, and need no copy.
        rows = slice(self.steps) if (np.diff(order) > 0).all() else order
        actions, values = self._actions, self.actions[rows]
        if actions.continuous:
            labels: tuple = ()
        elif actions.single:
            labels, values = actions.labels(actions.every()), values[:, 0].astype(np.int32)
        else:
            distinct, values = distinct_actions(values)
            labels = actions.labels(distinct)
        finished = tuple(sorted(self.returns))
        return Corpus(
            labels=labels,
            actions=values,
            offsets=offsets,
            state_labels=self._observations.labels(),
            states=self.states[rows],
            next_states=self.next_states[rows],
            rewards=self.rewards[rows],
            terminated=self.terminated[rows],
            source={
                "order": "as collected",
                "finished": finished,
                "returns": tuple(self.returns[episode] for episode in finished),
            },
        )

    def _by_episode(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows sorted by episode, and where in that order each episode starts."""
        episodes = self.episodes[: self.steps]
        return np.argsort(episodes, kind="stable"), offsets_of(np.bincount(episodes))


def distinct_actions(plain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct actions of a plain batch, and each row's code among them."""
    distinct, codes = np.unique(plain, axis=0, return_inverse=True)
    return distinct, codes.ravel().astype(np.int32)
