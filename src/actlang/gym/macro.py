"""Sequences of actions as single actions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import ngrams
from actlang.errors import InputError, check_float, check_int
from actlang.gym.choices import Choices
from actlang.labels import several
from actlang.limits import MAX_SEQUENCE

MAX_MACROS = 2**16


class MacroActions(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Action i plays `sequences[i]`, up to the episode's end or to an action that is masked.

    The reward is discounted by `gamma` within a sequence, so the learner's own discount should be
    `gamma ** info["macro_steps"]`. `info["macro_reward"]` is the plain sum. Time limits and
    episode statistics belong inside this wrapper.

    Args:
        sequences: A length k, for all sequences of that length, or lists of action labels.
        gamma: The discount of one primitive step. The paper's is 1.

    >>> env = MacroActions(gymnasium.make("CartPole-v1"), 2, gamma=0.5)
    >>> env.sequences
    ((0, 0), (0, 1), (1, 0), (1, 1))
    >>> _ = env.reset(seed=0)
    >>> env.step(1)[1]
    1.5
    """

    def __init__(
        self, env: gymnasium.Env, sequences: int | Iterable[Iterable[Any]], *, gamma: float = 0.99
    ) -> None:
        super().__init__(env)
        self.macro_gamma = check_float("gamma", gamma, 0, 1)
        self._inner = inner = Choices(env)
        if isinstance(sequences, Iterable):
            listed = [tuple(several(s)) for s in itertools.islice(sequences, MAX_MACROS + 1)]
            check_int("The number of sequences", len(listed), 1, MAX_MACROS)
            for sequence in listed:
                check_int("The length of a sequence", len(sequence), 1, MAX_SEQUENCE)
            numbers = iter(inner.find(list(itertools.chain(*listed))).tolist())
            self._plans = [tuple(itertools.islice(numbers, len(s))) for s in listed]
            if len(set(self._plans)) < len(listed):
                raise InputError("A sequence is listed twice.")
            sequences = listed
        else:
            k = check_int("The length of a sequence", sequences, 1, MAX_SEQUENCE)
            if len(inner) ** k > MAX_MACROS:
                raise InputError(
                    f"{len(inner):,} actions give {len(inner) ** k:,} sequences of {k}; the limit "
                    f"is {MAX_MACROS:,}. Use MacroActions.frequent, with a corpus."
                )
            self._plans = list(itertools.product(range(len(inner)), repeat=k))
        gymnasium.utils.RecordConstructorArgs.__init__(self, sequences=sequences, gamma=gamma)
        self.action_namings = [
            tuple(tuple(names[a] for a in plan) for plan in self._plans) for names in inner.namings
        ]
        self.sequences = self.action_namings[0]
        """The labels of each action's steps: their names if they have any, or else their values."""
        self.action_space = gymnasium.spaces.Discrete(len(self._plans))
        if inner.masked:
            firsts = np.array([plan[0] for plan in self._plans])
            self.action_masks = lambda: inner.allowed_now()[firsts]

    @classmethod
    def frequent(
        cls, env: gymnasium.Env, corpus: Corpus, k: int, *, top: int = 32, gamma: float = 0.99
    ) -> MacroActions:
        """The single actions, so that no behaviour is lost, then the `top` sequences of `k`."""
        check_int("top", top, 1, MAX_MACROS)
        tokens = ngrams(corpus, check_int("k", k, 2, MAX_SEQUENCE), overlap=True)
        common: list[Any] = [
            tokens.labels[row] for row in np.argsort(-tokens.frequencies(), kind="stable")[:top]
        ]
        inner = Choices(env)
        names = inner.namings[0]
        plans = inner.find(list(itertools.chain(*common))).reshape(-1, k)
        sequences = [[name] for name in names] + [[names[a] for a in plan] for plan in plans]
        return cls(env, sequences, gamma=gamma)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        inner, total, plain, steps = self._inner, 0.0, 0.0, 0
        number = check_int("The action", np.asarray(action)[()], 0, len(self._plans) - 1)
        for choice in self._plans[number]:
            if steps and inner.masked and not inner.allowed_now()[choice]:
                break
            observation, reward, terminated, truncated, info = self.env.step(inner.values[choice])
            total += self.macro_gamma**steps * float(reward)
            plain, steps = plain + float(reward), steps + 1
            if terminated or truncated:
                break
        info = {**info, "macro_steps": steps, "macro_reward": plain}
        return observation, total, terminated, truncated, info
