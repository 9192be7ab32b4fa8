"""Sequences of actions as single actions."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import ngrams
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_float, check_int
from actlang.gym.choices import Choices
from actlang.gym.new_actions import NewActions
from actlang.labels import several
from actlang.limits import MAX_SEQUENCE

MAX_MACROS = 2**16
LENGTH_MARK = 0.5
"""The value that marks a sequence's length in its vector; of the size of the other entries."""


class MacroActions(NewActions, gymnasium.utils.RecordConstructorArgs):
    """Action i plays `sequences[i]`, up to the episode's end or to an action that is masked.

    The reward is discounted by `gamma` within a sequence, so the learner's own discount should be
    `gamma ** info["macro_steps"]`. `info["macro_reward"]` is the plain sum. Time limits and
    episode statistics belong inside this wrapper.

    Args:
        sequences: A length k, for all sequences of that length, or lists of action labels.
        shorter: With a length, add all the shorter sequences, down to single actions.
        gamma: The discount of one primitive step. The paper's is 1.

    >>> env = MacroActions(gymnasium.make("CartPole-v1"), 2, gamma=0.5)
    >>> env.sequences
    ((0, 0), (0, 1), (1, 0), (1, 1))
    >>> _ = env.reset(seed=0)
    >>> env.step(1)[1]
    1.5
    """

    def __init__(
        self,
        env: gymnasium.Env,
        sequences: int | Iterable[Iterable[Any]],
        *,
        shorter: bool = False,
        gamma: float = 0.99,
    ) -> None:
        super().__init__(env)
        if env.has_wrapper_attr("macro_gamma"):
            raise InputError("MacroActions cannot be nested. List the longer sequences instead.")
        self.macro_gamma = check_float("gamma", gamma, 0, 1)
        inner = self._choices
        if isinstance(sequences, Iterable):
            if shorter:
                raise InputError("shorter goes with a length, not with a list of sequences.")
            listed = [
                _bounded("The length of a sequence", several(sequence), MAX_SEQUENCE)
                for sequence in _bounded("The number of sequences", sequences, MAX_MACROS)
            ]
            numbers = iter(inner.find(list(itertools.chain(*listed))).tolist())
            self._plans = [tuple(itertools.islice(numbers, len(s))) for s in listed]
            if len(set(self._plans)) < len(listed):
                raise InputError("A sequence is listed twice.")
            sequences = listed
        else:
            k = check_int("The length of a sequence", sequences, 1, MAX_SEQUENCE)
            lengths = range(1 if shorter else k, k + 1)
            if (count := sum(len(inner) ** n for n in lengths)) > MAX_MACROS:
                raise InputError(
                    f"{len(inner):,} actions give {count:,} sequences; the limit is "
                    f"{MAX_MACROS:,}. Use MacroActions.frequent, with a corpus."
                )
            numbered = range(len(inner))
            self._plans = [p for n in lengths for p in itertools.product(numbered, repeat=n)]
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, sequences=sequences, shorter=shorter, gamma=gamma
        )
        self.action_namings = [
            tuple(tuple(names[a] for a in plan) for plan in self._plans) for names in inner.namings
        ]
        self.sequences = self.action_namings[0]
        """The labels of each action's steps: their names if they have any, or else their values."""
        self._first_steps = np.array([plan[0] for plan in self._plans])
        self._offer_actions(len(self._plans))

    @classmethod
    def frequent(
        cls, env: gymnasium.Env, corpus: Corpus, k: int, *, top: int = 32, gamma: float = 0.99
    ) -> MacroActions:
        """Offer the corpus's `top` most common sequences of `k` actions.

        The single actions are offered too, so that no behaviour is lost.
        """
        check_int("top", top, 1, MAX_MACROS)
        tokens = ngrams(corpus, check_int("k", k, 2, MAX_SEQUENCE), overlap=True)
        rows = np.argsort(-tokens.frequencies(), kind="stable")[:top]
        common: list[Any] = [tokens.labels[row] for row in rows]
        inner = Choices(env)
        names = inner.namings[0]
        plans = inner.find(list(itertools.chain(*common))).reshape(-1, k)
        sequences = [[name] for name in names] + [[names[a] for a in plan] for plan in plans]
        return cls(env, sequences, gamma=gamma)

    def embed(self, corpus: Corpus, *, missing: str = "raise", **options: Any) -> Embedding:
        """Fit Act2Vec vectors for these sequences. `options` go to `fit`, `missing` to `select`.

        Each length is fitted apart. If there are several, each gets columns of its own, the last
        of which marks the length.
        """
        from scipy.linalg import block_diag

        from actlang.act2vec.fit import fit

        options.setdefault("context", "actions")  # The paper's objective.
        names = self._choices.namings[0]
        labels = tuple(names[a] for a in self._choices.find(corpus.labels))
        named = replace(corpus.load(), labels=labels)
        lengths, blocks = sorted(set(map(len, self.sequences))), []
        for k in lengths:
            wanted = [s if k > 1 else s[0] for s in self.sequences if len(s) == k]
            block = fit(named, ngram=k, **options).select(wanted, missing=missing).vectors
            if len(lengths) > 1:
                block = np.pad(block, [(0, 0), (0, 1)], constant_values=LENGTH_MARK)
            blocks.append(block)
        by_length = Embedding(sorted(self.sequences, key=len), block_diag(*blocks))
        return by_length.select(self.sequences)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        choices, inner = self._choices, self._inner
        total, plain, steps = 0.0, 0.0, 0
        for choice in self._plans[self._number(action)]:
            if steps and inner.source and not choices.among(inner.mask())[choice]:
                break
            observation, reward, terminated, truncated, info = inner.step(choices.values[choice])
            total += self.macro_gamma**steps * float(reward)
            plain += float(reward)
            steps += 1
            if terminated or truncated:
                break
        info = {**info, "macro_steps": steps, "macro_reward": plain}
        observation, info = self._with_new_masks(observation, info)
        return observation, total, terminated, truncated, info

    def _new_mask(self, allowed: np.ndarray) -> np.ndarray:
        return allowed[self._first_steps]


def _bounded(what: str, items: Iterable[Any], most: int) -> tuple[Any, ...]:
    """Return from 1 to `most` items as a tuple, without reading an endless iterator to its end."""
    taken = tuple(itertools.islice(items, most + 1))
    if not 1 <= len(taken) <= most:
        found = "more" if taken else "0"
        raise InputError(f"{what} must be from 1 to {most:,}, not {found}.")
    return taken
