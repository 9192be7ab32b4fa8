"""A pool of environments as the VecEnv that stable-baselines3 expects."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from actlang.gym.observations import Batch, take_rows
from actlang.gym.pool import Pool, Step


class PoolEnvs(VecEnv):
    """Gives plain observations, and takes plain actions or the environment's own.

    An episode's last info holds "episode", as from stable-baselines3's `Monitor`. A subclass shows
    its algorithm other observations and actions by overriding `observe`, `decode` and `digest`.
    """

    def __init__(
        self,
        pool: Pool,
        observation_space: gymnasium.Space | None = None,
        action_space: gymnasium.Space | None = None,
    ) -> None:
        self.pool = pool
        self._made = time.monotonic()
        seen = pool.inputs.plain_space if observation_space is None else observation_space
        super().__init__(
            pool.size, seen, pool.action_space if action_space is None else action_space
        )

    def observe(self) -> Batch:
        """What the algorithm sees of the states in which it is to act."""
        return self.pool.observations

    def decode(self, actions: np.ndarray) -> np.ndarray:
        """The plain actions, (n, width), that the algorithm's own stand for."""
        return self.pool.actions.plain(actions)

    def digest(self, step: Step, ended: np.ndarray) -> tuple[np.ndarray, Batch]:
        """The algorithm's rewards, and what it sees of the last states of the `ended` rows."""
        return step.rewards, take_rows(step.observations, ended)

    def advance(self, plain: np.ndarray) -> Step:
        """Take plain actions. This is all of a step that a learner with its own loop needs."""
        step = self.pool.step(plain)
        for at, length, total in step.episodes:
            episode = {"r": total, "l": length, "t": time.monotonic() - self._made}
            step.infos[at] = {**step.infos[at], "episode": episode}
        return step

    def reset(self) -> Batch:
        self.pool.resize(self.num_envs, self._seeds[0])  # A test may have used fewer.
        self._reset_seeds()
        return self.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self.advance(self.decode(self._actions))
        dones = step.terminated | step.truncated
        ended = np.flatnonzero(dones)
        rewards, last = self.digest(step, ended)
        for row, at in enumerate(ended):
            step.infos[at] = step.infos[at] | {
                "terminal_observation": take_rows(last, row),
                "TimeLimit.truncated": not step.terminated[at],
            }
        return self.observe(), rewards.astype(np.float32), dones, step.infos

    def close(self) -> None:
        self.pool.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._call_each("get_wrapper_attr", indices, attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._call_each("set_wrapper_attr", indices, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **options: Any
    ) -> list[Any]:
        return [method(*arguments, **options) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """They count as wrapped in `Monitor`, since their infos hold what that adds."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env_method("render")

    def _call_each(self, method: str, indices: VecEnvIndices, name: str, *more: Any) -> list[Any]:
        """Environments in other processes can only be asked for the first one's attributes."""
        envs, positions = self.pool.envs, self._get_indices(indices)
        if envs:
            return [getattr(envs[at], method)(name, *more) for at in positions]
        value = None if more else self.pool.attribute(name)
        if value is None and name != "render_mode":
            raise AttributeError(f"{name!r} cannot be reached in environments that run elsewhere.")
        return [value for _ in positions]
