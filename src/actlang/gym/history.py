"""The vectors of past actions as the observation, or as a part of it."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_int
from actlang.gym.choices import Choices
from actlang.gym.observations import MASK_KEY, has_mask

KEY = "action_history"
MAX_HISTORY = 2**16
"""Numbers in one history."""


class ActionHistory(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Observe the sum of the vectors of this episode's actions, or the `last` few, newest first.

    With `replace`, that is the whole observation. Otherwise a vector observation is extended, a
    Dict gains the key "action_history", and any other becomes a Dict's "observation". An action
    mask in an observation that is replaced moves to the info.

    >>> pushes = Embedding([1, 0], [[2.0], [-1.0]])
    >>> env = ActionHistory(gymnasium.make("CartPole-v1"), pushes, replace=True)
    >>> _ = env.reset(seed=0)
    >>> [env.step(action)[0].item() for action in (1, 1, 0)]
    [2.0, 4.0, 3.0]
    """

    def __init__(
        self,
        env: gymnasium.Env,
        embedding: Embedding,
        *,
        last: int | None = None,
        replace: bool = False,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, embedding=embedding, last=last, replace=replace, _disable_deepcopy=True
        )
        super().__init__(env)
        self._history = _History(Choices(env), env.observation_space, 1, embedding, last, replace)
        self.observation_space = self._history.space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._history.values[:] = 0
        return self._history.join(observation, 0), self._history.keep_mask(observation, info)

    def step(self, action: Any) -> Any:
        observation, *outcome, info = self.env.step(action)
        self._history.add(action)
        info = self._history.keep_mask(observation, info)
        return self._history.join(observation, 0), *outcome, info


class VectorActionHistory(VectorWrapper):
    """`ActionHistory` for a vector environment that restarts on the next step, as is usual."""

    def __init__(
        self,
        env: VectorEnv,
        embedding: Embedding,
        *,
        last: int | None = None,
        replace: bool = False,
    ) -> None:
        super().__init__(env)
        if env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP) != AutoresetMode.NEXT_STEP:
            raise InputError("With this autoreset mode, wrap each environment in ActionHistory.")
        self._history = _History(
            Choices(env), env.single_observation_space, env.num_envs, embedding, last, replace
        )
        self.single_observation_space = self._history.space
        self.observation_space = batch_space(self._history.space, env.num_envs)
        self._finished = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        copies = (options or {}).get("reset_mask", slice(None))
        observations, infos = self.env.reset(seed=seed, options=options)
        self._history.values[copies], self._finished[copies] = 0, False
        infos = self._history.keep_mask(observations, infos)
        return self._history.join(observations, slice(None)), infos

    def step(self, actions: Any) -> Any:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        self._history.add(actions)
        self._history.values[self._finished] = 0
        self._finished = terminated | truncated
        infos = self._history.keep_mask(observations, infos)
        return self._history.join(observations, slice(None)), rewards, terminated, truncated, infos


class _History:
    """The histories of a batch of environments."""

    def __init__(
        self,
        choices: Choices,
        inner: gymnasium.Space,
        copies: int,
        embedding: Embedding,
        last: int | None,
        replace: bool,
    ) -> None:
        self.choices, self.vectors = choices, choices.bind(embedding).vectors
        self.summed, self.replace, self.inner = last is None, replace, inner
        slots = 1 if last is None else check_int("last", last, 1, MAX_HISTORY // embedding.dim)
        self.values = np.zeros((copies, slots * embedding.dim), np.float32)
        own = spaces.Box(-np.inf, np.inf, self.values.shape[1:])
        self.extends = isinstance(inner, spaces.Box) and len(inner.shape) == 1
        self.space: gymnasium.Space
        if replace:
            self.space = own
        elif self.extends:
            self.space = spaces.flatten_space(spaces.Tuple([inner, own]))
        elif isinstance(inner, spaces.Dict) and KEY in inner.spaces:
            raise InputError(f"The observation has the key {KEY!r} already.")
        else:
            self.space = spaces.Dict(self._keyed(inner, own))

    def add(self, actions: Any) -> None:
        """Add the vector of each environment's latest action to its history."""
        vectors = self.vectors[self.choices.number(actions)]
        if self.summed:
            self.values += vectors
        else:
            self.values = np.hstack([vectors, self.values[:, : -vectors.shape[1]]])

    def join(self, observation: Any, copies: int | slice) -> Any:
        """Return the wrapper's observation, from the environment's and these copies' histories."""
        history = self.values[copies].copy()
        if self.replace:
            return history
        if self.extends:
            return np.concatenate([observation, history], axis=-1, dtype=self.space.dtype)
        return self._keyed(observation, history)

    def keep_mask(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        """Return the info, with the action mask of an observation that the history replaces."""
        if self.replace and has_mask(self.inner):
            return {**info, MASK_KEY: observation[MASK_KEY]}
        return info

    def _keyed(self, observation: Any, history: Any) -> dict[str, Any]:
        keyed = isinstance(self.inner, spaces.Dict)
        return {**(observation if keyed else {"observation": observation}), KEY: history}
