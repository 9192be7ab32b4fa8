"""Environments that the caller has already put together: Gymnasium's and stable-baselines3's."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import (
    AsyncVectorEnv,
    AutoresetMode,
    SyncVectorEnv,
    VectorActionWrapper,
    VectorEnv,
    VectorWrapper,
)
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from actlang.errors import InputError
from actlang.gym.actions import Actions, is_discrete
from actlang.gym.envs.batch import BatchVectorEnv
from actlang.gym.masks import METHODS, Mask, make_reader, read_candidates, read_flags
from actlang.gym.names import ActionNames, find_action_names
from actlang.gym.observations import MASK_KEY, has_mask
from actlang.gym.runners.local import Outcome, State

Infos = list[dict[str, Any]]
RESETS_SOME = (AsyncVectorEnv, BatchVectorEnv, SyncVectorEnv)
"""These obey the option "reset_mask" in every mode. Others may reset all their environments."""


def is_vec_env(env: object) -> bool:
    """Whether this is a VecEnv of stable-baselines3, which is not imported to find out."""
    return all(hasattr(env, name) for name in ("num_envs", "step_async", "env_method"))


class _BatchRunner(ABC):
    """What the two kinds share: splitting batches into rows, and finding the masks."""

    def __init__(self, env: Any, observations: gymnasium.Space, actions: gymnasium.Space) -> None:
        self.env, self.size = env, env.num_envs
        self.observation_space, self.action_space = observations, actions
        self._batched = batch_space(observations, self.size)
        self._actions = Actions(actions)
        self._source: str | None = None

    @abstractmethod
    def _call_each(self, name: str, *arguments: Any) -> Sequence[Any]:
        """Return what a method gives in each environment, or nothing if they cannot be asked."""

    def resize(self, size: int) -> None:
        """Do nothing: the caller has chosen the number."""
        return

    def action_names(self) -> ActionNames:
        if self._has("action_namings"):
            return ActionNames(self.attribute("action_namings"), renumbered=True)
        if self._has("action_names") and not self._changes_actions():
            return ActionNames([self.attribute("action_names")])
        return find_action_names(self.env)

    def mask_source(self) -> str | None:
        return self._source

    def attribute(self, name: str) -> Any:
        return self._call_each("get_wrapper_attr", name)[0] if self._has(name) else None

    def close(self) -> None:
        self.env.close()

    def _has(self, name: str) -> bool:
        return any(self._call_each("has_wrapper_attr", name))

    def _changes_actions(self, unless_outermost_has: str = "") -> bool:
        """Whether a wrapper may change the actions, with no such attribute given outside it."""
        layer = self.env
        while isinstance(layer, VectorWrapper):
            if isinstance(layer, VectorActionWrapper):
                return not hasattr(self.env, unless_outermost_has)
            layer = layer.env
        # Wrappers in other processes cannot be looked at, but an ActionWrapper has `action`.
        return self._has("action") and unless_outermost_has not in self._call_each("__dir__")[0]

    def _find_masks(self, info: dict[str, Any]) -> None:
        if not is_discrete(self.action_space):
            return
        sources = [name for name in METHODS if hasattr(self.env, name) or self._has(name)]
        if has_mask(self.observation_space):
            sources.append("observation")
        if MASK_KEY in info:
            sources.append("info")
        self._source = sources[0] if sources else None
        if sources and self._changes_actions(unless_outermost_has=sources[0]):
            raise InputError(
                "These environments have both action masks and a wrapper that changes the "
                "actions. Pass a function that makes one of them, with workers=, so that the "
                "masks can follow the wrapper."
            )

    def _states(self, observations: Any, infos: Infos) -> list[State]:
        rows = list(iterate(self._batched, observations))
        if self._source in METHODS:
            own = getattr(self.env, self._source, None)
            read = read_flags if self._source == "action_masks" else read_candidates
            given = self._call_each(self._source) if own is None else own()
            return [(row, read(self._actions, mask)) for row, mask in zip(rows, given, strict=True)]
        return list(map(self._state, rows, infos))

    def _state(self, observation: Any, info: dict[str, Any]) -> State:
        """Return a state with the mask that came with it. One from a method stays unknown."""
        mask: Mask | None = None
        if self._source is not None and self._source not in METHODS:
            mask = make_reader(self._source, self._actions)(observation, info)
        return observation, mask


class VectorRunner(_BatchRunner):
    """Runs a Gymnasium vector environment, in any of its three autoreset modes."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env, env.single_observation_space, env.single_action_space)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.can_restart = self._mode == AutoresetMode.DISABLED or isinstance(env, RESETS_SOME)
        self._resetting = np.zeros(self.size, bool)

    def reset(self, seed: int | None) -> list[State]:
        observations, info = self.env.reset(seed=seed)
        infos = _split_info(info, self.size)
        self._find_masks(infos[0])
        self._resetting[:] = False
        return self._states(observations, infos)

    def restart(self, copies: Sequence[int]) -> list[State]:
        chosen = np.zeros(self.size, bool)
        chosen[list(copies)] = True
        observations, info = self.env.reset(options={"reset_mask": chosen})
        states = self._states(observations, _split_info(info, self.size))
        return [states[at] for at in copies]

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        space = self.action_space
        batch: Any = actions
        if self._actions.members:  # A batch of tuples goes as a tuple of batches.
            empty: Any = create_empty_array(space, self.size)
            batch = concatenate(space, actions, empty)
        observations, rewards, terminated, truncated, info = self.env.step(batch)
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        rewards, infos = np.asarray(rewards).tolist(), _split_info(info, self.size)
        reached: list[State | None] = list(self._states(observations, infos))
        first: list[State | None] = [None] * self.size
        ended = np.flatnonzero(terminated | truncated).tolist()
        if self._mode == AutoresetMode.SAME_STEP:
            for at in ended:
                last, infos[at] = infos[at]["final_obs"], infos[at].get("final_info", {})
                first[at], reached[at] = reached[at], self._state(last, infos[at])
        elif not self.can_restart:
            for at in np.flatnonzero(self._resetting).tolist():
                first[at], reached[at] = reached[at], None
            self._resetting = terminated | truncated
        elif ended:
            reached = copy.deepcopy(reached)  # The reset may write into the same batch.
            for at, state in zip(ended, self.restart(ended), strict=True):
                first[at] = state
        return list(zip(reached, rewards, terminated, truncated, infos, first, strict=True))

    def _call_each(self, name: str, *arguments: Any) -> Sequence[Any]:
        inner = self.env.unwrapped
        return inner.call(name, *arguments) if hasattr(inner, "call") else ()


