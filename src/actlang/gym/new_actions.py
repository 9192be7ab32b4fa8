"""The base of the wrappers that replace an environment's actions with a list of new ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from actlang.errors import check_int
from actlang.gym.choices import Choices
from actlang.gym.masks import MaskedEnv
from actlang.gym.observations import MASK_KEY, has_mask


class NewActions(gymnasium.Wrapper, ABC):
    """Offers a Discrete space of new actions, and their mask if the old ones had a mask.

    The new mask is given by `action_masks()`. It also replaces the old one in the observation
    and in the info, where the environment put one there.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self._choices, self._inner = Choices(env), MaskedEnv(env)

    @abstractmethod
    def _new_mask(self, allowed: np.ndarray) -> np.ndarray:
        """Return the flags of the new actions, given one flag for each of the old."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self._inner.reset(seed=seed, options=options)
        self._offer_masks()  # A mask in the info shows only now.
        return self._with_new_masks(observation, info)

    def _offer_actions(self, count: int) -> None:
        """Set the spaces for `count` new actions. A subclass calls this from its `__init__`."""
        self.action_space, self._count = spaces.Discrete(count), count
        inner = self.env.observation_space
        if has_mask(inner):
            parts = {**inner.spaces, MASK_KEY: spaces.MultiBinary(count)}
            self.observation_space = spaces.Dict(list(parts.items()))
        self._offer_masks()

    def _offer_masks(self) -> None:
        """Add the method `action_masks`, which tells a learner that there is a mask to read."""
        if self._inner.source is not None:
            self.action_masks = self._action_masks

    def _action_masks(self) -> np.ndarray:
        return self._new_mask(self._choices.among(self._inner.mask()))

    def _number(self, action: Any) -> int:
        return check_int("The action", np.asarray(action)[()], 0, self._count - 1)

    def _with_new_masks(self, observation: Any, info: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if has_mask(self.observation_space):
            observation = {**observation, MASK_KEY: self._action_masks().astype(np.int8)}
        if MASK_KEY in info:
            info = {**info, MASK_KEY: self._action_masks().astype(np.int8)}
        return observation, info
