"""Dynamics are written once, over a batch. These two adapters give them Gymnasium's interfaces."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from actlang.errors import InputError, check_choice, check_int
from actlang.labels import Label


class Dynamics(ABC):
    """`size` copies of an environment with discrete actions. Built as `(size, **options)`."""

    observation_space: gymnasium.Space
    action_space: gymnasium.spaces.Discrete | gymnasium.spaces.MultiBinary
    action_names: tuple[Label, ...] = ()

    @abstractmethod
    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        """Start new episodes in the copies at these positions."""

    @abstractmethod
    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance every copy. Returns rewards and terminations, each (size,)."""

    @abstractmethod
    def observe(self) -> np.ndarray:
        """Return each copy's observation in a new array, never as a view of the state."""

    @abstractmethod
    def draw(self, copy: int) -> np.ndarray:
        """Return a picture of one copy, as (height, width, 3) bytes."""


class BatchEnv(gymnasium.Env):
    """One copy. A subclass sets `dynamics_type`, to which keyword options go.

    It has no time limit of its own: `gymnasium.make` adds one.
    """

    dynamics_type: ClassVar[Any]
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.dynamics = self.dynamics_type(1, **options)
        self.observation_space = self.dynamics.observation_space
        self.action_space = self.dynamics.action_space
        self.action_names = self.dynamics.action_names

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.dynamics.reset(np.arange(1), self.np_random)
        return self.dynamics.observe()[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = _checked(self.action_space, np.asarray(action)[None], 1)
        rewards, ends = self.dynamics.step(actions, self.np_random)
        return self.dynamics.observe()[0], float(rewards[0]), bool(ends[0]), False, {}

    def render(self) -> Any:
        return self.dynamics.draw(0) if self.render_mode else None


class BatchVectorEnv(VectorEnv):
    """Many copies. As in Gymnasium's own vectors, a finished copy restarts on the next step."""

    def __init__(
        self,
        env: type[BatchEnv],
        num_envs: int = 1,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._limit = math.inf  # -1 is Gymnasium's way to ask for no limit.
        if max_episode_steps not in (None, -1):
            self._limit = check_int("max_episode_steps", max_episode_steps, 1)
        self.num_envs, self.render_mode = check_int("num_envs", num_envs, 1), render_mode
        self.metadata = {**env.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.dynamics = env.dynamics_type(num_envs, **options)
        self.single_observation_space = self.dynamics.observation_space
        self.single_action_space = self.dynamics.action_space
        self.action_names = self.dynamics.action_names
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._steps = np.zeros(num_envs, int)
        self._finished = np.zeros(num_envs, bool)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be an array of {self.num_envs:,} booleans.")
        self.dynamics.reset(np.flatnonzero(chosen), self.np_random)
        self._steps[chosen], self._finished[chosen] = 0, False
        return self.dynamics.observe(), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = _checked(self.single_action_space, np.asarray(actions), self.num_envs)
        rewards, terminated = self.dynamics.step(actions, self.np_random)
        self._steps += 1
        if len(restarting := np.flatnonzero(self._finished)):
            self.dynamics.reset(restarting, self.np_random)
            rewards[restarting], terminated[restarting], self._steps[restarting] = 0, False, 0
        truncated = self._steps >= self._limit
        self._finished = terminated | truncated
        return self.dynamics.observe(), rewards, terminated, truncated, {}

    def render(self) -> Any:
        return tuple(map(self.dynamics.draw, range(self.num_envs))) if self.render_mode else None


def _checked(space: Any, actions: np.ndarray, size: int) -> np.ndarray:
    """Return the actions, if they are in the space. Compiled dynamics do not check indices."""
    values = actions.ravel().tolist()
    limit = 2 if space.shape else space.n  # A space with a shape is MultiBinary.
    fits = actions.shape == (size, *space.shape) and actions.dtype.kind in "iub"
    if not fits or min(values) < 0 or max(values) >= limit:
        raise InputError(f"{actions.squeeze()!r} is not in the action space {space}.")
    return actions.astype(np.int64, copy=False)