class VecEnvRunner(_BatchRunner):
    """Runs a VecEnv of stable-baselines3, which resets a finished environment in the same step."""

    can_restart = False

    def __init__(self, env: Any) -> None:
        super().__init__(env, env.observation_space, env.action_space)

    def reset(self, seed: int | None) -> list[State]:
        if seed is not None:
            self.env.seed(seed)
        observations = self.env.reset()
        infos = list(self.env.unwrapped.reset_infos)
        self._find_masks(infos[0])
        return self._states(observations, infos)

    def restart(self, copies: Sequence[int]) -> list[State]:
        raise InputError("A VecEnv cannot reset only some of its environments.")

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        observations, rewards, dones, infos = self.env.step(actions)
        reset_infos = self.env.unwrapped.reset_infos
        latest = [reset_infos[at] if done else infos[at] for at, done in enumerate(dones)]
        states = self._states(observations, latest)
        outcomes: list[Outcome] = []
        for state, reward, done, info in zip(states, rewards, dones, infos, strict=True):
            if done:
                truncated = bool(info.get("TimeLimit.truncated", False))
                last = self._state(info["terminal_observation"], info)
                outcomes.append((last, reward, not truncated, truncated, info, state))
            else:
                outcomes.append((state, reward, False, False, info, None))
        return outcomes

    def _call_each(self, name: str, *arguments: Any) -> Sequence[Any]:
        return self.env.env_method(name, *arguments)


def _split_info(info: dict[str, Any] | Infos, size: int) -> Infos:
    """Return each environment's own info. Gymnasium marks who has a key under "_" and the key."""
    if isinstance(info, list):
        return info
    infos: Infos = [{} for _ in range(size)]
    for key, values in info.items():
        if key.startswith("_") and key[1:] in info:
            continue
        if isinstance(values, dict):
            values = _split_info(values, size)
        elif not isinstance(values, np.ndarray | list) or np.shape(values)[:1] != (size,):
            values = [values] * size
        for at in np.flatnonzero(info.get(f"_{key}", np.ones(size, bool))):
            infos[at][key] = values[at]
    return infos
