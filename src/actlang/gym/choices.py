"""An environment's discrete actions, numbered from zero, and how an embedding binds to them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, listing
from actlang.gym.making import mask_source
from actlang.gym.spaces import Actions
from actlang.labels import Label, LabelIndex

MAX_CHOICES = 2**20


class Choices:
    """Every action of an environment or of a Discrete, MultiDiscrete or MultiBinary space.

    An action's label is its value. It may have others: an environment can list `action_names`,
    and a wrapper that makes new actions lists `action_namings`, a sequence of such lists.
    """

    def __init__(self, env: Any) -> None:
        given_space = isinstance(env, gymnasium.Space)
        space = env if given_space else getattr(env, "single_action_space", None)
        self.actions = Actions(getattr(env, "action_space", env) if space is None else space)
        if self.actions.count > MAX_CHOICES:
            raise InputError(
                f"This needs discrete actions, at most {MAX_CHOICES:,}, not {self.actions.space}."
            )
        self._namer, self._plain = _namer(env), self.actions.every()
        self.values = self.actions.native(self._plain)
        """(choices, ...): each as the environment takes it."""
        self._mask_source = mask_source(env) if isinstance(env, gymnasium.Env) else None
        self.masked = self._mask_source is not None

    @cached_property
    def namings(self) -> list[tuple[Label, ...]]:
        """The ways to label the actions, with their own values last."""
        names = getattr(self._namer, "action_names", ())
        found = getattr(self._namer, "action_namings", [names])
        fitting = [tuple(names) for names in found if len(names) == len(self)]
        return [*fitting, self.actions.labels(self._plain)]

    def bind(self, embedding: Embedding) -> Embedding:
        """The embedding with row i for choice i, found by label."""
        if not isinstance(embedding, Embedding):
            raise InputError(
                f"Expected an actlang.Embedding, not {type(embedding).__name__}. An array needs "
                "labels: actlang.Embedding(labels, array)."
            )
        namings = self.namings
        if hasattr(self._namer, "action_namings") and len(embedding) > len(self):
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
        """The number of the choice that each label stands for."""
        rows = np.full(len(labels), -1)
        for names in self.namings:
            found = np.array(list(map(LabelIndex(names).find, labels)), int)
            rows = found if (found >= 0).sum() > (rows >= 0).sum() else rows
        if (rows < 0).any():
            raise InputError(
                f"{labels[int(rows.argmin())]!r} is not one of the environment's actions, "
                f"{listing(self.namings[0], 8)}."
            )
        return rows

    def number(self, values: Any) -> np.ndarray:
        """(n,): the inverse of `values`, for one action or a batch."""
        actions = self.actions
        try:
            return actions.number(np.reshape(values, (-1, actions.width)) - actions.start)
        except (TypeError, ValueError) as error:
            raise InputError(f"{values!r} is not in the action space {actions.space}.") from error

    def allowed(self, masks: Any, rows: int = 1) -> np.ndarray:
        """(rows, choices), from masks as MaskablePPO takes them."""
        masks = self.actions.check_masks(masks, rows)
        return masks if self.actions.width == 1 else allowed_among(self.actions, masks, self._plain)

    def allowed_now(self) -> np.ndarray:
        """(choices,): what the environment allows in its present state, which may be nothing."""
        if self._mask_source is None:
            return np.ones(len(self), bool)
        mask = np.asarray(self._mask_source(), bool)
        stuck = not all(part.any() for part in self.actions.split(mask))
        return np.zeros(len(self), bool) if stuck else self.allowed(mask)[0]

    def __len__(self) -> int:
        return len(self.values)


def allowed_among(actions: Actions, masks: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """(rows, n): whether each mask allows all parts of each of (n, width) plain actions.

    With (rows, n, width), each mask has actions of its own.
    """
    rows, parts = np.arange(len(masks))[:, None], enumerate(actions.split(masks))
    return np.all([part[rows, plain[..., at]] for at, part in parts], axis=0)


def _namer(env: Any) -> Any:
    """The outermost layer that names the actions, or changes what they mean."""
    while hasattr(env, "env") and not isinstance(env, gymnasium.ActionWrapper):
        if hasattr(env, "action_names") or hasattr(env, "action_namings"):
            break
        env = env.env
    return env
