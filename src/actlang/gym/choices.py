"""An environment's discrete actions, numbered from zero, and how an embedding binds to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, listing
from actlang.gym.actions import Actions
from actlang.gym.masks import Mask, allowed_among, as_flags
from actlang.gym.names import find_action_names
from actlang.gym.pool import Pool
from actlang.labels import Label, LabelIndex

MAX_CHOICES = 2**20


class Choices:
    """Lists every action of an environment, a pool or a discrete space, and numbers them from zero.

    An action's label is its value. It may have other labels too; see `ActionNames`.
    """

    def __init__(self, env: gymnasium.Env | VectorEnv | Pool | gymnasium.Space) -> None:
        space: Any = getattr(env, "single_action_space", None)
        if space is None:
            space = getattr(env, "action_space", env)
        self.actions = Actions(space)
        if self.actions.count > MAX_CHOICES:
            raise InputError(
                f"This needs discrete actions, at most {MAX_CHOICES:,}, not {self.actions.space}."
            )
        self._names = env.action_names() if isinstance(env, Pool) else find_action_names(env)
        self._plain = self.actions.every()
        self.values = self.actions.native(self._plain)
        """(choices, ...): each action as the environment takes it."""

    @cached_property
    def namings(self) -> list[tuple[Label, ...]]:
        """The ways to label the actions. The last is by their own values."""
        fitting = [tuple(names) for names in self._names.namings if len(names) == len(self)]
        return [*fitting, self.actions.labels(self._plain)]

    def bind(self, embedding: Embedding) -> Embedding:
        """Return the embedding with row i for choice i, which is found by its label."""
        if not isinstance(embedding, Embedding):
            raise InputError(
                f"Expected an actlang.Embedding, not {type(embedding).__name__}. An array needs "
                "labels: actlang.Embedding(labels, array)."
            )
        namings = self.namings
        if self._names.renumbered and len(embedding) > len(self):
            namings = namings[:-1]  # Its numbers are those of the wrapped actions, not of the new.
        if not namings:
            raise InputError(
                f"The embedding has {len(embedding):,} labels, and the wrapper has made "
                f"{len(self):,} new actions. Use the wrapper's own embedding."
            )
        absent = [[label for label in names if label not in embedding] for names in namings]
        best = int(np.argmin(list(map(len, absent))))
        if absent[best]:
            raise InputError(
                f"The embedding has no vector for the actions {listing(absent[best], 5)}. Its "
                f"labels are {listing(embedding.labels, 5)}. To fill gaps, pass "
                "embedding.select(labels, missing='mean')."
            )
        return embedding.select(namings[best])

    def find(self, labels: Sequence[Any]) -> np.ndarray:
        """Return the number of the choice that each label stands for."""
        rows = np.full(len(labels), -1)
        for names in self.namings:
            found = LabelIndex(names).find_all(labels)
            if np.count_nonzero(found >= 0) > np.count_nonzero(rows >= 0):
                rows = found
        if (rows < 0).any():
            raise InputError(
                f"{labels[int(rows.argmin())]!r} is not one of the environment's actions, "
                f"{listing(self.namings[0], 8)}."
            )
        return rows

    def number(self, values: Any) -> np.ndarray:
        """Return the numbers of the environment's own actions, given one or a batch."""
        actions = self.actions
        try:
            return actions.number(np.hstack(_columns(actions, values)) - actions.start)
        except (TypeError, ValueError) as error:
            raise InputError(f"{values!r} is not in the action space {actions.space}.") from error

    def among(self, mask: Mask | None) -> np.ndarray:
        """Return a flag for each choice, from one of the environment's masks. None allows all."""
        if mask is None:
            return np.ones(len(self), bool)
        flags = as_flags(self.actions, mask)
        if self.actions.width == 1:
            return flags
        return allowed_among(self.actions, flags[None], self._plain)[0]

    def __len__(self) -> int:
        return len(self.values)


def _columns(actions: Actions, values: Any) -> list[np.ndarray]:
    """Return one action or a batch as (n, width) tables: one, or one for each member of a Tuple."""
    if not actions.members:
        return [np.reshape(values, (-1, actions.width))]
    members = zip(actions.members, values, strict=True)
    return [column for member, part in members for column in _columns(member, part)]
