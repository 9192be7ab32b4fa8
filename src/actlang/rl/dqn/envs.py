"""An environment as `QLearning` takes it."""

from __future__ import annotations

import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from actlang.errors import InputError
from actlang.gym.choices import Choices
from actlang.gym.observations import Observations, misfit
from actlang.gym.spaces import describe
from actlang.rl.dqn.networks import has_image, parts


class Inputs:
    """Observations for a network: a Box as it is, a Dict with an image by key, the rest flat."""

    def __init__(self, space: Any) -> None:
        describe(space)
        self.given = space
        self.parts: dict[str, Inputs] = {}
        self.flat: Observations | None = None
        self.space: gymnasium.Space = space
        if isinstance(space, spaces.Dict) and has_image(space):
            self.parts = {key: Inputs(part) for key, part in space.items()}
            self.space = spaces.Dict({key: part.space for key, part in self.parts.items()})
            if any(isinstance(part, spaces.Dict) for part in parts(self.space)):
                raise InputError("An image must lie at the top level of a Dict observation.")
        elif not (isinstance(space, spaces.Box) and space.shape):
            self.flat = Observations(space)
            vector = spaces.Box(-np.inf, np.inf, (self.flat.size,))
            self.space = spaces.Discrete(self.flat.size) if self.flat.discrete else vector

    def one(self, observation: Any) -> Any:
        """One observation, never as a view of the environment's own array."""
        if self.parts:
            return {key: part.one(observation[key]) for key, part in self.parts.items()}
        return np.array(observation if self.flat is None else self.flat.plain(observation))

    def batch(self, observation: Any) -> tuple[Any, bool]:
        """One observation or a batch as a batch, and whether it was just one."""
        if self.flat is not None:
            return self.flat.batch(observation)
        try:
            if self.parts:
                found = {key: part.batch(observation[key]) for key, part in self.parts.items()}
                ((_, single),) = {(len(rows), single) for rows, single in found.values()}
                return {key: rows for key, (rows, _) in found.items()}, single
            array = np.asarray(observation, self.given.dtype, order="C")
            single = array.shape == self.given.shape
            if not single and array.shape[1:] != self.given.shape:
                raise ValueError("wrong shape")
        except (LookupError, TypeError, ValueError) as error:
            raise misfit(observation, self.given) from error
        return array[None] if single else array, single


def count_rows(batch: Any) -> int:
    """The observations in a batch from `Inputs`."""
    return len(next(iter(batch.values())) if isinstance(batch, dict) else batch)


class QEnv(gymnasium.Wrapper):
    """Numbers the actions from zero. Episode returns are undiscounted, under macro actions too."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.choices, self.inputs = Choices(env), Inputs(env.observation_space)
        self.observation_space = self.inputs.space
        self.action_space = spaces.Discrete(len(self.choices))
        macros = env.has_wrapper_attr("macro_gamma")
        self.inner_gamma = env.get_wrapper_attr("macro_gamma") if macros else 1
        """The discount within a macro action. At 1, each action counts as one step."""
        self._return, self._length, self._made = 0.0, 0, time.monotonic()

    def allowed(self) -> np.ndarray:
        """(actions,): the mask of a state in which the agent must act."""
        if not (allowed := self.choices.allowed_now()).any():
            raise InputError("The action mask allows no action in this state.")
        return allowed

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self._return, self._length = 0.0, 0
        return self.inputs.one(observation), info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(
            self.choices.values[action].copy()
        )
        info = {**info, "duration": 1 if self.inner_gamma == 1 else info["macro_steps"]}
        if self.choices.masked:
            info["allowed"] = self.choices.allowed_now()
        self._return += float(info.get("macro_reward", reward))
        self._length += 1
        if terminated or truncated:
            seconds = time.monotonic() - self._made
            info["episode"] = {"r": self._return, "l": self._length, "t": seconds}
        return self.inputs.one(observation), reward, terminated, truncated, info
