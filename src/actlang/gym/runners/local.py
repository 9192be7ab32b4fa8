"""What a pool needs from whatever runs its environments, and the runner for this process."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import gymnasium

from actlang.gym.making import MakeEnv, make_several
from actlang.gym.masks import Mask, MaskedEnv
from actlang.gym.names import ActionNames, find_action_names

State: TypeAlias = tuple[Any, Mask | None]
"""An environment's own observation, and its mask."""
Outcome: TypeAlias = tuple[State | None, float, bool, bool, dict[str, Any], State | None]
"""What one environment did in a step, as a plain tuple, which is quick to build and to send.

It holds the state reached, the reward, terminated, truncated, the info and, if the episode ended
and the environment was reset, the new episode's first state. The state reached is None if the
environment spent the step on a reset.
"""


class Runner(Protocol):
    """Runs `size` environments with the same spaces."""

    size: int
    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    can_restart: bool

    def reset(self, seed: int | None) -> list[State]:
        """Reset every environment."""

    def restart(self, copies: Sequence[int]) -> list[State]:
        """Reset the environments at these positions, and return their states."""

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        """Give each environment one of its own actions."""

    def resize(self, size: int) -> None:
        """Use `size` environments from now on, if that is possible, and make any that lack."""

    def action_names(self) -> ActionNames:
        """Return the names that the environments give to their actions."""

    def mask_source(self) -> str | None:
        """Return where masks come from, as `MaskedEnv.source` does."""

    def attribute(self, name: str) -> Any:
        """Return an attribute of the first environment, or None if it has no such attribute."""

    def close(self) -> None:
        """Close the environments."""


class LocalRunner:
    """Steps environments one after another in this process. With `make_env` it can make more."""

    can_restart = True

    def __init__(self, envs: Sequence[gymnasium.Env], make_env: MakeEnv | None = None) -> None:
        self._made, self.size, self._make_env = list(envs), len(envs), make_env
        self._masked = [MaskedEnv(env) for env in envs]
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space

    @property
    def envs(self) -> list[gymnasium.Env]:
        """The environments that are in use. Any others that were made wait for a `resize`."""
        return self._made[: self.size]

    def reset(self, seed: int | None) -> list[State]:
        seeds = [None if seed is None else seed + at for at in range(self.size)]
        return list(map(_reset, self._masked, seeds))

    def restart(self, copies: Sequence[int]) -> list[State]:
        return [_reset(self._masked[at]) for at in copies]

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for at, env in enumerate(self._masked[: self.size]):
            observation, reward, terminated, truncated, info = env.step(actions[at])
            mask = None if terminated else env.mask()
            first = None
            if terminated or truncated:
                # The reset may overwrite the arrays and the info that the environment gave.
                observation, info = copy.deepcopy(observation), dict(info)
                first = _reset(env)
            outcomes.append(((observation, mask), reward, terminated, truncated, info, first))
        return outcomes

    def resize(self, size: int) -> None:
        if self._make_env is None:
            return
        made = make_several(self._make_env, size, self._made)
        self._masked += map(MaskedEnv, made[len(self._made) :])
        self._made, self.size = made, min(size, len(made))

    def action_names(self) -> ActionNames:
        return find_action_names(self.envs[0])

    def mask_source(self) -> str | None:
        return self._masked[0].source

    def attribute(self, name: str) -> Any:
        env = self.envs[0]
        return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None

    def close(self) -> None:
        for env in self._made:
            env.close()


def _reset(env: MaskedEnv, seed: int | None = None) -> State:
    observation, _ = env.reset(seed=seed)
    return observation, env.mask()
